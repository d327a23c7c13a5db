"""A network as plain data: what `engine.assembly` turns into Brian2 objects.

All code is Brian2 code. A name from `values` that appears in it becomes a shared constant that
is set at run time, so a new value never needs a new build.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from perceptlab.circuits.parameters import CircuitError

Array = NDArray[Any]
# While `low` is 0, a zero weight stays zero: for good, or as long as `a_pre` is zero.
Pruning = Literal["for good", "while silent"] | None

LEARNING = "learning"  # the gate of a rule; open only in some epochs of a training trial
TAUGHT, UNTAUGHT = "taught", "untaught"  # one opens with it, by whether there is a teacher
NOISE = "noise"  # open only while a manipulation adds noise


def variables(names: str) -> str:
    """Brian2 declarations of dimensionless variables, from their names with spaces between."""
    return "\n".join(f"{name} : 1" for name in names.split())


@dataclass(frozen=True)
class Step:
    """Code that runs on each tick, in rising `order`, while its `gate` (if any) is open.

    A `sum` adds `code` over the synapses into the postsynaptic variable `name`. `on_pre` and
    `on_post` run on spikes. Differential equations advance at order 0.
    """

    name: str
    code: str
    order: int = 0
    kind: Literal["regular", "sum", "on_pre", "on_post"] = "regular"
    gate: str | None = None
    every: int = field(default=1, repr=False)  # it runs at the end of each run of this many ticks
    prunes: Pruning = None  # a rule's promise, which lets compiled code skip zero weights


@dataclass(frozen=True)
class Population:
    """A `NeuronGroup`. Variables start at zero, or at their `initial` value."""

    name: str
    size: int
    model: str
    steps: tuple[Step, ...] = ()
    threshold: str | None = None
    reset: str | None = None
    refractory: str | None = None
    initial: Mapping[str, float | Array] = field(default_factory=dict, repr=False)
    learned: Mapping[str, float] = field(default_factory=dict, repr=False)  # as for a projection

    @property
    def code(self) -> str:
        events = (self.threshold, self.reset, self.refractory)
        return "\n".join([self.model, *filter(None, events), *(s.code for s in self.steps)])


@dataclass(frozen=True)
class Projection:
    """`Synapses` that cut source and target into `blocks` equal runs and join them all to all."""

    name: str
    source: str
    target: str
    steps: tuple[Step, ...]
    blocks: int = 1
    model: str = ""
    values: Mapping[str, float] = field(default_factory=dict, repr=False)  # its own constants
    # Variables that outlast a phase, with their first values, and their axes in result files.
    learned: Mapping[str, float] = field(default_factory=dict, repr=False)
    axes: tuple[str, ...] = field(default=("post", "pre"), repr=False)

    @property
    def code(self) -> str:
        return "\n".join([self.model, *(step.code for step in self.steps)])


@dataclass(frozen=True)
class Epoch:
    """A stretch of a trial. With `until_stable` it repeats until the state recurs."""

    ticks: int = 1
    gates: tuple[str, ...] = ()
    values: Mapping[str, float] = field(default_factory=dict)
    until_stable: bool = False
    filmed: bool = False  # the state at its end is a frame of the settling cue


class Learned(NamedTuple):
    """A variable that outlasts a phase, laid out as in result files."""

    variable: str
    first: float
    axes: tuple[str, ...]
    shape: tuple[int, ...]

    def view(self, flat: Array) -> Array:
        """Brian2 holds synapses as (block, pre, post); weights are given as (block, post, pre)."""
        if len(self.shape) == 1:
            return flat
        *blocks, post, pre = self.shape
        return flat.reshape(*blocks, pre, post).swapaxes(-1, -2)


@dataclass(frozen=True)
class Blueprint:
    populations: tuple[Population, ...]
    projections: tuple[Projection, ...]
    training: tuple[Epoch, ...]
    testing: tuple[Epoch, ...]
    stimulus: str  # the variable that receives the stimulus, as "population.variable"
    readouts: tuple[str, ...]  # the variables that hold the response when a trial ends
    teacher: str | None = None
    state: str | None = None  # the variable that is watched while a cue settles
    values: Mapping[str, float] = field(default_factory=dict)
    dt_ms: float = 1.0
    rule_every: int = 1  # ticks between two applications of a rule

    def extended(self, *parts: Population | Projection, **values: float) -> Self:
        for name in values.keys() & self.values.keys():
            raise CircuitError(f"The circuit already has a parameter {name!r}. Rename yours.")
        return replace(
            self,
            populations=self.populations + tuple(p for p in parts if isinstance(p, Population)),
            projections=self.projections + tuple(p for p in parts if isinstance(p, Projection)),
            values={**self.values, **values},
        )

    def amended(self, name: str, model: str = "", *steps: Step, **learned: float) -> Self:
        """With further equations, steps and learned variables in one of the groups."""

        def changed(group: Any) -> Any:
            if group.name != name:
                return group
            whole = f"{group.model}\n{model}", group.steps + steps, {**group.learned, **learned}
            return replace(group, model=whole[0], steps=whole[1], learned=whole[2])

        populations, projections = map(changed, self.populations), map(changed, self.projections)
        return replace(self, populations=tuple(populations), projections=tuple(projections))

    @property
    def groups(self) -> tuple[Population | Projection, ...]:
        return self.populations + self.projections

    @property
    def rule_share(self) -> float:
        """The share of a trial's weight change that one application of a rule makes."""
        learning = [epoch for epoch in self.training if LEARNING in epoch.gates]
        return 1 / max(1, sum(epoch.ticks // self.rule_every for epoch in learning))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many neurons or synapses each group has."""
        sizes = {population.name: population.size for population in self.populations}
        for each in self.projections:
            sizes[each.name] = sizes[each.source] * sizes[each.target] // each.blocks
        return sizes

    def block_shape(self, projection: Projection) -> tuple[int, int, int]:
        """(block, pre, post), which is also the order of the synapses."""
        blocks = projection.blocks
        pre, post = self.sizes[projection.source], self.sizes[projection.target]
        return blocks, pre // blocks, post // blocks

    @cached_property
    def learned(self) -> dict[str, Learned]:
        """By their names in result files, such as `w_feedforward`."""
        found = {}
        for group in self.groups:
            axes: tuple[str, ...] = (group.name,)
            shape: tuple[int, ...] = (self.sizes[group.name],)
            if isinstance(group, Projection):
                blocks, pre, post = self.block_shape(group)
                axes, shape = group.axes, (blocks, post, pre)[-len(group.axes) :]
            for name, first in group.learned.items():
                found[f"{name}_{group.name}"] = Learned(f"{group.name}.{name}", first, axes, shape)
        return found

    def pairs(self, projection: Projection) -> tuple[Array, Array]:
        _, pre_count, post_count = shape = self.block_shape(projection)
        block, pre, post = np.indices(shape, dtype=np.int32, sparse=True)
        pairs = np.broadcast_arrays(block * pre_count + pre, block * post_count + post)
        return pairs[0].ravel(), pairs[1].ravel()

    @cached_property
    def constants(self) -> dict[str, dict[str, str]]:
        """For each group, the values its code mentions, and what each is called there."""
        found = {}
        for group in self.groups:
            words = set(re.findall(r"\b[A-Za-z]\w*", re.sub("#.*", "", group.code)))
            if isinstance(group, Projection):
                # Brian2 forbids a synaptic variable that shares its name with a neuron's.
                names = sorted(words & {*self.values, *group.values})
                found[group.name] = {name: f"{name}_{group.name}" for name in names}
            else:
                found[group.name] = {name: name for name in sorted(words & {*self.values})}
        return found

    @cached_property
    def holders(self) -> dict[str, list[str]]:
        """For each of the network-wide values, the variables that hold a copy of it."""
        found: dict[str, list[str]] = {name: [] for name in self.values}
        for group in self.groups:
            for name, local in self.constants[group.name].items():
                if isinstance(group, Population) or name not in group.values:
                    found[name].append(f"{group.name}.{local}")
        return found

    def first_values(self) -> Iterator[tuple[str, float | Array]]:
        """Each variable that does not start at zero, apart from the learned ones."""
        for group in self.groups:
            own = group.values if isinstance(group, Projection) else {}
            for name, local in self.constants[group.name].items():
                yield f"{group.name}.{local}", own[name] if name in own else self.values[name]
        for population in self.populations:
            for name, value in population.initial.items():
                yield f"{population.name}.{name}", value

    @cached_property
    def structure(self) -> str:
        """All that shapes the generated code, and none of the values."""
        return repr((self.populations, self.projections, self.constants))
