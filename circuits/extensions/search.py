"""The perceptual circuit with response times: each winner's evidence rises to a threshold."""

from collections.abc import Mapping
from functools import partial

from brian2 import BrianObject, NeuronGroup, ms
from pydantic import Field

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.parameters import CircuitError, Milliseconds
from perceptlab.circuits.parts import Transmission, declared
from perceptlab.circuits.perceptual import Perceptual, wire
from perceptlab.circuits.wiring import Period, Wiring

EVIDENCE = """
    support = a * (drive / clip(ink, 1, inf) + feedback * expectation) : 1
    devidence/dt = (support - evidence) / (tau * ms) + spread * xi / sqrt(tau * ms) : 1
"""
BELIEF = "dbelief/dt = (1 / (1 + exp(-verdict)) - belief) / (tau * ms) : 1"
VERDICT = "\nverdict_post = w * evidence_pre : 1 (summed)"
EXPECTATION = "expectation_post = clip(w, 0, inf) * belief_pre : 1 (summed)"
MIRRORED = "\nexpectation_pre = clip(w, 0, inf) * belief_post : 1 (summed)"
TIMING = """
    found = int(found > 0 or evidence >= criterion)
    latency += (1 - found) * dt / ms
"""


class Search(Perceptual):
    """The paper's perceptual circuit, with a latency for each part.

    This addition is ours. It is wired as `Perceptual` is, and learns as that does. In a test each
    winner's evidence rises to a criterion, and the outputs feed back through their positive
    weights.

    Parameters
    ----------
    tau
        The time constant of evidence, in ms.
    feedback
        The strength of the outputs' input to the units.
    spread
        The noise in the evidence.
    criterion
        The evidence at which a part is found.
    deadline
        The length of a test, and so the longest latency, in ms.
    """

    levels = ("discrete",)
    builds_from_parameters = True

    tau: Milliseconds = Field(default=50, ge=2, description="time constant of evidence, ms")
    feedback: float = Field(
        default=0.5, ge=0, description="strength of the outputs' input to the units"
    )
    spread: float = Field(default=0.02, ge=0, description="noise in the evidence")
    criterion: float = Field(default=0.7, gt=0, description="evidence at which a unit is found")
    deadline: Milliseconds = Field(
        default=200, ge=1, le=10_000, description="the longest latency, ms"
    )

    @property
    def weight_axes(self) -> dict[str, tuple[str, ...]]:
        return super().weight_axes | {"descending": ("post", "output")}

    def unit_layer(self, model: str = "") -> NeuronGroup:
        units = super().unit_layer(model + EVIDENCE + declared("expectation found latency"))
        units.run_regularly(TIMING)
        return units

    def output_layer(self, units: NeuronGroup) -> list[BrianObject]:
        outputs = self.dynamics.outputs(self.outputs, model=BELIEF + declared("verdict"))
        up, down = Transmission(self.dynamics.driving().model + VERDICT), Transmission(EXPECTATION)
        join = partial(self.output.synapses, connections=self.output_synapses, only_while="taught")
        if self.output.reads("miss_post"):  # units have no teacher, so the way back cannot learn
            return [join(units, outputs, Transmission(up.model + MIRRORED), "output"), outputs]
        output = join(units, outputs, up, "output")
        descending = join(outputs, units, down, "descending")
        return [output, outputs, descending]

    def wire(self, path: list[BrianObject]) -> Wiring:
        if not self.outputs:
            raise CircuitError("The search circuit needs categories to learn.")
        groups = {group.name: group for group in path}
        gathering = [groups[name].state_updater for name in ("units", "outputs")]
        return wire(
            self,
            [*gathering, *path],
            type(self).additions.__globals__,
            responses={"latency": groups["units"].latency},
            testing=[Period(self.deadline * ms)],
        )

    def read_layers(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        latency = raw["latency"].reshape(-1, self.retina.fields, self.units)
        return super().read_layers(raw) | {"latency": Labelled(("field", "unit"), latency)}
