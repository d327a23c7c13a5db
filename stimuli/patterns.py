"""The stimuli of psychophysics: gratings, Gabors, verniers, noise and dot patterns."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from perceptlab.stimuli.shapes import Point
from perceptlab.stimuli.stimulus import Size, Stimulus, StimulusError, ink_at, rows_and_cols

GREY = 0.5
# How far a dot may move, as the larger of its two offsets, and how often it moves so far in the
# trials of Hu and Nosofsky (2024).
REACHES = (0, 0), (1, 1), (2, 2), (3, 5), (6, 10)
DISTORTIONS = {
    "low": (0.36, 0.48, 0.06, 0.05, 0.05),
    "medium": (0, 0.40, 0.32, 0.15, 0.13),
    "high": (0, 0.24, 0.16, 0.30, 0.30),
}


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise StimulusError(f"Give {what}.")


def _offsets(size: Size, centre: Point | None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How far each pixel lies below the centre, and how far to its right."""
    rows, cols = rows_and_cols(size)
    row, col = ((rows - 1) / 2, (cols - 1) / 2) if centre is None else centre
    return np.arange(rows)[:, None] - float(row), np.arange(cols)[None] - float(col)


def gabor(
    size: Size,
    tilt: float = 0,
    period: float = 4,
    sigma: float = 2,
    *,
    contrast: float = 1,
    phase: float = 0,
    centre: Point | None = None,
) -> Stimulus:
    """Make a Gabor patch: sine bars on mid-grey, which fade out under a Gaussian window.

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    tilt : float
        The angle of the bars, in degrees anticlockwise from upright.
    period : float
        The distance from one bar to the next, in pixels. It is at least 2.
    sigma : float
        The standard deviation of the window, in pixels.
    contrast : float
        From 0 to 1, at which the bars span white to black.
    phase : float
        In degrees. At 0 a light bar lies in the middle, and at 180 a dark one.
    centre : (float, float), optional
        The (row, col) of the window. By default it is the middle of the retina.

    Examples
    --------
    >>> gabor(16, tilt=30, period=6, sigma=4, contrast=0.5)
    <Stimulus 'gabor 30', 16x16, grey>
    """
    _require(period >= 2 and sigma > 0, "a period of 2 pixels or more, and a sigma above 0")
    _require(0 <= contrast <= 1, f"a contrast from 0 to 1, not {contrast}")
    (down, right), angle = _offsets(size, centre), np.radians(tilt)
    across = right * np.cos(angle) - down * np.sin(angle)
    wave = np.cos(2 * np.pi * across / period + np.radians(phase))
    window = np.exp(-(down**2 + right**2) / (2 * sigma**2))
    return Stimulus(f"gabor {tilt:g}", GREY * (1 - contrast * window * wave))


def grating(
    size: Size, tilt: float = 0, period: float = 4, *, contrast: float = 1, phase: float = 0
) -> Stimulus:
    """Make sine bars on mid-grey that fill the retina.

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    tilt : float
        The angle of the bars, in degrees anticlockwise from upright.
    period : float
        The distance from one bar to the next, in pixels. It is at least 2.
    contrast : float
        From 0 to 1, at which the bars span white to black.
    phase : float
        In degrees. At 0 a light bar lies in the middle, and at 180 a dark one.
    """
    bars = gabor(size, tilt, period, np.inf, contrast=contrast, phase=phase)
    return bars.named(f"grating {tilt:g}")


def vernier(
    size: Size, offset: float, length: float = 5, gap: float = 1, *, centre: Point | None = None
) -> Stimulus:
    """Make two upright lines, one above the other. Fractions of a pixel show as grey.

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    offset : float
        How far the lower line lies to the right of the upper one, in pixels.
    length : float
        The length of each line, in pixels.
    gap : float
        The vertical space between the lines, in pixels.
    centre : (float, float), optional
        The (row, col) halfway between the lines. By default it is the middle of the retina.

    Examples
    --------
    >>> print(vernier(5, offset=2, length=2).as_text())
    .#...
    .#...
    .....
    ...#.
    ...#.
    """
    _require(length > 0 and gap >= 0, "a length above 0, and a gap from 0 up")
    down, right = _offsets(size, centre)
    ink = np.zeros(rows_and_cols(size))
    for side in (-1, 1):
        top, bottom = np.minimum(side * down + 0.5, gap / 2 + length), side * down - 0.5
        along = (top - np.maximum(bottom, gap / 2)).clip(0)
        ink += along * (1 - np.abs(right - side * offset / 2)).clip(0)
    _require(np.isclose(ink.sum(), 2 * length), "a size that holds both lines of the vernier")
    return Stimulus(f"vernier {offset:g}", ink.clip(0, 1))


