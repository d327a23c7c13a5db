"""Figures for our extensions."""

from typing import TYPE_CHECKING

import numpy as np

from perceptlab.protocols.figures.gallery import Strip, band, gallery, illustration, legend, plate
from perceptlab.protocols.figures.sheet import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results


@illustration(
    "capacity",
    "Cues recalled against the number of concepts learned: the mean, and the middle 90% of "
    "participants. The lower row forgives a companion that stays; the classical rules need that.",
)
def capacity(results: "Results", figure: "Figure") -> None:
    if not (
        measured := {
            n: data["capacity"].values for n, data in results.items() if "capacity" in data
        }
    ):
        return
    counts = results[next(iter(measured))]["concepts"].values
    figure.set_size_inches(7.5, 5)
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    for (scoring, order), axes in np.ndenumerate(grid):
        for name, shares in measured.items():
            band(axes, np.arange(len(counts)), 100 * shares[:, order, :, scoring], name)
        title = ("interleaved", "one after another")[order] + ("", "; noun alone scored")[scoring]
        axes.set(title=title, xlabel="concepts", ylabel="recalled (%)", ylim=(-4, 104))
        axes.set_xticks(range(len(counts)), map(str, counts))
        axes.label_outer()
    legend(grid[0, 0], outside=True)


@plate(
    "completion",
    "Views that the first participant was trained on, half hidden, and the parts that then win. "
    "With feedback, the concept chooses the parts in the hidden half.",
)
def completion(results: "Results", sheet: Sheet) -> None:
    strips: list[Strip] = []
    for name, data in results.items():
        if "completion" in data:
            whole, hidden, seen = data["completion"][0, :8].values.swapaxes(0, 1)
            rows = [("trained", whole), ("shown", hidden)] * (not strips) + [
                (f"seen\n({name})", seen)
            ]
            strips += [(label, [("", picture) for picture in pictures]) for label, pictures in rows]
    gallery(sheet, strips, wrap=False)


@illustration(
    "latencies",
    "How long the winning units of each receptive field take to reach the threshold, "
    "after learning: the mean over participants and test stimuli, in ms.",
)
def latencies(results: "Results", figure: "Figure") -> None:
    figure.set_size_inches(7.5, 2.3)
    grid = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, data) in zip(grid, results.items(), strict=True):
        after = data.isel(probe=data["probe_phase"].values == "after")
        fields = (
            after["latency"].where(after["active"]).mean(["participant", "probe", "unit"]).values
        )
        times = fields.reshape(round(len(fields) ** 0.5), -1)
        axes.imshow(times, cmap="Blues", vmin=0, vmax=120)
        for (row, col), time in np.ndenumerate(times):
            axes.text(
                col, row, f"{time:.0f}" if np.isfinite(time) else "", ha="center", va="center"
            )
        axes.set(title=name, xticks=[], yticks=[])
