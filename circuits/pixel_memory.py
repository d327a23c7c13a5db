"""What all circuits that answer with a picture have in common."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.parameters import CircuitError


class PixelMemory(Circuit):
    """A circuit that answers with a picture: what it recalls from the stimulus.

    It takes black and white stimuli, and learns without categories. Its `Wiring` needs a response
    "units" with one value for each pixel.

    Parameters
    ----------
    size
        The side in pixels that image files are fitted to. By default they keep their size.
    rows, cols
        The shape of a stimulus, which follows from the experiment.
    """

    size: int | None = Field(default=None, ge=1, description="side that image files are fitted to")
    rows: int = Field(default=16, ge=1, description="follows the stimuli")
    cols: int = Field(default=32, ge=1, description="follows the stimuli")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def image_size(self) -> int | None:
        return self.size

    @property
    def synapse_count(self) -> int:
        return (self.rows * self.cols) ** 2

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        if categories:
            raise CircuitError(f"The {self.kind()} circuit learns without categories; remove them.")
        if self.size and shape != (self.size, self.size):
            raise CircuitError(f"size applies to image files, and these stimuli are {shape}.")
        return self.changed({"rows": shape[0], "cols": shape[1]})

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        activity, above = raw["units"].reshape(-1, *self.shape), self.dynamics.active_above
        responses = super().read_out({n: raw[n] for n in raw if n not in ("units", "film")})
        responses["recalled"] = Labelled(("row", "col"), activity > above)
        if "film" in raw:
            film = raw["film"].reshape(len(activity), -1, *self.shape)
            responses["settling"] = Labelled(("frame", "row", "col"), film > above)
            responses |= {name: Labelled((), raw[name]) for name in ("steps", "cycled")}
        if self.dynamics.is_graded:
            responses["activity"] = Labelled(("row", "col"), activity.astype(np.float32))
        return responses
