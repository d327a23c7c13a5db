"""A result file as an xarray dataset, whose values are read when they are asked for."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from xarray.core import indexing

from perceptlab.circuits import Array
from perceptlab.protocols.results.formats import upgrade
from perceptlab.protocols.results.redrawing import ATTRIBUTE, left_out
from perceptlab.protocols.results.sharing import to_read
from perceptlab.protocols.results.variables import Variable, attributes_of, readable, variables_of


class _Stored(xr.backends.BackendArray):
    SUPPORT = indexing.IndexingSupport.OUTER_1VECTOR

    def __init__(self, file: Any, variable: Variable) -> None:
        self._file, self._name = file, variable.dataset.name
        self.shape, self.dtype = variable.shape, variable.dataset.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, self.SUPPORT, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        return np.asarray(readable(self._file.acquire()[self._name])[key], self.dtype)


class _Completed(_Stored):
    """With the initial weights that the file leaves out."""

    SUPPORT = indexing.IndexingSupport.BASIC

    def __init__(self, file: Any, variable: Variable) -> None:
        super().__init__(file, variable)
        self._left_out = left_out(variable.attrs)

    def _read(self, key: tuple[Any, ...]) -> Array:
        kept, snapshots = (np.arange(self.shape[axis])[key[axis]] for axis in (0, 1))
        if not kept.ndim + snapshots.ndim:
            if snapshots == 0 and int(kept) in self._left_out:
                return np.asarray(self._left_out[int(kept)].weights().T[key[2:]])  # it is symmetric
            return super()._read(key)
        cells = np.broadcast_to(0, self.shape[2:])[key[2:]].shape
        values = np.empty((kept.size, snapshots.size, *cells))
        for place in np.ndindex(values.shape[:2]):
            values[place] = self._read((kept.flat[place[0]], snapshots.flat[place[1]], *key[2:]))
        return values.reshape((*kept.shape, *snapshots.shape, *cells))


class _Store(xr.backends.AbstractDataStore):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = xr.backends.CachingFileManager(h5py.File, to_read(path), mode="r")

    def get_attrs(self) -> dict[str, Any]:
        return attributes_of(self._file.acquire())

    def get_encoding(self) -> dict[str, Any]:
        return {"source": str(self._path)}

    def get_variables(self) -> dict[str, xr.Variable]:
        return {n: self._lazy(each) for n, each in variables_of(self._file.acquire()).items()}

    def _lazy(self, variable: Variable) -> xr.Variable:
        stored = (_Completed if ATTRIBUTE in variable.attrs else _Stored)(self._file, variable)
        attributes = {name: each for name, each in variable.attrs.items() if name != ATTRIBUTE}
        # So that `to_netcdf` writes it as it was.
        encoding: dict[str, Any] = {"dtype": str if stored.dtype.kind == "O" else stored.dtype}
        encoding |= {"zlib": True, "complevel": 1} if variable.dataset.compression else {}
        return xr.Variable(variable.axes, indexing.LazilyIndexedArray(stored), attributes, encoding)

    def close(self) -> None:
        self._file.close()


def open_dataset(path: Path) -> xr.Dataset:
    upgrade(data := xr.open_dataset(_Store(path), engine="store"))
    return data
