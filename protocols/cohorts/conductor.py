"""Takes cohorts from checked plans to finished folders, saving participants as they come."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from perceptlab.circuits.built import forget_built
from perceptlab.protocols.cohorts.cohort import Cohort, Work
from perceptlab.protocols.cohorts.pool import FOR_REPORTS, import_all
from perceptlab.protocols.cohorts.sending import call
from perceptlab.protocols.cohorts.simulation import Simulated, simulate
from perceptlab.protocols.cohorts.workers import InThisProcess, Workers, workers_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results.folder import REMEDY
from perceptlab.protocols.results.outcome import Packed

Running = dict[Future[Any], tuple[Cohort, int | None]]


def _refuse_objections(cohort: Cohort) -> None:
    for reason in () if cohort.options.force else cohort.objections.values():
        raise ProtocolError(f"{cohort.path} holds a different experiment: {reason}. {REMEDY}")


def progress_bars(quiet: bool) -> Progress:
    # Rich's notebook display needs widgets; plain text does not.
    console = Console(stderr=True, quiet=quiet, force_jupyter=False)
    return Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)


@contextmanager
def conducting(
    cohorts: Sequence[Cohort], options: Options, client: Any, go_on: bool = False
) -> Iterator["Conductor"]:
    """Yields once all saved work is vouched for, or known to be replaceable; nothing is touched.

    With `go_on`, a cohort that fails gives its error and the others continue.
    """
    for cohort in cohorts:
        cohort.survey()
        _refuse_objections(cohort)
        cohort.require_room()
    people = sum(each.options.participants for each in cohorts)
    most = min(people, *(each.jobs_that_fit for each in cohorts))
    with (
        workers_for(client, options.jobs, most, can_help=True) as workers,
        progress_bars(options.quiet) as bars,
    ):
        if workers.leave_us_idle:
            forget_built()
        for note in dict.fromkeys(note for each in cohorts for note in each.notes):
            bars.console.print(note, soft_wrap=True, markup=False, highlight=False, emoji=False)
        conductor = Conductor(cohorts, workers, bars, go_on)
        conductor.verify()
        yield conductor


class _Task(NamedTuple):
    """A participant to be simulated or, without one, a cohort to be finished."""

    cohort: Cohort
    participant: int | None = None
    conditions: Sequence[str] = ()
    sent: bytes = b""


class _Backlog:
    """The tasks that nobody has been given yet."""

    def __init__(self, work: Mapping[Cohort, Work], tasks: Iterator[_Task], finishing: bool):
        self._work, self._tasks, self._finishing = work, tasks, finishing
        self._left = sum(map(len, work.values()))
        self._complete = deque(each for each, left in work.items() if finishing and not left)

    def __len__(self) -> int:
        return self._left + len(self._complete)

    def take(self, rather_simulate: bool) -> _Task | None:
        if rather_simulate or not self._complete:
            if task := next(self._tasks, None):
                self._left -= 1
                return task
            self._left = 0  # any others were of cohorts that have failed
        return _Task(self._complete.popleft()) if self._complete else None

    def tick_off(self, cohort: Cohort, index: int) -> None:
        del self._work[cohort][index]
        if self._finishing and not self._work[cohort]:
            self._complete.append(cohort)


class Conductor:
    def __init__(
        self, cohorts: Sequence[Cohort], workers: Workers, progress: Progress, go_on: bool
    ) -> None:
        self._cohorts, self._workers = cohorts, workers
        self._progress, self._go_on = progress, go_on
        self._ended: dict[Cohort, Summary | Exception] = {}
        self._said: set[str] = set()
        self._others_finish = workers.share_the_disk and (
            len(cohorts) > 1 or workers.are_ready_to_report
        )

    def verify(self) -> None:
        def compare(cohort: Cohort, condition: str, index: int, packed: Packed) -> None:
            cohort.compare(condition, index, packed.content)
            _refuse_objections(cohort)

        if doubts := {each: work for each in self._cohorts if (work := each.doubts())}:
            self._work("Checking what is saved", doubts, compare, finishing=False)

    def complete(self) -> list[Summary | Exception]:
        work = {each: each.begin() for each in self._cohorts if each not in self._ended}
        self._work("Simulating", work, Cohort.save, finishing=True)
        return [self._ended[each] for each in self._cohorts]

    def _tasks(self, work: Mapping[Cohort, Work]) -> Iterator[_Task]:
        # The largest go first, so that no long task is left to run alone at the end.
        for cohort in sorted(filter(work.get, work), key=lambda each: -each.synapse_count):
            # The path and the time keep a worker from reusing what an earlier run has cached.
            unique = str(cohort.path), self._progress.get_time()
            rest = cohort.tasks, cohort.protocol.neighbours, unique
            sent = b"" if cohort.subjects else pickled((cohort.plans, *rest))
            for index in (each for each in sorted(work[cohort]) if cohort not in self._ended):
                if cohort.subjects:  # each gets only their own trials
                    sent = pickled(({n: p.of(index) for n, p in cohort.plans.items()}, *rest))
                yield _Task(cohort, index, work[cohort][index], sent)

    def _work(
        self,
        label: str,
        work: Mapping[Cohort, Work],
        receive: Callable[[Cohort, str, int, Packed], None],
        finishing: bool,
    ) -> None:
        total = sum(len(names) for each in work.values() for names in each.values())
        bar = self._progress.add_task(label, total=total)
        backlog = _Backlog(work, self._tasks(work), finishing)
        running: Running = {}
        while self._hand_out(backlog, running):
            if finishing and self._workers.leave_us_idle and not self._others_finish:
                import_all(FOR_REPORTS)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cohort, whose = running.pop(future)
                if cohort in self._ended or self._has_failed(cohort, future):
                    continue
                if whose is None:
                    self._ended[cohort] = future.result()
                    continue
                simulated: Simulated = future.result()
                for notice in set(simulated.notices) - self._said:
                    self._said.add(notice)
                    self._progress.console.print(notice, soft_wrap=True, markup=False)
                for condition, packed in simulated.outcomes.items():
                    receive(cohort, condition, whose, packed)
                    cohort.note(condition, packed.evidence)
                self._progress.advance(bar, len(simulated.outcomes))
                backlog.tick_off(cohort, whose)

    def _hand_out(self, backlog: _Backlog, running: Running) -> bool:
        """Fills the workers' queue, and does at most one task here. False once all is done."""
        is_own = False
        while not is_own and len(running) < self._workers.queue_length() + self._workers.want_help:
            is_own = self._workers.need_help(len(running), len(backlog))
            # Finishing takes long, and in that time this process could not feed the workers.
            if not (task := backlog.take(rather_simulate=is_own)):
                break
            if task.participant is None:
                future = self._finish(task.cohort, is_own)
            else:
                executor = InThisProcess() if is_own else self._workers.executor
                future = executor.submit(simulate, task.sent, task.participant, task.conditions)
            running[future] = task.cohort, task.participant
        return bool(running)

    def _finish(self, cohort: Cohort, is_own: bool) -> Future[Any]:
        executor = self._workers.executor
        if is_own or not self._others_finish or isinstance(executor, InThisProcess):
            return InThisProcess().submit(cohort.finish)
        return executor.submit(call, pickled(cohort.finish))

    def _has_failed(self, cohort: Cohort, future: Future[Any]) -> bool:
        try:
            future.result()
        except Exception as error:
            if not self._go_on or isinstance(error, (OSError, *self._workers.failures)):
                raise
            self._ended[cohort] = error
        return cohort in self._ended
