"""What the circuit of parts and wholes has learned. Pictures are the first participant's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.figures.gallery import Strip, gallery, plate
from perceptlab.protocols.figures.sheet import Sheet

if TYPE_CHECKING:
    import xarray as xr

    from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_FIELDS, MOST_CONDITIONS = 16, 9, 6


class Memory(NamedTuple):
    retina: Retina
    parts: Array  # (field, unit, pixel)
    wholes: Array  # (whole, field, pixel), of those that were recruited
    output: Array  # (output, whole)
    attention: Array
    labels: list[str]


def has_wholes(data: "xr.Dataset") -> bool:
    return "w_memory" in data and "attention_fields" in data


def _memories(results: "Results") -> Iterator[tuple[str, Memory]]:
    own = [(name, data) for name, data in results.items() if has_wholes(data) and "out" in data]
    for condition, data in own[:MOST_CONDITIONS]:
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
            own = [each for each in memory.parts[field] if each.any()][: MOST_TILES // 2]
            tiles = [("", 0.5 + patch.picture(each[None]) / 2 / abs(each).max()) for each in own]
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
        tiles = [(memory.labels[at], _scaled(memory.retina.picture(each))) for at, each in own]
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


def detectors_of(results: "Results") -> dict[str, Array]:
    """By condition: the attended ink that each output's wholes have, and the others' lack."""
    found = {}
    for condition, memory in _memories(results):
        shares = memory.output.clip(0)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
        means = np.einsum("jk,kfp->jfp", shares, memory.wholes)
        own = (means - means.mean(axis=0) * (len(means) > 1)) * memory.attention[:, None]
        found[condition] = np.array([memory.retina.picture(each).clip(0) for each in own])
    return found
