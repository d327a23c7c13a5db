"""Figures that every protocol gets where they apply: stimuli, measures and recordings."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.protocols.figures.gallery import Strip, gallery, illustration, shortened
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import measured

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_STRIPS, MOST_PANELS, MOST_DOTS, MOST_TRACES = 12, 5, 6, 200, 12


@illustration("stimuli", "What the network was shown in each phase (up to twelve stimuli each).")
def stimuli(results: "Results", figure: "Figure") -> None:
    strips: dict[bytes, Strip] = {}
    for data in results.values():
        if data["image"].shape[1:] != results.first["image"].shape[1:]:
            continue
        shown, names = data["shown"][0].values, data["stimulus"].values
        stretches = pairwise(data["trials_done"].values)
        for phase, (start, stop) in zip(data["snapshot"].values[1:], stretches, strict=True):
            if data is not results.first and not data["learning"].values[start:stop].any():
                continue
            used = sorted(np.unique(shown[start:stop]), key=lambda at: names[at])[:MOST_TILES]
            tiles = [(str(names[at]), data["image"][at].values) for at in used]
            label = str(phase) if data is results.first else f"{phase}\n({data.attrs['condition']})"
            strips.setdefault(b"".join(image.tobytes() for _, image in tiles), (label, tiles))
    gallery(figure, list(strips.values())[:MOST_STRIPS], results.parameters().get("field"))


@illustration("measures", "Each participant (dots), and each group's mean with its 95% interval.")
def measures(results: "Results", figure: "Figure") -> None:
    panels = list(measured(results).items())[:MOST_PANELS]
    if not panels:
        return
    rows = -(-len(panels) // 2)
    figure.set_size_inches(7.5, rows * (0.9 + 0.3 * len(results)))
    for place, (name, groups) in enumerate(panels):
        axes = figure.add_subplot(rows, min(2, len(panels)), place + 1)
        for row, values in enumerate(groups.values()):
            dots, mean = values[:MOST_DOTS], estimate(values)
            axes.plot(dots, row + np.linspace(-0.25, 0.25, len(dots)), ".", color="C0", alpha=0.35)
            axes.plot(
                [mean.low, mean.high], [row, row], "k|-", [mean.mean], [row], "kd", markersize=5
            )
        axes.set_yticks(range(len(groups)), [shortened(each, 24) for each in groups])
        axes.set(xlabel=shortened(name, 50), ylim=(len(groups) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
        axes.ticklabel_format(axis="x", useOffset=False)


def _raster(axes: Any, recording: Any) -> None:
    offset, ticks = 0, {}
    for name in (str(each) for each in recording.coords if f"{each}_spike_time" in recording):
        times, neurons = recording[f"{name}_spike_time"], recording[f"{name}_spike_neuron"]
        # Each population gets the same height, however many neurons it has.
        heights = offset + 0.9 * (neurons + 0.5) / recording.sizes[name]
        axes.plot(times, heights, "|", markersize=1.6, markeredgewidth=0.6, rasterized=True)
        ticks[offset + 0.45] = name.replace("_", "\n")
        offset += 1
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(offset, -0.1)


def _traces(axes: Any, time: Any, values: Any, label: str) -> None:
    strongest = np.argsort(-values.mean(axis=0))[:MOST_TRACES]
    axes.plot(time, values[:, strongest], linewidth=0.8, marker="." if len(time) < 20 else None)
    axes.plot(time, values.mean(axis=1), "k--", linewidth=1.2)
    axes.set_ylabel(label)


@illustration(
    "recordings",
    "Recorded trials of the first participant: spikes, the activity of the twelve most active "
    "units (dashed: the mean of all), and the voltage of the most active one, where recorded.",
)
def recordings(results: "Results", figure: "Figure") -> None:
    trials = [each for condition in results for each in results.recordings(condition)][:2]
    rows = [
        name
        for name in ("units_spike_time", "units_a", "units_v")
        if any(name in t for t in trials)
    ]
    if not rows:
        return
    figure.set_size_inches(7.5, 0.6 + 1.9 * len(rows))
    grid = figure.subplots(len(rows), len(trials), sharex="col", squeeze=False)
    for trial, column in zip(trials, grid.T, strict=True):
        column[0].set_title(shortened(f"{trial.phase}, trial {trial.trial}: {trial.stimulus}", 50))
        column[-1].set_xlabel("time (ms)")
        for name, axes in zip(rows, column, strict=True):
            if name == "units_spike_time" and name in trial:
                _raster(axes, trial)
            elif name == "units_a" and name in trial:
                _traces(axes, trial["time"].values, trial[name].values, "activity")
            elif name in trial:
                unit = int(trial.get("units_a", trial[name]).values.mean(axis=0).argmax())
                axes.plot(trial["time"], trial[name][:, unit], linewidth=0.6)
                axes.set_ylabel(f"voltage of unit {unit}")
