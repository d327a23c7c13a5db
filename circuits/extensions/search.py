"""The perceptual circuit with response times: each winner's evidence rises to a threshold."""

from collections.abc import Mapping

from brian2 import defaultclock, ms
from pydantic import Field

from perceptlab.circuits import (
    Array,
    CircuitError,
    Labelled,
    Perceptual,
    Period,
    Transmission,
    Wiring,
    in_order,
)
from perceptlab.circuits.dynamics.discrete import STEP
from perceptlab.circuits.parameters import Milliseconds
from perceptlab.circuits.parts import declared
from perceptlab.circuits.perceptual import BETWEEN_CLUSTERS

EVIDENCE = """
    support = a * (drive / clip(ink, 1, inf) + feedback * expectation) : 1
    devidence/dt = (support - evidence) / (tau * ms) + spread * xi / sqrt(tau * ms) : 1
"""
BELIEF = "dbelief/dt = (1 / (1 + exp(-verdict)) - belief) / (tau * ms) : 1"
VERDICT = "\nverdict_post = w * evidence_pre : 1 (summed)"
EXPECTATION = "expectation_post = clip(w, 0, inf) * belief_pre : 1 (summed)"
TIMING = """
    found = int(found > 0 or evidence >= criterion)
    latency += (1 - found) * dt / ms
"""


class Search(Perceptual):
    """Learns as `Perceptual` does. In a test, outputs feed back through their positive weights."""

    levels = ("discrete",)

    tau: Milliseconds = Field(default=50, ge=2, description="time constant of evidence, ms")
    feedback: float = Field(
        default=0.5, ge=0, description="strength of the outputs' input to the units"
    )
    spread: float = Field(default=0.02, ge=0, description="noise in the evidence")
    criterion: float = Field(default=0.7, gt=0, description="evidence at which a unit is found")
    deadline: Milliseconds = Field(
        default=200, ge=1, le=10_000, description="the longest latency, ms"
    )

    def build(self) -> Wiring:
        if not self.outputs:
            raise CircuitError("The search circuit needs categories to learn.")
        dynamics, defaultclock.dt = self.dynamics, STEP
        retina = dynamics.retina(self.clusters * self.field_inputs)
        model, contexts = EVIDENCE + declared("expectation found latency"), {"context": "eta"}
        units = dynamics.layer("units", self.clusters, self.units, contexts, model, self.constants)
        units.run_regularly(TIMING)
        outputs = dynamics.outputs(self.outputs, model=BELIEF + declared("verdict"))

        feedforward = self.feedforward.synapses(
            retina, units, dynamics.driving(), "feedforward", blocks=self.clusters
        )
        horizontal = self.horizontal.synapses(
            units, units, dynamics.biasing("context"), "horizontal", only_where=BETWEEN_CLUSTERS
        )
        up, down = Transmission(dynamics.driving().model + VERDICT), Transmission(EXPECTATION)
        output = self.output.synapses(units, outputs, up, "output", only_while="taught")
        descending = self.output.synapses(outputs, units, down, "descending", only_while="taught")

        objects = [retina, feedforward, horizontal, units, output, outputs, descending]
        in_order(units.state_updater, outputs.state_updater, *objects)
        return Wiring(
            objects,
            stimulus=retina.x,
            teacher=outputs.teacher,
            responses={"units": units.response, "out": outputs.response, "latency": units.latency},
            testing=[Period(self.deadline * ms)],
            axes={**self.weight_axes, "descending": ("post", "output")},
        )

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        latency = raw["latency"].reshape(-1, self.retina.fields, self.units)
        return super().read_out(raw) | {"latency": Labelled(("field", "unit"), latency)}
