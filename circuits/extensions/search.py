"""The perceptual circuit with response times: each winner's evidence rises to a threshold."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from perceptlab.circuits.blueprint import TAUGHT, Array, Blueprint, Epoch, Step, variables
from perceptlab.circuits.circuit import Labelled
from perceptlab.circuits.parameters import CircuitError, Milliseconds
from perceptlab.circuits.perceptual import Perceptual

DT_MS = 1.0
EVIDENCE = """
    support = a * (drive / clip(ink, 1, inf) + feedback * expectation) : 1
    devidence/dt = (support - evidence) / (tau * ms) + spread * xi / sqrt(tau * ms) : 1
"""
BELIEF = "dbelief/dt = (1 / (1 + exp(-verdict)) - belief) / (tau * ms) : 1"
TIMING = """
    found = int(found > 0 or evidence >= criterion)
    latency += (1 - found) * dt / ms
"""


class Search(Perceptual):
    """Learns as `Perceptual` does. In a test, outputs feed back through their positive weights."""

    levels = ("discrete",)

    tau: Milliseconds = Field(default=50, ge=2 * DT_MS, description="time constant of evidence, ms")
    feedback: float = Field(
        default=0.5, ge=0, description="strength of the outputs' input to the units"
    )
    spread: float = Field(default=0.02, ge=0, description="noise in the evidence")
    criterion: float = Field(default=0.7, gt=0, description="evidence at which a unit is found")
    deadline: Milliseconds = Field(
        default=200, ge=1, le=10_000, description="the longest latency, ms"
    )

    def wire(self) -> Blueprint:
        if not self.outputs:
            raise CircuitError("The search circuit needs categories to learn.")
        wired = super().wire().extended(**self.numbers("tau feedback spread criterion"))
        timing = Step("time", TIMING, 68)
        wired = wired.amended("units", EVIDENCE + variables("expectation found latency"), timing)
        wired = wired.amended("outputs", f"{BELIEF}\n{variables('verdict')}")
        wired = wired.amended("output", "", Step("verdict", "w * evidence_pre", 67, "sum"))
        acts = (Step("expectation", "clip(w, 0, inf) * belief_pre", 67, "sum"),)
        descending = self.output.projection(
            wired, "descending", "outputs", "units", acts, axes=("post", "output"), gate=TAUGHT
        )
        return replace(
            wired.extended(descending),
            testing=(Epoch(round(self.deadline / DT_MS)),),
            readouts=(*wired.readouts, "units.latency"),
            dt_ms=DT_MS,
        )

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        latency = raw["units.latency"].reshape(-1, self.retina.fields, self.units)
        return super().read_out(raw) | {"latency": Labelled(("field", "unit"), latency)}
