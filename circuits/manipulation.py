"""Experiments on the circuit itself, lasting for one phase."""

from typing import Any

import brian2
import numpy as np
from pydantic import Field

from perceptlab.circuits.engine.simulator import value_of
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.wiring import Wiring


def lesionable(wiring: Wiring) -> list[Any]:
    """The cells that can be silenced: those with an `alive`, other than the outputs."""
    taught = wiring.teacher.group.id if wiring.teacher else None
    cells = [g for g in wiring.groups.values() if isinstance(g, brian2.NeuronGroup)]
    found = [each for each in cells if "alive" in each.variables]
    return [each for each in found if each.id != taught] or found


def make_lesionable(wiring: Wiring) -> None:
    """Where no cells have an `alive`, the spiking ones that a response comes from get one."""
    for port in () if lesionable(wiring) else wiring.responses.values():
        cells = getattr(port.group, "source", port.group)  # a monitor's
        is_spiking = isinstance(cells, brian2.NeuronGroup) and "spike" in cells.events
        if is_spiking and "alive" not in cells.variables:
            cells.variables.add_array("alive", len(cells), values=np.ones(len(cells)))
            cells.events["spike"] = f"({cells.events['spike']}) and alive > 0"


class Manipulation(Parameters):
    silence: float = Field(default=0, ge=0, le=1, description="share of the units that cannot fire")
    cut: str | None = Field(
        default=None, description="a projection that neither transmits nor learns"
    )
    inhibition: float = Field(default=1, ge=0, description="factor on inhibition")
    noise: float = Field(
        default=0, ge=0, description="standard deviation of noise in the units' input"
    )

    def check(self, wiring: Wiring) -> None:
        names = [name for name, each in wiring.groups.items() if isinstance(each, brian2.Synapses)]
        if self.cut is not None and self.cut not in names:
            raise CircuitError(unknown("projection to cut", self.cut, names))
        if self.silence and not lesionable(wiring):
            raise CircuitError("To be silenced, cells must multiply their output by `alive : 1`.")
        for name, neutral in (("inhibition", 1), ("noise", 0)):
            if getattr(self, name) != neutral and not wiring.holders(name):
                raise CircuitError(f"This circuit's equations have no `{name} : 1 (shared)`.")

    def apply(self, wiring: Wiring, lesion_seed: Any) -> None:
        self.check(wiring)
        for variable in wiring.holders("inhibition"):
            value_of(variable)[:] *= self.inhibition
        for variable in wiring.holders("noise") if self.noise else ():
            value_of(variable)[:] = self.noise
        for cells in lesionable(wiring) if self.silence else ():
            lost = np.random.default_rng(lesion_seed).permutation(len(cells))[
                : round(self.silence * len(cells))
            ]
            value_of(cells.variables["alive"])[lost] = 0
