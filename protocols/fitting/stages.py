"""The stages of a fit, each as a workload that is saved and checked as a run's participants are."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar
from uuid import uuid4

from perceptlab.circuits.neighbours import Neighbours
from perceptlab.circuits.running.sharing import unchanging
from perceptlab.protocols.cohorts.evidence import digest_of, software
from perceptlab.protocols.cohorts.scheduler import Scheduler
from perceptlab.protocols.cohorts.store import Store
from perceptlab.protocols.cohorts.tasks import Task, Workload
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.results.journal import Journal

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=NamedTuple)
Calls = Mapping[Key, Callable[[], Value]]


class Stages:
    """Makes calls in this process, and saves nothing."""

    def results(
        self, name: str, calls: Calls[Key, Value], kind: Callable[..., Value]
    ) -> dict[Key, Value]:
        """What each call returns, which is a named tuple of this `kind`."""
        return {key: call() for key, call in calls.items()}


@dataclass(frozen=True)
class SavedStages(Stages):
    """Has the workers make the calls for which the journal holds no sound result."""

    scheduler: Scheduler
    journal: Journal
    neighbours: Sequence[Neighbours]
    prefix: str = ""  # of the stages' names
    command: str = field(default_factory=lambda: uuid4().hex)

    def results(
        self, name: str, calls: Calls[Key, Value], kind: Callable[..., Value], basis: object = None
    ) -> dict[Key, Value]:
        """If a `basis` fixes what the call in each place returns, calls can be added later."""
        name, listed = self.prefix + name, [*calls.values()]
        if calls:
            stage = _Stage({name: len(calls)}, listed, basis or listed, self)
            store = Store(stage, self.journal, force=False, command=self.command)
            store.survey()
            self.scheduler.check([store])
            self.scheduler.complete(name, [store])
        return {key: kind(**self.journal.read(name, index)) for index, key in enumerate(calls)}


@dataclass(eq=False)
class _Stage(Workload):
    sizes: dict[str, int]
    calls: Sequence[Callable[[], NamedTuple]]
    basis: object
    stages: SavedStages
    index_means = "part"

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return dict.fromkeys(self.sizes, digest_of((software(), self.basis)))

    def tasks(self, indices: Iterable[int]) -> Iterator[bytes]:
        for index in indices:
            make = partial(_make, self.calls[index], self.stages.command)
            yield pickled(Task(make, self.stages.neighbours))


def _make(
    call: Callable[[], NamedTuple], command: str, _index: int, names: Sequence[str]
) -> tuple[dict[str, object], list[str]]:
    with unchanging(sys.intern(command)):  # so all the command's tasks share a process's builds
        return dict.fromkeys(names, call()._asdict()), []
