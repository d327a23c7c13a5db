"""Colour, blur, gaze and receptive fields. Fields and their pixels are numbered row by row."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.parameters import CircuitError


def in_channels(images: Array, channels: int) -> Array:
    """Give (image, row, col), with a last axis if there are several channels. Grey fills all."""
    if images.ndim == 3:
        return images if channels == 1 else np.repeat(images[..., None], channels, axis=3)
    if images.shape[3] != channels:
        raise CircuitError(f"These stimuli are in colour. Set channels={images.shape[3]}.")
    return images


def blurred(images: Array, deviation: float) -> Array:
    """Blur (image, row, col, ...) by a Gaussian, in pixels. Beyond the edge, the edge continues."""
    if not deviation:
        return images
    from scipy.ndimage import gaussian_filter

    reach = min(int(4 * deviation + 1), 2 * max(images.shape[1:3]))
    how = {"output": float, "mode": "nearest", "radius": reach, "axes": (1, 2)}
    return np.asarray(gaussian_filter(images, deviation, **how))


def centred(images: Array, share: float) -> Array:
    """Move each image this share of the way to having its ink's centre in the middle."""
    if not share:
        return images
    planes = np.moveaxis(images.reshape(*images.shape[:3], -1), 3, 1)
    down, across = (_shifting(planes.sum(axis=(1, other)), share) for other in (3, 2))
    return np.moveaxis(down @ planes @ across.swapaxes(2, 3), 1, 3).reshape(images.shape)


def _shifting(ink: Array, share: float) -> Array:
    """From (image, place), matrices that shift along that axis, and interpolate linearly."""
    size, places = ink.shape[1], np.arange(ink.shape[1])
    offset = (ink * (places - places.mean())).sum(axis=1) / ink.sum(axis=1).clip(1e-12)
    taps = (1 - np.abs(np.arange(1 - size, size) - share * offset[:, None])).clip(0)
    return np.ascontiguousarray(sliding_window_view(taps, size, axis=1)[:, None, ::-1])


def through_the_eye(images: Array, blur: float, centring: float) -> Array:
    """Blur the images, and then let gaze follow their ink."""
    return centred(blurred(images, blur), centring)


def nearest_field(size: int, side: int = 8) -> int:
    """The side of the fields that tile a retina of this `size`, and are nearest to that `side`."""
    sides = (field for field in range(1, size + 1) if size % field == 0)
    return min(sides, key=lambda field: abs(np.log(field / side)))


class Retina(NamedTuple):
    """A square of pixels that is cut into square receptive fields.

    `size` is its side, `field` the side of a field, and `stride` the step from one field to the
    next, all in pixels. Fields overlap if the stride is less than their side.
    """

    size: int
    field: int
    stride: int

    def check(self) -> None:
        """Raise a `CircuitError` unless the fields cover the retina exactly."""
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
        """The number of fields along one edge."""
        return (self.size - self.field) // self.stride + 1

    @property
    def fields(self) -> int:
        """The number of fields in all."""
        return self.side**2

    def fragments(self, images: Array) -> Array:
        """Cut images of (..., row, col) into (..., field, pixel)."""
        return images.reshape(*images.shape[:-2], -1)[..., _places(self)]

    def inputs(self, images: Array) -> Array:
        """Cut (image, row, col, ...) into (image, field, input), channel after channel."""
        if images.ndim == 3:
            return self.fragments(images)
        planes = self.fragments(np.moveaxis(images, 3, 1))
        return planes.swapaxes(1, 2).reshape(len(images), self.fields, -1)

    def tiling(self) -> Array:
        """List the fields that lie side by side, as they would without overlap."""
        along = np.flatnonzero(np.arange(self.side) * self.stride % self.field == 0)
        return np.add.outer(along * self.side, along).ravel()

    def picture(self, fragments: Array) -> Array:
        """Put (field, pixel) together again as (row, col). Where fields overlap, average them."""
        places = _places(self).ravel()
        channels = fragments.size // places.size
        if channels > 1:
            return np.dstack([self.picture(plane) for plane in np.split(fragments, channels, 1)])
        total = np.bincount(places, fragments.ravel()) / np.bincount(places)
        return total.reshape(self.size, self.size)

    def percept(self, feedforward: Array, active: Array) -> Array:
        """Lay out the weights (field, unit, pixel) of the active (field, unit) on the retina."""
        share = active / np.maximum(active.sum(axis=1, keepdims=True), 1)
        return self.picture((share[:, None] @ feedforward)[:, 0])

    def detectors(self, feedforward: Array, output: Array) -> Array:
        """Give for each output the picture that its positive weights look for."""
        positive = np.maximum(output, 0).reshape(len(output), *feedforward.shape[:2])
        return np.array([self.picture(p) for p in np.einsum("kfu,fup->kfp", positive, feedforward)])


@cache
def _places(retina: Retina) -> Array:
    """(field, pixel): where each lies in the flattened image."""
    corners, within = np.arange(retina.side) * retina.stride, np.arange(retina.field)
    starts = np.add.outer(corners * retina.size, corners).ravel()
    offsets = np.add.outer(within * retina.size, within).ravel()
    return np.asarray(np.add.outer(starts, offsets))
