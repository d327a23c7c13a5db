"""A stimulus: a named picture, as the retina gets it."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from perceptlab.stimuli.display import as_html, as_png
from perceptlab.stimuli.tables.remedies import in_python

Pixels = NDArray[np.bool_]
Tones = NDArray[Any]  # of ink: bool in a drawing, and otherwise float32
Size = int | tuple[int, int]
Features = Mapping[str, float | Sequence[float]]
FilePath = str | PathLike[str]

MAX_SIDE = 4096
SHADES = ".:-=+*%#"  # from paper to full ink


class StimulusError(ValueError):
    """A picture, text or trial table cannot be used. The message gives the cause and remedy."""

    def __str__(self) -> str:
        """Messages name the options of the command line; in Python they are keywords."""
        return in_python(super().__str__())


def rows_and_cols(size: Size) -> tuple[int, int]:
    """Check a retina's size, given as one side or as (rows, cols)."""
    sides = size if isinstance(size, tuple | list) else (size, size)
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
    """A named picture, as the retina gets it. It cannot be changed.

    `a | b` has the ink that is in either of two stimuli, and `a & b` the ink that is in both.

    Parameters
    ----------
    name : str
        What tables and figures call it.
    pixels : array of (row, col), or of (row, col, 3)
        The ink at each pixel: True or False in a drawing, and from 0 (white) to 1 (black) in a
        grey picture. Colour has a last axis, with one minus red, green and blue.
    features : dict of str to float, optional
        What the picture shows, such as `{"size": 1, "form": 0}`. Only the baselines read these;
        circuits get the pixels. A feature may also be several numbers.

    Examples
    --------
    >>> corner = Stimulus("corner", [[1, 0, 0], [1, 1, 0]])
    >>> print((corner | corner.moved(right=1)).as_text())
    ##.
    ###
    """

    name: str
    pixels: Tones
    features: Mapping[str, tuple[float, ...]]

    def __init__(self, name: str, pixels: ArrayLike, features: Features | None = None) -> None:
        if not isinstance(name, str):
            raise StimulusError("A stimulus needs a text as its name: Stimulus(name, pixels).")
        try:
            values = np.asarray(pixels)
        except ValueError:
            raise StimulusError(f"The rows of {name!r} must all be equally long.") from None
        if values.ndim < 2 or values.shape[2:] not in ((), (3,)) or values.size == 0:
            raise StimulusError(
                f"The pixels of {name!r} have the shape {values.shape}. Give rows and columns."
            )
        if values.dtype != bool:
            if values.dtype.kind not in "iuf" or not 0 <= values.min() <= values.max() <= 1:
                raise StimulusError(
                    f"The pixels of {name!r} must be 0 or 1, or shades between. Divide grey "
                    "levels by the greatest, or load the picture with read_image."
                )
            values = np.abs(values, dtype=np.float32)  # -0.0 would get another hash
        if values.ndim == 3 and (values == values[..., :1]).all():
            values = values[..., 0]
        is_drawing = values.ndim == 2 and (values.dtype == bool or (values == (values > 0)).all())
        frozen = values.astype(bool if is_drawing else np.float32, order="C")
        frozen.flags.writeable = False
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "pixels", frozen)
        numbers = {key: _numbers(name, key, value) for key, value in (features or {}).items()}
        object.__setattr__(self, "features", MappingProxyType(numbers))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        rows, cols = self.pixels.shape[:2]
        return rows, cols

    @property
    def grey(self) -> Tones:
        """The ink at each (row, col), with colour averaged into grey."""
        return self.pixels.mean(axis=2) if self.pixels.ndim == 3 else self.pixels

    def still(self) -> Stimulus:
        """Give the stimulus itself, if it is one picture. For a `Movie` that is an error."""
        return self

    def named(self, name: str) -> Stimulus:
        """Give the same picture under another `name`."""
        return Stimulus(name, self.pixels, self.features)

    def with_features(self, features: Features) -> Stimulus:
        """Give the same picture with these `features`."""
        return Stimulus(self.name, self.pixels, features)

    def moved(self, down: int = 0, right: int = 0) -> Stimulus:
        """Give a copy that is shifted `down` and to the `right` by so many whole pixels.

        Negative numbers move it up or left. Ink that passes the edge is lost, and losing all of
        it is an error.
        """
        if not (float(down).is_integer() and float(right).is_integer()):
            raise StimulusError(f"Move {self.name!r} by whole pixels, not by ({down}, {right}).")
        rows, cols = np.arange(self.shape[0]) - int(down), np.arange(self.shape[1]) - int(right)
        moved = self.still().pixels.take(rows, 0, mode="clip").take(cols, 1, mode="clip")
        moved[(rows < 0) | (rows >= len(rows))] = moved[:, (cols < 0) | (cols >= len(cols))] = 0
        if self.pixels.any() and not moved.any():
            raise StimulusError(
                f"Moving {self.name!r} by ({down}, {right}) takes it off the retina. Move it less."
            )
        return Stimulus(self.name, moved)

    def as_text(self) -> str:
        """Draw it in rows of # for ink and . for paper, with other marks for shades between."""
        shades = np.ceil(self.grey * (len(SHADES) - 1) - 0.15).astype(int)
        return "\n".join("".join(SHADES[shade] for shade in row) for row in shades)

    def save(self, path: FilePath) -> None:
        """Write it pixel for pixel, dark on white, in the format of the extension of `path`."""
        pixels = self.still().pixels
        light = ~pixels if pixels.dtype == bool else np.uint8(255.5 - 255 * pixels)
        try:
            Image.fromarray(light).save(Path(path))
        except (OSError, ValueError, KeyError) as error:
            raise StimulusError(
                f"{path}: cannot be saved ({error}). Give a .png or .pbm file in a folder that "
                "exists and can be written to."
            ) from error

    def __or__(self, other: Stimulus) -> Stimulus:
        if not isinstance(other, Stimulus):
            return NotImplemented
        return Stimulus(f"{self.name}+{other.name}", np.maximum(*self._aligned(other)))

    def __and__(self, other: Stimulus) -> Stimulus:
        if not isinstance(other, Stimulus):
            return NotImplemented
        return Stimulus(f"{self.name}&{other.name}", np.minimum(*self._aligned(other)))

    def _aligned(self, other: Stimulus) -> Tones:
        if other.shape != self.shape:
            raise StimulusError(
                f"{self.name!r} has {self.shape} pixels and {other.name!r} has {other.shape}. "
                "Make both at the same size to combine them."
            )
        return pixels_of([self.still(), other.still()])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stimulus):
            return NotImplemented
        is_named_alike = self.name == other.name and self.features == other.features
        return is_named_alike and np.array_equal(self.pixels, other.pixels)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.shape, self.pixels.tobytes()))

    def __reduce__(self) -> tuple[type[Stimulus], tuple[str, Tones, Features]]:
        # Going through __init__ keeps the pixels read-only in copies and worker processes.
        return Stimulus, (self.name, self.pixels, dict(self.features))

    def __repr__(self) -> str:
        rows, cols = self.shape
        tones = "colour" if self.pixels.ndim == 3 else "grey"
        kind = f"{self.pixels.sum()} ink pixels" if self.pixels.dtype == bool else tones
        return f"<Stimulus {self.name!r}, {rows}x{cols}, {kind}>"

    def _repr_html_(self) -> str:
        return as_html(repr(self)[1:-1], [("", as_png(self.pixels))])


