"""The figures of a fit and of a power analysis, drawn from their tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from perceptlab.protocols.figures.gallery import legend, shortened
from perceptlab.protocols.fitting.tables import PEOPLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Tables = Mapping[str, pd.DataFrame]
MOST_TICKS, COLOURS = 6, 7


def _grouped(rows: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    """A table without the column is one group, whose name is empty."""
    if column not in rows:
        return {"": rows}
    return {str(name): own for name, own in rows.groupby(column, sort=False)}


def _panels(
    figure: "Figure", titles: list[str], most_columns: int, sharey: bool = False
) -> list["Axes"]:
    columns = min(most_columns, len(titles))
    rows = -(-len(titles) // columns)
    figure.set_size_inches(7.5, 0.5 + 2.3 * rows)
    grid = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).ravel())
    for axes in grid[len(titles) :]:
        axes.remove()
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(shortened(title, 24), loc="left")
    return grid[: len(titles)]


def curves(tables: Tables, figure: "Figure") -> None:
    blocks = tables["curves"][["phase", "block"]].drop_duplicates()
    blocks["x"] = np.arange(len(blocks), dtype=float)
    models = _grouped(tables["curves"].merge(blocks, how="left"), "model")
    people, _ = _grouped(models.pop(PEOPLE), "condition"), models.pop("guessing", None)
    ticks = blocks[:: -(-len(blocks) // MOST_TICKS)]
    labels = [f"{shortened(block, 8)}\n{shortened(phase, 9)}" for phase, block, _ in ticks.values]
    grid = _panels(figure, [*models], 2, sharey=True)
    for axes, rows in zip(grid, models.values(), strict=True):
        for number, (condition, own) in enumerate(_grouped(rows, "condition").items()):
            seen, colour = people[condition], f"C{number}"
            x, dots = seen["x"] + 0.3 * number / len(people), colour if condition else "k"
            axes.vlines(x, seen["ci_low"], seen["ci_high"], color=dots, linewidth=0.7, alpha=0.4)
            axes.plot(x, seen["correct"], "o", color=dots, markersize=3, label=condition or PEOPLE)
            for phase in _grouped(own.assign(x=x.to_numpy()), "phase").values():
                axes.plot(phase["x"], phase["correct"], "_-", color=colour)
        axes.set_xticks(ticks["x"], labels, size=7)
    figure.supylabel("share correct", size=9)
    legend(grid[0], outside=True)


def losses(tables: Tables, figure: "Figure") -> None:
    rows = tables["subjects"]
    column = "held_out_nll" if rows["held_out_nll"].notna().all() else "nll"
    models = {name: own[column].to_numpy() for name, own in _grouped(rows, "model").items()}
    circuit, _ = models.pop("circuit"), models.pop("guessing", None)
    figure.set_size_inches(7.5, 0.9 + 0.5 * len(models))
    for place, own in enumerate(models.values()):
        axes, spread = figure.gca(), np.linspace(-0.25, 0.25, len(own))
        axes.plot(own - circuit, place + spread, "C0.", alpha=0.5)
        axes.plot(np.average(own - circuit, weights=rows["responses"][: len(own)]), place, "kd")
    for axes in figure.axes:
        axes.axvline(0, color="grey", linestyle=":")
        axes.set_yticks(range(len(models)), list(models))
        axes.set(xlabel=f"{column} minus the circuit's", ylim=(len(models) - 0.5, -0.5))


def conditions(tables: Tables, figure: "Figure") -> None:
    rows = tables["parameters"]
    parameters = _grouped(rows[rows["model"] == "circuit"], "parameter") if len(rows) else {}
    grid = _panels(figure, [*parameters], 4) if parameters else []
    for axes, own in zip(grid, parameters.values(), strict=True):
        x = np.arange(len(own))
        colours = [f"C{number}" for number in x]
        axes.vlines(x, own["ci_low"], own["ci_high"], color=colours)
        axes.scatter(x, own["estimate"], color=colours)
        axes.set_xticks(x, [shortened(label, 10) for label in own["condition"]], rotation=45)
        axes.set_xlim(-0.5, len(own) - 0.5)


def wins(tables: Tables, figure: "Figure") -> None:
    sources = _grouped(tables["power"], "simulated_from")
    grid = _panels(figure, [*sources], 4, sharey=True)
    for axes, own in zip(grid, sources.values(), strict=True):
        axes.vlines(own["people"], own["ci_low"], own["ci_high"], color="C0", linewidth=0.7)
        axes.plot(own["people"], own["wins"], "C0o-", label="comes first")
        axes.plot(own["people"], own["named"], "C2s--", label="is named the winner")
        axes.plot(own["people"], own["misnamed"], "C1x:", label="another is named")
        axes.set(xticks=own["people"], xlabel="people", ylim=(-0.04, 1.04))
    grid[0].set_ylabel("share of studies")
    legend(grid[0], outside=True)


def recovery(tables: Tables, figure: "Figure") -> None:
    models = _grouped(tables["recovery"], "model") if "recovery" in tables else {}
    grid = _panels(figure, [*models], 2, sharey=True) if models else []
    for axes, rows in zip(grid, models.values(), strict=True):
        for number, (name, own) in enumerate(_grouped(rows, "parameter").items()):
            style = f"C{number % COLOURS}" + ("o-" if number < COLOURS else "s--")
            axes.plot(own["people"], own["width"], style, markersize=3, label=shortened(name, 16))
        axes.set(xticks=rows["people"].unique(), xlabel="people", ylim=(0, 1.04))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7)
    figure.supylabel("width of the interval, as a share of the range", size=9)


FIGURES = {  # each with the table that calls for it, and its caption
    "curves": (
        curves,
        "curves",
        "Dots are the people's share of right answers in each block, with its 95% interval. Lines "
        "are what each model expects on the same trials, with each person's own values.",
    ),
    "losses": (
        losses,
        "subjects",
        "Each person's loss per response under a rival, and the mean over all responses. Right of "
        "the line, the circuit predicts that person better.",
    ),
    "conditions": (
        conditions,
        "differences",
        "The circuit's values in each condition, with their 95% intervals.",
    ),
    "wins": (
        wins,
        "power",
        "Each panel has the studies that one model simulated. It shows how often that model "
        "predicts best, with a 95% interval, and how often a winner is clear enough to be named.",
    ),
    "recovery": (
        recovery,
        "power",
        "How well the group's value of each parameter is recovered from that model's own "
        "responses. Lower is better, and near 1 the design says nothing about the parameter.",
    ),
}
