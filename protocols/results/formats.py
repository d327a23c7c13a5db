"""Supplies what the files of earlier releases lack, without changing them."""

import json
from typing import NamedTuple

import numpy as np
import xarray as xr
from xarray.core import indexing

from perceptlab.circuits import Array
from perceptlab.circuits.attractor import symmetric_uniform
from perceptlab.circuits.choice import most_active, shares_of_most_active
from perceptlab.protocols.design.errors import ProtocolError

# The built-in measures of format 1 had these values along their axes, and did not store them.
AXES_OF_FORMAT_1 = {
    ("capacity", "concepts"): 2 ** np.arange(6),
    ("basin", "share"): np.linspace(0, 1, 11),
    ("noise_basin", "flipped"): np.linspace(0, 0.5, 11),
}


def complete_format_1(data: xr.Dataset) -> None:
    """Add the coordinates and variables that follow from those stored."""
    if data.attrs["format_version"] == 1:
        for (name, axis), values in AXES_OF_FORMAT_1.items():
            if name in data and data.sizes.get(axis) == len(values):
                data.coords[axis] = values
        if "out" in data:
            data["choice"] = ("participant", "probe"), most_active(data["out"].values)
            data["probabilities"] = data["out"].dims, shares_of_most_active(data["out"].values)


def complete_initial_weights(data: xr.Dataset) -> None:
    """Version 0.2 stored NaN for the attractor's initial weights, and their seeds beside them."""
    stored = data.variables.get("w_recurrent")
    if stored is not None and "initial_draws" in stored.attrs:
        listed = json.loads(stored.attrs.pop("initial_draws"))
        draws = {int(index): _Draw(*draw) for index, draw in listed.items()}
        lazy = indexing.LazilyIndexedArray(_Redrawn(stored, draws))
        data["w_recurrent"] = xr.Variable(stored.dims, lazy, stored.attrs, stored.encoding)


class _Draw(NamedTuple):
    seed: list[int]
    size: int
    low: float
    checksum: int

    def weights(self) -> Array:
        drawn = symmetric_uniform(np.random.default_rng(self.seed), self.size, self.low)
        if int(drawn.view(np.uint64).sum()) != self.checksum:
            raise ProtocolError(
                "This NumPy draws other initial weights than the one that wrote the result file. "
                "Install the version that the file's attribute `versions` names."
            )
        return drawn


class _Redrawn(xr.backends.BackendArray):
    """Draws only what is asked for, since a large cohort's weights may not fit in memory."""

    def __init__(self, stored: xr.Variable, draws: dict[int, _Draw]) -> None:
        self._stored, self._draws = stored, draws
        self.shape, self.dtype = stored.shape, stored.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        support = indexing.IndexingSupport.BASIC
        return np.asarray(indexing.explicit_indexing_adapter(key, self.shape, support, self._read))

    def _read(self, key: tuple[int | slice, ...]) -> Array:
        values = np.array(self._stored[key])
        kept, snapshots = (grid[key[:2]] for grid in np.indices(self.shape[:2]))
        for place, index in np.ndenumerate(kept):
            if snapshots[place] == 0 and index in self._draws:
                values[place] = self._draws[index].weights()[key[2:]]
        return values
