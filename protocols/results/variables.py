"""Named arrays along named axes, as netCDF keeps them in HDF5: each axis is a dimension scale.

h5netcdf does the same, but takes longer over a small result file than its participants do.
"""

from functools import cached_property
from typing import Any, Self

import h5py
import numpy as np
from isal import isal_zlib

COMPRESS_ABOVE = 4096  # bytes per participant
CHUNK_BYTES = 2**17
GZIP = {"compression": "gzip", "compression_opts": 1}
# netCDF's conventions.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."
NOT_THE_AXIS = "_nc4_non_coord_"  # begins a variable that only shares an axis's name
BOOKKEEPING = "_Netcdf4", "_NCProperties", "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"


class NewGroup:
    """Its variables are h5py's datasets. They get their axes as the `with` block ends."""

    def __init__(self, group: h5py.Group) -> None:
        self._group, self.attrs = group, group.attrs
        self.datasets: dict[str, h5py.Dataset] = {}
        self._axes: dict[str, tuple[str, ...]] = {}
        self._sizes: dict[str, int] = {}

    def group(self, path: str) -> "NewGroup":
        group = self._group
        for name in path.split("/"):
            group = group[name] if name in group else group.create_group(name, track_order=True)
        return NewGroup(group)

    def define(self, name: str, axes: tuple[str, ...], shape: Any, dtype: Any, **how: Any) -> Any:
        """An axis that starts empty can `grow`."""
        shape = [self._sizes.setdefault(axis, n) for axis, n in zip(axes, shape, strict=True)]
        kind = np.dtype(dtype).kind
        stored = {"b": np.int8, "U": h5py.string_dtype(), "O": h5py.string_dtype()}.get(kind, dtype)
        how = {"maxshape": [size or None for size in shape], **how} if 0 in shape else how
        dataset = self._group.create_dataset(name, shape, stored, **how)
        if kind == "b":
            dataset.attrs["dtype"] = "bool"  # xarray's convention
        self.datasets[name], self._axes[name] = dataset, axes
        return dataset

    def store(self, name: str, axes: tuple[str, ...], values: Any) -> Any:
        values = np.asarray(values)
        if values.dtype.kind in "biuf" and values.nbytes > COMPRESS_ABOVE:
            return self._store_compressed(name, axes, values)
        dataset = self.define(name, axes, values.shape, values.dtype)
        if values.size:
            dataset[...] = values.astype(object) if values.dtype.kind == "U" else values
        return dataset

    def _store_compressed(self, name: str, axes: tuple[str, ...], values: Any) -> Any:
        rows = min(len(values), -(-CHUNK_BYTES // values[0].nbytes))
        chunk = np.zeros((rows, *values.shape[1:]), values.dtype)
        dataset = self.define(name, axes, values.shape, values.dtype, chunks=chunk.shape, **GZIP)
        for row in range(0, len(values), rows):
            chunk[: len(values) - row] = values[row : row + rows]
            write_chunk(dataset, (row,), chunk)
        return dataset

    def grow(self, axis: str, at_least: int) -> None:
        self._sizes[axis] = size = max(self._sizes[axis], at_least)
        for name, axes in self._axes.items():
            if axis in axes:
                self.datasets[name].resize(size, axes.index(axis))

    def _scale(self, axis: str) -> h5py.Dataset:
        if self._axes.get(axis) == (axis,):
            (scale := self.datasets[axis]).make_scale(axis)
            return scale
        if axis in self._axes:
            self._group.move(axis, NOT_THE_AXIS + axis)
        size = self._sizes[axis]
        scale = self._group.create_dataset(axis, (size,), ">f4", maxshape=None if size else (None,))
        scale.make_scale(f"{BARE_AXIS}{size:10}")
        return scale

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if not failure:
            scales = {axis: self._scale(axis).id for axis in self._sizes}
            for name, axes in self._axes.items():
                for place, axis in enumerate(axes if axes != (name,) else ()):
                    h5py.h5ds.attach_scale(self.datasets[name].id, scales[axis], place)


def write_chunk(dataset: h5py.Dataset, corner: tuple[int, ...], values: Any) -> None:
    """One whole chunk of a compressed variable, several times faster than through HDF5's zlib."""
    if dataset.shuffle:
        values = values.reshape(-1, 1).view(np.uint8).T
    offsets = *corner, *[0] * (dataset.ndim - len(corner))
    dataset.id.write_direct_chunk(offsets, isal_zlib.compress(values.tobytes(), 1))


def attributes_of(stored: h5py.HLObject) -> dict[str, Any]:
    attributes = stored.attrs
    values = {name: attributes[name] for name in attributes if not name.startswith(BOOKKEEPING)}
    values = {n: v[0] if np.shape(v) == (1,) else v for n, v in values.items()}
    return {n: v.decode() if isinstance(v, bytes) else v for n, v in values.items()}


def readable(dataset: h5py.Dataset) -> Any:
    """To be indexed. Text comes as `str`."""
    return dataset.asstr() if dataset.dtype.kind == "O" else dataset


class Variable:
    def __init__(self, dataset: h5py.Dataset, axes: tuple[str, ...]) -> None:
        self.dataset, self.axes, self.shape = dataset, axes, dataset.shape

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return attributes_of(self.dataset)

    def __getitem__(self, key: Any) -> Any:
        return readable(self.dataset)[key]


def variables_of(group: h5py.Group) -> dict[str, Variable]:
    datasets = {n: each for n, each in group.items() if isinstance(each, h5py.Dataset)}
    scales = {each.id: name for name, each in datasets.items() if each.is_scale}
    found = {}
    for name, dataset in datasets.items():
        if dataset.id not in scales:
            listed = dataset.attrs.get("DIMENSION_LIST", ())
            axes = tuple(scales[h5py.h5r.dereference(each[-1], group.id)] for each in listed)
            found[name.removeprefix(NOT_THE_AXIS)] = Variable(dataset, axes)
        elif not h5py.h5ds.get_scale_name(dataset.id).startswith(BARE_AXIS.encode()):
            found[name] = Variable(dataset, (name,))
    return found
