"""Small aids for writing a circuit in Brian2. Each takes and gives plain Brian2 objects."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from brian2 import BrianObject, Clock, Equations, Group, NeuronGroup, Quantity, Synapses, ms
from brian2.equations.equations import SUBEXPRESSION
from brian2.groups.group import get_dtype
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.pasting.brian_code import Method, integrating
from perceptlab.circuits.roles import role_of

MOST_LISTED = 500_000  # synapses; listing them is three times as fast, and takes twice the memory


def declared(names: str, kind: str = "1") -> str:
    """Brian2's declarations of variables, from their names with spaces between."""
    return "".join(f"\n{name} : {kind}" for name in names.split()) + "\n"


def shared(names: str) -> str:
    """Declarations of variables that have one value for the whole group."""
    return declared(names, "1 (shared)")


def add_equations(cells: NeuronGroup, model: str, method: Method = "euler") -> None:
    """Give cells that are already made more equations, which have a `method` of their own."""
    equations = Equations(model)
    for name, equation in equations.items():
        unit, dtype = equation.dim, get_dtype(equation)
        if equation.type == SUBEXPRESSION:
            cells.variables.add_subexpression(name, str(equation.expr), unit, dtype)
        else:
            cells.variables.add_array(name, len(cells), unit, dtype=dtype)
    for noise in equations.stochastic_variables:
        cells.variables.add_auxiliary_variable(noise, (ms**-0.5).dim)
    cells.equations += equations
    if equations.diff_eq_names:
        updater = cells.state_updater
        updater.method_choice = integrating(updater.method_choice, equations.names, method)


def set_initial(group: Group, name: str, value: Quantity | float | str) -> None:
    """Set a variable. An expression sees the group's names, and none of the caller's."""
    group.state(name).set_item(slice(None), value, namespace={})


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
        delays = more.pop("delay", {}) | ({"transmit": None} if self.spread_delays else {})
        delays = dict.fromkeys([*on_pre, *on_post], 0 * ms) | delays
        synapses = Synapses(
            source,
            target,
            f"{self.model}\n{model}",
            on_pre=on_pre or None,
            on_post=on_post or None,
            delay={way: delay for way, delay in delays.items() if delay is not None},
            name=name,
            **{"namespace": self.namespace, "method": "euler"} | more,
        )
        for summed in synapses.summed_updaters.keys() & get_identifiers(self.model):
            runner = only_while(self.only_while, synapses.summed_updaters[summed])
            if self.every is not None:
                runner._clock = Clock(self.every)
        if self.on_pre:
            only_while(self.only_while, synapses.transmit)
        return synapses
