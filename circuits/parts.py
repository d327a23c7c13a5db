"""Small aids for writing a circuit in Brian2. Each takes and gives plain Brian2 objects."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from brian2 import BrianObject, Clock, Equations, Quantity, Synapses, ms

MOST_LISTED = 500_000  # synapses; listing them is three times as fast, and takes twice the memory


def declared(names: str, kind: str = "1") -> str:
    """Brian2's declarations of variables, from their names with spaces between."""
    return "".join(f"\n{name} : {kind}" for name in names.split()) + "\n"


def shared(names: str) -> str:
    return declared(names, "1 (shared)")


def add_variables(group: Any, names: str) -> None:
    """Gives a group that is already made more variables, without units."""
    for name in names.split():
        group.variables.add_array(name, len(group))
    group.equations += Equations(declared(names))


def only_while(switches: str, runner: BrianObject) -> BrianObject:
    """Makes an object run only in periods in which all of these are on."""
    runner._only_while = frozenset(switches.split())
    return runner


def within(*objects: BrianObject, without: Collection[Any] = ()) -> Iterator[BrianObject]:
    """The objects and all that they contain, in the order that they were added."""
    for each in objects:
        yield each
        parts = (part for part in each.contained_objects if part.id not in without)
        yield from within(*parts, without=without)


def in_order(*objects: BrianObject) -> None:
    """Makes their sums and `run_regularly` code follow each other within one time step.

    A signal then passes through all of them at once. Code that is named here itself takes that
    place, and not its group's.
    """
    for order, step in enumerate(within(*objects, without={each.id for each in objects})):
        if step.when in ("start", "groups"):
            step.when, step.order = "groups", order


def connect_blocks(synapses: Synapses, blocks: int) -> Synapses:
    """Cuts source and target into equal runs, and joins each pair of runs all to all."""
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
    """How synapses act on their target, as Brian2 code. Sums may be taken only `every` so often."""

    model: str = ""
    on_pre: str = ""
    only_while: str = ""
    every: Quantity | None = None
    namespace: Mapping[str, Any] | None = None
    is_inhibitory: bool = False
    spread_delays: bool = False

    def synapses(
        self, source: Any, target: Any, name: str, model: str = "", **more: Any
    ) -> Synapses:
        """Not yet connected. `model` and the other arguments of `Synapses` add to its own."""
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
