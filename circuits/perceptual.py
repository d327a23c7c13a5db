"""The circuit of Gerganov et al.: a retina, competitive clusters, and Hebbian synapses."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from brian2 import NeuronGroup, defaultclock
from pydantic import Field, model_validator

from perceptlab.circuits.arrays import Weights
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.connections import Connections, squared_distance
from perceptlab.circuits.dynamics.contract import needs_of
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.rules import Competitive, Hebb
from perceptlab.circuits.timing import stopwatch
from perceptlab.circuits.wiring import Wiring

BETWEEN_CLUSTERS = "cluster_pre != cluster_post"


class Perceptual(Clusters):
    family, answers_as_it_learns = "perceptual", True
    readings: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "literal": {
            "initial_low": 0,
            "blank_wins": True,
            "horizontal.low": None,
            "horizontal.high": None,
            "output.low": None,
            "output.high": None,
        },
        "completed": {},
        "gated": {"horizontal.gated": True, "output.gated": True},
    }

    contexts: ClassVar[Mapping[str, str]] = {"context": "eta"}  # the inputs that bias the units
    choices = (
        "Gerganov et al. leave choices open. The literal reading adds nothing. The completed one "
        "starts feed-forward weights at 0.9 to 1, gives a blank field no winner, and bounds the "
        "Hebbian weights. The gated one also lets a weight decay only while one of its units is "
        "active, which departs from the printed rule.",
        "We lack that paper's figures. The shipped stimuli and the choices above are ours, and "
        "were selected because they reproduce its results.",
    )

    eta: float = Field(default=0.1, ge=0, description="strength of horizontal input")
    initial_low: float = Field(
        default=0.9, ge=0, le=1, description="least initial feed-forward weight"
    )
    initial_high: float = Field(default=1.0, ge=0, le=1, description="greatest one")
    blank_wins: bool = Field(default=False, description="whether a blank field has a winner")
    feedforward: Rule = Competitive()
    horizontal: Rule = Hebb()
    output: Rule = Hebb(rate=0.1, decay=0.04, low=-1, high=None).as_default()
    feedforward_synapses: Connections = Connections()
    horizontal_synapses: Connections = Connections()
    output_synapses: Connections = Connections()

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.initial_low > self.initial_high:
            raise ValueError("initial_low must not exceed initial_high.")
        return self

    def presets(self, reading: str) -> dict[str, Any]:
        """The bounds of V complete the paper's rule. Another rule brings its own."""
        bounds = {"output.low": -1, "output.high": None} if isinstance(self.output, Hebb) else {}
        return bounds | super().presets(reading)

    def build(self) -> Wiring:
        dynamics, timing = self.dynamics, self.dynamics.cluster_timing()
        if dynamics.is_graded and self.blank_wins:
            raise CircuitError("Without input no unit is active here. Leave blank_wins off.")
        defaultclock.dt = timing.step

        retina = dynamics.retina(self.clusters * self.field_inputs)
        needs = needs_of(
            (self.feedforward, self.feedforward_synapses),
            (self.horizontal, self.horizontal_synapses),
        )
        units = dynamics.layer(
            "units", self.clusters, self.units, self.contexts, "", self.constants, needs
        )
        feedforward = self.feedforward.synapses(
            retina,
            units,
            dynamics.driving(),
            "feedforward",
            blocks=self.clusters,
            connections=self.feedforward_synapses,
            squared_distance=self._from_the_centre,
        )
        horizontal = self.horizontal.synapses(
            units,
            units,
            dynamics.biasing("context"),
            "horizontal",
            connections=self.horizontal_synapses,
            squared_distance=self._between_fields,
            only_where=BETWEEN_CLUSTERS,
        )
        objects = [retina, feedforward, horizontal, units, *self.additions(retina, units)]
        responses, teacher = {"units": units.response}, None

        if self.outputs:
            outputs = dynamics.outputs(
                self.outputs, needs=needs_of((self.output, self.output_synapses))
            )
            output = self.output.synapses(
                units,
                outputs,
                dynamics.driving(),
                "output",
                connections=self.output_synapses,
                only_while="taught",
            )
            objects += [output, outputs]
            responses["out"], teacher = outputs.response, outputs.teacher
            responses |= stopwatch(outputs, dynamics)

        dynamics.pass_through(*objects)
        return Wiring(
            objects,
            stimulus=retina.x,
            teacher=teacher,
            responses=responses,
            training=timing.training,
            testing=timing.testing,
            axes=self.weight_axes,
            namespace=type(self).additions.__globals__,
        )

    def additions(self, retina: NeuronGroup, units: NeuronGroup) -> list[Any]:
        """A subclass's further Brian2 objects, which see its fields and its file's names."""
        return []

    @property
    def _from_the_centre(self) -> str:
        pixel, middle = f"i % {self.field**2}", (self.field - 1) / 2
        return f"({pixel} // {self.field} - {middle})**2 + (i % {self.field} - {middle})**2"

    @property
    def _between_fields(self) -> str:
        source, target = (f"{end} // {self.units}" for end in "ij")
        return squared_distance(self.retina.side, source, target, self.retina.stride)

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        shape = self.clusters, self.units, self.field_inputs
        return {"w_feedforward": rng.uniform(self.initial_low, self.initial_high, shape)}
