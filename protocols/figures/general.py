"""Figures that every protocol gets where they apply: stimuli and measures."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.protocols.figures.gallery import Strip, gallery, illustration, legend, shortened
from perceptlab.protocols.results.accuracy import accuracy_by_block
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import measured

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_STRIPS, MOST_PANELS, MOST_DOTS = 12, 5, 6, 200


@illustration("stimuli", "What the network was shown in each phase (up to twelve stimuli each).")
def stimuli(results: "Results", figure: "Figure") -> None:
    strips: dict[bytes, Strip] = {}
    for data in results.values():
        if data["image"].shape[1:3] != results.first["image"].shape[1:3]:
            continue
        shown, names, images = (
            data["shown"][0].values,
            data["stimulus"].values,
            data["image"].values,
        )
        stretches = pairwise(data["trials_done"].values)
        for phase, (start, stop) in zip(data["snapshot"].values[1:], stretches, strict=True):
            if data is not results.first and not data["learning"].values[start:stop].any():
                continue
            tiles = [(str(names[at]), images[at]) for at in {*shown[start:stop]} - {-1}]
            tiles.sort(key=lambda tile: (tile[0], tile[1].tobytes()))
            tiles = tiles[:: max(1, len(tiles) // MOST_TILES)][:MOST_TILES]
            label = str(phase) if data is results.first else f"{phase}\n({data.attrs['condition']})"
            strips.setdefault(b"".join(image.tobytes() for _, image in tiles), (label, tiles))
    parameters = results.parameters()
    grid = None if parameters.get("stride") else parameters.get("field")
    gallery(figure, list(strips.values())[:MOST_STRIPS], grid)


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
        labels = (f"{shortened(n, 24)}\n{estimate(v).left_out}".strip() for n, v in groups.items())
        axes.set_yticks(range(len(groups)), list(labels))
        axes.set(xlabel=shortened(name, 50), ylim=(len(groups) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
        axes.ticklabel_format(axis="x", useOffset=False)


@illustration(
    "accuracy",
    "The share of correct answers in each block, each given before that trial's learning, with "
    "its 95% interval. The dotted line is chance.",
)
def accuracy(results: "Results", figure: "Figure") -> None:
    for condition, blocks in accuracy_by_block(results).items():
        axes, phases = figure.gca(), [block.phase for block in blocks]
        # A gap in the curve separates two phases.
        gaps = np.flatnonzero([one != other for one, other in pairwise(phases)]) + 1
        mean, low, high = 100 * np.array([block.correct[1:4] for block in blocks]).T
        x = np.arange(len(blocks), dtype=float)
        (line,) = axes.plot(*(np.insert(v, gaps, np.nan) for v in (x, mean)), "o-", label=condition)
        axes.vlines(x, low, high, color=line.get_color())
        axes.axhline(100 / results[condition].sizes["output"], color="grey", linestyle=":")
        step = -(-len(blocks) // MOST_TILES)
        labels = [f"{shortened(b.name, 12)}\n{shortened(b.phase, 12)}" for b in blocks[::step]]
        axes.set_xticks(x[::step], labels, size=7)
        axes.set(ylabel="correct (%)", ylim=(-4, 104))
    if figure.axes and len(results) > 1:
        legend(figure.gca())
