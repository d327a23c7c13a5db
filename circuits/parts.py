"""Small aids for writing a circuit in Brian2. Each takes and gives plain Brian2 objects."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from brian2 import BrianObject, Clock, Equations, Group, Quantity, Synapses, ms

from perceptlab.circuits.roles import role_of

MOST_LISTED = 500_000  # synapses; listing them is three times as fast, and takes twice the memory


def declared(names: str, kind: str = "1") -> str:
    """Brian2's declarations of variables, from their names with spaces between."""
    return "".join(f"\n{name} : {kind}" for name in names.split()) + "\n"


def shared(names: str) -> str:
    """Declarations of variables that have one value for the whole group."""
    return declared(names, "1 (shared)")


def add_variables(group: Group, names: str) -> None:
    """Give a group that is already made more variables, without units."""
    for name in names.split():
        group.variables.add_array(name, len(group))
    group.equations += Equations(declared(names))


def only_while(switches: str, runner: BrianObject) -> BrianObject:
    """Make an object run only in those periods of a trial in which some switches are on.

    Parameters
    ----------
    switches
        Their names, with spaces between. All of them must be on. See `Period`.
    runner
        A Brian2 object that runs code, such as the result of `run_regularly`. It is returned.

    Examples
    --------
    >>> from brian2 import NeuronGroup
    >>> cells = NeuronGroup(4, "wins : 1")
    >>> counting = only_while("learning", cells.run_regularly("wins += 1"))
    """
    role_of(runner).switches = frozenset(switches.split())
    return runner


def within(*objects: BrianObject, without: Collection[UUID] = ()) -> Iterator[BrianObject]:
    """The objects and all that they contain, in the order that they were added."""
    for whole in objects:
        yield whole
        parts = (part for part in whole.contained_objects if part.id not in without)
        yield from within(*parts, without=without)


def in_order(*objects: BrianObject) -> None:
    """Make sums and `run_regularly` code follow each other within one time step.

    A signal then passes through several layers at once, as it does in a discrete model.

    Parameters
    ----------
    objects
        Groups and synapses, in the order in which their code is to run. Code that is named here
        itself takes that place, and not its group's.
    """
    for order, step in enumerate(within(*objects, without={named.id for named in objects})):
        if step.when in ("start", "groups"):
            step.when, step.order = "groups", order


def connect_blocks(synapses: Synapses, blocks: int) -> Synapses:
    """Cut source and target into equal runs of cells, and join each pair of runs all to all.

    Parameters
    ----------
    synapses
        Synapses that are not yet connected. They are returned.
    blocks
        The number of runs, such as one for each receptive field.

    Examples
    --------
    >>> from brian2 import NeuronGroup, Synapses
    >>> pixels, units = NeuronGroup(6, "x : 1"), NeuronGroup(4, "a : 1")
    >>> len(connect_blocks(Synapses(pixels, units, "w : 1"), blocks=2))
    12
    """
    pre, post = len(synapses.source) // blocks, len(synapses.target) // blocks
    if 0 < len(synapses.source) * post < MOST_LISTED:
        sources = np.arange(len(synapses.source))
        targets = np.add.outer(sources // pre * post, np.arange(post))
        synapses.connect(i=sources.repeat(post), j=targets.ravel(), namespace={})
    else:
        own_block = f"k for k in range(i // {pre} * {post}, (i // {pre} + 1) * {post})"
        synapses.connect(j=own_block, namespace={})
    return synapses


class Transmission(NamedTuple):
    """How synapses act on their target, as Brian2 code, whatever rule they learn by.

    A `Dynamics` gives the usual ones, and `Rule.synapses` takes one.

    Parameters
    ----------
    model
        Equations of the synapse, such as a summed variable. The weight is `w`.
    on_pre
        What a spike does to the target.
    only_while
        The switches that must be on for the synapses to act, with spaces between.
    every
        The time between two takings of the sums. By default they are taken in every time step.
    namespace
        The constants that the code names.
    is_inhibitory
        Whether the source is an interneuron, which releases GABA.
    spread_delays
        Whether each synapse has a delay of its own.

    Examples
    --------
    >>> weighted_sum = Transmission("drive_post = w * a_pre : 1 (summed)")
    """

    model: str = ""
    on_pre: str = ""
    only_while: str = ""
    every: Quantity | None = None
    namespace: Mapping[str, object] | None = None
    is_inhibitory: bool = False
    spread_delays: bool = False

    def synapses(
        self, source: Group, target: Group, name: str, model: str = "", **more: Any
    ) -> Synapses:
        """Make such synapses from `source` to `target`, called `name` and not yet connected.

        `model` and `more`, the other arguments of `Synapses`, add to the transmission's own.
        """
        on_pre = more.pop("on_pre", {}) | ({"transmit": self.on_pre} if self.on_pre else {})
        on_post = more.pop("on_post", {})
        pathways = [n for n in (*on_pre, *on_post) if not (n == "transmit" and self.spread_delays)]
        synapses = Synapses(
            source,
            target,
            f"{self.model}\n{model}",
            on_pre=on_pre or None,
            on_post=on_post or None,
            delay=dict.fromkeys(pathways, 0 * ms) or None,
            method="euler",
            name=name,
            **{"namespace": self.namespace} | more,
        )
        for runner in synapses.summed_updaters.values():
            only_while(self.only_while, runner)
            if self.every is not None:
                runner._clock = Clock(self.every)
        if self.on_pre:
            only_while(self.only_while, synapses.transmit)
        return synapses


def renamed(equations: str, names: Mapping[str, str]) -> str:
    """In a derivative too, where a name is not a word of its own."""

    def other(word: re.Match[str]) -> str:
        return f"d{names.get(word[1], word[1])}/dt" if word[1] else names.get(word[0], word[0])

    return re.sub(r"\bd(\w+)\s*/\s*dt\b(?=\s*=)|(?<![\w.])[A-Za-z]\w*", other, equations)
