"""What the circuit of wholes has learned. Pictures are the first participant's."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.figures.gallery import (
    Data,
    Strip,
    gallery,
    having,
    illustration,
    plate,
    probed,
)
from perceptlab.protocols.figures.plots import legend, panels
from perceptlab.protocols.figures.sheet import Sheet
from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_FIELDS, MOST_CONDITIONS, ON_A_SIDE = 16, 9, 6, 8


class Memory:
    """What the first participant of a condition ends with."""

    def __init__(self, results: Results, condition: str) -> None:
        data, size = results[condition], results.parameters(condition)["size"]
        self.labels = [str(label) for label in data["output"].values]
        self.attention = data["attention_fields"][0, -1].values
        self.parts = data["w_feedforward"][0, -1].values  # (field, unit, pixel)
        is_recruited = data["known_wholes"][0, -1].values > 0
        codes = data["w_memory"][0, -1].values[is_recruited].reshape(-1, *self.parts.shape[:2])
        self.wholes = np.einsum("kfu,fup->kfp", codes, self.parts)  # (whole, field, pixel)
        self.output = data["w_output"][0, -1].values[:, is_recruited]  # (output, whole)
        field = size // math.isqrt(len(self.parts))
        self.retina = Retina(size, field, field)


def has_wholes(data: Data) -> bool:
    return "w_memory" in data and "known_wholes" in data


def _having(results: Results, *names: str) -> list[tuple[str, Data]]:
    """The first conditions that ran on wholes, and have these variables."""
    return list(having(results, "w_memory", "known_wholes", *names).items())[:MOST_CONDITIONS]


def _last_seen(data: Data, response: str) -> tuple[Array, Array]:
    """The pictures that the first participant answered, each with their last response to it."""
    last = {stimulus: probe for probe, stimulus in enumerate(probed(data)) if stimulus >= 0}
    return data["image"].values[[*last]].astype(float), data[response][0].values[[*last.values()]]


def _memories(results: Results) -> Iterator[tuple[str, Memory]]:
    for condition, _ in _having(results, "attention_fields", "out"):
        yield condition, Memory(results, condition)


def _scaled(picture: Array) -> Array:
    return np.asarray(picture.clip(0) / max(picture.max(), 1e-12))


@plate(
    "parts",
    "The parts of the fields with most attention, in the order that they were recruited. Each is "
    "what the earlier ones left unexplained: dark is more ink, light is less, and grey is zero.",
)
def parts(results: Results, sheet: Sheet) -> None:
    for _, memory in islice(_memories(results), 1):
        strips: list[Strip] = []
        patch = Retina(*[memory.retina.field] * 3)
        for field in sorted(np.argsort(-memory.attention, kind="stable")[:MOST_FIELDS]):
            own = [part for part in memory.parts[field] if part.any()][: MOST_TILES // 2]
            tiles = [("", 0.5 + patch.picture(part[None]) / 2 / abs(part).max()) for part in own]
            row, column = divmod(field, memory.retina.side)
            strips.append((f"row {row + 1}, column {column + 1}", tiles))
        gallery(sheet, strips, height=64)


@plate(
    "wholes",
    "The first wholes, drawn from their parts, each with the category that it speaks for most.",
)
def wholes(results: Results, sheet: Sheet) -> None:
    for condition, memory in islice(_memories(results), 1):
        own = zip(memory.output.argmax(axis=0), memory.wholes[:MOST_TILES], strict=False)
        tiles = [(memory.labels[at], _scaled(memory.retina.picture(whole))) for at, whole in own]
        gallery(sheet, [(condition, tiles)], memory.retina.field)


@plate(
    "attention",
    "The attention to each field after learning. Black is the most. A field that is always blank "
    "keeps whatever the others give up.",
)
def attention(results: Results, sheet: Sheet) -> None:
    tiles = [
        (f"{name}\nup to {m.attention.max():.0%}", _scaled(m.attention.reshape(m.retina.side, -1)))
        for name, m in _memories(results)
    ]
    gallery(sheet, [("attention", tiles)], 1)


@plate(
    "dimensions",
    "The dimensions that the first participant found without labels, and the pictures that each "
    "separates: up to eight from either side, with their values from -1 to 1.",
)
def dimensions(results: Results, sheet: Sheet) -> None:
    strips: list[Strip] = []
    for _, data in _having(results, "position")[:1]:
        images, positions = _last_seen(data, "position")
        for dimension in np.flatnonzero(data["even_dimensions"][0, -1].values):
            values = positions[:, dimension]
            for side, sign in (("one side", -1), ("the other", 1)):
                own = np.flatnonzero(sign * values > 0)
                own = own[np.argsort(-sign * values[own], kind="stable")]
                spread = own[:: max(1, math.ceil(len(own) / ON_A_SIDE))]
                tiles = [(f"{values[at]:.2f}", images[at]) for at in spread]
                strips.append((f"dimension {dimension + 1}\n{side}", tiles))
    gallery(sheet, strips, height=64)


@illustration(
    "attention-shifts",
    "The first participant's attention to each dimension or place, in the trials that they "
    "answered. It starts even, and sums to 1.",
)
def attention_shifts(results: Results, figure: Figure) -> None:
    for axes, data in panels(figure, dict(_having(results, "attention")), across=3, height=2):
        trials, had = data["probe_trial"].values, probed(data) >= 0
        shares = data["attention"][0].values[had]
        kind = "dimension" if "position" in data else "place"
        used = np.flatnonzero(shares.any(axis=0))
        for number in used:
            curve = [1 / len(used), *shares[:, number]]
            axes.plot([0, *trials[had] + 1], curve, label=f"{kind} {number + 1}")
        axes.set(xlabel="trial", ylim=(0, None))
    for axes in figure.axes[::3]:
        axes.set_ylabel("attention")
    if figure.axes and 0 < len(figure.axes[0].lines) <= ON_A_SIDE:
        legend(figure)


def detectors_of(results: Results) -> dict[str, Array]:
    """By condition: the attended ink that each output's wholes have, and the others' lack.

    Under dimensions, it is the ink of the pictures that excite an output more than others do.
    """
    found = {}
    for condition, data in _having(results, "position", "out"):
        images, out = _last_seen(data, "out")
        found[condition] = np.tensordot((out - out.mean(axis=0)).T, images, 1).clip(0)
    for condition, memory in _memories(results):
        shares = memory.output.clip(0)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
        means = np.einsum("jk,kfp->jfp", shares, memory.wholes)
        own = (means - means.mean(axis=0) * (len(means) > 1)) * memory.attention[:, None]
        found[condition] = np.array([memory.retina.picture(part).clip(0) for part in own])
    return found
