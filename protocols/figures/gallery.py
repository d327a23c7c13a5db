"""What the built-in figures share: their register, and a way to lay out many small pictures."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.protocol import Illustration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# They read result files only, so that `perceptlab report` can draw them again.
BUILT_IN: dict[str, Illustration] = {}
DASHES = "-", (0, (3, 3))  # so that curves which coincide both show
Tile = tuple[str, Array]  # a title and values in 0..1
Strip = tuple[str, Sequence[Tile]]
WIDTH, LABEL_WIDTH, GAP, TITLE = 7.5, 1.35, 0.1, 0.14  # inches


def illustration(name: str, caption: str) -> Callable[[Callable[[Any, Any], None]], Illustration]:
    def register(draw: Callable[[Any, Any], None]) -> Illustration:
        BUILT_IN[name] = Illustration(name, caption, draw, built_in=True)
        return BUILT_IN[name]

    return register


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def gallery(
    figure: "Figure",
    strips: Sequence[Strip],
    field: int | None = None,
    height: float = 0.95,
    wrap: bool = True,
) -> None:
    """Labelled rows of pictures. `field` draws the grid of receptive fields over them."""
    from matplotlib.collections import LineCollection

    if not (strips := [strip for strip in strips if strip[1]]):
        return
    room = WIDTH - LABEL_WIDTH
    aspect = max(values.shape[1] / values.shape[0] for _, tiles in strips for _, values in tiles)
    per_line = min(
        max(len(tiles) for _, tiles in strips), max(1, int(room / (0.6 * aspect**0.6 + GAP)))
    )
    per_line = per_line if wrap else max(len(tiles) for _, tiles in strips)
    width = min(room / per_line - GAP, height * aspect)
    tall = width / aspect
    figure.set_layout_engine(None)
    axes, top, lines = figure.add_axes((0, 0, 1, 1)), GAP, []
    for label, tiles in strips:
        headroom = TITLE * max(len(title.splitlines()) for title, _ in tiles)
        wrapped = "\n".join(textwrap.fill(shortened(part, 50), 18) for part in label.split("\n"))
        axes.text(
            LABEL_WIDTH - GAP, top + headroom + tall / 2, wrapped, ha="right", va="center", size=8
        )
        for place, (title, values) in enumerate(tiles):
            x = LABEL_WIDTH + place % per_line * (width + GAP)
            y = top + place // per_line * (headroom + tall + GAP) + headroom
            rows, cols = values.shape[:2]
            values = (1 - values).clip(0, 1) if values.ndim == 3 else values  # ink takes light
            right, bottom = x + tall * cols / rows, y + tall
            axes.imshow(values, cmap=_ink(), vmin=0, vmax=1, extent=(x, right, bottom, y))
            if title:
                length = max(6, int((width + GAP) * 19))
                text = "\n".join(shortened(line, length) for line in title.splitlines())
                axes.text((x + right) / 2, y - 0.04, text, ha="center", va="bottom", size=7)
            step = tall / rows * (field or max(rows, cols))
            lines += [[(at, y), (at, bottom)] for at in [*np.arange(x, right - 1e-6, step), right]]
            lines += [[(x, at), (right, at)] for at in [*np.arange(y, bottom - 1e-6, step), bottom]]
        top += -(-len(tiles) // per_line) * (headroom + tall + GAP)
    axes.add_collection(LineCollection(lines, colors="#8fb4cf", linewidths=0.5))
    used = LABEL_WIDTH + per_line * (width + GAP)
    axes.set(xlim=(0, used), ylim=(top, 0), aspect="auto")
    axes.set_axis_off()
    figure.set_size_inches(used, top)


def _ink() -> Any:
    from matplotlib import colormaps

    return colormaps["gray_r"].with_extremes(bad="#8fb4cf")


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