def with_noise(stimulus: Stimulus, deviation: float, rng: np.random.Generator) -> Stimulus:
    """Give a copy of a stimulus with Gaussian noise, clipped at white and black.

    Parameters
    ----------
    stimulus : Stimulus
        The clean picture, whose name the copy keeps.
    deviation : float
        The standard deviation of each pixel's noise, where white is 0 and black is 1.
    rng : numpy.random.Generator
        The source of the random numbers.
    """
    _require(deviation >= 0, f"a deviation from 0 up, not {deviation}")
    return Stimulus(stimulus.name, rng.normal(stimulus.still().pixels, deviation).clip(0, 1))


def noise(size: Size, deviation: float, rng: np.random.Generator) -> Stimulus:
    """Make Gaussian noise on mid-grey, clipped at white and black.

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    deviation : float
        The standard deviation of each pixel's noise, where white is 0 and black is 1.
    rng : numpy.random.Generator
        The source of the random numbers.
    """
    return with_noise(Stimulus("noise", np.full(rows_and_cols(size), GREY)), deviation, rng)


@cache
def _moves(level: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """List the moves that a dot can make, and the chance of each."""
    moves = np.argwhere(np.ones((21, 21))) - 10
    reach, odds = np.abs(moves).max(axis=1), np.zeros(len(moves))
    for (least, most), share in zip(REACHES, DISTORTIONS[level], strict=True):
        band = (least <= reach) & (reach <= most)
        odds[band] = share / band.sum()
    return moves, odds


@dataclass(frozen=True)
class Dots:
    """A pattern of dots on a square grid, which can be distorted before it is drawn.

    Parameters
    ----------
    points : tuple of (int, int)
        The (row, col) of each dot, in cells. `dot_pattern` draws them at random.
    grid : int
        The side of the grid, in cells.
    """

    points: tuple[tuple[int, int], ...]
    grid: int = 50

    def distorted(self, level: str, rng: np.random.Generator) -> Self:
        """Give a copy with each dot moved at random by up to 10 cells, but not off the grid.

        `level` is "low", "medium" or "high", as in Hu and Nosofsky (2024). The random numbers
        come from the NumPy generator `rng`.
        """
        _require(level in DISTORTIONS, f"a distortion of {', '.join(DISTORTIONS)}, not {level!r}")
        moves, odds = _moves(level)
        moved = rng.choice(moves, len(self.points), p=odds) + self.points
        return type(self)(tuple(map(tuple, moved.clip(0, self.grid - 1).tolist())), self.grid)

    def draw(self, name: str, size: Size | None = None) -> Stimulus:
        """Make a stimulus called `name`, with a pixel for each dot.

        The grid is scaled to a retina of `size` pixels. By default, a cell is a pixel.
        """
        shape = rows_and_cols(self.grid if size is None else size)
        return Stimulus(name, ink_at(np.array(self.points) * shape // self.grid, shape))


def dot_pattern(rng: np.random.Generator, dots: int = 9, grid: int = 50, within: int = 30) -> Dots:
    """Make a random pattern of dots, to serve as the prototype of a category.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of the random numbers.
    dots : int
        The number of dots. No two share a cell.
    grid : int
        The side of the grid, in cells.
    within : int
        The side of the central square that the dots lie in, in cells.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> prototype = dot_pattern(rng)
    >>> prototype.distorted("low", rng).draw("member", size=25).shape
    (25, 25)
    """
    _require(0 < within <= grid and 0 < dots <= within**2, "dots that fit `within` the grid")
    cells = np.column_stack(np.divmod(rng.choice(within**2, dots, replace=False), within))
    return Dots(tuple(map(tuple, (cells + (grid - within) // 2).tolist())), grid)
