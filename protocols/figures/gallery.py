"""What the built-in figures share: their register, and a way to lay out many small pictures."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.sheet import GRID, LEADING, WIDTH, Sheet, shortened, text_width
from perceptlab.protocols.results.reading import Results

if TYPE_CHECKING:
    import xarray as xr

# They read result files only, so that `perceptlab report` can draw them again.
BUILT_IN: dict[str, Illustration] = {}
Data: TypeAlias = "xr.Dataset"  # of one condition, or of one recorded trial
Tile = tuple[str, Array]  # a title and values in 0..1
Strip = tuple[str, Sequence[Tile]]
GAP, TITLE_SIZE, LABEL_SIZE, LEAST_TILE = 12, 13, 14, 76  # pixels
Register = Callable[[Callable[[Results, Any], None]], Illustration]


def illustration(name: str, caption: str, on_sheet: bool = False) -> Register:
    def register(draw: Callable[[Results, Any], None]) -> Illustration:
        BUILT_IN[name] = Illustration(name, caption, draw, built_in=True, on_sheet=on_sheet)
        return BUILT_IN[name]

    return register


def plate(name: str, caption: str) -> Register:
    """An illustration that is drawn on a `Sheet`."""
    return illustration(name, caption, on_sheet=True)


def having(results: Results, *names: str) -> dict[str, Data]:
    """The conditions that have all these variables."""
    return {which: data for which, data in results.items() if all(name in data for name in names)}


def probed(data: Data) -> Array:
    """The stimulus of each trial that the first participant answered, or -1 if it never came."""
    return np.asarray(data["shown"][0].values[data["probe_trial"].values])


def _fitted(title: str, room: float) -> str:
    """One long line may become two. Lines that are still too wide are cut."""
    lines = title.splitlines()
    if len(lines) == 1 and text_width(title, TITLE_SIZE) > room:
        first, *rest = textwrap.wrap(title, max(4, int(room / 7.5))) or [""]
        lines = [first, " ".join(rest)][: 1 + bool(rest)]
    for at, line in enumerate(lines):
        lines[at] = shortened(line, 200)
        while len(lines[at]) > 4 and text_width(lines[at], TITLE_SIZE) > room:
            lines[at] = shortened(lines[at], len(lines[at]) - 1)
    return "\n".join(lines)


def gallery(
    sheet: Sheet,
    strips: Sequence[Strip],
    field: int | None = None,
    height: int = 120,
    wrap: bool = True,
) -> None:
    """Labelled rows of pictures. `field` draws the grid of receptive fields over them."""
    strips = [(label, tiles) for label, tiles in strips if tiles]
    if not strips:
        return
    labels = [
        [line for part in label.split("\n") for line in textwrap.wrap(shortened(part, 50), 18)]
        for label, _ in strips
    ]
    left = 2 * GAP + int(max((text_width(n, LABEL_SIZE) for own in labels for n in own), default=0))
    room, most = WIDTH - left, max(len(tiles) for _, tiles in strips)
    widest = max((v for _, tiles in strips for _, v in tiles), key=lambda v: v.shape[1] / len(v))
    aspect = widest.shape[1] / len(widest)
    fitting = max(1, int(room / (LEAST_TILE * aspect**0.6 + GAP)))
    per_line = min(most, fitting) if wrap else most
    tall = max(1, int(min((room / per_line - GAP) / aspect, height)))
    tall -= tall % len(widest) * (tall >= 3 * len(widest))  # so that all pixels are equally large
    pitch, top = max(round(tall * aspect) + GAP, min(LEAST_TILE + GAP, room // per_line)), GAP
    per_line = math.ceil(most / math.ceil(most / per_line))  # as many lines, but even ones
    for label, (_, tiles) in zip(labels, strips, strict=True):
        titles = [_fitted(title, pitch - 4) for title, _ in tiles]
        headroom = round(TITLE_SIZE * LEADING) * max(len(title.splitlines()) for title in titles)
        headroom += 4 * bool(headroom)
        sheet.text(left - GAP, top + headroom + tall / 2, "\n".join(label), LABEL_SIZE, "end")
        for place, (title, (_, values)) in enumerate(zip(titles, tiles, strict=True)):
            x = left + place % per_line * pitch
            y = top + place // per_line * (headroom + tall + GAP) + headroom
            rows, cols = values.shape[:2]
            wide = max(1, round(tall * cols / rows))
            sheet.picture(values, x, y, wide, tall)
            sheet.frame(x, y, wide, tall)
            above = 3 + TITLE_SIZE * LEADING * len(title.splitlines()) / 2
            sheet.text(x + wide / 2, y - above, title, TITLE_SIZE)
            for at in range(field, cols, field) if field else ():
                sheet.line(x + at * wide / cols, y, x + at * wide / cols, y + tall, colour=GRID)
            for at in range(field, rows, field) if field else ():
                sheet.line(x, y + at * tall / rows, x + wide, y + at * tall / rows, colour=GRID)
        top += math.ceil(len(tiles) / per_line) * (headroom + tall + GAP)
    sheet.size = left + per_line * pitch, top


def channels_in(inputs: int) -> int:
    """How many squares of pixels they make: grey or colour, each perhaps ON and OFF. Or else 0."""
    return next((n for n in (1, 2, 3, 6) if n * math.isqrt(inputs // n) ** 2 == inputs), 0)


def patches(weights: Array) -> Array:
    """Weights of (..., input) as (..., row, col, channel). The inputs are squares of pixels."""
    channels = channels_in(weights.shape[-1])
    side = math.isqrt(weights.shape[-1] // channels)
    return np.moveaxis(weights.reshape(*weights.shape[:-1], channels, side, side), -3, -1)


def tiled(tiles: Array) -> Array:
    """A grid of pictures, (..., down, across, row, col, channel), as one."""
    *outer, down, across, rows, cols, channels = tiles.shape
    return tiles.swapaxes(-3, -4).reshape(*outer, down * rows, across * cols, channels)


def mosaic(units: Array) -> Array:
    """A grid of `patches` as one picture, with borders between them."""
    zoom = max(1, 16 // units.shape[2])  # so that the borders are thin
    units = units.repeat(zoom, axis=2).repeat(zoom, axis=3)
    framed = np.pad(units, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=np.nan)
    return tiled(framed)[:-1, :-1]


def scale(sheet: Sheet, ends: tuple[float, float], x: int, y: int, width: int, label: str) -> None:
    """A level axis with round numbers, from `x` to the right."""
    low, high = ends
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= 5)
    sheet.line(x, y, x + width, y)
    for tick in np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0:
        at = x + (tick - low) / (high - low) * width
        sheet.line(at, y, at, y + 5)
        sheet.text(at, y + 16, f"{tick:.8g}")
    sheet.text(x + width / 2, y + 37, label)
