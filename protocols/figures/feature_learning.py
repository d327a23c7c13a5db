"""Figures for the studies of feature learning."""

from typing import TYPE_CHECKING

import numpy as np

from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols.figures.gallery import Strip, band, gallery, illustration, legend, plate
from perceptlab.protocols.figures.sheet import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_FEATURES, MOST_CONDITIONS = 8, 8


@plate(
    "features",
    "The features that the first participant has at the end: up to eight of the most practised "
    "chunks. Above each are the lesson that made it, and how many lessons it has learned from.",
)
def features(results: "Results", sheet: Sheet) -> None:
    strips: list[Strip] = []
    with_chunks = [condition for condition in results if "made_chunks" in results[condition]]
    for condition in with_chunks[:MOST_CONDITIONS]:
        data, values = results[condition], results.parameters(condition)
        circuit = Chunks(**{name: values[name] for name in ("size", "field", "channels")})
        learned = (str(name) for name in data if data[name].dims[:2] == ("kept", "snapshot"))
        made = circuit.features({name: data[name][0, -1].values for name in learned})
        practised = sorted(made, key=lambda feature: -feature.wins)[:MOST_FEATURES]
        practised.sort(key=lambda feature: feature.made)
        tiles = [(f"lesson {lesson}\nused {wins}", picture) for picture, lesson, wins in practised]
        strips.append((condition, tiles))
    gallery(sheet, strips, wrap=False)


@illustration(
    "practice",
    "The time to answer a target in each block: the mean, and the middle 90% of participants.",
)
def practice(results: "Results", figure: "Figure") -> None:
    panels: dict[str, list[str]] = {}
    for condition in results:
        panels.setdefault(condition.rpartition("-")[0], []).append(condition)
    figure.set_size_inches(7.5, 2.6)
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (control, conditions) in zip(grid, panels.items(), strict=True):
        for condition in conditions:
            times = results[condition]["target_time"].values
            band(axes, np.arange(times.shape[1]) + 1, times, condition.rpartition("-")[2])
        axes.set(title=control, xlabel="block", ylabel="response time (s)")
        axes.label_outer()
    legend(grid[0], outside=True)
