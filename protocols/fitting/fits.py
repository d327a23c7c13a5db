"""`fit`: one table of responses, one folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.circuits.importing import interruptible
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.cohorts.scheduler import scheduling
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.design.options import TABLE_OPTIONS
from perceptlab.protocols.fitting import tables
from perceptlab.protocols.fitting.comparison import Fitted, answering, compare
from perceptlab.protocols.fitting.findings import findings_of_fit, methods_of_fit
from perceptlab.protocols.fitting.folder import FitFolder
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import Problem, problem_of
from perceptlab.protocols.fitting.report import Fit, command_for, write_fit
from perceptlab.protocols.fitting.stages import Stages
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.folder import RunFolder

OF_RUNS = "participants", "keep", "conditions"


@interruptible()
def fit(
    table: pd.DataFrame | str | Path,
    out: str | Path | None = None,
    *,
    client: Any = None,
    **options: Any,
) -> Fit:
    """Fit a circuit and its rivals to the responses in a file, a folder or a data frame.

    The options are those of the command line: `free` (as {"blur": (0, 3)}), `folds`, `per_person`,
    `features`, `rivals`, `starts`, `samples`, `recover`, `truth`; and as for `run`, `circuit`,
    `settings`, `dynamics`, `reading`, `columns`, `where`, `learn`, `recode`,
    `stimuli`, `ink`, `seed`, `jobs`, `force` and
    `quiet`. `client` is a Dask client or a scheduler's address.
    """
    for name in OF_RUNS:
        if name in options:
            raise ProtocolError(f"A fit takes no {name}. It replays all that the table holds.")
    chosen = FitOptions(**options)
    if isinstance(table, pd.DataFrame):
        name, word, obstacles = "data", "TABLE", ["the table"]
    else:
        name, word, obstacles = Path(table).resolve().stem, str(table), []
    path = Path(out) if out else RESULTS / file_name(f"{name}-fit")
    problem = problem_of(table if isinstance(table, pd.DataFrame) else Path(table), chosen)
    with holding(path):
        folder = FitFolder(path, problem)
        fits, refits = _fit_all(problem, folder, client)
        command = Command(program=["perceptlab", "fit"], arguments=[word], obstacles=obstacles)
        title, words = f"Models of the responses in {name}", [word, *_words(options)]
        folder.make_way_for_report()
        _report(folder, title, problem, fits, refits, words, command.with_options(options))
    return Fit(path.absolute())


def _fit_all(
    problem: Problem, folder: FitFolder, client: Any
) -> tuple[list[Fitted], dict[Fitted, list[Fitted]]]:
    """Each model's fit, and with `recover`, the fits of all to the responses of each."""
    options, people, circuit = problem.options, problem.study.people, problem.circuit.circuit
    models, refits = [problem.circuit, *problem.rivals], {}
    most_jobs = jobs_that_fit(circuit.synapse_count, 0)
    saved_starts = folder.claim()
    with scheduling(options, client, most_jobs) as scheduler:
        scheduler.say(problem.notes)
        stages = Stages(scheduler, folder.searches, problem.circuit.neighbours)
        if saved_starts < options.starts:  # the saved fit is replaced only if it still holds
            compare(models, people, options.changed({"starts": saved_starts}), stages, "Fitting")
        fits = compare(models, people, options, stages, "Fitting")
        if options.recover:
            for number, fitted in enumerate(fits):
                simulated = answering(people, fitted.predictions, [options.seed, number, 1])
                label, unfolded = f"Recovering {fitted.model.name}", options.changed({"folds": 1})
                refits[fitted] = compare(models, simulated, unfolded, stages, label)
    return fits, refits


def _words(options: dict[str, Any]) -> Iterator[str]:
    """The options that `run` needs too."""
    for name in ("circuit", "dynamics", "reading", "stimuli", "ink"):
        if given := options.get(name):
            yield from (f"--{name}", given.kind() if hasattr(given, "kind") else str(given))
    of_table = {name: options[name] for name in TABLE_OPTIONS if options.get(name)}
    yield from Command().with_options(of_table).options


def _report(
    folder: RunFolder,
    title: str,
    problem: Problem,
    fits: list[Fitted],
    refits: dict[Fitted, list[Fitted]],
    words: Sequence[str],
    command: Command,
) -> None:
    options, people, (circuit, *rivals) = problem.options, problem.study.people, fits
    apart = options.per_person
    rows = {
        "fit": [*tables.model_rows(fits)],
        "parameters": [
            *tables.parameter_rows(circuit, apart, problem.truth),
            *(row for each in rivals for row in tables.parameter_rows(each, apart)),
        ],
        "subjects": [*tables.subject_rows(fits)],
        "curves": [*tables.curve_rows(problem.study, fits)],
        "recovery": [
            row
            for source, again in refits.items()
            for row in tables.parameter_rows(again[fits.index(source)], apart, source)
        ],
        "recovered-models": [*tables.confusion_rows(refits)],
    }
    values = {people[who[0]].name: problem.settings | circuit.values(who) for who in circuit.optima}
    settings = {"subjects": values} if apart else values[people[0].name]
    found = findings_of_fit(problem, fits, rows, None if apart else command_for(words, settings))
    write_fit(folder, title, rows, settings, found, methods_of_fit(problem, command), options.quiet)
