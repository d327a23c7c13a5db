"""Writes the weights of kept participants, which are mostly zeros, repeats or random numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.layout import SPARSE
from perceptlab.protocols.results.outcome import Outcome
from perceptlab.protocols.results.variables import GZIP, NewGroup, write_chunk

WINDOW = 2048  # weights; gzip finds a snapshot's repeat only so far back
MOST_TOGETHER = 6  # snapshots; reading one unpacks them all


class KeptWeights:
    def __init__(self, file: NewGroup, learned: Mapping[str, tuple[str, ...]], kept: int) -> None:
        self._file, self._learned, self._kept = file, learned, kept

    def write(self, index: int, outcome: Outcome) -> None:
        for name, axes in self._learned.items() if outcome.snapshots else ():
            history: list[Any] = [snapshot.get(name) for snapshot in outcome.snapshots]
            if axes[0].endswith(SPARSE):
                self._write_ragged(name, axes[0], index, np.array(history))
            else:
                together = min(len(history), MOST_TOGETHER)
                _write_history(self._dataset(name, axes, history, together), index, history)

    def _dataset(self, name: str, axes: tuple[str, ...], history: list[Any], together: int) -> Any:
        """A chunk has a band of rows, from so many snapshots."""
        if name not in self._file.datasets:
            rows, *others = shape = history[-1].shape
            band = max(1, min(rows, WINDOW * (1 if together > 1 else 4) // int(np.prod(others))))
            how = {"chunks": (1, together, band, *others), **GZIP} if history[-1].size else {}
            whole = self._kept, len(history), *shape
            names = "kept", "snapshot", *axes
            self._file.define(name, names, whole, float, **how)
        return self._file.datasets[name]

    def _write_ragged(self, name: str, axis: str, index: int, history: Array) -> None:
        """Synapses that each participant has in a number of their own. NaN fills the rest."""
        file, (snapshots, count) = self._file, history.shape
        if index == 0:
            how = {"fillvalue": np.nan, "chunks": (1, snapshots, 1024), **GZIP}
            axes, shape = ("kept", "snapshot", axis), (self._kept, snapshots, 0)
            file.define(name, axes, shape, float, maxshape=(*shape[:2], None), **how)
            file.datasets[name].attrs["_FillValue"] = [np.nan]
        file.grow(axis, count)
        file.datasets[name][index, :, :count] = history


def _write_history(dataset: Any, index: int, history: list[Array]) -> None:
    together = dataset.chunks[1] if history[0].size else 0
    for first in range(0, len(history), together) if together else ():
        _write_bands(dataset, (index, first), history[first : first + together])


def _write_bands(dataset: Any, corner: tuple[int, int], snapshots: list[Array]) -> None:
    """Bands of zeros take no space."""
    chunk, band = np.zeros(dataset.chunks[1:]), dataset.chunks[2]
    is_used = np.any([rows_in_use(each) for each in snapshots], axis=0)
    for row in np.unique(np.flatnonzero(is_used) // band * band).tolist():
        for place, weights in zip(chunk, snapshots, strict=False):
            place[: len(weights) - row] = weights[row : row + band]
        write_chunk(dataset, (*corner, row), chunk)


def rows_in_use(values: Array) -> Array:
    """Whether each row has any bit set."""
    bits = np.bitwise_or.reduce(values.view(f"u{values.itemsize}"), tuple(range(1, values.ndim)))
    return np.asarray(bits != 0)
