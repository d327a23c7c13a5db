"""What the figures that Matplotlib draws have in common."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from perceptlab.circuits import Array
from perceptlab.protocols.figures.sheet import shortened

Content = TypeVar("Content")
DASHES = "-", (0, (3, 3))  # so that curves which coincide both show
MOST_TICKS = 12
TITLE_ROOM = 108  # the characters that the titles of one row of panels share


def one_plot(figure: Figure, left: float = 0.12) -> Axes:
    """Fixed margins, since finding them would take as long as drawing."""
    if not figure.axes:
        figure.set_layout_engine(None)
        figure.set_size_inches(6, 3)
        figure.add_axes((left, 0.16, 0.97 - left, 0.8))
    return figure.axes[0]


def panels(
    figure: Figure, contents: Mapping[str, Content], across: int, height: float, **share: Any
) -> Iterator[tuple[Axes, Content]]:
    """Each of the `contents` with a panel under its name, in rows that are `height` inches tall."""
    if not contents:
        return
    across = min(across, len(contents))
    down = math.ceil(len(contents) / across)
    figure.set_figheight(0.6 + height * down)
    grid = figure.subplots(down, across, squeeze=False, **share).ravel()
    for spare in grid[len(contents) :]:
        spare.remove()
    for lowest in figure.axes[-across:]:  # even if they share an axis with a spare one
        lowest.tick_params(labelbottom=True)
    for axes, (name, content) in zip(grid, contents.items(), strict=False):
        axes.set_title(shortened(name, TITLE_ROOM // across))
        yield axes, content


def ticks(axis: Axis, labels: Sequence[str], most: int = MOST_TICKS, **style: Any) -> None:
    """Name the places 0, 1, 2 and so on, or some of them if they are too many."""
    step = math.ceil(len(labels) / most)
    axis.set_ticks(range(0, len(labels), step), labels[::step], **style)


def intervals(axes: Axes, x: ArrayLike, estimates: ArrayLike, form: str, **style: Any) -> None:
    """Points with error bars. `estimates` has a row for each, of its value and its two ends."""
    middle, low, high = np.asarray(estimates).T
    (line,) = axes.plot(x, middle, form, markersize=4, **style)
    axes.vlines(x, low, high, color=line.get_color(), linewidth=1, alpha=0.6)


def band(axes: Axes, x: Array, values: Array, label: str) -> None:
    """The mean over participants, and the range of the middle 90% of them."""
    dashes = DASHES[len(axes.lines) % 2]
    (line,) = axes.plot(x, np.nanmean(values, axis=0), label=label, linestyle=dashes)
    low, high = np.nanpercentile(values, [5, 95], axis=0)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)


def legend(owner: Axes | Figure) -> None:
    """Within a panel, or above a figure for the lines of its first panel.

    Unlike Matplotlib's own, this keeps a label that starts with an underscore.
    """
    place: dict[str, Any] = {}
    if isinstance(owner, Figure):
        axes, place = owner.axes[0], {"loc": "outside upper center", "ncols": 5}
    else:
        axes = owner
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    made = owner.legend(lines, ["label"] * len(lines), fontsize=8, **place)
    for text, line in zip(made.get_texts(), lines, strict=True):
        text.set_text(shortened(str(line.get_label()), 40))
