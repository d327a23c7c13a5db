"""What all circuits with a retina and clusters of competing units have in common."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from perceptlab.circuits.blueprint import Array
from perceptlab.circuits.circuit import Circuit, Fault, Labelled
from perceptlab.circuits.retina import Retina


class Clusters(Circuit):
    tolerated_runaway = 0.5  # untrained units may tie for a while

    size: int = Field(default=15, ge=1, description="side of the square retina, in pixels")
    field: int = Field(default=5, ge=1, description="side of a receptive field")
    stride: int | None = Field(
        default=None, ge=1, description="step between fields; less overlaps them"
    )
    shared: bool = Field(
        default=False, description="one cluster of units visits every field in turn"
    )
    units: int = Field(default=8, ge=1, description="competing units per cluster")
    outputs: int = Field(default=0, ge=0, description="follows the number of categories")

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        self.retina.check()
        if self.shared and self.outputs:
            raise ValueError("Shared units see one field at a time, so they cannot feed outputs.")
        return self

    @property
    def retina(self) -> Retina:
        return Retina(self.size, self.field, self.stride or self.field)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def clusters(self) -> int:
        return 1 if self.shared else self.retina.fields

    @property
    def glimpses(self) -> int:
        return self.retina.fields if self.shared else 1

    @property
    def synapse_count(self) -> int:
        units = self.clusters * self.units
        return units * (self.field**2 + units + self.units + self.outputs)

    @property
    def feedforward_axes(self) -> tuple[str, ...]:
        return "cluster" if self.shared else "field", "unit", "pixel"

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        return self.changed({"outputs": categories})

    def encode(self, images: Array) -> Array:
        return self.retina.fragments(images).reshape(len(images) * self.glimpses, -1).astype(float)

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        lit = given.reshape(self.clusters, -1).any(axis=1)
        response = raw["units.response"].reshape(self.clusters, -1)[lit]
        active = (response > self.dynamics.active_above).sum(axis=1)
        if 2 * (active > max(1, self.units / 2)).sum() > len(active):
            return "runaway"
        return "silent" if 2 * (active == 0).sum() > len(active) else None

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        activity = raw["units.response"].reshape(-1, self.retina.fields, self.units)
        responses = {"active": Labelled(("field", "unit"), activity > self.dynamics.active_above)}
        if self.dynamics.level != "discrete":
            responses["activity"] = Labelled(("field", "unit"), activity)
        if "outputs.response" in raw:
            responses["out"] = Labelled(("output",), raw["outputs.response"])
        return responses
