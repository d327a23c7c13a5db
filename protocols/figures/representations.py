"""Tuning curves and representational similarity, before and after learning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.design.protocol import Illustration, Measure
from perceptlab.protocols.figures.gallery import illustration, legend, shortened
from perceptlab.stimuli import Stimulus

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MEASURE, MOMENTS, AXES = "representation", ["before", "after"], ("moment", "probed", "cell")
USUAL_RESPONSES = "activity", "active", "recalled"
MOST_CELLS, MOST_LABELS = 8, 12


def representations(
    stimuli: Sequence[Stimulus], values: Sequence[Any] | None = None, response: str | None = None
) -> tuple[Illustration, Illustration]:
    """Two figures for `Protocol.show`, of a response to these stimuli, which stand for `values`."""
    stimuli = list(stimuli)
    labels = [stimulus.name for stimulus in stimuli] if values is None else values
    if len(stimuli) < 2 or len(labels) != len(stimuli):
        raise ProtocolError("representations needs two stimuli or more, and a value for each.")
    measure = Measure(
        MEASURE, _probe(stimuli, response), AXES, {"moment": MOMENTS, "probed": [*labels]}, None
    )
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


def _ticks(labels: Array) -> tuple[range, list[str]]:
    places = range(0, len(labels), -(-len(labels) // MOST_LABELS))
    is_number = labels.dtype.kind == "f"
    return places, [
        shortened(f"{labels[at]:.3g}" if is_number else str(labels[at]), 12) for at in places
    ]


@illustration(
    "tuning",
    "The responses of single cells of the first participant, before and after learning. For each "
    "of up to eight stimuli, the cell that ends up favouring it most.",
)
def tuning(results: "Results", figure: "Figure") -> None:
    responses, labels = results.first[MEASURE][0].values, results.first["probed"].values
    favour = responses[1] - responses[1].mean(axis=0)
    favoured = np.linspace(0, len(labels) - 1, min(MOST_CELLS, len(labels))).round().astype(int)
    cells = list(dict.fromkeys(favour[favoured].argmax(axis=1)))
    rows = -(-len(cells) // 4)
    figure.set_size_inches(7.5, 0.7 + 1.7 * rows)
    x = labels if labels.dtype.kind in "fi" else np.arange(len(labels))
    for place, cell in enumerate(cells):
        first = figure.axes[0] if place else None
        axes = figure.add_subplot(rows, min(4, len(cells)), place + 1, sharey=first)
        for moment, curve in zip(MOMENTS, responses[:, :, cell], strict=True):
            axes.plot(x, curve, ".-" if moment == "after" else ".:", label=moment)
        if x is not labels:
            axes.set_xticks(*_ticks(labels), rotation=90, size=7)
        axes.set(title=f"cell {cell}", ylabel="" if place % 4 else "response")
    legend(figure.axes[0], outside=True)


@illustration(
    "similarity",
    "Representational similarity: the correlation between the responses of all cells to two "
    "stimuli, averaged over participants. Grey: all cells responded alike.",
)
def similarity(results: "Results", figure: "Figure") -> None:
    from matplotlib import colormaps

    responses, ticks = results.first[MEASURE].values, _ticks(results.first["probed"].values)
    centred = responses - responses.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-1, keepdims=True)
    patterns = centred / np.where(lengths > 0, lengths, np.nan)
    matrices = np.nanmean(patterns @ patterns.swapaxes(-1, -2), axis=0)
    colours = colormaps["RdBu_r"].with_extremes(bad="grey")
    for axes, moment, matrix in zip(figure.subplots(1, 2), MOMENTS, matrices, strict=True):
        image = axes.imshow(matrix, cmap=colours, vmin=-1, vmax=1)
        axes.set_xticks(*ticks, rotation=90, size=7)
        axes.set_yticks(*ticks, size=7)
        axes.set_title(f"{moment} learning")
    figure.colorbar(image, ax=figure.axes, label="correlation", shrink=0.8)
