"""The spikes of a phase's recorded trials, counted for decoding and for noise correlations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from brian2 import Quantity, ms

from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.recording import Recording
from perceptlab.protocols.design.errors import ProtocolError

if TYPE_CHECKING:
    import xarray as xr

Window = tuple[float | Quantity, float | Quantity]


class Facts(NamedTuple):
    """What happened in a recorded trial. What it lacks is empty text, or NaN."""

    phase: str
    trial: int  # its number in the phase
    stimulus: str
    category: str
    choice: str
    response_time: float  # seconds


def counted(
    phase: str, trials: Sequence[tuple[Facts, Recording]], group: str, window: Window | None
) -> "xr.DataArray":
    """The spikes of a group's cells within a window of ms, as an array of (trial, cell)."""
    import xarray as xr

    time, neuron = f"{group}_spike_time", f"{group}_spike_neuron"
    if not any(time in traces for _, traces in trials):
        names = {name for _, traces in trials for name in traces if f"{name}_spike_time" in traces}
        if names:
            raise ProtocolError(unknown("group with recorded spikes,", group, sorted(names)))
        raise ProtocolError(
            f'{phase!r} has no recorded spikes. Give it record=Record(trials="all"), or run with '
            f"--set {phase}.record=all. Only kept participants are recorded."
        )
    start, stop = (t / ms if isinstance(t, Quantity) else t for t in window or (0, np.inf))
    if not start < stop:
        raise ProtocolError(f"A window is (start, stop) in ms, and cannot be {window}.")
    facts, counts = [], []
    for fact, traces in trials:
        if time in traces:
            is_within = (start <= traces[time].values) & (traces[time].values < stop)
            cells = len(traces[group].values)
            counts.append(np.bincount(traces[neuron].values[is_within], minlength=cells))
            facts.append(fact)
    columns = zip(Facts._fields, zip(*facts, strict=True), strict=True)
    labels = {name: ("trial", list(column)) for name, column in columns if name != "phase"}
    return xr.DataArray(counts, labels | {"cell": ("cell", np.arange(cells))}, ("trial", "cell"))
