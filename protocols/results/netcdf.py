"""Reads `CONDITION.nc` files of every released format."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import h5netcdf
import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.layout import SPARSE
from perceptlab.circuits.running.recording import Recording, Trace
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results.layout import FROM_THE_PLAN, TrialLayout
from perceptlab.protocols.results.outcome import Outcome, in_order_of_showing, movies_of
from perceptlab.stimuli import Movie
from perceptlab.stimuli.stimulus import Stimulus, pixels_of

if TYPE_CHECKING:  # xarray is slow to import, and workers never need it
    import xarray as xr

FORMAT_VERSION = 2
BLOCK_BYTES = 4_000_000  # of participants, read or written at once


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
            header = {name: _plain(value) for name, value in file.attrs.items()}
    except (OSError, KeyError, RuntimeError, ValueError):
        return None
    if "format_version" not in header or "fingerprint" not in header:
        return None
    check_format(path, int(header["format_version"]))
    if header["format_version"] == 1:
        about = json.loads(header["description"])
        header["description"] = json.dumps(about | {"pool": about["stream"]})
    return header


def _plain(attribute: object) -> Any:
    value = np.asarray(attribute).item()
    return value.decode() if isinstance(value, bytes) else value


def trial_counts(file: h5py.File) -> Array:
    """(participant, phase). In format 1 everyone had equally many."""
    if "trial_count" in file:
        return np.asarray(file["trial_count"][:, 1:])
    return np.tile(np.diff(file["trials_done"][...]), (len(file["participant"]), 1))


def open_dataset(source: Path | BinaryIO) -> "xr.Dataset":
    """The variables of a result file. Their values are read when they are asked for."""
    import xarray as xr

    from perceptlab.protocols.results.formats import complete_initial_weights

    data = xr.open_dataset(source, engine="h5netcdf", decode_times=False, decode_timedelta=False)
    complete_initial_weights(data)
    return data


@contextmanager
def _group(path: Path, name: str) -> Iterator[h5netcdf.Group | None]:
    with path.open("rb") as raw, h5netcdf.File(raw, "r", decode_vlen_strings=True) as file:
        yield file.get(name)


def _loaded(group: h5netcdf.Group) -> "xr.Dataset":
    import xarray as xr

    store = xr.backends.H5NetCDFStore(group)
    return xr.open_dataset(store, decode_times=False, decode_timedelta=False).load()


def read_film(path: Path) -> dict[str, Labelled]:
    """The first participant's small copies of their weights, if the file has any."""
    with _group(path, "film") as group:
        return _labelled(_loaded(group).variables) if group else {}


def read_recordings(path: Path, index: int) -> "list[xr.Dataset]":
    """A participant's recorded trials. The attributes of each say which trial it is."""
    with _group(path, f"recordings/{index}") as group:
        trials = [_loaded(group[number]) for number in sorted(group, key=int)] if group else []
    for trial in trials:
        trial.attrs = json.loads(trial.attrs["about"])
        for variable in trial.variables.values():
            variable.attrs.setdefault("units", "1")
    return trials


def _labelled(variables: "Mapping[Hashable, xr.Variable]") -> dict[str, Labelled]:
    return {
        str(name): Labelled(tuple(map(str, variable.dims)), variable.values)
        for name, variable in variables.items()
    }


def kept_weights(data: "xr.Dataset", index: int, snapshot: int) -> Weights:
    """A kept participant's learned variables, without the NaN that pads sparse ones."""
    weights: Weights = {}
    for name, variable in data.variables.items():
        if variable.dims[:2] == ("kept", "snapshot"):
            values, axis = variable[index, snapshot].values, str(variable.dims[2])
            if axis.endswith(SPARSE):
                sources = data.variables[f"i_{axis.removesuffix(SPARSE)}"][index, snapshot]
                values = values[np.isfinite(sources.values)]
            weights[str(name)] = values
    return weights


def _own_variables(data: "xr.Dataset", indices: Sequence[int]) -> Iterator[dict[str, Labelled]]:
    """For each participant, their part of the variables. They are read a block at a time."""
    own = {
        str(name): variable
        for name, variable in data.variables.items()
        if variable.dims[0] == "participant" and name not in FROM_THE_PLAN
    }
    size = 1 + BLOCK_BYTES * data.sizes["participant"] // sum(v.nbytes for v in own.values())
    for start in range(0, len(indices), size):
        chosen = list(indices[start : start + size])
        block = _labelled({name: variable[chosen] for name, variable in own.items()})
        for row in range(len(chosen)):
            yield {n: Labelled(axes[1:], values[row, ...]) for n, (axes, values) in block.items()}


def read_stimuli(data: "xr.Dataset") -> list[Stimulus]:
    """All that anyone was shown, in the order that `shown` counts them."""
    names = data["stimulus"].values.tolist()
    stimuli = list(map(Stimulus, names, data["image"].values))
    if "movie_image" in data:
        frames, durations = data["movie_image"].values, data["movie_duration"].values
        places, starts = np.unique(data["movie_stimulus"].values, return_index=True)
        for place, (start, stop) in zip(places, pairwise([*starts, len(frames)]), strict=True):
            stimuli[place] = Movie(names[place], frames[start:stop], durations[start:stop])
    return stimuli


def read_spikes(path: Path, index: int, phase: str) -> Iterator[tuple[int, Recording]]:
    """A phase's recorded trials by number, with only their spikes. This is many times quicker."""
    with opened(path) as file:
        groups = file.get(f"recordings/{index}", {})
        for group in (groups[number] for number in sorted(groups, key=int)):
            about = json.loads(_plain(group.attrs["about"]))
            if about["phase"] == phase:
                layers = [n.removesuffix("_spike_time") for n in group if n.endswith("_spike_time")]
                names = (n + end for n in layers for end in ("", "_spike_time", "_spike_neuron"))
                yield about["trial"], {name: Trace((), group[name][...]) for name in names}


def read_outcomes(path: Path, plan: Plan, indices: Sequence[int]) -> Iterator[Outcome]:
    """Participants as they were before they were written."""
    with opened(path) as file:
        layout = TrialLayout(plan, trial_counts(file))
    with path.open("rb") as raw, open_dataset(raw) as data:
        everyones = read_stimuli(data)
        for index, padded in zip(indices, _own_variables(data, indices), strict=True):
            fault = padded.pop("fault").values.item()
            variables = {name: layout.trimmed(array, index) for name, array in padded.items()}
            used, shown = in_order_of_showing(variables["shown"].values)
            stimuli = [everyones[number] for number in used]
            outcome = Outcome(
                names=[stimulus.name for stimulus in stimuli],
                images=pixels_of(stimuli),
                movies=movies_of(stimuli),
                counts=layout.counts[index].tolist(),
                variables=variables | {"shown": Labelled(("trial",), shown)},
                fault=fault,
                snapshots=[],
                recordings=[],
                film=read_film(path) if index == 0 else {},
            )
            if index < data.sizes["kept"]:
                for snapshot in range(data.sizes["snapshot"]):
                    outcome.snapshots.append(kept_weights(data, index, snapshot))
                for trial in read_recordings(path, index):
                    arrays = _labelled(trial.variables).items()
                    traces = {
                        name: Trace(*array, trial[name].attrs["units"]) for name, array in arrays
                    }
                    outcome.recordings.append((trial.attrs, traces))
            yield outcome
