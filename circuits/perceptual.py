"""The circuit of Gerganov et al.: a retina, competitive clusters, and Hebbian synapses."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from perceptlab.circuits.blueprint import Array, Blueprint
from perceptlab.circuits.circuit import Circuit, Labelled, Weights
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.retina import Retina
from perceptlab.circuits.rules import Competitive, Hebb


class Perceptual(Circuit):
    readings: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "literal": {
            "initial_low": 0,
            "blank_wins": True,
            "horizontal.low": None,
            "horizontal.high": None,
            "output.low": None,
        },
        "completed": {},
        "gated": {"horizontal.gated": True, "output.gated": True},
    }

    choices = (
        "Gerganov et al. leave choices open. The literal reading adds nothing. The completed one "
        "starts feed-forward weights at 0.9 to 1, gives a blank field no winner, and bounds the "
        "Hebbian weights. The gated one also lets a weight decay only while one of its units is "
        "active, which departs from the printed rule.",
        "We lack that paper's figures. The shipped stimuli and the choices above are ours, and "
        "were selected because they reproduce its results.",
    )

    size: int = Field(default=15, ge=1, description="side of the square retina, in pixels")
    field: int = Field(default=5, ge=1, description="side of a receptive field")
    units: int = Field(default=8, ge=1, description="competing units per field")
    outputs: int = Field(
        default=0, ge=0, description="output units; follows the number of categories"
    )
    eta: float = Field(default=0.1, ge=0, description="strength of horizontal input")
    initial_low: float = Field(
        default=0.9, ge=0, le=1, description="least initial feed-forward weight"
    )
    initial_high: float = Field(default=1.0, ge=0, le=1, description="greatest one")
    blank_wins: bool = Field(default=False, description="whether a blank field has a winner")
    feedforward: Rule = Competitive()
    horizontal: Rule = Hebb()
    output: Rule = Hebb(rate=0.1, decay=0.04, low=-1, high=None)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.retina.check()
        if self.initial_low > self.initial_high:
            raise ValueError("initial_low must not exceed initial_high.")
        return self

    @property
    def retina(self) -> Retina:
        return Retina(self.size, self.field, self.field)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def synapse_count(self) -> int:
        units = self.retina.fields * self.units
        return units * (self.field**2 + units + self.units + self.outputs)

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        return self.changed({"outputs": categories})

    def wire(self) -> Blueprint:
        fields, acts = self.retina.fields, self.dynamics.transmission
        neurons = self.dynamics.clusters(fields, self.field**2, self.units, self.outputs)
        synapses = [
            self.feedforward.projection(
                neurons, "feedforward", "retina", "units", acts("feedforward"),
                blocks=fields, axes=("field", "unit", "pixel"),
            ),
            self.horizontal.projection(
                neurons, "horizontal", "units", "units", acts("horizontal"),
                only_where="cluster_pre != cluster_post",
            ),
        ]  # fmt: skip
        if self.outputs:
            synapses.append(
                self.output.projection(
                    neurons, "output", "units", "outputs", acts("output"), axes=("output", "pre")
                )
            )
        return neurons.extended(*synapses, eta=self.eta, blank_wins=self.blank_wins)

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        shape = self.retina.fields, self.units, self.field**2
        return {"w_feedforward": rng.uniform(self.initial_low, self.initial_high, shape)}

    def encode(self, images: Array) -> Array:
        return super().encode(self.retina.fragments(images))

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        activity = raw["units.response"].reshape(-1, self.retina.fields, self.units)
        responses = {
            "activity": Labelled(("field", "unit"), activity),
            "active": Labelled(("field", "unit"), activity > self.dynamics.active_above),
        }
        if self.outputs:
            responses["out"] = Labelled(("output",), raw["outputs.response"])
        return responses
