"""Figures for our extensions."""

import numpy as np
from matplotlib.figure import Figure

from perceptlab.protocols.figures.gallery import Strip, gallery, having, illustration, plate
from perceptlab.protocols.figures.plots import band, legend, panels
from perceptlab.protocols.figures.sheet import Sheet
from perceptlab.protocols.results.reading import Results


@illustration(
    "capacity",
    "Cues recalled against the number of concepts learned: the mean, and the middle 90% of "
    "participants. The lower row forgives a companion that stays; the classical rules need that.",
)
def capacity(results: Results, figure: Figure) -> None:
    measured = {name: data["capacity"] for name, data in having(results, "capacity").items()}
    if not measured:
        return
    counts = next(iter(measured.values()))["concepts"].values
    figure.set_size_inches(7.5, 5)
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    for (scoring, order), axes in np.ndenumerate(grid):
        for name, shares in measured.items():
            band(axes, np.arange(len(counts)), 100 * shares.values[:, order, :, scoring], name)
        title = ("interleaved", "one after another")[order] + ("", "; noun alone scored")[scoring]
        axes.set(title=title, xlabel="concepts", ylabel="recalled (%)", ylim=(-4, 104))
        axes.set_xticks(range(len(counts)), map(str, counts))
        axes.label_outer()
    legend(figure)


@plate(
    "completion",
    "Views that the first participant was trained on, half hidden, and the parts that then win. "
    "With feedback, the concept chooses the parts in the hidden half.",
)
def completion(results: Results, sheet: Sheet) -> None:
    strips: list[Strip] = []
    for name, data in having(results, "completion").items():
        whole, hidden, seen = data["completion"][0, :8].values.swapaxes(0, 1)
        rows = {} if strips else {"trained": whole, "shown": hidden}
        rows[f"seen\n({name})"] = seen
        strips += [(label, [("", picture) for picture in row]) for label, row in rows.items()]
    gallery(sheet, strips, wrap=False)


@illustration(
    "latencies",
    "How long the winning units of each receptive field take to reach the threshold, "
    "after learning: the mean over participants and test stimuli, in ms.",
)
def latencies(results: Results, figure: Figure) -> None:
    for axes, data in panels(figure, results, across=len(results), height=1.7):
        after = data.isel(probe=data["probe_phase"].values == "after")
        fields = after["latency"].where(after["active"]).mean(["participant", "probe", "unit"])
        times = fields.values.reshape(round(len(fields) ** 0.5), -1)
        axes.imshow(times, cmap="Blues", vmin=0, vmax=120)
        for row, col in np.argwhere(np.isfinite(times)):
            axes.text(col, row, f"{times[row, col]:.0f}", ha="center", va="center")
        axes.set(xticks=[], yticks=[])
