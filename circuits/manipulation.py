"""Experiments on the circuit itself, lasting for one phase."""

import numpy as np
from brian2 import NeuronGroup, Synapses
from brian2.utils.stringtools import get_identifiers
from pydantic import Field

from perceptlab.circuits.engine.simulator import Seed, own_arrays, value_of
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.pasting.brian_code import renamed, statements_in
from perceptlab.circuits.wiring import Wiring

UNSILENCED = "unsilenced"  # in the place of `alive`, in spiking cells that only a pulse can silence


def lesionable(wiring: Wiring) -> list[NeuronGroup]:
    """The cells that can be silenced: those with an `alive`, other than the outputs."""
    taught = wiring.teacher.group.id if wiring.teacher else None
    groups = (group for group in wiring.groups.values() if isinstance(group, NeuronGroup))
    found = [cells for cells in groups if any(v.name == "alive" for v in own_arrays(cells))]
    return [cells for cells in found if cells.id != taught] or found


def make_lesionable(wiring: Wiring) -> None:
    """Where no cells have an `alive`, the spiking ones that a response comes from get one."""
    read = [getattr(port.group, "source", port.group) for port in wiring.responses.values()]
    lacks_alive = not lesionable(wiring)
    for cells in wiring.groups.values():
        if "spike" in getattr(cells, "thresholder", ()) and "alive" not in cells.variables:
            is_read = isinstance(cells, NeuronGroup) and cells.id in {group.id for group in read}
            name = "alive" if lacks_alive and is_read else UNSILENCED
            cells.variables.add_array(name, len(cells), values=np.ones(len(cells)))
            if name == "alive":
                gate(cells, name)


def gate(cells: NeuronGroup, variable: str) -> None:
    """Let the cells fire only while this variable of theirs is above 0."""
    cells.events["spike"] = f"({cells.events['spike']}) and {variable} > 0"


def make_silenceable(cells: NeuronGroup) -> None:
    """Add the code that silencing needs, and that would slow down all other trials.

    A silenced cell that reaches its threshold gets its voltage back as after a spike, which it does
    not fire. The upswing of a cell such as AdEx would otherwise run away.
    """
    switch = UNSILENCED if UNSILENCED in cells.variables else "alive"
    threshold = getattr(cells, "events", {}).get("spike")
    name = f"{cells.name}_quench"
    if not threshold or any(part.name == name for part in cells.contained_objects):
        return
    if switch == UNSILENCED:
        gate(cells, switch)
    reset = statements_in(getattr(cells, "event_codes", {}).get("spike", ""))
    # Random numbers must not be drawn, and temporary variables are not at hand.
    unusable = {"rand", "randn", "poisson"} | {s.variable for s in reset} - cells.variables.keys()
    watched = get_identifiers(threshold)
    lines = [
        f"{line.variable} = quenched * ({line.value}) + (1 - quenched) * {line.variable}"
        for line in reset
        if line.variable in watched & cells.equations.diff_eq_names
        and not unusable & (line.reads | watched)
    ]
    if lines:
        quenched = f"quenched = int({switch} <= 0 and ({renamed(threshold, {switch: '1'})}))"
        code = "\n".join([quenched, *lines])
        # Before a stopwatch can take the high voltage for a spike.
        cells.run_regularly(code, when="before_resets", order=-1, name=name)


class Manipulation(Parameters):
    """An experiment on the circuit itself, such as a lesion. It lasts for one phase.

    Parameters
    ----------
    silence
        The share of the units that cannot fire. A participant always loses the same ones.
    cut
        The name of a projection that neither transmits nor learns.
    inhibition
        A factor on the strength of inhibition.
    noise
        The standard deviation of noise in the units' input, drawn in every time step.

    Examples
    --------
    >>> lesion = Manipulation(silence=0.25, cut="horizontal")
    """

    silence: float = Field(default=0, ge=0, le=1, description="share of the units that cannot fire")
    cut: str | None = Field(
        default=None, description="a projection that neither transmits nor learns"
    )
    inhibition: float = Field(default=1, ge=0, description="factor on inhibition")
    noise: float = Field(
        default=0, ge=0, description="standard deviation of noise in the units' input"
    )

    def check(self, wiring: Wiring) -> None:
        """Raise a `CircuitError` if a `wiring` lacks what this acts on."""
        names = [name for name, group in wiring.groups.items() if isinstance(group, Synapses)]
        if self.cut is not None and self.cut not in names:
            raise CircuitError(unknown("projection to cut", self.cut, names))
        if self.silence and not lesionable(wiring):
            raise CircuitError("To be silenced, cells must multiply their output by `alive : 1`.")
        for name, neutral in (("inhibition", 1), ("noise", 0)):
            if getattr(self, name) != neutral and not wiring.holders(name):
                raise CircuitError(f"This circuit's equations have no `{name} : 1 (shared)`.")

    def apply(self, wiring: Wiring, lesion_seed: Seed) -> None:
        """Change the variables of a `wiring`. `lesion_seed` chooses the units that are silenced."""
        self.check(wiring)
        for variable in wiring.holders("inhibition"):
            value_of(variable)[:] *= self.inhibition
        if self.noise:
            for variable in wiring.holders("noise"):
                value_of(variable)[:] = self.noise
        for cells in lesionable(wiring):
            shuffled = np.random.default_rng(lesion_seed).permutation(len(cells))
            value_of(cells.variables["alive"])[shuffled[: round(self.silence * len(cells))]] = 0
