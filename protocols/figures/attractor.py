"""Figures for the attractor. Pictures are the first participant's."""

import numpy as np
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.protocols.figures.gallery import (
    Strip,
    Tile,
    gallery,
    having,
    illustration,
    plate,
    probed,
    scale,
)
from perceptlab.protocols.figures.plots import band, legend, one_plot
from perceptlab.protocols.figures.sheet import BLACK, WIDTH, Sheet, shortened
from perceptlab.protocols.results.reading import Results

MOST_CUES, MOST_SAMPLES, MATRIX_SIDE, GREYS = 14, 6, 384, 8


@plate(
    "abstraction",
    "Samples that the network learned from, and the concept that they then recall (Chen et al., "
    "figure 4). Grey pixels belong to it in some participants only.",
)
def abstraction(results: Results, sheet: Sheet) -> None:
    data = results.first
    shown = data["shown"][0].values[data["learning"].values]
    images, formed = data["image"].values[np.unique(shown)[:MOST_SAMPLES]], data["concept"].values
    few = max(2, 8 * images.shape[1] // images.shape[2])
    strips: list[Strip] = [("samples", [("", image) for image in images[:few]])]
    gallery(sheet, [*strips, ("concept", _concepts(formed))], height=64)


def _concepts(formed: Array) -> list[Tile]:
    # Several concepts come in no fixed order, so they cannot be averaged over participants.
    pictures = formed.mean(axis=0) if formed.shape[1] == 1 else formed[0]
    return [("" if picture.any() else "no concept formed", picture) for picture in pictures]


@plate(
    "encoding",
    "A sample as a dot matrix, and as the state of the neurons, numbered row by row (Chen et al., "
    "figure 1).",
)
def encoding(results: Results, sheet: Sheet) -> None:
    image = results.first["image"][0].values
    left, wide, (rows, cols) = 30, WIDTH - 60, image.shape
    cell = max(1, min(14, wide // cols, 450 // rows))
    x, bottom = (WIDTH - cols * cell) // 2, 50 + rows * cell
    sheet.text(WIDTH / 2, 18, shortened(str(results.first["stimulus"].values[0]), 60))
    down, across = np.nonzero(image)
    sheet.frame(x, 36, cols * cell, rows * cell)
    sheet.dots(x + (across + 0.5) * cell, 36 + (down + 0.5) * cell, max(1, cell // 3), BLACK)
    for at in left + wide * np.flatnonzero(image) / image.size:
        sheet.line(at, bottom, at, bottom + 30)
    scale(sheet, (0, image.size), left, bottom + 30, wide, "neuron")
    sheet.size = WIDTH, bottom + 80


@plate(
    "weights",
    "The weight matrix before and after learning (Chen et al., figure 3); black is 1. Neurons are "
    "ordered character by character, so the concept shows as a block.",
)
def weight_matrix(results: Results, sheet: Sheet) -> None:
    data = results.first
    if "w_recurrent" not in data or data["w_recurrent"].ndim != 4:
        return
    rows, cols = data["image"].shape[1:]
    order = np.argsort(np.arange(rows * cols) % cols // rows, kind="stable")
    pool = -(-len(order) // MATRIX_SIDE)
    starts = np.arange(0, len(order), pool)
    for snapshot in (0, 1):
        weights = data["w_recurrent"][0, snapshot].values
        moment, count = data["snapshot"].values[snapshot], np.count_nonzero(weights != 0)
        # Sampling a sparse matrix would lose connections, so each picture cell takes the largest.
        pooled = weights[np.ix_(order[starts], order[starts])]
        if snapshot:
            by_row = np.array([weights[order[at : at + pool]].max(axis=0) for at in starts])
            pooled = np.maximum.reduceat(by_row[:, order], starts, axis=1)
        x, side = 30 + snapshot * (MATRIX_SIDE + 50), MATRIX_SIDE
        # Random weights in few greys look the same, and take a fraction of the bytes.
        sheet.picture(np.ceil(pooled * GREYS) / GREYS, x, 34, side, side)
        sheet.frame(x, 34, side, side)
        sheet.text(x + side / 2, 18, f"{moment}: {count:,} connections")
        scale(sheet, (0, len(order)), x, 34 + side, side, "from neuron (rows: to neuron)")
        sheet.size = x + side + 30, side + 84


@plate(
    "settling",
    "Each cue, the states that follow it, and what is finally recalled (Chen et al., figure 4).",
)
def settling(results: Results, sheet: Sheet) -> None:
    data, cues = results.first.isel(participant=0), probed(results.first)[:MOST_CUES]
    films, recalled = data["settling"][:MOST_CUES].values, data["recalled"][:MOST_CUES].values
    discrete = "activity" not in data
    frames = 2 if films.shape[-1] > 4 * films.shape[-2] else 3 if discrete else 4
    later = [f"step {n}" if discrete else f"{(n - 1) / 2} s after" for n in range(1, frames)]
    strips: list[Strip] = []
    for probe, number in enumerate(cues):
        name, cue = data["stimulus"].values[number], data["image"][number].values
        between = films[probe, 1:frames] if discrete else films[probe, : frames - 1]
        titles = ["cue", *later, "recalled"] if not probe else [""] * (frames + 1)
        label = f"{name} (cycles)" if data["cycled"].values[probe] else str(name)
        strips.append((label, list(zip(titles, [cue, *between, recalled[probe]], strict=True))))
    gallery(sheet, strips, height=64, wrap=False)


@plate(
    "concept",
    "The concept: the pixels that are recalled from its samples (Chen et al., figure 5). Grey "
    "pixels belong to it in some participants only.",
)
def concept(results: Results, sheet: Sheet) -> None:
    strips = [(name, _concepts(data["concept"].values)) for name, data in results.items()]
    gallery(sheet, strips, height=144)


@illustration("pruning", "Connections left during learning: the mean, and the middle 90%.")
def pruning(results: Results, figure: Figure) -> None:
    if "connections" not in results.first:
        return
    axes = one_plot(figure, left=0.19)
    for condition, data in results.items():
        band(axes, data["connections_trial"].values, data["connections"].values, condition)
    axes.set(xlabel="samples shown", ylabel="connections", yscale="symlog")
    if axes.get_xlim()[1] > 1000:  # nearly all happens in the first hundred
        axes.set(xscale="symlog", xlim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    legend(axes)


@illustration("basin", "The share of participants who recall the concept from a damaged cue.")
def basin(results: Results, figure: Figure) -> None:
    damages = {"basin": "share of the concept in the cue (%)", "noise_basin": "pixels flipped (%)"}
    present = [n for n in damages if n in results.first and np.isfinite(results.first[n]).any()]
    for place, name in enumerate(present):
        axes = figure.add_subplot(1, 2, place + 1) if present[1:] else one_plot(figure)
        for condition, data in having(results, name).items():
            recalled = 100 * np.nanmean(data[name].values, axis=0)
            axes.plot(100 * data[data[name].dims[1]], recalled, "o-", label=condition)
        axes.set(xlabel=damages[name], ylabel="recalled (%)", ylim=(-4, 104))
        legend(axes)
