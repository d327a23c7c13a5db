"""What the built-in figures share: their register, and a way to lay out many small pictures."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.sheet import GRID, LEADING, WIDTH, Sheet, text_width

# They read result files only, so that `perceptlab report` can draw them again.
BUILT_IN: dict[str, Illustration] = {}
DASHES = "-", (0, (3, 3))  # so that curves which coincide both show
Tile = tuple[str, Array]  # a title and values in 0..1
Strip = tuple[str, Sequence[Tile]]
GAP, TITLE_SIZE, LABEL_SIZE, LEAST_TILE = 12, 13, 14, 76  # pixels
Register = Callable[[Callable[[Any, Any], None]], Illustration]


def illustration(name: str, caption: str, on_sheet: bool = False) -> Register:
    def register(draw: Callable[[Any, Any], None]) -> Illustration:
        BUILT_IN[name] = Illustration(name, caption, draw, built_in=True, on_sheet=on_sheet)
        return BUILT_IN[name]

    return register


def plate(name: str, caption: str) -> Register:
    """An illustration that is drawn on a `Sheet`."""
    return illustration(name, caption, on_sheet=True)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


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
    if not (strips := [strip for strip in strips if strip[1]]):
        return
    labels = [
        [line for part in label.split("\n") for line in textwrap.wrap(shortened(part, 50), 18)]
        for label, _ in strips
    ]
    left = 2 * GAP + int(max((text_width(n, LABEL_SIZE) for own in labels for n in own), default=0))
    room, per_line = WIDTH - left, max(len(tiles) for _, tiles in strips)
    widest = max((v for _, tiles in strips for _, v in tiles), key=lambda v: v.shape[1] / len(v))
    aspect = widest.shape[1] / len(widest)
    if wrap:
        per_line = min(per_line, max(1, int(room / (LEAST_TILE * aspect**0.6 + GAP))))
    tall = max(1, int(min((room / per_line - GAP) / aspect, height)))
    tall -= tall % len(widest) * (tall >= 3 * len(widest))  # so that all pixels are equally large
    pitch, top = max(round(tall * aspect) + GAP, min(LEAST_TILE + GAP, room // per_line)), GAP
    most = max(len(tiles) for _, tiles in strips)
    per_line = -(-most // -(-most // per_line))  # as many lines, but even ones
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
        top += -(-len(tiles) // per_line) * (headroom + tall + GAP)
    sheet.size = left + per_line * pitch, top


def mosaic(weights: Array) -> Array:
    """(row, column, pixel) as one picture of square patches with borders."""
    rows, columns, pixels = weights.shape
    if round(pixels**0.5) ** 2 != pixels:  # colour
        return np.dstack([mosaic(plane) for plane in np.array_split(weights, 3, axis=2)])
    side = round(pixels**0.5)
    zoom = max(1, 16 // side)  # so that the borders are thin
    patches, side = weights.reshape(rows, columns, side, side), side * zoom
    patches = patches.repeat(zoom, axis=2).repeat(zoom, axis=3)
    framed = np.pad(patches, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    return framed.swapaxes(1, 2).reshape(rows * (side + 1), -1)[:-1, :-1]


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


def one_plot(figure: Any, left: float = 0.12) -> Any:
    """Fixed margins, since finding them would take as long as drawing."""
    if not figure.axes:
        figure.set_layout_engine(None)
        figure.set_size_inches(6, 3)
        figure.add_axes((left, 0.16, 0.97 - left, 0.8))
    return figure.axes[0]


def band(axes: Any, x: Array, values: Array, label: str) -> None:
    """The mean over participants, and the range of the middle 90% of them."""
    (line,) = axes.plot(
        x, np.nanmean(values, axis=0), label=label, linestyle=DASHES[len(axes.lines) % 2]
    )
    low, high = np.nanpercentile(values, [5, 95], axis=0)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)


def legend(axes: Any, outside: bool = False) -> None:
    """Unlike Matplotlib's own, this keeps a label that starts with an underscore."""
    lines = [line for line in axes.lines if not line.get_label().startswith("_child")]
    owner, how = (
        (axes.figure, {"loc": "outside upper center", "ncols": 5}) if outside else (axes, {})
    )
    made = owner.legend(lines, ["label"] * len(lines), fontsize=8, **how)
    for text, line in zip(made.get_texts(), lines, strict=True):
        text.set_text(shortened(line.get_label(), 40))
