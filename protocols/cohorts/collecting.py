"""Several cohorts in one folder and under one report."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.conductor import conducting
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import Collection, Member, read_collection
from perceptlab.protocols.results.folder import FIGURES, MANIFEST, REMEDY, RunFolder
from perceptlab.protocols.results.reading import Report

CohortOf = Callable[[Member], Cohort]


def collect(
    collection: Collection, cohort_of: CohortOf, path: Path, options: Options, client: Any
) -> Report:
    ready = _prepare(collection, cohort_of)
    with holding(path):
        folder = RunFolder(path)
        folder.refuse_a_fit()
        stored = read_collection(folder, may_be_damaged=True)
        if stored:
            now = {member.folder for member in collection.members}
            collection.earlier = [
                m for m in (*stored.members, *stored.earlier) if m.folder not in now
            ]
        reason = _conflict(folder, stored, collection, cohort_of)
        if reason and not options.force:
            raise ProtocolError(f"{path} holds a different experiment: {reason}. {REMEDY}")
        folder.recognise(folder.survey()[0].values(), stored.figures if stored else ())
        maps = [
            each for each in path.glob(f"{FIGURES}/*") if each.stem.startswith(("curves", "map-"))
        ]
        reports = [path / name for name in ("report.html", "claims.csv", MANIFEST)]
        folder.ledger.require_free(reports + maps * collection.is_sweep)
        cohorts, summaries = [each for _, each in ready], []
        with conducting(cohorts, options, client, go_on=collection.is_sweep) as conductor:
            if reason:
                for member in collection.earlier:
                    RunFolder(path / member.folder).clear()
                folder.clear()
                collection.earlier = []
            folder.withdraw_report()
            collection.save(folder)
            for (member, _), end in zip(ready, conductor.complete(), strict=True):
                if isinstance(end, Summary):
                    end.varied = member.varied
                    summaries.append(end)
                else:
                    member.error = _cause(end)
        collection.finished = True
        write_overview(folder, collection, summaries)
    if not options.quiet:
        announce(summaries, path, collection)
    return Report(path.absolute())


def _cause(error: Exception) -> str:
    return error.args[0] if isinstance(error, BAD_INPUT) else f"{type(error).__name__}: {error}"


def _prepare(collection: Collection, cohort_of: CohortOf) -> list[tuple[Member, Cohort]]:
    """The members that can run. In a sweep the others keep their error, unless all have one."""
    ready, errors = [], []
    for member in collection.members:
        try:
            ready.append((member, cohort_of(member)))
        except BAD_INPUT as error:
            member.error = _cause(error)
            errors.append(error)
    if errors and not (ready and collection.is_sweep):
        raise errors[0]
    return ready


def _conflict(
    folder: RunFolder, stored: Collection | None, wanted: Collection, cohort_of: CohortOf
) -> str | None:
    if stored is None:
        return "it is a single run" if any(folder.survey()) or folder.journal.conditions() else None
    if stored.identity != wanted.identity:
        return f"it is {stored.title}"
    for member in wanted.earlier:
        # It failed then too, or was a Python object that a label cannot bring back.
        with suppress(*BAD_INPUT):
            (earlier := cohort_of(member)).survey()
            for reason in earlier.objections.values():
                return f"at {member.folder}, {reason}"
    return None