def _numbers(name: str, feature: str, value: float | Sequence[float]) -> tuple[float, ...]:
    numbers = np.ravel(value)
    if not numbers.size or numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
        raise StimulusError(f"The feature {feature!r} of {name!r} must be a number, not {value!r}.")
    return tuple(numbers.astype(float).tolist())


def pixels_of(stimuli: Sequence[Stimulus]) -> Tones:
    """Stack the stimuli into one array of (stimulus, row, col), in colour if any of them is."""
    return stacked([stimulus.pixels for stimulus in stimuli])


def stacked(pictures: list[Tones]) -> Tones:
    """As one array: in colour if any of them is."""
    if any(picture.ndim == 3 for picture in pictures):
        pictures = [np.dstack([tones] * 3) if tones.ndim == 2 else tones for tones in pictures]
    return np.array(pictures)


def blank(size: Size) -> Stimulus:
    """Make a stimulus without ink, named "blank".

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    """
    return Stimulus("blank", np.zeros(rows_and_cols(size), bool))


def ink_at(points: NDArray[np.intp], shape: tuple[int, int]) -> Pixels:
    """Ink those (row, col) points that lie on a retina of this shape."""
    pixels = np.zeros(shape, bool)
    rows, cols = points[((points >= 0) & (points < shape)).all(axis=1)].T
    pixels[rows, cols] = True
    return pixels
