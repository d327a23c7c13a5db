"""Takes cohorts from checked plans to finished folders."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from perceptlab.circuits.neighbours import importable
from perceptlab.circuits.running.machine import forget_machines
from perceptlab.protocols.cohorts.run_store import RunStore
from perceptlab.protocols.cohorts.scheduler import scheduling
from perceptlab.protocols.cohorts.store import Store
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.report.run_report import write_report
from perceptlab.protocols.report.summary import Summary


def conduct(
    stores: Sequence[RunStore],
    options: Options,
    client: Any,
    once_checked: Callable[[], None],
    go_on: bool = False,
) -> tuple[dict[RunStore, Summary], dict[Store, Exception]]:
    """Check what is saved, simulate the rest, and write each cohort's files and report.

    Nothing is deleted before `once_checked` is called. With `go_on`, a cohort that fails gives its
    error in place of a summary, and the others continue.
    """
    for store in stores:
        store.survey()
        store.refuse_conflicts()
        store.require_room()
    cohorts = [store.cohort for store in stores]
    participants = sum(cohort.options.participants for cohort in cohorts)
    most_jobs = min(participants, *(cohort.jobs_that_fit for cohort in cohorts))
    # The largest go first, so that no long task is left to run alone at the end.
    largest_first = sorted(stores, key=lambda store: -store.cohort.synapse_count)
    summaries: dict[RunStore, Summary] = {}
    forget_machines(above=10_000_000)  # planning built them here, where workers cannot use them
    with scheduling(options, client, most_jobs, go_on) as scheduler:

        def finish(store: RunStore) -> None:
            receive = partial(summaries.__setitem__, store)
            scheduler.submit_on_disk(store, partial(_finish, store), receive, len(stores) == 1)

        scheduler.say([note for cohort in cohorts for note in cohort.notes])
        scheduler.check(largest_first)
        once_checked()
        for store in stores:
            if store not in scheduler.errors:
                store.clear_the_way()
        scheduler.complete("Simulating", largest_first, then=finish)
    return summaries, scheduler.errors


def _finish(store: RunStore) -> Summary:
    cohort = store.cohort
    for condition in cohort.sizes:
        store.write_result_file(condition)
    with importable(*cohort.neighbours):
        return write_report(store.folder, cohort.figures if cohort.illustrated else None)
