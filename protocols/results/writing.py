"""Writes a `CONDITION.nc` file from a stream of outcomes."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.circuits.layout import SPARSE
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import ForHDF5
from perceptlab.protocols.results.layout import TrialLayout
from perceptlab.protocols.results.netcdf import BLOCK_BYTES, FORMAT_VERSION
from perceptlab.protocols.results.outcome import Outcome
from perceptlab.protocols.results.variables import GZIP, Axes, NewGroup, write_entry
from perceptlab.stimuli import Movie
from perceptlab.stimuli.stimulus import Stimulus, stacked

PACKAGES = ("perceptlab", "brian2", "numpy")
SYNAPSES_PER_CHUNK = 1024


@cache
def _versions() -> str:
    return json.dumps({name: version(name) for name in PACKAGES})


class _Stimuli:
    """The different ones among all that participants were shown."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, bytes, Movie | None], int] = {}
        self.names: list[str] = []
        self.pictures: list[Array] = []
        self.movies: dict[int, Movie] = {}  # by their number

    def numbers(self, outcome: Outcome) -> Array:
        pictures: Iterable[Array] = outcome.images
        if outcome.images.dtype != bool:  # some may be drawings, or grey, and only stored so
            pictures = (Stimulus("", picture).pixels for picture in pictures)
        numbers, movies = [], {at: Movie("", *footage) for at, *footage in outcome.movies}
        for place, (name, picture) in enumerate(zip(outcome.names, pictures, strict=True)):
            key = name, picture.tobytes(), movies.get(place)
            numbers.append(self._numbers.setdefault(key, len(self.names)))
            if numbers[-1] == len(self.names):
                self.names.append(name)
                self.pictures.append(picture.copy())
                if place in movies:
                    self.movies[numbers[-1]] = movies[place]
        return np.array(numbers, np.int32)

    def write(self, file: NewGroup) -> None:
        file.store("stimulus", ("stimulus",), self.names)
        _store_pictures(file, "image", "stimulus", self.pictures)
        if self.movies:
            movies, axes = self.movies.values(), ("movie_frame",)
            _store_pictures(file, "movie_image", *axes, [f for m in movies for f in m.frames])
            durations = np.concatenate([movie.durations for movie in movies])
            file.store("movie_duration", axes, durations).attrs["units"] = "ms"
            lengths = [len(movie.frames) for movie in movies]
            file.store("movie_stimulus", axes, np.repeat(list(self.movies), lengths))


def _store_pictures(file: NewGroup, name: str, axis: str, pictures: list[Array]) -> None:
    images = stacked(pictures)
    axes = (axis, "row", "col", "channel")[: images.ndim]
    file.store(name, axes, images.astype(np.int8) if images.dtype == bool else images)


def write(
    path: Path, layout: TrialLayout, attributes: Mapping[str, Any], outcomes: Iterable[Outcome]
) -> None:
    """Holds one block of participants in memory at a time."""
    plan, count = layout.plan, len(layout.counts)
    with (
        ForHDF5(path, "w+") as raw,
        h5py.File(raw, "w", track_order=True) as root,
        NewGroup(root) as file,
    ):
        file.attrs.update(attributes)
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["versions"] = _versions()
        file.attrs["participants"] = count
        file.store("participant", ("participant",), np.arange(count))
        file.store("kept", ("kept",), np.arange(min(count, plan.keep)))
        for name, axes, values in layout.shared():
            file.store(name, axes, values)
        stimuli = _Stimuli()
        faults, block, learning = [], [], np.array(False)
        for index, outcome in enumerate(outcomes):
            known = stimuli.numbers(outcome)
            shown = Labelled(("trial",), known[outcome.variables["shown"].values])
            own = (outcome.variables | {"shown": shown}).items()
            block.append({n: Labelled(v.axes, layout.padded(n, v, index)) for n, v in own})
            learning = learning | block[-1]["learned"].values
            faults.append(outcome.fault)
            if outcome.snapshots:
                for name, axes in plan.weight_axes.items():
                    history = [weights[name] for weights in outcome.snapshots]
                    _write_weights(file, name, axes, index, history)
            _write_groups(file, index, outcome)
            size = sum(values.nbytes for _, values in block[0].values())
            if len(block) * size > BLOCK_BYTES or index == count - 1:
                _write_block(file, count, index + 1 - len(block), block)
                block = []
            raw.check()
        file.store("learning", ("trial",), learning)
        stimuli.write(file)
        file.store("fault", ("participant",), faults)
        for name in plan.units.keys() & file.datasets.keys():
            file.datasets[name].attrs["units"] = plan.units[name]


def _write_block(file: NewGroup, count: int, start: int, block: list[dict[str, Labelled]]) -> None:
    for name, (axes, first) in block[0].items():
        if start == 0:
            file.define(name, ("participant", *axes), first, leading=(count,))
        dataset, entries = file.datasets[name], [own[name].values for own in block]
        if {entry.shape for entry in entries} != {dataset.shape[1:]}:
            raise ProtocolError(f"The measure {name!r} must have the same shape for everyone.")
        if dataset.compression:
            for index, entry in enumerate(entries, start):
                write_entry(dataset, (index,), entry)
        else:
            dataset[start : start + len(block)] = np.array(entries, dataset.dtype)


def _write_weights(file: NewGroup, name: str, axes: Axes, index: int, history: list[Array]) -> None:
    """One learned variable of a kept participant, at each snapshot."""
    leading, all_axes = (len(file.datasets["kept"]), len(history)), ("kept", "snapshot", *axes)
    if axes[0].endswith(SPARSE):  # each participant has a number of their own; NaN fills the rest
        count = len(history[0])
        if index == 0:
            # netCDF takes the axis as fixed, and then allows no chunk that is longer.
            chunks = 1, len(history), max(1, min(count, SYNAPSES_PER_CHUNK))
            dataset = file.define(
                name, all_axes, np.zeros(0), leading, chunks=chunks, fillvalue=np.nan, **GZIP
            )
            dataset.attrs["_FillValue"] = [np.nan]
        file.grow(axes[0], count)
        file.datasets[name][index, :, :count] = history
    else:
        if index == 0:
            file.define(name, all_axes, np.asarray(history[0], float), leading)
        for snapshot, weights in enumerate(history):
            write_entry(file.datasets[name], (index, snapshot), weights)


def _write_groups(file: NewGroup, index: int, outcome: Outcome) -> None:
    if outcome.film:
        with file.group("film") as film:
            for name, (axes, values) in outcome.film.items():
                film.store(name, axes, values)
    for number, (about, recording) in enumerate(outcome.recordings):
        with file.group(f"recordings/{index}/{number}") as group:
            group.attrs["about"] = json.dumps(about)
            for name, (axes, values, unit) in recording.items():
                dataset = group.store(name, axes, values)
                if unit != "1":
                    dataset.attrs["units"] = unit
