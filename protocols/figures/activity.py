"""Recorded trials: rasters, rate traces and voltages."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.protocols.figures.gallery import Data, illustration
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.results.reading import Results

MOST_TRIALS, MOST_TRACES, BIN_MS = 2, 12, 50


def _raster(axes: Axes, trial: Data) -> None:
    offset, names = 0, {}
    for name in (str(axis) for axis in trial.coords if f"{axis}_spike_time" in trial):
        times, neurons = trial[f"{name}_spike_time"], trial[f"{name}_spike_neuron"]
        # Each population gets the same height, however many neurons it has.
        heights = offset + 0.9 * (neurons + 0.5) / trial.sizes[name]
        axes.plot(times, heights, "|", markersize=1.6, markeredgewidth=0.6, rasterized=True)
        names[offset + 0.45] = name.replace("_", "\n")
        offset += 1
    axes.set_yticks(list(names), list(names.values()))
    axes.set_ylim(offset, -0.1)


def _rates(axes: Axes, trial: Data) -> None:
    if "units_spike_time" in trial:
        edges = np.arange(0, float(trial["time"][-1]) + BIN_MS, BIN_MS)
        spikes = trial["units_spike_time"], trial["units_spike_neuron"]
        counts = np.histogram2d(*spikes, [edges, np.arange(trial.sizes["units"] + 1)])[0]
        time, rates, label = edges[:-1] + BIN_MS / 2, counts * 1000 / BIN_MS, "rate (Hz)"
    else:
        time, rates, label = trial["time"].values, trial["units_a"].values, "activity"
    strongest = np.argsort(-rates.mean(axis=0))[:MOST_TRACES]
    marker = "." if len(time) < 20 else None
    axes.plot(time, rates[:, strongest], linewidth=0.8, marker=marker)
    axes.plot(time, rates.mean(axis=1), "k--", linewidth=1.2, marker=marker)
    axes.set_ylabel(label)


def _scaled(trial: Data, name: str) -> tuple[Array, str]:
    trace = trial[name]
    factor, unit = {"V": (1e3, " (mV)"), "A": (1e12, " (pA)")}.get(trace.attrs["units"], (1, ""))
    return trace.values * factor, unit


def _voltage(axes: Axes, trial: Data) -> None:
    values, unit = _scaled(trial, min(name for name in PANELS[_voltage] if name in trial))
    cell = int(values.std(axis=0).argmax())
    if "units_spike_neuron" in trial:
        cell = int(np.bincount(trial["units_spike_neuron"], minlength=1).argmax())
    axes.plot(trial["time"], values[:, cell], linewidth=0.6)
    axes.set_ylabel(f"voltage of unit {cell}{unit}")


def _field(axes: Axes, trial: Data) -> None:
    values, unit = _scaled(trial, "units_field_mean")
    axes.plot(trial["time"], values, linewidth=0.6)
    axes.set_ylabel(f"field{unit}")


PANELS = {
    _raster: {"units_spike_time"},
    _rates: {"units_spike_time", "units_a"},
    _voltage: {f"units_{name}" for name in ["v", "V", "vm", "Vm", "v_m", "V_m"]},
    _field: {"units_field_mean"},
}


@illustration(
    "recordings",
    "The first recorded trials of the first participant: spikes, the rates of the twelve most "
    "active units (dashed: the mean of all), one unit's voltage and the field, "
    "where these were recorded.",
)
def recordings(results: Results, figure: Figure) -> None:
    trials = next(filter(None, map(results.recordings, results)), [])[:MOST_TRIALS]
    rows = [draw for draw, needs in PANELS.items() if any(needs & set(trial) for trial in trials)]
    if not rows:
        return
    figure.set_size_inches(7.5, 0.6 + 1.9 * len(rows))
    grid = figure.subplots(len(rows), len(trials), sharex="col", squeeze=False)
    for trial, column in zip(trials, grid.T, strict=True):
        column[0].set_title(shortened(f"{trial.phase}, trial {trial.trial}: {trial.stimulus}", 50))
        column[-1].set_xlabel("time (ms)")
        for draw, axes in zip(rows, column, strict=True):
            if PANELS[draw] & set(trial):
                draw(axes, trial)
