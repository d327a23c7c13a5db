"""Figures for the attractor. Pictures are the first participant's."""

from typing import TYPE_CHECKING

import numpy as np

from perceptlab.protocols.figures.gallery import Strip, band, gallery, illustration, legend

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_CUES, MATRIX_SIDE = 14, 512


@illustration(
    "encoding",
    "A sample as a dot matrix, and as the state of the neurons, numbered row by row (Chen et al., "
    "figure 1).",
)
def encoding(results: "Results", figure: "Figure") -> None:
    image = results.first["image"][0].values
    figure.set_size_inches(7.5, 2.6)
    matrix, vector = figure.subplots(2, 1, height_ratios=[5, 1])
    matrix.plot(*np.indices(image.shape)[::-1].reshape(2, -1), ".", color="#ccc", markersize=1.5)
    matrix.plot(*np.nonzero(image)[::-1], "ko", markersize=min(5, 330 / image.shape[1]))
    matrix.set(
        aspect="equal", ylim=(len(image), -1), title=str(results.first["stimulus"].values[0])
    )
    matrix.set_axis_off()
    vector.vlines(np.flatnonzero(image), 0, 1, "k", linewidth=0.7)
    vector.set(xlim=(0, image.size), yticks=[0, 1], xlabel="neuron")


@illustration(
    "weights",
    "The weight matrix before and after learning (Chen et al., figure 3). Neurons are ordered "
    "character by character, so the concept shows as a block.",
)
def weight_matrix(results: "Results", figure: "Figure") -> None:
    data = results.first
    rows, cols = data["image"].shape[1:]
    order = np.argsort(np.arange(rows * cols) % cols // rows, kind="stable")
    pool = -(-len(order) // MATRIX_SIDE)
    figure.set_size_inches(7.5, 3.5)
    for axes, snapshot in zip(figure.subplots(1, 2), (0, 1), strict=True):
        weights = data["w_recurrent"][0, snapshot].values
        title = f"{data['snapshot'].values[snapshot]}: {np.count_nonzero(weights):,} connections"
        # Sampling a sparse matrix would lose connections, so each picture cell takes the largest.
        starts = np.arange(0, len(order), pool)
        pooled = weights[np.ix_(order[starts], order[starts])]
        if snapshot:
            by_row = np.maximum.reduceat(weights[order], starts)
            pooled = np.maximum.reduceat(by_row[:, order], starts, axis=1)
        extent = (0, len(order), len(order), 0)
        image = axes.imshow(pooled, cmap="gray_r", vmin=0, vmax=1, extent=extent)
        axes.set(title=title, xlabel="from neuron", ylabel="to neuron")
    figure.colorbar(image, label="weight", shrink=0.8)


@illustration(
    "settling",
    "Each cue, the states that follow it, and what is finally recalled (Chen et al., figure 4).",
)
def settling(results: "Results", figure: "Figure") -> None:
    data = results.first.isel(participant=0)
    names = data["stimulus"].values[data["shown"].values[data["probe_trial"].values]][:MOST_CUES]
    films, recalled = data["settling"][:MOST_CUES].values, data["recalled"][:MOST_CUES].values
    discrete = "activity" not in data
    frames = 2 if films.shape[-1] > 4 * films.shape[-2] else 3 if discrete else 4
    strips: list[Strip] = []
    for probe, name in enumerate(names):
        cue = data["image"][int(data["shown"][int(data["probe_trial"][probe])])].values
        between = films[probe, 1:frames] if discrete else films[probe, : frames - 1]
        later = [f"step {n}" if discrete else f"{(n - 1) / 2} s after" for n in range(1, frames)]
        titles = ["cue", *later, "recalled"] if not probe else [""] * (frames + 1)
        label = f"{name} (cycles)" if data["cycled"].values[probe] else str(name)
        strips.append((label, list(zip(titles, [cue, *between, recalled[probe]], strict=True))))
    gallery(figure, strips, height=0.5, wrap=False)


@illustration(
    "concept",
    "The concept: the pixels that are recalled from its samples (Chen et al., figure 5). Grey "
    "pixels belong to it in some participants only.",
)
def concept(results: "Results", figure: "Figure") -> None:
    strips: list[Strip] = []
    for name, data in results.items():
        formed = data["concept"].values
        # Several concepts come in no fixed order, so they cannot be averaged over participants.
        pictures = formed.mean(axis=0) if formed.shape[1] == 1 else formed[0]
        strips.append(
            (name, [("" if each.any() else "no concept formed", each) for each in pictures])
        )
    gallery(figure, strips, height=1.1)


@illustration("pruning", "Connections left during learning: the mean, and the middle 90%.")
def pruning(results: "Results", figure: "Figure") -> None:
    if "connections" not in results.first:
        return
    axes = figure.gca()
    for condition, data in results.items():
        band(axes, data["connections_trial"].values, data["connections"].values, condition)
    axes.set(xlabel="samples shown", ylabel="connections", yscale="symlog")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    legend(axes)


@illustration("basin", "The share of participants who recall the concept from a damaged cue.")
def basin(results: "Results", figure: "Figure") -> None:
    damages = {"basin": "share of the concept in the cue (%)", "noise_basin": "pixels flipped (%)"}
    present = [n for n in damages if n in results.first and np.isfinite(results.first[n]).any()]
    for place, name in enumerate(present):
        axes, label = figure.add_subplot(1, len(present), place + 1), damages[name]
        for condition, data in results.items():
            if name in data:
                recalled = 100 * np.nanmean(data[name].values, axis=0)
                axes.plot(100 * data[data[name].dims[1]], recalled, "o-", label=condition)
        axes.set(xlabel=label, ylabel="recalled (%)", ylim=(-4, 104))
        legend(axes)
