"""Takes experiments from checked plans to finished folders, saving participants as they come."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from perceptlab.circuits.engine import load_build
from perceptlab.protocols.cohorts.experiment import Experiment, finish
from perceptlab.protocols.cohorts.simulation import simulate
from perceptlab.protocols.cohorts.workers import (
    InThisProcess,
    Workers,
    cluster_workers,
    core_count,
    local_workers,
)
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results.folder import REMEDY

NO_COMPILER = (
    "No C++ compiler is in use, so Brian2's numpy target runs instead. The results are the same, "
    "and take far longer."
)


def _console(options: Options) -> Console:
    # Rich's notebook display needs widgets; plain text does not.
    return Console(stderr=True, quiet=options.quiet, force_jupyter=False)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other runs out of a results folder."""
    if folder.is_file():
        raise ProtocolError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ProtocolError(f"Another run is writing to {folder}. Choose another --out.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows removes it on release instead
                (folder / ".lock").unlink(missing_ok=True)


def refuse_conflicts(experiments: Sequence[Experiment]) -> None:
    for experiment in experiments:
        if reason := experiment.conflict():
            raise ProtocolError(f"{experiment.folder.path} {reason}. {REMEDY}")


def build(experiments: Sequence[Experiment], options: Options) -> list[Exception | None]:
    """Compile ahead, so that bad equations are found before any result is touched."""

    def attempt(experiment: Experiment) -> Exception | bool:
        try:
            return all(load_build(plan.circuit.blueprint) for plan in experiment.plans.values())
        except BAD_INPUT as error:
            return error

    # Neighbours mostly need the same build, so threads start from different ends.
    order = sorted(range(len(experiments)), key=lambda n: min(n, len(experiments) - n - 0.5))
    console = _console(options)
    with console.status("Compiling"), ThreadPoolExecutor(options.jobs or core_count()) as threads:
        built = dict(zip(order, threads.map(attempt, [experiments[n] for n in order]), strict=True))
    if False in built.values():
        console.print(NO_COMPILER, soft_wrap=True)
    return [each if isinstance(each, Exception) else None for _, each in sorted(built.items())]


def conduct(
    experiments: Sequence[Experiment], options: Options, client: Any = None, go_on: bool = False
) -> list[Summary | Exception]:
    """With `go_on`, an experiment that fails gives its error and the others continue."""
    waiting = []
    for experiment in experiments:
        experiment.folder.tidy()
        conditions: dict[int, list[str]] = {}
        for name, attributes in experiment.attributes.items():
            for index in experiment.folder.begin(attributes, options.participants):
                conditions.setdefault(index, []).append(name)
        waiting.append(conditions)
    total = sum(len(names) for conditions in waiting for names in conditions.values())
    tasks = max(len(experiments), sum(map(len, waiting)))
    jobs = min(options.jobs or core_count(), tasks, *(each.jobs_that_fit for each in experiments))
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        cluster_workers(client) if client else local_workers(jobs) as workers,
        Progress(*columns, console=_console(options)) as progress,
    ):
        conductor = _Conductor(experiments, waiting, workers, go_on)
        bar = progress.add_task("Simulating", total=total)
        for done in conductor.run():
            progress.advance(bar, done)
            if progress.finished:
                progress.update(bar, description="Reporting")
        progress.update(bar, description="Simulated")
    return [conductor.ended[number] for number in range(len(experiments))]


class _Conductor:
    def __init__(
        self,
        experiments: Sequence[Experiment],
        waiting: list[dict[int, list[str]]],
        workers: Workers,
        go_on: bool,
    ) -> None:
        self.ended: dict[int, Summary | Exception] = {}
        self._experiments, self._waiting, self._workers = experiments, waiting, workers
        self._go_on = go_on
        self._running: dict[Future[Any], tuple[int, int | None]] = {}
        self._complete = deque(number for number, left in enumerate(waiting) if not left)
        shared = workers.share_the_disk and len(experiments) > 1
        self._finisher = workers.executor if shared else InThisProcess()

    def _tasks(self) -> Iterator[tuple[int, int, bytes]]:
        # The largest go first, so that no long task is left to run alone at the end.
        for number, experiment in sorted(
            enumerate(self._experiments), key=lambda e: -e[1].synapse_count
        ):
            plans = cloudpickle.dumps(experiment.plans) if self._waiting[number] else b""
            for index in sorted(self._waiting[number]):
                if number not in self.ended:
                    yield number, index, plans

    def run(self) -> Iterator[int]:
        """Yields the number of runs that have just been settled."""
        tasks = self._tasks()
        while len(self.ended) < len(self._experiments):
            while len(self._running) < self._workers.queue_length():
                if self._complete:
                    number = self._complete.popleft()
                    arguments = self._experiments[number].finishing()
                    self._running[self._finisher.submit(finish, *arguments)] = number, None
                elif task := next(tasks, None):
                    number, index, plans = task
                    work = simulate, plans, index, self._waiting[number][index]
                    self._running[self._workers.executor.submit(*work)] = number, index
                else:
                    break
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                yield self._settle(future, *self._running.pop(future))

    def _settle(self, future: Future[Any], number: int, index: int | None) -> int:
        waiting, error = self._waiting[number], future.exception()
        if number in self.ended:
            return 0
        if isinstance(error, BrokenExecutor):
            raise ProtocolError(
                "A worker process died, perhaps for lack of memory. Finished participants are "
                "saved; repeat the command with fewer --jobs."
            ) from error
        if isinstance(error, Exception) and self._go_on and not isinstance(error, OSError):
            self.ended[number] = error
            return sum(map(len, waiting.values()))
        if index is None:
            self.ended[number] = future.result()
            return 0
        for condition, packed in future.result().items():
            self._experiments[number].folder.save(condition, index, packed)
        settled = len(waiting.pop(index))
        if not waiting:
            self._complete.append(number)
        return settled
