"""A stimulus: a named binary picture, as the retina gets it."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Pixels = NDArray[np.bool_]
Size = int | tuple[int, int]
FilePath = str | PathLike[str]

MAX_SIDE = 4096


class StimulusError(ValueError):
    """A picture, text or trial table cannot be used. The message gives the cause and remedy."""


def rows_and_cols(size: Size) -> tuple[int, int]:
    """Check a retina's size, given as one side or as (rows, cols)."""
    sides: Any = size if isinstance(size, tuple | list) else (size, size)
    try:
        rows, cols = map(operator.index, sides)
    except (TypeError, ValueError):
        rows = cols = 0
    if not (1 <= rows <= MAX_SIDE and 1 <= cols <= MAX_SIDE):
        raise StimulusError(
            f"The size {size!r} is not usable. Give a whole number of pixels from 1 to "
            f"{MAX_SIDE}, or a pair (rows, cols) of them."
        )
    return rows, cols


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Stimulus:
    """A named picture. `pixels` is a read-only 2-D array that is True where there is ink."""

    name: str
    pixels: Pixels

    def __init__(self, name: str, pixels: ArrayLike) -> None:
        if not isinstance(name, str):
            raise StimulusError("A stimulus needs a text as its name: Stimulus(name, pixels).")
        try:
            values = np.asarray(pixels)
        except ValueError:
            raise StimulusError(f"The rows of {name!r} must all be equally long.") from None
        if values.ndim != 2 or values.size == 0:
            raise StimulusError(
                f"The pixels of {name!r} have the shape {values.shape}. Give rows and columns."
            )
        if values.dtype != bool and not np.isin(values, (0, 1)).all():
            raise StimulusError(
                f"The pixels of {name!r} must be 0 or 1. Compare grey levels with a threshold "
                "first, or load the picture with read_image."
            )
        frozen = values.astype(bool, order="C")
        frozen.flags.writeable = False
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "pixels", frozen)

    @property
    def shape(self) -> tuple[int, int]:
        rows, cols = self.pixels.shape
        return rows, cols

    def named(self, name: str) -> Stimulus:
        """The same picture under another name."""
        return Stimulus(name, self.pixels)

    def moved(self, down: int = 0, right: int = 0) -> Stimulus:
        """Shift by whole pixels. Ink that passes the edge is lost; losing all is an error."""
        if not (float(down).is_integer() and float(right).is_integer()):
            raise StimulusError(f"Move {self.name!r} by whole pixels, not by ({down}, {right}).")
        moved = ink_at(np.argwhere(self.pixels) + np.array([down, right], int), self.shape)
        if self.pixels.any() and not moved.any():
            raise StimulusError(
                f"Moving {self.name!r} by ({down}, {right}) takes it off the retina. Move it less."
            )
        return Stimulus(self.name, moved)

    def as_text(self) -> str:
        """Rows of # for ink and . for paper."""
        return "\n".join("".join(row) for row in np.where(self.pixels, "#", "."))

    def save(self, path: FilePath) -> None:
        """Write black ink on white, pixel for pixel, in the format that the extension names."""
        from PIL import Image

        try:
            Image.fromarray(~self.pixels).save(Path(path))
        except (OSError, ValueError, KeyError) as error:
            raise StimulusError(
                f"{path}: cannot be saved ({error}). Give a .png or .pbm file in a folder that "
                "exists and can be written to."
            ) from error

    def __or__(self, other: Stimulus) -> Stimulus:
        if not isinstance(other, Stimulus):
            return NotImplemented
        return Stimulus(f"{self.name}+{other.name}", self.pixels | self._aligned(other))

    def __and__(self, other: Stimulus) -> Stimulus:
        if not isinstance(other, Stimulus):
            return NotImplemented
        return Stimulus(f"{self.name}&{other.name}", self.pixels & self._aligned(other))

    def _aligned(self, other: Stimulus) -> Pixels:
        if other.shape != self.shape:
            raise StimulusError(
                f"{self.name!r} has {self.shape} pixels and {other.name!r} has {other.shape}. "
                "Make both at the same size to combine them."
            )
        return other.pixels

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stimulus):
            return NotImplemented
        return self.name == other.name and np.array_equal(self.pixels, other.pixels)

    def __hash__(self) -> int:
        return hash((self.name, self.shape, self.pixels.tobytes()))

    def __reduce__(self) -> tuple[type[Stimulus], tuple[str, Pixels]]:
        # Going through __init__ keeps the pixels read-only in copies and worker processes.
        return Stimulus, (self.name, self.pixels)

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"<Stimulus {self.name!r}, {rows}x{cols}, {self.pixels.sum()} ink pixels>"


def blank(size: Size) -> Stimulus:
    """A stimulus without ink, named "blank"."""
    return Stimulus("blank", np.zeros(rows_and_cols(size), bool))


def ink_at(points: NDArray[np.intp], shape: tuple[int, int]) -> Pixels:
    """Ink those (row, col) points that lie on a retina of this shape."""
    pixels = np.zeros(shape, bool)
    rows, cols = points[((points >= 0) & (points < shape)).all(axis=1)].T
    pixels[rows, cols] = True
    return pixels
