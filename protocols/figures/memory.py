"""What the circuit of wholes has learned. Pictures are the first participant's."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.figures.gallery import (
    Strip,
    gallery,
    illustration,
    legend,
    plate,
    shortened,
)
from perceptlab.protocols.figures.sheet import Sheet

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_FIELDS, MOST_CONDITIONS, ON_A_SIDE = 16, 9, 6, 8


class Memory(NamedTuple):
    retina: Retina
    parts: Array  # (field, unit, pixel)
    wholes: Array  # (whole, field, pixel), of those that were recruited
    output: Array  # (output, whole)
    attention: Array
    labels: list[str]


def has_wholes(data: "xr.Dataset") -> bool:
    return "w_memory" in data and "known_wholes" in data


def _having(results: "Results", *names: str) -> list[tuple[str, "xr.Dataset"]]:
    """The first conditions that ran on wholes, and have these variables."""
    own = [(condition, data) for condition, data in results.items() if has_wholes(data)]
    return [pair for pair in own if all(name in pair[1] for name in names)][:MOST_CONDITIONS]


def _last_seen(data: "xr.Dataset", response: str) -> tuple[Array, Array]:
    """The pictures that the first participant answered, each with their last response to it."""
    shown = data["shown"][0].values[data["probe_trial"].values]
    last = {stimulus: probe for probe, stimulus in enumerate(shown.tolist()) if stimulus >= 0}
    return data["image"].values[[*last]].astype(float), data[response][0].values[[*last.values()]]


def _memories(results: "Results") -> Iterator[tuple[str, Memory]]:
    for condition, data in _having(results, "attention_fields", "out"):
        names = "w_feedforward", "w_memory", "w_output", "attention_fields", "known_wholes"
        parts, memory, output, attention, known = (data[name][0, -1].values for name in names)
        size = results.parameters(condition)["size"]
        field = size // round(len(parts) ** 0.5)
        codes = memory[known > 0].reshape(-1, *parts.shape[:2])
        wholes, labels = np.einsum("kfu,fup->kfp", codes, parts), data["output"].values
        retina = Retina(size, field, field)
        yield (
            condition,
            Memory(retina, parts, wholes, output[:, known > 0], attention, [*map(str, labels)]),
        )


def _scaled(picture: Array) -> Array:
    return np.asarray(picture.clip(0) / max(picture.max(), 1e-12))


@plate(
    "parts",
    "The parts of the fields with most attention, in the order that they were recruited. Each is "
    "what the earlier ones left unexplained: dark is more ink, light is less, and grey is zero.",
)
def parts(results: "Results", sheet: Sheet) -> None:
    for _, memory in list(_memories(results))[:1]:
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
def wholes(results: "Results", sheet: Sheet) -> None:
    for condition, memory in list(_memories(results))[:1]:
        own = zip(memory.output.argmax(axis=0), memory.wholes[:MOST_TILES], strict=False)
        tiles = [(memory.labels[at], _scaled(memory.retina.picture(whole))) for at, whole in own]
        gallery(sheet, [(condition, tiles)], memory.retina.field)


@plate(
    "attention",
    "The attention to each field after learning. Black is the most. A field that is always blank "
    "keeps whatever the others give up.",
)
def attention(results: "Results", sheet: Sheet) -> None:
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
def dimensions(results: "Results", sheet: Sheet) -> None:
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
def attention_shifts(results: "Results", figure: "Figure") -> None:
    found = _having(results, "attention")
    if not found:
        return
    columns = min(len(found), 3)
    rows = math.ceil(len(found) / columns)
    figure.set_size_inches(7.5, 0.8 + 1.9 * rows)
    for place, (condition, data) in enumerate(found, 1):
        axes, trials = figure.add_subplot(rows, columns, place), data["probe_trial"].values
        had = data["shown"][0].values[trials] >= 0
        shares = data["attention"][0].values[had]
        kind = "dimension" if "position" in data else "place"
        used = np.flatnonzero(shares.any(axis=0))
        for number in used:
            curve = [1 / len(used), *shares[:, number]]
            axes.plot([0, *trials[had] + 1], curve, label=f"{kind} {number + 1}")
        axes.set(title=shortened(condition, 24), xlabel="trial", ylim=(0, None))
        axes.set_ylabel("attention" if place % columns == 1 % columns else "")
    if 0 < len(figure.axes[0].lines) <= ON_A_SIDE:
        legend(figure.axes[0], outside=True)


def detectors_of(results: "Results") -> dict[str, Array]:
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
