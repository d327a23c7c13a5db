"""Puts the initial weights that a file leaves out into its dataset, when they are asked for."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from perceptlab.circuits import Array
from perceptlab.protocols.results.redrawing import ATTRIBUTE, NAME, left_out


class _Completed(xr.backends.BackendArray):
    def __init__(self, stored: xr.Variable) -> None:
        self._stored, self.shape, self.dtype = stored, stored.shape, stored.dtype
        self._left_out = left_out(stored.attrs)

    def __getitem__(self, key: Any) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        kept, snapshots = (np.arange(self.shape[axis])[key[axis]] for axis in (0, 1))
        cells = np.broadcast_to(0, self.shape[2:])[key[2:]].shape
        values = np.empty((kept.size, snapshots.size, *cells))
        for place in np.ndindex(values.shape[:2]):
            index, snapshot = kept.flat[place[0]], snapshots.flat[place[1]]
            if snapshot == 0 and index in self._left_out:
                values[place] = self._left_out[index].weights()[key[2:]]
            else:
                values[place] = self._stored[index, snapshot, *key[2:]].values
        return values.reshape((*kept.shape, *snapshots.shape, *cells))


def complete(data: xr.Dataset) -> None:
    if NAME in data and ATTRIBUTE in (stored := data[NAME].variable).attrs:
        whole = indexing.LazilyIndexedArray(_Completed(stored))
        others = {name: value for name, value in stored.attrs.items() if name != ATTRIBUTE}
        data[NAME] = xr.Variable(stored.dims, whole, others)
