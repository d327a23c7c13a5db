"""The figures of a fit, drawn from its tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from perceptlab.protocols.figures.gallery import legend, shortened
from perceptlab.protocols.fitting.tables import PEOPLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tables = Mapping[str, pd.DataFrame]
MOST_TICKS = 6


def curves(tables: Tables, figure: "Figure") -> None:
    if "curves" not in tables:
        return
    models = dict(iter(tables["curves"].groupby("model", sort=False)))
    people, _ = models.pop(PEOPLE), models.pop("guessing", None)
    x, phases = np.arange(len(people), dtype=float), people["phase"].to_numpy()
    gaps, step = np.flatnonzero(phases[1:] != phases[:-1]) + 1, -(-len(x) // MOST_TICKS)
    labels = [
        f"{shortened(b, 8)}\n{shortened(p, 9)}"
        for b, p in zip(people["block"], phases, strict=True)
    ]
    columns = min(2, len(models))
    rows = -(-len(models) // columns)
    figure.set_size_inches(7.5, 0.5 + 2.3 * rows)
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (name, own) in zip(grid, models.items(), strict=False):
        axes.vlines(x, people["ci_low"], people["ci_high"], color="k", linewidth=0.7)
        axes.plot(x, people["correct"], "ko", markersize=3, label=PEOPLE)
        line = (np.insert(each, gaps, np.nan) for each in (x, own["correct"].to_numpy()))
        axes.plot(*line, "C0.-", label="model")
        axes.set_xticks(x[::step], labels[::step], size=7)
        axes.set_title(name, loc="left")
    for axes in grid[len(models) :]:
        axes.remove()
    figure.supylabel("share correct", size=9)
    legend(grid[0], outside=True)


def losses(tables: Tables, figure: "Figure") -> None:
    rows = tables["subjects"]
    column = "held_out_nll" if rows["held_out_nll"].notna().all() else "nll"
    models = {name: own[column].to_numpy() for name, own in rows.groupby("model", sort=False)}
    circuit, _ = models.pop("circuit"), models.pop("guessing", None)
    figure.set_size_inches(7.5, 0.9 + 0.5 * len(models))
    for place, own in enumerate(models.values()):
        axes, spread = figure.gca(), np.linspace(-0.25, 0.25, len(own))
        axes.plot(own - circuit, place + spread, "C0.", alpha=0.5)
        axes.plot((own - circuit).mean(), place, "kd")
    for axes in figure.axes:
        axes.axvline(0, color="grey", linestyle=":")
        axes.set_yticks(range(len(models)), list(map(str, models)))
        axes.set(xlabel=f"{column} minus the circuit's", ylim=(len(models) - 0.5, -0.5))


FIGURES = {
    "curves": (
        curves,
        "The people's share of right answers in each block, with its 95% interval, and what each "
        "fitted model expects on the same trials.",
    ),
    "losses": (
        losses,
        "Each person's loss per trial under a rival, and the mean. Right of the line, the circuit "
        "predicts that person better.",
    ),
}
