"""Experiments on the circuit itself, lasting for one phase."""

from pydantic import Field

from perceptlab.circuits.blueprint import Blueprint
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown


class Manipulation(Parameters):
    silence: float = Field(default=0, ge=0, le=1, description="share of the units that cannot fire")
    cut: str | None = Field(
        default=None, description="a projection that neither transmits nor learns"
    )
    inhibition: float = Field(default=1, ge=0, description="factor on inhibition")
    noise: float = Field(
        default=0, ge=0, description="standard deviation of noise in the units' input"
    )

    def check(self, blueprint: Blueprint) -> None:
        names = [projection.name for projection in blueprint.projections]
        if self.cut is not None and self.cut not in names:
            raise CircuitError(unknown("projection to cut", self.cut, names))
        if self.silence and not any("alive" in each.initial for each in blueprint.populations):
            raise CircuitError("This circuit has no units that can be silenced.")
        for name, neutral in (("inhibition", 1), ("noise", 0)):
            if getattr(self, name) != neutral and not blueprint.holders.get(name):
                raise CircuitError(f"This circuit's equations have no `{name}` to change.")
