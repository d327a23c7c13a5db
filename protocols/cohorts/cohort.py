"""A protocol under its options: who is simulated, in which conditions."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from perceptlab.circuits.neighbours import Neighbours, neighbours_of
from perceptlab.protocols.cohorts.description import attributes_of
from perceptlab.protocols.cohorts.evidence import digest_of, software
from perceptlab.protocols.cohorts.simulation import simulate
from perceptlab.protocols.cohorts.tasks import Task, Workload
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.design.plan import Plan, plan
from perceptlab.protocols.design.protocol import Illustration, Protocol
from perceptlab.protocols.figures import ALWAYS


class Cohort(Workload):
    """The unit that runs, sweeps and replications share. Making one checks all its input."""

    index_means = "participant"

    def __init__(self, protocol: Protocol, options: Options, illustrated: bool = True) -> None:
        self.plans = plan(protocol, options)
        plans = self.plans.values()
        self.subjects = max(planned.subject_count for planned in plans)
        usual = self.subjects or protocol.participants
        if usual and options.is_open("participants"):
            options = options.changed({"participants": usual})
        self.notes = [note for planned in plans for note in planned.notes]
        if self.subjects and self.subjects != options.participants:
            self.notes.append(
                f"The table has {self.subjects} subjects, whose sequences the participants take in "
                "turn. Leave out the number of participants to have one for each."
            )
        self.protocol, self.options, self.illustrated = protocol, options, illustrated
        self.sizes = dict.fromkeys(self.plans, options.participants)
        self.synapse_count = max(planned.synapse_count for planned in plans)
        bytes_saved = sum(planned.bytes_saved for planned in plans)
        self.jobs_that_fit = jobs_that_fit(self.synapse_count, bytes_saved)

    def add_condition(self, name: str) -> None:
        """Plan one that was not chosen this time, but is saved, and so is part of the report."""
        together = self.options.changed({"conditions": (*self.sizes, name)})
        self.plans[name] = plan(self.protocol, together)[name]

    @property
    def figures(self) -> dict[str, Illustration]:
        first, *last = ALWAYS
        figures = {first.name: first, **self.protocol.figures}
        return figures | {figure.name: figure for figure in last if figure.name not in figures}

    @property
    def neighbours(self) -> list[Neighbours | None]:
        circuits = (planned.circuit for planned in self.plans.values())
        of_circuits = [found for circuit in circuits for found in neighbours_of(circuit)]
        return [*of_circuits, self.protocol.neighbours]

    def attributes(self, condition: str) -> dict[str, Any]:
        """What the condition's result file says about the experiment."""
        figures, asked = self.figures.values(), self.options.settings
        return attributes_of(self.protocol, self.plans[condition], figures, asked)

    @cached_property
    def digests(self) -> Mapping[str, str]:
        common = software(), self.protocol.neighbours and self.protocol.neighbours.sources
        return {name: digest_of((common, planned)) for name, planned in self.plans.items()}

    def tasks(self, indices: Iterable[int]) -> Iterator[bytes]:
        task = b""
        for index in indices:
            if self.subjects:  # each gets only their own trials
                task = self._task({name: planned.of(index) for name, planned in self.plans.items()})
            task = task or self._task(self.plans)
            yield task

    def _task(self, plans: Mapping[str, Plan]) -> bytes:
        return pickled(Task(partial(simulate, plans), self.neighbours))
