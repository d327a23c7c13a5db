"""`fit`: one table of responses, one folder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.neighbours import importable
from perceptlab.circuits.running.sharing import unchanging
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.options import TABLE_OPTIONS
from perceptlab.protocols.fitting.comparison import Fitted, answering, compare
from perceptlab.protocols.fitting.findings import findings_of_fit, methods_of_fit
from perceptlab.protocols.fitting.folder import FitFolder
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import Problem, problem_of, with_known_truth
from perceptlab.protocols.fitting.report import SETTINGS, Fit, command_for, write_report
from perceptlab.protocols.fitting.stages import SavedStages
from perceptlab.protocols.fitting.tables import tables_of
from perceptlab.protocols.results.files import file_name

if TYPE_CHECKING:
    from distributed import Client

Table = pd.DataFrame | str | Path
OF_RUNS = "participants", "keep", "conditions"


@interruptible()
def fit(
    table: Table,
    out: str | Path | None = None,
    *,
    client: "Client | str | None" = None,
    **options: Any,
) -> Fit:
    """Fit a circuit and its rivals to people's responses, compare them, and write a report.

    Parameters
    ----------
    table
        A log of responses: a file, a folder of files, or a data frame. A data frame's column
        `stimulus` holds `Stimulus` objects, arrays of ink or paths.
    out
        The folder for the results. The default is `results/NAME-fit`.
    client
        A Dask client or a scheduler's address, to work there and not on this computer.
    **options
        Those of the command line, which `docs/fitting.md` explains: `free`, as in
        `{"blur": (0, 3)}`, `folds`, `per_person`, `by`, `features`, `rivals`, `starts`, `samples`,
        `recover` and `truth`. The others are those of `run`, except `participants`, `keep` and
        `conditions`.
    """
    refuse(options, OF_RUNS, "A fit")
    name, command = described("fit", table, options)
    chosen = FitOptions(**options)
    problem = problem_of(table, chosen)
    path = Path(out) if out else RESULTS / file_name(f"{name}-fit")
    with importable(*problem.forms[0].neighbours), unchanging(chosen):
        problem = with_known_truth(problem) if problem.options.truth else problem
        with holding(path):
            folder = FitFolder(path, problem)
            with folder.working(client) as stages:
                fits = compare(problem.models, problem.design, problem.options.starts, stages)
                refits = _recovered(problem, fits, stages) if problem.options.recover else {}
            tables, settings = tables_of(problem, fits, refits), _settings(problem, fits[0])
            run = command_for([*command.arguments, *_words(options)], settings)
            found = findings_of_fit(problem, fits, tables, run)
            folder.make_way_for_report()
            folder.write_json(SETTINGS, settings)
            title = f"Models of the responses in {name}"
            methods = methods_of_fit(problem, fits[0], command)
            write_report(folder, title, tables, found, methods, problem.options.quiet)
    return Fit(path.absolute())


def refuse(options: Mapping[str, object], names: tuple[str, ...], whom: str) -> None:
    for name in names:
        if name in options:
            raise ProtocolError(f"{whom} takes no {name}.")


def described(verb: str, table: Table, options: Mapping[str, object]) -> tuple[str, Command]:
    """The table's name, and the command that repeats the call."""
    if isinstance(table, pd.DataFrame):
        name, word, obstacles = "data", "TABLE", ["the table"]
    else:
        name, word, obstacles = Path(table).resolve().stem, str(table), []
    command = Command(program=["perceptlab", verb], arguments=[word], obstacles=obstacles)
    return name, command.with_options(options)


def _recovered(
    problem: Problem, fits: list[Fitted], stages: SavedStages
) -> dict[Fitted, list[Fitted]]:
    """For each fitted model, the fits of all to the responses that it simulates."""
    options, people, refits = problem.options, problem.study.people, {}
    for number, fitted in enumerate(fits):
        values = [fitted.values(person) for person in range(len(people))]
        simulated = answering(fitted.model, people, values, [options.seed, number, 1])
        design = replace(problem.design, study=replace(problem.study, people=simulated))
        prefix = f"Recovering {fitted.model.name} ({options.starts} starts). "
        refits[fitted] = compare(
            problem.models, design, options.starts, replace(stages, prefix=prefix)
        )
    return refits


def _settings(problem: Problem, circuit: Fitted) -> dict[str, Any]:
    """What `run` needs to simulate the fitted circuit."""
    fixed = problem.settings | dict(circuit.model.form)
    if not problem.options.per_person:
        return fixed | circuit.values(0)
    people = enumerate(problem.study.people)
    return {"subjects": {person.name: fixed | circuit.values(n) for n, person in people}}


def _words(options: dict[str, Any]) -> Iterator[str]:
    """The options that `run` needs too."""
    for name in ("circuit", "dynamics", "reading", "stimuli", "ink"):
        given = options.get(name)
        if given:
            yield from (f"--{name}", given.kind() if hasattr(given, "kind") else str(given))
    of_table = {name: options[name] for name in TABLE_OPTIONS if options.get(name)}
    yield from Command().with_options(of_table).options
