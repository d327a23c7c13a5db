"""Small, coarse copies of the weights during learning, for the report's slider."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights

Frame = dict[str, Array]
FRAMES = 24, 24, 8, 8, 4, 4, 4, 4  # of the first phases that learn; later ones get their end
LEVELS, LARGEST_SIDE, MOST_UNITS, MOST_VALUES = 16, 64, 16, 8192
NONE = np.zeros(0)
BESIDE_UNITS = "w_output", "attention_fields"


def _shares(values: Array) -> Array:
    """Of the largest."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    return np.asarray(values / (np.abs(values).max() or 1))


def _pooled(matrix: Array, order: Array | None = None) -> Array:
    """The means of blocks, after rows and columns are put in `order`."""
    if matrix.flags.fnc:  # rows that lie together in memory are several times faster
        return _pooled(matrix.T, order).T
    for _ in range(2):
        block = -(-len(matrix) // LARGEST_SIDE)
        places = np.arange(len(matrix)) if order is None else order
        sums = matrix[places[::block]].astype(float, copy=False)
        for nth in range(1, block):
            sums[: len(places[nth::block])] += matrix[places[nth::block]]
        matrix = (sums / np.bincount(places // block)[:, None]).T
    return matrix


def _side_by_side(pictures: Array) -> Array:
    across = min(len(pictures), 4)
    padded = np.pad(pictures, [(0, -len(pictures) % across), (1, 1), (1, 1)])
    grid = padded.reshape(-1, across, *padded.shape[1:]).swapaxes(1, 2)
    return grid.reshape(-1, across * padded.shape[2])


def _is_a_patch(inputs: int) -> bool:
    """Whether they make a square of pixels, in grey or in colour."""
    return any(round((inputs / channels) ** 0.5) ** 2 * channels == inputs for channels in (1, 3))


def frame_of(weights: Weights, shape: tuple[int, int]) -> Frame:
    """`shape` is that of a stimulus."""
    (rows, cols), learned = shape, {name: w for name, w in weights.items() if w.size}
    matrix, units = learned.get("w_recurrent", NONE), learned.get("w_feedforward", NONE)
    if matrix.shape == (rows * cols,) * 2:
        by_character = np.argsort(np.arange(rows * cols) % cols // rows, kind="stable")
        return {
            "support": _shares(matrix.sum(axis=1).reshape(shape)),
            "w_recurrent": _pooled(matrix, by_character),
            "connections": np.array(np.count_nonzero(matrix != 0)),
        }
    frame: Frame = {}
    names = [name for name in learned if name.startswith("w_")][:2]
    if units.ndim == 3 and _is_a_patch(units.shape[2]):
        units = units[:, : min(MOST_UNITS, max(2, MOST_VALUES // units.shape[2]))]
        frame["units"] = units[:: -(-units.size // MOST_VALUES)].copy()
        names = [name for name in BESIDE_UNITS if name in learned]
    for name in names:
        values = learned[name]
        if not frame and values.shape[1:] == (rows * cols,):  # each row is a picture
            return {"pictures": _side_by_side(values[:MOST_UNITS].reshape(-1, rows, cols))}
        if values.ndim < 2:  # as nearly square as its length allows
            side = max(n for n in range(1, int(values.size**0.5) + 1) if not values.size % n)
            values = values.reshape(side, -1)
        frame[name] = _pooled(values.reshape(-1, values.shape[-1]))
    return frame


@lru_cache
def widening(trials: int, count: int) -> tuple[int, ...]:
    """Zero, and up to so many numbers of trials at ever wider intervals."""
    points = np.geomspace(1, max(trials, 1), count).round().clip(max=trials)
    return tuple(sorted({0, *map(int, points)}))


class Film:
    """Of one phase, at ever wider intervals."""

    def __init__(self, shape: tuple[int, int], most: int, earlier: int) -> None:
        count = FRAMES[earlier] if earlier < len(FRAMES) else 0
        self.due = set(widening(most, count))
        self.frames: dict[int, Frame] = {}  # by the trials that had passed
        self._shape = shape

    def take(self, trials: int, weights: Weights) -> None:
        self.frames[trials] = frame_of(weights, self._shape)


def stacked(frames: Sequence[Frame]) -> dict[str, Array]:
    """Pictures are rounded to few levels, in which they take little space once compressed."""
    film = {name: np.array([frame[name] for frame in frames]) for name in next(iter(frames), ())}
    for name in (name for name, values in film.items() if values.ndim > 1):
        shares = _shares(film[name])
        if "connections" in film and name == "w_recurrent":
            shares = np.sign(shares) * np.abs(shares) ** 0.5  # or a lone one would vanish
        film[name] = np.round(LEVELS * shares).astype(np.int8)
    return film


def spliced(films: Iterable[Film | None]) -> dict[str, Labelled]:
    """The films of a participant's phases, as they are saved. `phase` counts from 0."""
    frames: list[Frame] = []
    for phase, film in enumerate(films):
        for trials, frame in film.frames.items() if film else ():
            if frame and (trials or not frames):  # a phase starts as the one before ended
                frames.append(frame | {"phase": np.array(phase), "trials": np.array(trials)})
    return {
        name: Labelled(("moment", *(f"{name}_{axis}" for axis in range(1, values.ndim))), values)
        for name, values in stacked(frames).items()
    }
