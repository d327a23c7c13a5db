"""Hands the work that stores lack to the workers, and gives each store its results."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from perceptlab.protocols.cohorts.store import Store, Work
from perceptlab.protocols.cohorts.tasks import Result, perform
from perceptlab.protocols.cohorts.workers import InThisProcess, Workers, workers_for
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.pickling import pickled

SomeStore = TypeVar("SomeStore", bound=Store)


class Scheduler:
    """With `go_on`, a store whose work fails gets an entry in `errors`, and the others continue."""

    def __init__(self, workers: Workers, progress: Progress, go_on: bool) -> None:
        self._workers, self._progress, self._go_on = workers, progress, go_on
        self._running: dict[Future[Any], tuple[Store, Callable[[Any], None]]] = {}
        self._said: set[str] = set()
        self.errors: dict[Store, Exception] = {}

    def say(self, notes: Sequence[str]) -> None:
        """Print those that have not been printed yet."""
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                self._progress.console.print(note, soft_wrap=True)

    def check(self, stores: Sequence[Store]) -> None:
        """Compute again what needs checking. Unless it is forced, a difference raises."""
        work = {store: store.to_check() for store in stores}
        if any(work.values()):
            self._compute("Checking what is saved", work, Store.check)

    def complete(
        self,
        label: str,
        stores: Sequence[SomeStore],
        then: Callable[[SomeStore], None] = lambda _: None,
    ) -> None:
        """Compute and save what is pending. `then` is called with each store once it has all."""
        work = {store: store.pending() for store in stores if store not in self.errors}
        self._compute(label, work, Store.save, then)

    def submit_on_disk(
        self, store: Store, call: Callable[[], object], receive: Callable[[Any], None], here: bool
    ) -> None:
        """From `then`: make a call that needs the store's folder, on a worker if one can."""
        if here or not self._workers.share_the_disk:
            future = InThisProcess().submit(call)
        else:
            future = self._workers.executor.submit(_call, pickled(call))
        self._running[future] = store, receive

    def _compute(
        self,
        label: str,
        work: Mapping[SomeStore, Work],
        receive: Callable[[Store, str, int, Result], None],
        then: Callable[[SomeStore], None] = lambda _: None,
    ) -> None:
        total = sum(len(names) for own in work.values() for names in own.values())
        for (
            earlier
        ) in self._progress.task_ids:  # one bar at a time, so that findings fit the screen
            self._progress.remove_task(earlier)
        bar = self._progress.add_task(label, total=total)

        def collect(
            store: SomeStore, index: int, done: tuple[dict[str, Result], list[str]]
        ) -> None:
            results, notices = done
            self.say(notices)
            for name, result in results.items():
                receive(store, name, index, result)
            self._progress.advance(bar, len(results))
            del work[store][index]
            if not work[store]:
                then(store)

        for store, own in work.items():
            if not own:
                self._wait_until_fewer_than(self._workers.queue_length())
                then(store)
            indices = sorted(own)
            for index, task in zip(indices, store.workload.tasks(indices), strict=False):
                self._wait_until_fewer_than(self._workers.queue_length())
                if store in self.errors:
                    break
                digests = {name: store.workload.digests[name] for name in own[index]}
                future = self._workers.executor.submit(perform, task, store.command, index, digests)
                self._running[future] = store, partial(collect, store, index)
        self._wait_until_fewer_than(1)

    def _wait_until_fewer_than(self, count: int) -> None:
        while len(self._running) >= count:
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                store, receive = self._running.pop(future)
                if store in self.errors:
                    continue
                try:
                    value = future.result()
                except Exception as error:
                    if not self._go_on or isinstance(error, (OSError, *self._workers.failures)):
                        raise
                    self.errors[store] = error
                else:
                    receive(value)


def _call(sent: bytes) -> object:
    return pickle.loads(sent)()


@contextmanager
def scheduling(
    options: Options, client: Any, most_jobs: int, go_on: bool = False
) -> Iterator[Scheduler]:
    """A scheduler on the workers that the options ask for, with progress bars."""
    # Rich's notebook display needs widgets; plain text does not.
    console = Console(
        stderr=True,
        quiet=options.quiet,
        force_jupyter=False,
        markup=False,
        highlight=False,
        emoji=False,
    )
    bars = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    with workers_for(client, options.jobs, most_jobs) as workers, bars:
        yield Scheduler(workers, bars, go_on)
