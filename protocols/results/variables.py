"""Writes named arrays along named axes, as netCDF keeps them in HDF5.

Each axis is an HDF5 dimension scale. h5netcdf writes the same layout, but takes longer over a
small result file than its participants do.
"""

import math
import zlib
from typing import Self

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from perceptlab.circuits import Array

Axes = tuple[str, ...]
COMPRESS_ABOVE, CHUNK_BYTES = 2**11, 2**15  # bytes
GZIP = {"compression": "gzip", "compression_opts": 1}
# netCDF's conventions.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."
NOT_THE_AXIS = "_nc4_non_coord_"  # begins a variable that only shares an axis's name


class NewGroup:
    """A group that is being written. Its variables get their axes as the `with` block ends."""

    def __init__(self, group: h5py.Group) -> None:
        self._group, self.attrs = group, group.attrs
        self.datasets: dict[str, h5py.Dataset] = {}
        self._axes: dict[str, Axes] = {}
        self._sizes: dict[str, int] = {}

    def group(self, path: str) -> "NewGroup":
        group = self._group
        for name in path.split("/"):
            group = group[name] if name in group else group.create_group(name, track_order=True)
        return NewGroup(group)

    def define(
        self, name: str, axes: Axes, entry: Array, leading: tuple[int, ...] = (), **storage: object
    ) -> h5py.Dataset:
        """A variable with room for an array like `entry` at each index of the `leading` sizes.

        An axis along which `entry` is empty can `grow`. `storage` overrides what h5py is told.
        """
        given = *leading, *entry.shape
        shape = [self._sizes.setdefault(axis, size) for axis, size in zip(axes, given, strict=True)]
        kind = entry.dtype.kind
        if 0 in given:
            storage = {"maxshape": [size or None for size in given], **storage}
        elif kind in "biuf" and entry.nbytes > COMPRESS_ABOVE:
            bands = math.ceil(entry.nbytes / CHUNK_BYTES)
            band = math.ceil(len(entry) / bands), *entry.shape[1:]
            storage = {"chunks": (1,) * len(leading) + band, **GZIP}
        stored: dict[str, DTypeLike] = dict.fromkeys("UO", h5py.string_dtype()) | {"b": np.int8}
        dataset = self._group.create_dataset(name, shape, stored.get(kind, entry.dtype), **storage)
        if kind == "b":
            dataset.attrs["dtype"] = "bool"  # xarray's convention
        self.datasets[name], self._axes[name] = dataset, axes
        return dataset

    def store(self, name: str, axes: Axes, values: ArrayLike) -> h5py.Dataset:
        """Define a variable, and write all of it."""
        array = np.asarray(values)
        dataset = self.define(name, axes, array)
        write_entry(dataset, (), array.astype(object) if array.dtype.kind == "U" else array)
        return dataset

    def grow(self, axis: str, at_least: int) -> None:
        self._sizes[axis] = size = max(self._sizes[axis], at_least)
        for name, axes in self._axes.items():
            if axis in axes:
                self.datasets[name].resize(size, axes.index(axis))

    def _scale(self, axis: str) -> h5py.Dataset:
        if self._axes.get(axis) == (axis,):
            self.datasets[axis].make_scale(axis)
            return self.datasets[axis]
        if axis in self._axes:
            self._group.move(axis, NOT_THE_AXIS + axis)
        size = self._sizes[axis]
        scale = self._group.create_dataset(axis, (size,), ">f4", maxshape=None if size else (None,))
        scale.make_scale(f"{BARE_AXIS}{size:10}")
        return scale

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if failure:
            return
        scales = {axis: self._scale(axis).id for axis in self._sizes}
        for name, axes in self._axes.items():
            if axes != (name,):
                for place, axis in enumerate(axes):
                    h5py.h5ds.attach_scale(self.datasets[name].id, scales[axis], place)


def write_entry(dataset: h5py.Dataset, index: tuple[int, ...], values: Array) -> None:
    """Set `dataset[index] = values`, without the time that HDF5 would spend on zeros and noise."""
    if not dataset.compression:
        dataset[index] = values
        return
    chunk = np.zeros(dataset.chunks[len(index) :], dataset.dtype)
    for row in range(0, len(values), len(chunk)):
        band = values[row : row + len(chunk)]
        chunk[: len(band)], chunk[len(band) :] = band, 0
        if chunk.view(np.uint8).max():  # a chunk that is left out reads as zeros
            corner = (*index, row) + (0,) * (chunk.ndim - 1)
            level = 0 if _is_noise(chunk) else 1
            dataset.id.write_direct_chunk(corner, zlib.compress(chunk.data, level))


def _is_noise(values: Array) -> bool:
    """Whether most values differ, so that compressing them would be slow and gain little."""
    sample = values.flat[:: values.size // 64 + 1].tolist()
    return values.dtype.kind == "f" and len(set(sample)) > len(sample) / 2
