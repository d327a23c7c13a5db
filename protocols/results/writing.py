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
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import ForHDF5
from perceptlab.protocols.results.layout import Layout
from perceptlab.protocols.results.netcdf import FORMAT_VERSION
from perceptlab.protocols.results.outcome import Outcome
from perceptlab.protocols.results.variables import COMPRESS_ABOVE, GZIP, NewGroup, write_chunk
from perceptlab.protocols.results.writing_weights import KeptWeights
from perceptlab.stimuli.stimulus import Stimulus, stacked

PACKAGES = ("perceptlab", "brian2", "numpy")
BLOCK_BYTES = 4_000_000  # of participants, written at once


@cache
def _versions() -> str:
    return json.dumps({name: version(name) for name in PACKAGES})


class _Stimuli:
    """The different ones among all that participants were shown."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, bytes], int] = {}
        self.names: list[str] = []
        self.pictures: list[Array] = []

    def numbers(self, outcome: Outcome) -> Array:
        pictures: Iterable[Array] = outcome.images
        if outcome.images.dtype != bool:  # some may be drawings, or grey, and only stored so
            pictures = (Stimulus("", each).pixels for each in pictures)
        numbers = []
        for name, picture in zip(outcome.names, pictures, strict=True):
            numbers.append(self._numbers.setdefault((name, picture.tobytes()), len(self.names)))
            if numbers[-1] == len(self.names):
                self.names.append(name)
                self.pictures.append(picture.copy())
        return np.array(numbers, np.int32)


def write(
    path: Path, layout: Layout, attributes: Mapping[str, Any], outcomes: Iterable[Outcome]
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
        kept = KeptWeights(file, plan.weight_axes, min(count, plan.keep))
        faults, block, learning = [], [], np.array(False)
        for index, outcome in enumerate(outcomes):
            known = stimuli.numbers(outcome)
            shown = Labelled(("trial",), known[outcome.variables["shown"].values])
            own = (outcome.variables | {"shown": shown}).items()
            block.append({n: Labelled(v.axes, layout.padded(n, v, index)) for n, v in own})
            learning = learning | block[-1]["learned"].values
            faults.append(outcome.fault)
            kept.write(index, outcome)
            _write_groups(file, index, outcome)
            size = sum(values.nbytes for _, values in block[0].values())
            if len(block) * size > BLOCK_BYTES or index == count - 1:
                _write_block(file, count, index + 1 - len(block), block)
                block = []
            raw.check()
        images = stacked(stimuli.pictures)
        axes = ("stimulus", "row", "col", "channel")[: images.ndim]
        file.store("learning", ("trial",), learning)
        file.store("stimulus", ("stimulus",), stimuli.names)
        file.store("image", axes, images.astype(np.int8) if images.dtype == bool else images)
        file.store("fault", ("participant",), faults)
        for name in plan.units.keys() & file.datasets.keys():
            file.datasets[name].attrs["units"] = plan.units[name]


def _write_block(file: NewGroup, count: int, start: int, block: list[dict[str, Labelled]]) -> None:
    for name, (axes, first) in block[0].items():
        if start == 0:
            whole, how = (count, *first.shape), _compression(first)
            file.define(name, ("participant", *axes), whole, first.dtype, **how)
        dataset = file.datasets[name]
        if {each[name].values.shape for each in block} != {dataset.shape[1:]}:
            raise ProtocolError(f"The measure {name!r} must have the same shape for everyone.")
        values = np.array([each[name].values for each in block], dataset.dtype)
        if dataset.compression:
            for index, own in enumerate(values, start):
                write_chunk(dataset, (index,), own)
        else:
            dataset[start : start + len(block)] = values


def _compression(first: Array) -> dict[str, Any]:
    """Measured values hardly shrink, unless few of them differ."""
    is_varied = first.dtype.kind == "f" and len(np.unique(first.flat[:1024])) > 32
    if first.nbytes <= COMPRESS_ABOVE // 2 or is_varied:
        return {}
    return {"chunks": (1, *first.shape), "shuffle": first.dtype.kind != "f", **GZIP}


def _write_groups(file: NewGroup, index: int, outcome: Outcome) -> None:
    if outcome.film:
        with file.group("film") as film:
            for name, (axes, values) in outcome.film.items():
                film.store(name, axes, values)
    for number, (about, recording) in enumerate(outcome.recordings):
        with file.group(f"recordings/{index}/{number}") as group:
            group.attrs["about"] = json.dumps(about)
            for name, (axes, values, unit) in recording.items():
                group.store(name, axes, values).attrs.update({"units": unit} if unit != "1" else {})
