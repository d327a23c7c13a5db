"""`fit`: one table of responses, one folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.protocols.cohorts.conductor import progress_bars
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.cohorts.sending import digest_of
from perceptlab.protocols.cohorts.workers import workers_for
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.fitting import tables
from perceptlab.protocols.fitting.comparison import Fitted, answering, compare
from perceptlab.protocols.fitting.findings import findings_of_fit, methods_of_fit
from perceptlab.protocols.fitting.jobs import SAVED, Jobs
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import Problem, problem_of
from perceptlab.protocols.fitting.report import Fit, command_for, files_of, write_fit
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.folder import MANIFEST, REMEDY, RunFolder

OF_RUNS = "participants", "keep", "conditions"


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
    `settings`, `dynamics`, `reading`, `columns`, `stimuli`, `ink`, `seed`, `jobs`, `force` and
    `quiet`. `client` is a Dask client or a scheduler's address.
    """
    for name in options.keys() & {*OF_RUNS}:
        raise ProtocolError(f"A fit takes no {name}. It replays all that the table holds.")
    source = table if isinstance(table, pd.DataFrame) else Path(table)
    name = "data" if not isinstance(source, Path) else source.resolve().stem
    path = Path(out) if out else RESULTS / file_name(f"{name}-fit")
    problem = problem_of(source, FitOptions(**options))
    chosen, people = problem.options, problem.study.people
    models = [problem.circuit, *problem.rivals]
    most = jobs_that_fit(problem.circuit.circuit.synapse_count, 0)
    with holding(path):
        _claim(folder := RunFolder(path), problem)
        with workers_for(client, chosen.jobs, most) as workers, progress_bars(chosen.quiet) as bars:
            for note in problem.notes:
                bars.console.print(note, soft_wrap=True, markup=False, highlight=False, emoji=False)
            jobs, refits = Jobs(workers, folder.ledger, bars), {}
            fits = compare(models, people, chosen, jobs, "Fitting")
            for number, each in enumerate(fits if chosen.recover else ()):
                simulated = answering(people, each.predictions, [chosen.seed, number, 1])
                label = f"Recovering {each.model.name}"
                refits[each] = compare(models, simulated, chosen.changed({"folds": 1}), jobs, label)
        words = [str(table) if isinstance(source, Path) else "TABLE", *_words(options)]
        is_file = isinstance(source, Path)
        command = Command(
            program=["perceptlab", "fit"],
            arguments=words[:1],
            obstacles=["the table"] * (not is_file),
        )
        title = f"Models of the responses in {name}"
        _report(folder, title, problem, fits, refits, words, command.with_options(options))
    return Fit(path.absolute())


def _claim(folder: RunFolder, problem: Problem) -> None:
    """Refuse a folder that holds other results, or files of the user's where ours would go."""
    ledger, options, marker = folder.ledger, problem.options, folder.path / SAVED / "identity"
    if folder.survey()[0] or (folder.path / MANIFEST).exists():
        raise ProtocolError(f"{folder.path} holds the results of a run. Choose another --out.")
    asked = problem.study, problem.circuit, options.per_person, options.features
    identity = digest_of(asked).encode()
    if ledger.entry(marker) and marker.read_bytes() != identity and not options.force:
        raise ProtocolError(f"{folder.path} holds a fit of other data or settings. {REMEDY}")
    ledger.require_free([marker, *files_of(folder)])
    saved = [path for path in ledger.entries if path.parent.name == SAVED and options.force]
    ledger.remove([*files_of(folder), *saved])
    ledger.write(marker, identity)


def _words(options: dict[str, Any]) -> Iterator[str]:
    """The options that `run` needs too."""
    for name in ("circuit", "dynamics", "reading", "stimuli", "ink"):
        if given := options.get(name):
            yield from (f"--{name}", given.kind() if hasattr(given, "kind") else str(given))
    for role, column in options.get("columns", {}).items():
        yield from ("--column", f"{role}={column}")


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
