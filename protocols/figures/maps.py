"""Where a claim holds: curves over one varied parameter, heat maps over two."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.protocols.figures.gallery import legend, shortened
from perceptlab.protocols.results.tables import NUMBER, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Axis = tuple[str, list[str]]
MOST_MAPS, MOST_TICKS, PANELS_ACROSS = 24, 12, 3


def _are_numbers(values: list[str]) -> bool:
    return all(map(NUMBER.fullmatch, values))


def sweep_maps(
    varied: Mapping[str, list[str]], rows: Sequence[Row]
) -> Iterator[tuple[str, str, Callable[[Any, Any], None], list[Row]]]:
    """Each figure's name, caption, drawing function and rows of `claims.csv`."""
    axes = [
        (name, sorted(values, key=float) if _are_numbers(values) else values)
        for name, values in varied.items()
    ]
    if rows and len(axes) == 1:
        caption = "The share of participants for whom each claim holds, with its 95% interval."
        yield "curves", caption, partial(_curves, axes[0]), list(rows)
    elif rows:
        slices = dict([("condition", list(dict.fromkeys(r["condition"] for r in rows))), *axes[2:]])
        for values in islice(product(*slices.values()), MOST_MAPS):
            fixed = dict(zip(slices, values, strict=True))
            where = ", ".join(f"{name}={value}" for name, value in fixed.items())
            caption = f"The percentage of participants for whom each claim holds, at {where}."
            if chosen := [row for row in rows if fixed.items() <= row.items()]:
                yield (
                    f"map-{'-'.join(values)}",
                    caption,
                    partial(_heat_maps, axes[0], axes[1]),
                    chosen,
                )


def _panels(
    rows: Sequence[Row], figure: "Figure", height: float
) -> Iterator[tuple[Any, list[Row]]]:
    claims = list(dict.fromkeys(row["claim"] for row in rows))
    across = min(PANELS_ACROSS, len(claims))
    down = -(-len(claims) // across)
    figure.set_size_inches(max(5, 3 * across), 0.3 + height * down)
    for place, claim in enumerate(claims):
        axes = figure.add_subplot(down, across, place + 1, title=shortened(claim, 36))
        yield axes, [row for row in rows if row["claim"] == claim and row["n"]]


def _label(axis: Any, name: str, values: list[str]) -> None:
    step = -(-len(values) // MOST_TICKS)
    turned = axis.axis_name == "x" and sum(map(len, values[::step])) > 24
    labels = [shortened(value, 16) for value in values[::step]]
    axis.set_ticks(range(0, len(values), step), labels, rotation=45 * turned, size=8)
    axis.set_label_text(name)


def _curves(axis: Axis, rows: Sequence[Row], figure: "Figure") -> None:
    name, values = axis
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    for axes, claimed in _panels(rows, figure, 2.3):
        for number, condition in enumerate(conditions):
            shares = np.full((3, len(values)), np.nan)
            for row in (cell for cell in claimed if cell["condition"] == condition):
                shares[:, values.index(row[name])] = (
                    row["passed"] / row["n"],
                    row["ci_low"],
                    row["ci_high"],
                )
            x = np.arange(len(values)) + 0.05 * (number - (len(conditions) - 1) / 2)
            axes.plot(
                x,
                100 * shares[0],
                "o-" if _are_numbers(values) else "o",
                color=f"C{number}",
                markersize=3,
                label=condition,
            )
            axes.vlines(x, *100 * shares[1:], color=f"C{number}", alpha=0.45)
        _label(axes.xaxis, name, values)
        axes.set(ylim=(-4, 104), ylabel="holds (%)")
    legend(figure.axes[0], outside=True)


def _heat_maps(across: Axis, down: Axis, rows: Sequence[Row], figure: "Figure") -> None:
    from matplotlib import colormaps

    colours = colormaps["viridis"].with_extremes(bad="#dddddd")
    for axes, claimed in _panels(rows, figure, 2.5):
        shares = np.full((len(down[1]), len(across[1])), np.nan)
        for row in claimed:
            y, x = down[1].index(row[down[0]]), across[1].index(row[across[0]])
            shares[y, x] = 100 * row["passed"] / row["n"]
            if max(shares.shape) <= MOST_TICKS:
                ink = "black" if shares[y, x] > 60 else "white"
                axes.text(x, y, f"{shares[y, x]:.0f}", ha="center", va="center", color=ink, size=7)
        image = axes.imshow(shares, cmap=colours, vmin=0, vmax=100, origin="lower", aspect="auto")
        _label(axes.xaxis, *across)
        _label(axes.yaxis, *down)
    figure.colorbar(
        image, ax=figure.axes, label="holds (%); grey: no result", shrink=0.6, aspect=30
    )
