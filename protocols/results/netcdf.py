"""Reads `CONDITION.nc` files of every released format."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.layout import SPARSE
from perceptlab.circuits.running.recording import Recording, Trace
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results.layout import FROM_THE_PLAN, Layout
from perceptlab.protocols.results.outcome import Outcome, in_order_of_showing
from perceptlab.protocols.results.redrawing import NAME, Redrawn, left_out
from perceptlab.protocols.results.variables import Variable, attributes_of, variables_of
from perceptlab.stimuli.stimulus import Stimulus, pixels_of

FORMAT_VERSION = 2
Variables = dict[str, Variable]


def check_format(path: Path, found: int) -> None:
    if found > FORMAT_VERSION:
        raise ProtocolError(
            f"{path} has result format {found}, which is newer than this perceptlab reads "
            f"({FORMAT_VERSION}). Upgrade perceptlab."
        )


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Through a Python file, HDF5's locks cannot clash with a dataset that the user has open."""
    with path.open("rb") as raw, h5py.File(raw, "r") as file:
        yield file


def read_header(path: Path) -> dict[str, Any] | None:
    """The attributes of a result file, or None if the file is something else."""
    try:
        with opened(path) as file:
            header = attributes_of(file)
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


def _labelled(variable: Variable, *index: int) -> Labelled:
    values = np.asarray(variable[index or ...])
    is_flag = variable.attrs.get("dtype") == "bool"
    return Labelled(variable.axes[len(index) :], values.astype(bool) if is_flag else values)


def _recordings(file: h5py.File, index: int) -> Iterator[tuple[dict[str, Any], Recording]]:
    groups = file.get(f"recordings/{index}", {})
    for group in (groups[number] for number in sorted(groups, key=int)):
        variables = {
            name: Trace(*_labelled(each), each.attrs.get("units", "1"))
            for name, each in variables_of(group).items()
        }
        yield json.loads(attributes_of(group)["about"]), variables


def read_recordings(path: Path, index: int) -> list[tuple[dict[str, Any], Recording]]:
    with opened(path) as file:
        return list(_recordings(file, index))


def _film(file: h5py.File) -> dict[str, Labelled]:
    variables = variables_of(file["film"]) if "film" in file else {}
    return {name: _labelled(each) for name, each in variables.items()}


def read_film(path: Path) -> dict[str, Array]:
    """The first participant's small copies of their weights, if the file has any."""
    with opened(path) as file:
        return {name: each.values for name, each in _film(file).items()}


def trial_counts(file: h5py.File) -> Array:
    """(participant, phase). In format 1 everyone had equally many."""
    if "trial_count" in file:
        return np.asarray(file["trial_count"][:, 1:])
    return np.tile(np.diff(file["trials_done"][...]), (len(file["participant"]), 1))


def _redrawn(stored: Variables, index: int) -> Redrawn | None:
    return left_out(stored[NAME].attrs).get(index) if NAME in stored else None


def kept_weights(stored: Variables, index: int, snapshot: int) -> Weights:
    weights: Weights = {}
    for name, variable in stored.items():
        if (name, snapshot) == (NAME, 0) and (redrawn := _redrawn(stored, index)):
            weights[name] = redrawn.weights()
        elif variable.axes[:2] == ("kept", "snapshot"):
            weights[name], axis = variable[index, snapshot], variable.axes[2]
            if axis.endswith(SPARSE):
                exists = np.isfinite(stored[f"i_{axis.removesuffix(SPARSE)}"][index, snapshot])
                weights[name] = weights[name][exists]
    return weights


def read_outcomes(path: Path, plan: Plan, indices: Iterable[int]) -> Iterator[Outcome]:
    """Participants as they were before they were written."""
    with opened(path) as file:
        layout, stored = Layout(plan, trial_counts(file)), variables_of(file)
        own = [name for name, each in stored.items() if each.axes[0] == "participant"]
        own = [name for name in own if name not in (*FROM_THE_PLAN, "fault")]
        names, images, faults = (stored[name][...] for name in ("stimulus", "image", "fault"))
        for index in indices:
            variables = {n: layout.trimmed(_labelled(stored[n], index), index) for n in own}
            used, shown = in_order_of_showing(variables["shown"].values)
            snapshots = range(len(file["snapshot"]) * (index < len(file["kept"])))
            yield Outcome(
                list(names[used]),
                pixels_of([Stimulus("", each) for each in images[used]]),
                layout.counts[index].tolist(),
                variables | {"shown": Labelled(("trial",), shown)},
                faults[index],
                [kept_weights(stored, index, at) for at in snapshots],
                list(_recordings(file, index)),
                film={} if index else _film(file),
            )
