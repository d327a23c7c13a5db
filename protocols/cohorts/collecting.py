"""Several cohorts in one folder and under one report."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.conducting import conduct
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.run_store import RunStore
from perceptlab.protocols.cohorts.store import different_experiment
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import Collection, Member, read_collection
from perceptlab.protocols.results.folder import FIGURES, MANIFEST, SCORECARD, RunFolder
from perceptlab.protocols.results.reading import Report

CohortOf = Callable[[Member], Cohort]
Conclusion = Callable[[RunFolder, Mapping[str, Summary | Exception]], None]


def collect(
    collection: Collection,
    cohort_of: CohortOf,
    path: Path,
    options: Options,
    client: Any,
    conclude: Conclusion | None = None,
) -> Report:
    """Run each member into its own folder under `path`, and write the report of them all.

    `conclude` writes another in its place. It gets what each member came to, by its folder.
    """
    ready = [
        (member, RunStore(cohort, path / member.folder))
        for member, cohort in _prepare(collection, cohort_of)
    ]
    with holding(path):
        folder = RunFolder(path)
        conflict = _claim(folder, collection, cohort_of, options.force)

        def clear_the_way() -> None:
            if conflict:
                for member in collection.earlier:
                    RunFolder(path / member.folder).clear()
                folder.clear()
                collection.earlier = []
            folder.withdraw_report()
            collection.save(folder)

        stores = [store for _, store in ready]
        finished, errors = conduct(stores, options, client, clear_the_way, collection.is_sweep)
        summaries = []
        for member, store in ready:
            if store in errors:
                member.error = _cause(errors[store])
            else:
                finished[store].varied = member.varied
                summaries.append(finished[store])
        collection.finished = True
        if conclude:
            outcomes = {m.folder: errors.get(store) or finished[store] for m, store in ready}
            conclude(folder, outcomes)
            return Report(path.absolute())
        write_overview(folder, collection, summaries)
    if not options.quiet:
        announce(summaries, path, collection)
    return Report(path.absolute())


def _claim(folder: RunFolder, wanted: Collection, cohort_of: CohortOf, force: bool) -> str | None:
    """Refuse a folder that cannot be used. With `force`, returns why what it holds must go."""
    folder.refuse_a_fit()
    stored = read_collection(folder, may_be_damaged=True)
    if stored:
        chosen = {member.folder for member in wanted.members}
        known = *stored.members, *stored.earlier
        wanted.earlier = [member for member in known if member.folder not in chosen]
    conflict = _conflict(folder, stored, wanted, cohort_of)
    if conflict and not force:
        raise different_experiment(folder.path, conflict)
    folder.recognise(folder.survey()[0].values(), stored.figures if stored else ())
    table = SCORECARD if wanted.is_scorecard else "claims.csv"
    needed = [folder.path / name for name in ("report.html", table, MANIFEST)]
    if wanted.is_sweep:
        figures = folder.path.glob(f"{FIGURES}/*")
        needed += [path for path in figures if path.stem.startswith(("curves", "map-"))]
    folder.ledger.require_free(needed)
    return conflict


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
        return "it is a single run" if any(folder.survey()) or folder.journal.names() else None
    if stored.identity != wanted.identity:
        return f"it is {stored.title}"
    for member in wanted.earlier:
        # It failed then too, or was a Python object that a label cannot bring back.
        with suppress(*BAD_INPUT):
            store = RunStore(cohort_of(member), folder.path / member.folder)
            store.survey()
            if store.conflicts:
                return f"at {member.folder}, {next(iter(store.conflicts.values()))}"
    return None
