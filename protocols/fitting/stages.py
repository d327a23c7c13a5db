"""The stages of a fit, each as a workload that is saved and checked as a run's participants are."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar
from uuid import uuid4

from perceptlab.circuits.neighbours import Neighbours
from perceptlab.protocols.cohorts.evidence import digest_of, software
from perceptlab.protocols.cohorts.scheduler import Scheduler
from perceptlab.protocols.cohorts.store import Store
from perceptlab.protocols.cohorts.tasks import Task, Workload
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.results.journal import Journal

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class _Stage(Workload):
    index_means = "part"

    def __init__(
        self, name: str, calls: Sequence[Callable[[], object]], neighbours: Sequence[Neighbours]
    ) -> None:
        self.sizes, self._calls, self._neighbours = {name: len(calls)}, calls, neighbours

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return dict.fromkeys(self.sizes, digest_of((software(), self._calls)))

    def tasks(self, indices: Iterable[int]) -> Iterator[bytes]:
        for index in indices:
            yield pickled(Task(partial(_make, self._calls[index]), self._neighbours))


def _make(
    call: Callable[[], object], _index: int, names: Sequence[str]
) -> tuple[dict[str, object], list[str]]:
    return dict.fromkeys(names, call()), []


@dataclass
class Stages:
    scheduler: Scheduler
    journal: Journal
    neighbours: Sequence[Neighbours]
    command: str = field(default_factory=lambda: uuid4().hex)

    def results(self, name: str, calls: Mapping[Key, Callable[[], Value]]) -> dict[Key, Value]:
        """What each call returns. It is made only if no sound result is saved under `name`."""
        stage = _Stage(name, [*calls.values()], self.neighbours)
        store = Store(stage, self.journal, force=False, command=self.command)
        store.survey()
        self.scheduler.check([store])
        self.scheduler.complete(name, [store])
        return {key: self.journal.read(name, index) for index, key in enumerate(calls)}
