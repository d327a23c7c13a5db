"""Where a claim holds: curves over one varied parameter, heat maps over two."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.plots import MOST_TICKS, intervals, legend, panels, ticks
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.results.tables import NUMBER, Row

Varied = tuple[str, list[str]]  # a name, and its values in the order that they are drawn
MOST_MAPS, PANELS_ACROSS = 24, 3


def _are_numbers(values: list[str]) -> bool:
    return all(map(NUMBER.fullmatch, values))


def sweep_maps(varied: Mapping[str, list[str]], rows: Sequence[Row]) -> Iterator[Illustration]:
    """The figures of a sweep. Each is drawn from the `rows` of its `claims.csv`."""
    first, *others = (
        (name, sorted(values, key=float) if _are_numbers(values) else values)
        for name, values in varied.items()
    )
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    if not others:
        caption = "The share of participants for whom each claim holds, with its 95% interval."
        yield Illustration("curves", caption, partial(_curves, first, conditions))
        return
    slices = dict([("condition", conditions), *others[1:]])
    for values in islice(product(*slices.values()), MOST_MAPS):
        fixed = dict(zip(slices, values, strict=True))
        where = ", ".join(f"{name}={value}" for name, value in fixed.items())
        caption = f"The percentage of participants for whom each claim holds, at {where}."
        drawer = partial(_heat_maps, first, others[0], fixed)
        yield Illustration(f"map-{'-'.join(values)}", caption, drawer)


def _by_claim(rows: Sequence[Row], figure: Figure) -> Iterator[tuple[Axes, list[Row]]]:
    """A panel for each claim, with the rows in which anyone was scored on it."""
    claims: dict[str, list[Row]] = {row["claim"]: [] for row in rows}
    for row in rows:
        if row["n"]:
            claims[row["claim"]].append(row)
    figure.set_figwidth(max(5, 3 * min(PANELS_ACROSS, len(claims))))
    return panels(figure, claims, PANELS_ACROSS, height=2.3)


def _label(axis: Axis, name: str, values: list[str]) -> None:
    is_turned = isinstance(axis, XAxis) and sum(map(len, values)) > 24
    ticks(axis, [shortened(value, 16) for value in values], rotation=45 if is_turned else 0, size=8)
    axis.set_label_text(name)


def _curves(varied: Varied, conditions: list[str], rows: Sequence[Row], figure: Figure) -> None:
    name, values = varied
    form = "o-" if _are_numbers(values) else "o"
    for axes, claimed in _by_claim(rows, figure):
        for number, condition in enumerate(conditions):
            shares = np.full((len(values), 3), np.nan)
            for row in (row for row in claimed if row["condition"] == condition):
                share = row["passed"] / row["n"]
                shares[values.index(row[name])] = share, row["ci_low"], row["ci_high"]
            x = np.arange(len(values)) + 0.05 * (number - (len(conditions) - 1) / 2)
            intervals(axes, x, 100 * shares, form, label=condition)
        _label(axes.xaxis, name, values)
        axes.set(ylim=(-4, 104), ylabel="holds (%)")
    legend(figure)


def _heat_maps(
    across: Varied, down: Varied, fixed: Row, rows: Sequence[Row], figure: Figure
) -> None:
    colours = colormaps["viridis"].with_extremes(bad="#dddddd")
    for axes, claimed in _by_claim([row for row in rows if fixed.items() <= row.items()], figure):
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
    if figure.axes:
        label = "holds (%); grey: no result"
        figure.colorbar(image, ax=figure.axes, label=label, shrink=0.6, aspect=30)
