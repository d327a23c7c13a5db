"""What all circuits with a retina and clusters of competing units have in common."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.circuit import Classifier, Fault
from perceptlab.circuits.retina import Retina, in_channels


class Clusters(Classifier):
    """A classifier with a cluster of competing units for each receptive field.

    The stimulus arrives field by field. The `Wiring` needs a response "units", with the activity of
    all units, cluster by cluster.

    Parameters
    ----------
    field
        The side of a receptive field, in pixels.
    stride
        The pixels from one field to the next. By default fields do not overlap.
    shared
        Whether one cluster visits every field in turn, so that what it learns holds everywhere.
    units
        The number of units in a cluster.
    """

    tolerated_runaway = 0.5  # untrained units may tie for a while

    field: int = Field(default=5, ge=1, description="side of a receptive field")
    stride: int | None = Field(
        default=None, ge=1, description="step between fields; less overlaps them"
    )
    shared: bool = Field(
        default=False, description="one cluster of units visits every field in turn"
    )
    units: int = Field(default=8, ge=1, description="competing units per cluster")

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        self.retina.check()
        if self.shared and self.outputs:
            raise ValueError("Shared units see one field at a time, so they cannot feed outputs.")
        return self

    @property
    def retina(self) -> Retina:
        """The geometry of the receptive fields."""
        return Retina(self.size, self.field, self.stride or self.field)

    @property
    def field_inputs(self) -> int:
        """The number of inputs that one field gives its cluster."""
        return self.field**2 * self.channels

    @property
    def clusters(self) -> int:
        """The number of clusters."""
        return 1 if self.shared else self.retina.fields

    @property
    def glimpses(self) -> int:
        return self.retina.fields if self.shared else 1

    @property
    def synapse_count(self) -> int:
        units = self.clusters * self.units
        return units * (self.field_inputs + units + self.units + self.outputs)

    @property
    def weight_axes(self) -> dict[str, tuple[str, ...]]:
        """The names of the weights' axes in result files, for `Wiring(axes=)`."""
        return {"feedforward": ("cluster" if self.shared else "field", "unit", "pixel")}

    def encode(self, images: Array) -> Array:
        inputs = self.retina.inputs(in_channels(images, self.channels))
        return inputs.reshape(len(images) * self.glimpses, -1).astype(float)

    def familiarity(self, image: Array, responses: Mapping[str, Array], weights: Weights) -> float:
        """The share of the image that the active units account for, times how bound they are."""
        if "w_feedforward" not in weights or "active" not in responses:
            return super().familiarity(image, responses, weights)
        inputs = self.encode(self.projected(image[None])).reshape(self.retina.fields, -1)
        lit = np.asarray(inputs.any(axis=1))
        if not lit.any():
            return 1.0  # there is nothing to learn from a blank
        active = responses["active"] * lit[:, None]
        shares = active / np.maximum(active.sum(axis=1, keepdims=True), 1)
        parts = (shares[:, None] @ weights["w_feedforward"])[:, 0]
        lengths = np.linalg.norm(parts) * np.linalg.norm(inputs)
        match = (np.vdot(parts, inputs) / lengths) ** 2 if lengths else 0.0
        if "w_horizontal" in weights and not self.shared and lit.sum() > 1:
            between = shares.ravel() @ weights["w_horizontal"].clip(0, 1) @ shares.ravel()
            density = getattr(getattr(self, "horizontal_synapses", None), "density", 1)
            match *= min(1, between / (density * lit.sum() * (lit.sum() - 1)))
        return float(np.clip(match, 0, 1))

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        lit = given.reshape(self.clusters, -1).any(axis=1)
        response = raw["units"].reshape(self.clusters, -1)[lit]
        active = (response > self.dynamics.active_above).sum(axis=1)
        if 2 * (active > max(1, self.units / 2)).sum() > len(active):
            return "runaway"
        return "silent" if 2 * (active == 0).sum() > len(active) else None

    def read_layers(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        responses = super().read_layers({name: raw[name] for name in raw if name != "units"})
        if "units" in raw:
            activity = raw["units"].reshape(-1, self.retina.fields, self.units)
            responses["active"] = Labelled(("field", "unit"), activity > self.dynamics.active_above)
            if self.dynamics.is_graded:
                responses["activity"] = Labelled(("field", "unit"), activity)
        return responses
