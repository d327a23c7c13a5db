"""The geometry of receptive fields. Fields, and pixels within one, are numbered row by row."""

from functools import cache
from typing import NamedTuple

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.parameters import CircuitError


class Retina(NamedTuple):
    size: int
    field: int
    stride: int

    def check(self) -> None:
        if (
            not 1 <= self.stride <= self.field <= self.size
            or (self.size - self.field) % self.stride
        ):
            raise CircuitError(
                f"Fields of {self.field} pixels, {self.stride} apart, do not tile a retina of "
                f"size {self.size}. Set a field that divides the size."
            )

    @property
    def side(self) -> int:
        """Fields along one edge."""
        return (self.size - self.field) // self.stride + 1

    @property
    def fields(self) -> int:
        return self.side**2

    def fragments(self, images: Array) -> Array:
        """(..., row, col) to (..., field, pixel)."""
        return images.reshape(*images.shape[:-2], -1)[..., _places(self)]

    def tiling(self) -> Array:
        """The fields that lie side by side, as they would without overlap."""
        along = np.flatnonzero(np.arange(self.side) * self.stride % self.field == 0)
        return np.add.outer(along * self.side, along).ravel()

    def picture(self, fragments: Array) -> Array:
        """(field, pixel) back to (row, col); where fields overlap, their mean."""
        places = _places(self).ravel()
        total = np.bincount(places, fragments.ravel()) / np.bincount(places)
        return total.reshape(self.size, self.size)

    def percept(self, feedforward: Array, active: Array) -> Array:
        """The active units' weights laid out on the retina."""
        share = active / np.maximum(active.sum(axis=1, keepdims=True), 1)
        return self.picture((share[:, None] @ feedforward)[:, 0])

    def detectors(self, feedforward: Array, output: Array) -> Array:
        """For each output, the picture that its positive weights look for."""
        positive = np.maximum(output, 0).reshape(len(output), *feedforward.shape[:2])
        return np.array([self.picture(p) for p in np.einsum("kfu,fup->kfp", positive, feedforward)])


@cache
def _places(retina: Retina) -> Array:
    """(field, pixel): where each lies in the flattened image."""
    corners, within = np.arange(retina.side) * retina.stride, np.arange(retina.field)
    starts, offsets = (np.add.outer(each * retina.size, each).ravel() for each in (corners, within))
    return np.asarray(np.add.outer(starts, offsets))
