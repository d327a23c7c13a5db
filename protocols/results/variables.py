"""Makes the variables of a netCDF file."""

from typing import Any

import h5py
import numpy as np

COMPRESS_ABOVE = 4096  # bytes per participant
GZIP = {"compression": "gzip", "compression_opts": 1}


def define(group: Any, name: str, axes: tuple[str, ...], shape: Any, dtype: Any, **how: Any) -> Any:
    """Gives h5py's dataset, which is written to several times faster than h5netcdf's."""
    for axis, size in zip(axes, shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
    kind = np.dtype(dtype).kind
    stored = {"b": np.int8, "U": h5py.string_dtype(), "O": h5py.string_dtype()}.get(kind, dtype)
    variable = group.create_variable(name, axes, stored, **how)
    if kind == "b":
        variable.attrs["dtype"] = "bool"  # xarray's convention
    return variable._h5ds


def store(group: Any, name: str, axes: tuple[str, ...], values: Any) -> Any:
    values = np.asarray(values)
    large = values.dtype.kind in "biuf" and values.nbytes > COMPRESS_ABOVE
    dataset = define(group, name, axes, values.shape, values.dtype, **GZIP if large else {})
    if values.size:
        dataset[...] = values.astype(object) if values.dtype.kind == "U" else values
    return dataset
