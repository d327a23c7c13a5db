"""Writes a `CONDITION.nc` file from a stream of outcomes."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.circuits.layout import SPARSE
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import ForHDF5
from perceptlab.protocols.results.layout import Layout
from perceptlab.protocols.results.netcdf import FORMAT_VERSION
from perceptlab.protocols.results.outcome import Outcome
from perceptlab.stimuli.stimulus import Stimulus, pixels_of

PACKAGES = ("perceptlab", "brian2", "numpy")
BLOCK_BYTES = 4_000_000  # of participants, written at once
COMPRESS_ABOVE = 4096  # bytes per participant
GZIP = {"compression": "gzip", "compression_opts": 1}
SPARSE_ABOVE = 100_000  # weights; in larger matrices a row of zeros takes no space


def _define(
    group: Any, name: str, axes: tuple[str, ...], shape: Any, dtype: Any, **how: Any
) -> Any:
    for axis, size in zip(axes, shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
    kind = np.dtype(dtype).kind
    stored = {"b": np.int8, "U": h5py.string_dtype(), "O": h5py.string_dtype()}.get(kind, dtype)
    variable = group.create_variable(name, axes, stored, **how)
    if kind == "b":
        variable.attrs["dtype"] = "bool"  # xarray's convention
    return variable


def _store(group: Any, name: str, axes: tuple[str, ...], values: Any) -> None:
    values = np.asarray(values)
    large = values.dtype.kind in "biuf" and values.nbytes > COMPRESS_ABOVE
    variable = _define(group, name, axes, values.shape, values.dtype, **GZIP if large else {})
    if values.size:
        variable[...] = values.astype(object) if values.dtype.kind == "U" else values


def write(
    path: Path, layout: Layout, attributes: Mapping[str, Any], outcomes: Iterable[Outcome]
) -> None:
    """Holds one block of participants in memory at a time."""
    plan, count = layout.plan, len(layout.counts)
    with ForHDF5(path, "w+") as raw, h5netcdf.File(raw, "w") as file:
        file.attrs.update(attributes)
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["versions"] = json.dumps({name: version(name) for name in PACKAGES})
        file.attrs["participants"] = count
        _store(file, "participant", ("participant",), np.arange(count))
        _store(file, "kept", ("kept",), np.arange(min(count, plan.keep)))
        for name, axes, values in layout.shared():
            _store(file, name, axes, values)
        numbers: dict[Stimulus, int] = {}
        faults, block, learning = [], [], np.array(False)
        for index, outcome in enumerate(outcomes):
            keys = map(Stimulus, outcome.names, outcome.images)
            known = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
            shown = Labelled(("trial",), known[outcome.variables["shown"].values])
            own = (outcome.variables | {"shown": shown}).items()
            block.append({n: Labelled(v.axes, layout.padded(n, v, index)) for n, v in own})
            learning = learning | block[-1]["learned"].values
            faults.append(outcome.fault)
            _write_kept(file, plan.weight_axes, index, outcome)
            size = sum(values.nbytes for _, values in block[0].values())
            if len(block) * size > BLOCK_BYTES or index == count - 1:
                _write_block(file, count, index + 1 - len(block), block)
                block = []
            raw.check()
        images = pixels_of(list(numbers))
        axes = ("stimulus", "row", "col", "channel")[: images.ndim]
        _store(file, "learning", ("trial",), learning)
        _store(file, "stimulus", ("stimulus",), [each.name for each in numbers])
        _store(file, "image", axes, images.astype(np.int8) if images.dtype == bool else images)
        _store(file, "fault", ("participant",), faults)
        for name in plan.units.keys() & file.variables.keys():
            file[name].attrs["units"] = plan.units[name]


def _write_block(file: Any, count: int, start: int, block: list[dict[str, Labelled]]) -> None:
    for name, (axes, first) in block[0].items():
        if start == 0:
            how: dict[str, Any] = {}
            if first.dtype.kind in "bi" and first.nbytes > COMPRESS_ABOVE:
                how = {"chunks": (1, *first.shape), "shuffle": True, **GZIP}
            _define(file, name, ("participant", *axes), (count, *first.shape), first.dtype, **how)
        shape = file[name].shape[1:]
        if any(each[name].values.shape != shape for each in block):
            raise ProtocolError(f"The measure {name!r} must have the same shape for everyone.")
        values = np.array([each[name].values for each in block])
        file[name][start : start + len(block)] = values.astype(file[name].dtype, copy=False)


def _write_ragged(file: Any, name: str, axis: str, index: int, history: Array) -> None:
    """Synapses that each participant has in a number of their own. NaN fills the rest."""
    if axis not in file.dimensions:
        file.dimensions[axis] = None
    if index == 0:
        how = {"fillvalue": np.nan, "chunks": (1, len(history), 1024), **GZIP}
        file.create_variable(name, ("kept", "snapshot", axis), float, **how)
    file.resize_dimension(axis, max(file.dimensions[axis].size, history.shape[1]))
    file[name][index, :, : history.shape[1]] = history


def _write_kept(
    file: Any, learned: Mapping[str, tuple[str, ...]], index: int, outcome: Outcome
) -> None:
    for name, axes in learned.items() if outcome.snapshots else ():
        history = [snapshot[name] for snapshot in outcome.snapshots]
        if axes[0].endswith(SPARSE):
            _write_ragged(file, name, axes[0], index, np.array(history))
            continue
        shape, sparse = history[0].shape, history[0].size > SPARSE_ABOVE
        if index == 0:
            whole = (file.dimensions["kept"].size, len(history), *shape)
            chunks = (1, 1, 1, *shape[1:]) if sparse else None
            _define(file, name, ("kept", "snapshot", *axes), whole, float, chunks=chunks)
        if not sparse:
            file[name][index] = np.array(history)
        for snapshot, weights in enumerate(history if sparse else ()):
            rows = np.flatnonzero(weights.any(axis=tuple(range(1, weights.ndim))))
            if len(rows):
                chosen = slice(None) if len(rows) == len(weights) else rows
                file[name][index, snapshot, chosen] = weights[chosen]
    film = file.create_group("film") if outcome.film else None
    for name, (axes, values) in outcome.film.items():
        _store(film, name, axes, values)
    for number, (about, recording) in enumerate(outcome.recordings):
        group = file.create_group(f"recordings/{index}/{number}")
        group.attrs["about"] = json.dumps(about)
        for name, (axes, values, unit) in recording.items():
            _store(group, name, axes, values)
            if unit != "1":
                group[name].attrs["units"] = unit
