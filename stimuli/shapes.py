"""Outlines drawn in code, with strokes one pixel wide.

Points are (row, col), with the top left pixel's centre at (0, 0). Angles are degrees,
anticlockwise as seen on the screen, with 0 pointing right and 90 up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from perceptlab.stimuli.stimulus import (
    MAX_SIDE,
    Size,
    Stimulus,
    StimulusError,
    ink_at,
    rows_and_cols,
)

Point = tuple[float, float]
Points = NDArray[np.intp]

_DIGITS = 9  # Rounding off float error makes a quarter turn land on exactly the same pixels.


@dataclass(frozen=True)
class _Line:
    start: Point
    end: Point

    def mapped(self, move: Callable[[Point], Point], turn: float) -> _Line:
        return _Line(move(self.start), move(self.end))

    def extremes(self) -> list[Point]:
        return [self.start, self.end]

    def points(self) -> Points:
        # Sorted, so that a line has the same pixels whichever end comes first.
        start, end = sorted(_nearest_pixel(np.array(self.extremes())).tolist())
        steps = max(abs(end[0] - start[0]), abs(end[1] - start[1]))
        return _nearest_pixel(np.linspace(start, end, steps + 1))


@dataclass(frozen=True)
class _Arc:
    centre: Point
    radius: float
    start: float
    sweep: float
    jaws: bool = False

    def mapped(self, move: Callable[[Point], Point], turn: float) -> _Arc:
        return replace(self, centre=move(self.centre), start=self.start + turn)

    def extremes(self) -> list[Point]:
        # The whole circle's, so that an arc or a pacman turns in place.
        row, col = self.centre
        return [(row - self.radius, col - self.radius), (row + self.radius, col + self.radius)]

    def points(self) -> Points:
        ring = _ring(self.centre, self.radius)
        down, right = (ring - self.centre).T
        along = np.round(np.degrees(np.arctan2(-down, right)) - self.start, _DIGITS) % 360
        if not self.jaws:
            return ring.compress(along <= self.sweep, axis=0)
        # Each jaw runs from the centre to a pixel of the ring, so the outline is closed.
        # Its ends are taken just inside the mouth, which leaves the rest of the ring whole.
        strokes = [ring[along <= self.sweep]]
        for edge, inwards in ((0, -1), (self.sweep, 1)):
            corner = ring[np.argmin(np.round(inwards * (along - edge), _DIGITS) % 360)]
            facing = math.radians(self.start + (self.sweep + 360) / 2)
            nudge = 1e-3 * np.array([-math.sin(facing), math.cos(facing)])
            row, col = np.array(self.centre) + nudge
            strokes.append(_Line((row, col), (corner[0], corner[1])).points())
        return np.concatenate(strokes)


@dataclass(frozen=True)
class Shape:
    """An outline that can be moved, rotated and overlaid (`a | b`) before it is drawn.

    `line`, `polygon`, `circle`, `arc` and `pacman` make one. Only `draw` makes pixels, so
    repeated turns lose nothing. Points are (row, col) in pixels, from (0, 0) at the top left.

    Examples
    --------
    >>> from perceptlab.stimuli import line
    >>> bar = line((1, 0), (1, 2))
    >>> print((bar | bar.rotated(90)).draw("cross", 3).as_text())
    .#.
    ###
    .#.
    """

    _strokes: tuple[_Line | _Arc, ...]

    def moved(self, down: float = 0, right: float = 0) -> Shape:
        """Give the outline shifted `down` and to the `right` by so many pixels."""
        down, right = _point((down, right))
        return self._mapped(lambda point: (point[0] + down, point[1] + right))

    def rotated(self, degrees: float, about: Point | None = None) -> Shape:
        """Give the outline turned anticlockwise by so many `degrees`.

        It turns `about` a point (row, col), which by default is the middle of its bounding box.
        """
        angle = math.radians(_number(degrees, "angle"))
        cos, sin = math.cos(angle), math.sin(angle)
        if about is None:
            extremes = np.array([p for stroke in self._strokes for p in stroke.extremes()])
            about = tuple((extremes.min(axis=0) + extremes.max(axis=0)) / 2)
        row, col = _point(about)

        def turn(point: Point) -> Point:
            down, right = point[0] - row, point[1] - col
            return (
                round(row + down * cos - right * sin, _DIGITS),
                round(col + down * sin + right * cos, _DIGITS),
            )

        return self._mapped(turn, degrees)

    def draw(self, name: str, size: Size) -> Stimulus:
        """Make a stimulus called `name`, with strokes that are one pixel wide.

        `size` is the retina's side, or its (rows, cols). What passes the edge is cut off.
        """
        shape = rows_and_cols(size)
        pixels = ink_at(np.concatenate([stroke.points() for stroke in self._strokes]), shape)
        if not pixels.any():
            raise StimulusError(
                f"The shape {name!r} has no pixel on the {shape[0]}x{shape[1]} retina. Points are "
                f"(row, col), from (0, 0) to ({shape[0] - 1}, {shape[1] - 1}): move or resize it."
            )
        return Stimulus(name, pixels)

    def __or__(self, other: Shape) -> Shape:
        if not isinstance(other, Shape):
            return NotImplemented
        return Shape(self._strokes + other._strokes)

    def _mapped(self, move: Callable[[Point], Point], turn: float = 0) -> Shape:
        return Shape(tuple(stroke.mapped(move, turn) for stroke in self._strokes))


def line(start: Point, end: Point) -> Shape:
    """Make a straight line, as a `Shape`.

    Parameters
    ----------
    start, end : (float, float)
        The (row, col) of its ends, in pixels. Both are part of the line.
    """
    return Shape((_Line(_point(start), _point(end)),))


def polygon(corners: Iterable[Point]) -> Shape:
    """Make a closed outline of straight lines, as a `Shape`.

    Parameters
    ----------
    corners : iterable of (float, float)
        The (row, col) of three or more corners in order, in pixels.
    """
    points = [_point(corner) for corner in corners]
    if len(points) < 3:
        raise StimulusError(f"A polygon needs three or more corners, not {len(points)}.")
    return Shape(tuple(_Line(*ends) for ends in pairwise([*points, points[0]])))


def circle(centre: Point, radius: float) -> Shape:
    """Make a circle, as a `Shape`. It inks the pixels within half a pixel of its outline.

    Parameters
    ----------
    centre : (float, float)
        The (row, col) of the circle's middle, in pixels.
    radius : float
        The circle's radius, in pixels. It is at least 1.

    Examples
    --------
    >>> print(circle((2, 2), 2).draw("ring", 5).as_text())
    .###.
    #...#
    #...#
    #...#
    .###.
    """
    return arc(centre, radius, 0, 360)


def arc(centre: Point, radius: float, start: float, end: float) -> Shape:
    """Make a part of a circle, as a `Shape`.

    Parameters
    ----------
    centre : (float, float)
        The (row, col) of the circle's middle, in pixels.
    radius : float
        The circle's radius, in pixels. It is at least 1.
    start, end : float
        The arc runs anticlockwise between these angles, in degrees. 0 points right, and 90 up.
    """
    sweep = _number(end, "angle") - _number(start, "angle")
    if sweep == 0:
        raise StimulusError("An arc needs two different angles. A full turn is 0 to 360.")
    return Shape((_Arc(_point(centre), _radius(radius), start, sweep % 360 or 360),))


def pacman(centre: Point, radius: float, facing: float = 315, mouth: float = 90) -> Shape:
    """Make a circle with a wedge cut out and two straight jaws, as a `Shape`.

    Parameters
    ----------
    centre : (float, float)
        The (row, col) of the circle's middle, in pixels.
    radius : float
        The circle's radius, in pixels. It is at least 1.
    facing : float
        Where the mouth points, in degrees. 0 is right, 90 is up, and 315 is the lower right.
    mouth : float
        The angle between the jaws, in degrees.
    """
    if not 0 < _number(mouth, "mouth") < 360:
        raise StimulusError(f"A pacman's mouth is between 0 and 360 degrees, not {mouth}.")
    start = _number(facing, "angle") + mouth / 2
    return Shape((_Arc(_point(centre), _radius(radius), start, 360 - mouth, jaws=True),))


def _ring(centre: Point, radius: float) -> Points:
    """The pixels of a circle. Arcs and pacmen select from these, so they coincide with it."""
    # Such a pixel is at most one step from a pixel that the circle passes through.
    angles = np.linspace(0, 2 * math.pi, math.ceil(8 * radius) + 8)
    path = _nearest_pixel(centre + radius * np.column_stack([np.sin(angles), np.cos(angles)]))
    steps = np.argwhere(np.ones((3, 3))) - 1
    near = np.unique((path[:, None] + steps).reshape(-1, 2), axis=0)
    outside = np.round(np.hypot(*(near - centre).T) - radius, _DIGITS)
    return near.compress((outside >= -0.5) & (outside < 0.5), axis=0)


def _nearest_pixel(points: NDArray[np.floating]) -> Points:
    # Halves always round up, so that moving a shape by whole pixels never changes it.
    return np.asarray(np.floor(np.round(points, _DIGITS) + 0.5), np.intp)


def _number(value: float, role: str) -> float:
    limit = 2 * MAX_SIDE
    if not (isinstance(value, int | float | np.number) and abs(value) <= limit):
        raise StimulusError(f"The {role} {value!r} must be a number from -{limit} to {limit}.")
    return float(value)


def _point(point: Point) -> Point:
    try:
        row, col = point
    except (TypeError, ValueError):
        raise StimulusError(f"{point!r} is not a point. Write it as (row, col).") from None
    return _number(row, "row"), _number(col, "column")


def _radius(radius: float) -> float:
    if _number(radius, "radius") < 1:
        raise StimulusError(f"The radius {radius} is too small to draw. Give 1 pixel or more.")
    return float(radius)
