"""Reads `CONDITION.nc` files of every released format."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.layout import SPARSE
from perceptlab.circuits.recording import Recording, Trace
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results.layout import FROM_THE_PLAN, Layout
from perceptlab.protocols.results.outcome import Outcome, in_order_of_showing
from perceptlab.protocols.results.redrawing import NAME, Redrawn, left_out
from perceptlab.stimuli.stimulus import Stimulus, pixels_of

FORMAT_VERSION = 2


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
            header = {k: v.decode() if isinstance(v, bytes) else v for k, v in file.attrs.items()}
    except (OSError, KeyError, RuntimeError, ValueError):
        return None
    if "format_version" not in header or "fingerprint" not in header:
        return None
    header = {
        k: v.item() if isinstance(v, np.ndarray | np.generic) else v for k, v in header.items()
    }
    check_format(path, int(header["format_version"]))
    if header["format_version"] == 1:
        about = json.loads(header["description"])
        header["description"] = json.dumps(about | {"pool": about["stream"]})
    return header


def _labelled(variable: Any, *index: int) -> Labelled:
    values = np.asarray(variable[index or ...])
    is_flag = variable.attrs.get("dtype") == "bool"
    return Labelled(variable.dimensions[len(index) :], values.astype(bool) if is_flag else values)


def _recordings(file: Any, index: int) -> Iterator[tuple[dict[str, Any], Recording]]:
    if "recordings" in file.groups and str(index) in file["recordings"].groups:
        groups = file["recordings"][str(index)].groups
        for group in (groups[number] for number in sorted(groups, key=int)):
            variables = {
                name: Trace(*_labelled(each), each.attrs.get("units", "1"))
                for name, each in group.variables.items()
            }
            yield json.loads(group.attrs["about"]), variables


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw, h5netcdf.File(raw, "r", decode_vlen_strings=True) as file:
        yield file


def read_recordings(path: Path, index: int) -> list[tuple[dict[str, Any], Recording]]:
    with opened(path) as file:
        return list(_recordings(file, index))


def _film(file: Any) -> dict[str, Labelled]:
    variables = file["film"].variables if "film" in file.groups else {}
    return {name: _labelled(each) for name, each in variables.items()}


def read_film(path: Path) -> dict[str, Array]:
    """The first participant's small copies of their weights, if the file has any."""
    with path.open("rb") as raw, h5py.File(raw, "r") as file:
        return {name: each[...] for name, each in file.get("film", {}).items() if not each.is_scale}


def trial_counts(file: Any) -> Array:
    """(participant, phase). In format 1 everyone had equally many."""
    if "trial_count" in file.variables:
        return np.asarray(file["trial_count"][:, 1:])
    return np.tile(np.diff(file["trials_done"][...]), (file["participant"].shape[0], 1))


def _redrawn(file: Any, index: int) -> Redrawn | None:
    return left_out(file[NAME].attrs).get(index) if NAME in file.variables else None


def kept_weights(file: Any, index: int, snapshot: int, redraw: bool = True) -> Weights:
    weights: Weights = {}
    for name, variable in file.variables.items():
        if (name, snapshot) == (NAME, 0) and (redrawn := _redrawn(file, index)):
            weights |= {name: redrawn.weights()} if redraw else {}
        elif variable.dimensions[:2] == ("kept", "snapshot"):
            weights[name], axis = variable[index, snapshot], variable.dimensions[2]
            if axis.endswith(SPARSE):
                exists = np.isfinite(file[f"i_{axis.removesuffix(SPARSE)}"][index, snapshot])
                weights[name] = weights[name][exists]
    return weights


def read_outcomes(path: Path, plan: Plan, indices: Iterable[int]) -> Iterator[Outcome]:
    """Participants as they were before they were written."""
    with opened(path) as file:
        layout = Layout(plan, trial_counts(file))
        first_axis = {name: each.dimensions[0] for name, each in file.variables.items()}
        own = [name for name, axis in first_axis.items() if axis == "participant"]
        own = [name for name in own if name not in (*FROM_THE_PLAN, "fault")]
        names, images, faults = (file[name][...] for name in ("stimulus", "image", "fault"))
        for index in indices:
            variables = {n: layout.trimmed(_labelled(file[n], index), index) for n in own}
            used, shown = in_order_of_showing(variables["shown"].values)
            snapshots = range(file["snapshot"].shape[0] * (index < file["kept"].shape[0]))
            yield Outcome(
                list(names[used]),
                pixels_of([Stimulus("", each) for each in images[used]]),
                layout.counts[index].tolist(),
                variables | {"shown": Labelled(("trial",), shown)},
                faults[index],
                [kept_weights(file, index, at, redraw=False) for at in snapshots],
                list(_recordings(file, index)),
                film={} if index else _film(file),
                redrawn=_redrawn(file, index),
            )
