"""Continuous-time units whose competition comes from inhibitory interneurons."""

import inspect
import math
from typing import Any

import numpy as np
from pydantic import Field

from perceptlab.circuits.blueprint import Blueprint, Population, Projection, Step, variables
from perceptlab.circuits.dynamics.continuous import Continuous, clearing
from perceptlab.circuits.dynamics.discrete import JITTER, binary_retina

CLUSTER_DT_MS, ATTRACTOR_DT_MS = 1.0, 5.0
SLOW = 10  # ticks between the sums over learned weights, whose inputs change slowly

# All units of a cluster divide by the same total input, so the division picks no winner.
CLUSTER_CELL = """
    match = gain * drive / (2 + total) * (1 + clip(eta * context, 0, 1)) + 3 * showing * teacher : 1
    miss = teacher - drive / (total + 1e-9) : 1
    current = alive * (match + self_excitation * r - inhibition * competition * gi + jitter) : 1
"""
CLUSTER_INTERNEURON = """
    dr/dt = (pooled + 4 * resetting - r) / (2 * ms) : 1
    pooled : 1
"""
# Dividing by theta scales the recurrence with the size of the concept.
ATTRACTOR_CELL = """
    support = free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    current = alive * 5 * (3 * showing * x + support - inhibition * gi - 1 + jitter) : 1
    ds/dt = (r - s) / (50 * ms) : 1
"""
ATTRACTOR_INTERNEURON = """
    excess = clip(free * 0.2 * pooled / clip(theta, 1e-9, inf) - 0.3, 0, 0.5) : 1
    dr/dt = (excess + 10 * resetting - r) / (10 * ms) : 1
    pooled : 1
"""


def _feedback(cells: str, interneurons: str, name: str, clusters: int) -> tuple[Projection, ...]:
    excite, inhibit = Step("pooled", "r_pre", -1, "sum"), Step("gi", "r_pre", -1, "sum")
    return (
        Projection(f"to_{interneurons}", cells, interneurons, (excite,), clusters),
        Projection(name, interneurons, cells, (inhibit,), clusters),
    )


class Rate(Continuous):
    """Continuous-time firing rates, with inhibitory interneurons."""

    level = "rate"
    active_above = 0.2
    neuron = "dr/dt = (clip(current, 0, ceiling) - r) / (tau * ms) : 1"

    gain: float = Field(default=2, ge=0, description="clusters: strength of feed-forward input")
    self_excitation: float = Field(
        default=2.5, ge=0, description="clusters: a unit's input to itself"
    )
    competition: float = Field(default=2.5, ge=0, description="clusters: strength of inhibition")
    recurrent_gain: float = Field(
        default=1.5, ge=0, description="attractor: strength of recurrence"
    )

    def _cells(
        self,
        name: str,
        size: int,
        inputs: str,
        activity: str,
        dt_ms: float,
        traces: str,
        **initial: Any,
    ) -> Population:
        model = [inspect.cleandoc(self.neuron), inputs, variables("a response alive gi jitter")]
        read = Step("read", f"a = {activity}\nresponse += counting * a * dt / ms", 2)
        steps = (JITTER,) * (name == "units") + (clearing(traces, dt_ms), read)
        return Population(name, size, "\n".join(model), steps, initial={"alive": 1, **initial})

    def _layer(self, name: str, clusters: int, units: int) -> Population:
        inputs = CLUSTER_CELL + variables("drive total context teacher cluster")
        cluster, activity = np.arange(clusters * units) // units, "clip((r - 0.02) / 0.2, 0, 1)"
        return self._cells(
            name, clusters * units, inputs, activity, CLUSTER_DT_MS, "r", cluster=cluster
        )

    def clusters(self, fields: int, pixels: int, units: int, outputs: int) -> Blueprint:
        blueprint = Blueprint(
            populations=(
                binary_retina(fields * pixels, "showing * x"),
                self._layer("units", fields, units),
                Population("interneurons", fields, CLUSTER_INTERNEURON),
            ),
            projections=_feedback("units", "interneurons", "inhibitory", fields),
            stimulus="retina.x",
            teacher="outputs.teacher" if outputs else None,
            readouts=("units.response", "outputs.response") if outputs else ("units.response",),
            values=self._values(tau=10, ceiling=math.inf),
            **self._cluster_trials(CLUSTER_DT_MS, onset=()),
        )
        if not outputs:
            return blueprint
        return blueprint.extended(
            self._layer("outputs", 1, outputs),
            Population("output_interneuron", 1, CLUSTER_INTERNEURON),
            *_feedback("outputs", "output_interneuron", "output_inhibitory", 1),
        )

    def assembly(self, size: int, one_at_a_time: bool) -> Blueprint:
        inputs, activity = ATTRACTOR_CELL + variables("x recurrence"), "clip((r - 0.1) / 0.8, 0, 1)"
        return Blueprint(
            populations=(
                self._cells("units", size, inputs, activity, ATTRACTOR_DT_MS, "r s"),
                Population("interneurons", 1, ATTRACTOR_INTERNEURON),
            ),
            projections=_feedback("units", "interneurons", "inhibitory", 1),
            stimulus="units.x",
            readouts=("units.response",),
            state="units.a",
            values=self._values(tau=20, ceiling=1),
            **self._attractor_trials(ATTRACTOR_DT_MS, one_at_a_time),
        )

    def transmission(self, projection: str) -> tuple[Step, ...]:
        if projection == "recurrent":
            return (Step("recurrence", "w * s_pre", -2, "sum", gate="free", every=2),)
        terms = (
            {"context": "w * a_pre"}
            if projection == "horizontal"
            else {"drive": "w * a_pre", "total": "a_pre"}
        )
        return tuple(Step(name, term, -2, "sum", every=SLOW) for name, term in terms.items())
