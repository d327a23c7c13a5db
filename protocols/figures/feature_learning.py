"""Figures for the studies of feature learning."""

import numpy as np
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols.figures.gallery import Strip, gallery, having, illustration, plate
from perceptlab.protocols.figures.plots import band, legend, panels
from perceptlab.protocols.figures.sheet import Sheet
from perceptlab.protocols.results.reading import Results

MOST_FEATURES, MOST_CONDITIONS = 8, 8


@plate(
    "features",
    "The features that the first participant has at the end: up to eight of the most practised "
    "chunks. Above each are the lesson that made it, and how many lessons it has learned from.",
)
def features(results: Results, sheet: Sheet) -> None:
    strips: list[Strip] = []
    for condition in list(having(results, "made_chunks"))[:MOST_CONDITIONS]:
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
def practice(results: Results, figure: Figure) -> None:
    by_control: dict[str, dict[str, Array]] = {}
    for condition, data in results.items():
        control, _, task = condition.rpartition("-")
        by_control.setdefault(control, {})[task] = data["target_time"].values
    for axes, tasks in panels(figure, by_control, across=len(by_control), height=2, sharey=True):
        for task, times in tasks.items():
            band(axes, np.arange(times.shape[1]) + 1, times, task)
        axes.set(xlabel="block", ylabel="response time (s)")
        axes.label_outer()
    legend(figure)
