"""Several experiments in one folder and under one report."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.conductor import build, conduct, holding, refuse_conflicts
from perceptlab.protocols.cohorts.experiment import Experiment
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import Collection, Member, clear, read_collection
from perceptlab.protocols.results.folder import DERIVED, REMEDY, RunFolder
from perceptlab.protocols.results.reading import Report


def collect(
    collection: Collection,
    experiment: Callable[[Member], Experiment],
    folder: Path,
    options: Options,
    client: Any,
) -> Report:
    ready = _prepare(collection, experiment, options, client)
    experiments = [each for _, each in ready]
    with holding(folder):
        stored = read_collection(folder)
        if stored:
            now = {member.folder for member in collection.members}
            collection.earlier = [
                m for m in (*stored.members, *stored.earlier) if m.folder not in now
            ]
        reason = _conflict(folder, stored, collection, experiment)
        if options.force and (reason or any(each.conflict() for each in experiments)):
            clear(folder)
            collection.earlier = []
            for each in experiments:
                each.folder.clear()
        elif reason:
            raise ProtocolError(f"{folder} {reason}. {REMEDY}")
        else:
            refuse_conflicts(experiments)
        RunFolder(folder).withdraw_report()
        RunFolder(folder).remove_figures(stored.figures if stored else ())
        collection.save(folder)
        summaries = []
        ends = conduct(experiments, options, client, go_on=collection.is_sweep)
        for (member, _), end in zip(ready, ends, strict=True):
            if isinstance(end, Summary):
                end.varied = member.varied
                summaries.append(end)
            else:
                member.error = _cause(end)
        collection.finished = True
        write_overview(folder, collection, summaries)
    if not options.quiet:
        announce(summaries, folder, collection)
    return Report(folder.absolute())


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, BAD_INPUT) else f"{type(error).__name__}: {error}"


def _prepare(
    collection: Collection,
    experiment: Callable[[Member], Experiment],
    options: Options,
    client: Any,
) -> list[tuple[Member, Experiment]]:
    """The members that can run. In a sweep the others keep their error, unless all have one."""
    planned, errors = [], []
    for member in collection.members:
        try:
            planned.append((member, experiment(member)))
        except BAD_INPUT as error:
            errors.append((member, error))
    built: Sequence[Any] = (
        [None] * len(planned) if client else build([e for _, e in planned], options)
    )
    errors += [(member, error) for (member, _), error in zip(planned, built, strict=True) if error]
    for member, cause in errors:
        if len(errors) == len(collection.members) or not collection.is_sweep:
            raise cause
        member.error = _cause(cause)
    return [(member, each) for member, each in planned if not member.error]


def _conflict(
    folder: Path,
    stored: Collection | None,
    wanted: Collection,
    experiment: Callable[[Member], Experiment],
) -> str | None:
    if stored is None:
        run = RunFolder(folder)
        taken = run.headers() or run.is_unfinished or any((folder / n).exists() for n in DERIVED)
        return "holds other results" if taken else None
    if stored.identity != wanted.identity:
        return f"holds a different experiment ({stored.title})"
    for member in wanted.earlier:
        try:
            if reason := experiment(member).conflict():
                return f"has a point, {member.folder}, that {reason}"
        except BAD_INPUT:
            continue  # it failed then too, or was a Python object that a label cannot bring back
    return None
