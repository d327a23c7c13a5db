"""The `CONDITION.nc` format: written from a stream of outcomes, and read back into them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.circuits.recording import Recording
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import INITIAL
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results.outcome import Outcome, in_order_of_showing

FORMAT_VERSION = 1
PACKAGES = ("perceptlab", "brian2", "numpy")
BLOCK_BYTES = 4_000_000  # of participants, written at once
COMPRESS_ABOVE = 4096  # bytes per participant
SPARSE_ABOVE = 100_000  # weights; in larger matrices a row of zeros takes no space


def check_format(path: Path, found: int) -> None:
    if found > FORMAT_VERSION:
        raise ProtocolError(
            f"{path} has result format {found}, which is newer than this perceptlab reads "
            f"({FORMAT_VERSION}). Upgrade perceptlab."
        )


def read_header(path: Path) -> dict[str, Any] | None:
    """The attributes of a result file, or None if the file is something else."""
    try:
        # Through a Python file, HDF5's locks cannot clash with a dataset that the user has open.
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            attributes = {
                k: v.decode() if isinstance(v, bytes) else v for k, v in file.attrs.items()
            }
    except OSError:
        return None
    if "format_version" not in attributes or "fingerprint" not in attributes:
        return None
    check_format(path, int(np.ravel(attributes["format_version"])[0]))
    return {
        k: v.item() if isinstance(v, np.ndarray | np.generic) else v for k, v in attributes.items()
    }


def _define(
    group: Any, name: str, axes: tuple[str, ...], shape: Any, dtype: Any, **how: Any
) -> Any:
    for axis, size in zip(axes, shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
        elif group.dimensions[axis].size != size:
            known = group.dimensions[axis].size
            raise ProtocolError(
                f"{name!r} has {size} along {axis!r}, not {known}. Rename that axis."
            )
    if name in group.variables:
        raise ProtocolError(f"The name {name!r} is taken in result files. Rename that measure.")
    kind = np.dtype(dtype).kind
    stored = {"b": np.int8, "U": h5py.string_dtype(), "O": h5py.string_dtype()}.get(kind, dtype)
    variable = group.create_variable(name, axes, stored, **how)
    if kind == "b":
        variable.attrs["dtype"] = "bool"  # xarray's convention
    return variable


def _store(group: Any, name: str, axes: tuple[str, ...], values: Any) -> None:
    values = np.asarray(values)
    large = values.dtype.kind in "biuf" and values.nbytes > COMPRESS_ABOVE
    how = {"compression": "gzip", "compression_opts": 1} if large else {}
    variable = _define(group, name, axes, values.shape, values.dtype, **how)
    if values.size:
        variable[...] = values.astype(object) if values.dtype.kind == "U" else values


def _schedule(plan: Plan) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """The variables that are the same for every participant."""
    counts, sizes = plan.trial_counts, [len(stimuli) for stimuli in plan.stimuli]
    phases = list(zip(plan.phases, sizes, np.cumsum([0, *counts]), strict=False))
    yield "snapshot", ("snapshot",), [INITIAL, *(phase.name for phase in plan.phases)]
    yield "trials_done", ("snapshot",), np.cumsum([0, *counts])
    yield "learning", ("trial",), np.concatenate([p.learning(size) for p, size, _ in phases])
    probes = [
        (p, start + n, at) for p, size, start in phases for n, at in enumerate(p.tested(size))
    ]
    if probes:
        yield "probe_trial", ("probe",), [trial for _, trial, _ in probes]
        yield "probe_phase", ("probe",), [phase.name for phase, _, _ in probes]
    if notes := list(dict.fromkeys(name for phase in plan.phases for name in phase.columns())):
        yield "note", ("note",), notes
        rows = [
            [p.columns()[n][at] if n in p.columns() else "" for n in notes] for p, _, at in probes
        ]
        yield "probe_note", ("probe", "note"), rows
    labels = {
        "output": plan.categories,
        "claim": [claim.name for claim in plan.claims],
        "measure": [measure.name for measure in plan.measures if not measure.axes],
        "score": list(plan.columns) if probes else [],
    }
    yield from ((axis, (axis,), names) for axis, names in labels.items() if names)
    for phase, count in zip(plan.phases, counts, strict=True):
        for track in phase.track:
            yield f"{track.name}_trial", (f"{track.name}_trial",), track.points(count)


def write(
    path: Path, plan: Plan, attributes: Mapping[str, Any], count: int, outcomes: Iterable[Outcome]
) -> None:
    """Holds one block of participants in memory at a time."""
    # Through a Python file, a full disk is an ordinary OSError.
    with path.open("w+b") as raw, h5netcdf.File(raw, "w") as file:
        file.attrs.update(attributes)
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["versions"] = json.dumps({name: version(name) for name in PACKAGES})
        file.attrs["participants"] = count
        _store(file, "participant", ("participant",), np.arange(count))
        _store(file, "kept", ("kept",), np.arange(min(count, plan.keep)))
        for name, axes, values in _schedule(plan):
            _store(file, name, axes, values)
        numbers: dict[tuple[str, bytes], int] = {}
        faults, block = [], []
        for index, outcome in enumerate(outcomes):
            keys = zip(
                outcome.names, (np.packbits(i).tobytes() for i in outcome.images), strict=True
            )
            known = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
            shown = Labelled(("trial",), known[outcome.variables["shown"].values])
            block.append(outcome.variables | {"shown": shown})
            faults.append(outcome.fault)
            _write_kept(file, plan, index, outcome)
            size = sum(values.nbytes for _, values in block[0].values())
            if len(block) * size > BLOCK_BYTES or index == count - 1:
                _write_block(file, count, index + 1 - len(block), block)
                block = []
        rows, cols = plan.circuit.shape
        bits = np.array([np.frombuffer(packed, np.uint8) for _, packed in numbers])
        images = np.unpackbits(bits, axis=1, count=rows * cols).reshape(-1, rows, cols)
        _store(file, "stimulus", ("stimulus",), [name for name, _ in numbers])
        _store(file, "image", ("stimulus", "row", "col"), images.astype(np.int8))
        _store(file, "fault", ("participant",), faults)


def _write_block(file: Any, count: int, start: int, block: list[dict[str, Labelled]]) -> None:
    for name, (axes, first) in block[0].items():
        if start == 0:
            how: dict[str, Any] = {}
            if first.dtype.kind in "bi" and first.nbytes > COMPRESS_ABOVE:
                how = {"chunks": (1, *first.shape), "compression": "gzip", "compression_opts": 1}
                how["shuffle"] = True
            _define(file, name, ("participant", *axes), (count, *first.shape), first.dtype, **how)
        shape = file[name].shape[1:]
        if any(each[name].values.shape != shape for each in block):
            raise ProtocolError(f"The measure {name!r} must have the same shape for everyone.")
        values = np.array([each[name].values for each in block])
        file[name][start : start + len(block)] = values.astype(file[name].dtype, copy=False)


def _write_kept(file: Any, plan: Plan, index: int, outcome: Outcome) -> None:
    for name, learned in plan.circuit.blueprint.learned.items() if outcome.snapshots else ():
        history = [snapshot[name] for snapshot in outcome.snapshots]
        sparse = history[0].size > SPARSE_ABOVE
        if index == 0:
            whole = (file.dimensions["kept"].size, len(history), *learned.shape)
            chunks = (1, 1, 1, *learned.shape[1:]) if sparse else None
            _define(file, name, ("kept", "snapshot", *learned.axes), whole, float, chunks=chunks)
        if not sparse:
            file[name][index] = np.array(history)
        for snapshot, weights in enumerate(history if sparse else ()):
            rows = np.flatnonzero(weights.any(axis=tuple(range(1, weights.ndim))))
            if len(rows):
                chosen = slice(None) if len(rows) == len(weights) else rows
                file[name][index, snapshot, chosen] = weights[chosen]
    for number, (about, recording) in enumerate(outcome.recordings):
        group = file.create_group(f"recordings/{index}/{number}")
        group.attrs["about"] = json.dumps(about)
        for name, (axes, values) in recording.items():
            _store(group, name, axes, values)


def _labelled(variable: Any, *index: int) -> Labelled:
    values = np.asarray(variable[index or ...])
    is_flag = variable.attrs.get("dtype") == "bool"
    return Labelled(variable.dimensions[len(index) :], values.astype(bool) if is_flag else values)


def _recordings(file: Any, index: int) -> Iterator[tuple[dict[str, Any], Recording]]:
    if "recordings" in file.groups and str(index) in file["recordings"].groups:
        groups = file["recordings"][str(index)].groups
        for group in (groups[number] for number in sorted(groups, key=int)):
            variables = {name: _labelled(variable) for name, variable in group.variables.items()}
            yield json.loads(group.attrs["about"]), variables


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw, h5netcdf.File(raw, "r", decode_vlen_strings=True) as file:
        yield file


def read_recordings(path: Path, index: int) -> list[tuple[dict[str, Any], Recording]]:
    with opened(path) as file:
        return list(_recordings(file, index))


def read_outcomes(path: Path) -> Iterator[Outcome]:
    """The participants, as they were before they were written."""
    with opened(path) as file:
        first_axis = {name: each.dimensions[0] for name, each in file.variables.items()}
        own = [
            n
            for n, axis in first_axis.items()
            if axis == "participant" and n not in (axis, "fault")
        ]
        learned = [name for name, axis in first_axis.items() if axis == "kept" and name != axis]
        names: Array = file["stimulus"][...]
        images = file["image"][...].astype(bool)
        for index, fault in enumerate(file["fault"][...]):
            variables = {name: _labelled(file[name], index) for name in own}
            used, shown = in_order_of_showing(variables["shown"].values)
            snapshots = range(file["snapshot"].shape[0] * (index < file["kept"].shape[0]))
            yield Outcome(
                list(names[used]),
                images[used],
                variables | {"shown": Labelled(("trial",), shown)},
                fault,
                [{name: file[name][index, at] for name in learned} for at in snapshots],
                list(_recordings(file, index)),
            )
