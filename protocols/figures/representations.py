"""Tuning curves and representational similarity, before and after learning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.design.protocol import Illustration, Measure
from perceptlab.protocols.figures.gallery import illustration
from perceptlab.protocols.figures.plots import legend, panels, ticks
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.results.reading import Results
from perceptlab.stimuli import Stimulus

MEASURE, MOMENTS, AXES = "representation", ["before", "after"], ("moment", "probed", "cell")
USUAL_RESPONSES = "activity", "active", "recalled"
MOST_CELLS = 8


def representations(
    stimuli: Sequence[Stimulus], values: Sequence[Any] | None = None, response: str | None = None
) -> tuple[Illustration, Illustration]:
    """Two figures for `Protocol.show`, of a response to these stimuli, which stand for `values`."""
    stimuli = list(stimuli)
    labels = [stimulus.name for stimulus in stimuli] if values is None else values
    if len(stimuli) < 2 or len(labels) != len(stimuli):
        raise ProtocolError("representations needs two stimuli or more, and a value for each.")
    coordinates = {"moment": MOMENTS, "probed": [*labels]}
    measure = Measure(MEASURE, _probe(stimuli, response), AXES, coordinates, None)
    return replace(tuning, needs=measure), replace(similarity, needs=measure)


def _probe(stimuli: list[Stimulus], response: str | None) -> Callable[[Participant], Array]:
    def take(participant: Participant) -> Array:
        both = [participant.probe(stimuli, after) for after in (INITIAL, None)]
        known = both[0][0].responses
        name = response or next(name for name in (*USUAL_RESPONSES, *known) if name in known)
        if name not in known:
            raise ProtocolError(unknown("response", name, known))
        return np.array([[np.ravel(trial[name]) for trial in trials] for trials in both], float)

    return take


def _texts(labels: Array) -> list[str]:
    form = ".3g" if labels.dtype.kind == "f" else ""
    return [shortened(format(label, form), 12) for label in labels]


@illustration(
    "tuning",
    "The responses of single cells of the first participant, before and after learning. For each "
    "of up to eight stimuli, the cell that ends up favouring it most.",
)
def tuning(results: Results, figure: Figure) -> None:
    responses, labels = results.first[MEASURE][0].values, results.first["probed"].values
    favour = responses[1] - responses[1].mean(axis=0)
    favoured = np.linspace(0, len(labels) - 1, min(MOST_CELLS, len(labels))).round().astype(int)
    cells = {f"cell {cell}": responses[:, :, cell] for cell in favour[favoured].argmax(axis=1)}
    x = labels if labels.dtype.kind in "fi" else np.arange(len(labels))
    for axes, (before, after) in panels(figure, cells, across=4, height=1.7, sharey=True):
        axes.plot(x, before, ".:", label="before")
        axes.plot(x, after, ".-", label="after")
        if x is not labels:
            ticks(axes.xaxis, _texts(labels), rotation=90, size=7)
    figure.supylabel("response", size=9)
    legend(figure)


@illustration(
    "similarity",
    "Representational similarity: the correlation between the responses of all cells to two "
    "stimuli, averaged over participants. Grey: all cells responded alike.",
)
def similarity(results: Results, figure: Figure) -> None:
    responses, labels = results.first[MEASURE].values, _texts(results.first["probed"].values)
    centred = responses - responses.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-1, keepdims=True)
    patterns = centred / np.where(lengths > 0, lengths, np.nan)
    matrices = np.nanmean(patterns @ patterns.swapaxes(-1, -2), axis=0)
    colours = colormaps["RdBu_r"].with_extremes(bad="grey")
    for axes, moment, matrix in zip(figure.subplots(1, 2), MOMENTS, matrices, strict=True):
        image = axes.imshow(matrix, cmap=colours, vmin=-1, vmax=1)
        ticks(axes.xaxis, labels, rotation=90, size=7)
        ticks(axes.yaxis, labels, size=7)
        axes.set_title(f"{moment} learning")
    figure.colorbar(image, ax=figure.axes, label="correlation", shrink=0.8)
