"""The figures of a fit and of a power analysis, drawn from their tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from perceptlab.protocols.figures.plots import intervals, legend, panels, ticks
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.fitting.ranges import DECADE
from perceptlab.protocols.fitting.tables import PEOPLE

Tables = Mapping[str, pd.DataFrame]
HEIGHT, COLOURS = 2.3, 7  # the inches of a row of panels, and the colours before they repeat
ENDS = "ci_low", "ci_high"


def _grouped(rows: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    """A table without the column is one group, whose name is empty."""
    if column not in rows:
        return {"": rows}
    return {str(name): own for name, own in rows.groupby(column, sort=False)}


def curves(tables: Tables, figure: Figure) -> None:
    blocks = tables["curves"][["phase", "block"]].drop_duplicates()
    labels = [f"{shortened(block, 8)}\n{shortened(phase, 9)}" for phase, block in blocks.values]
    blocks["x"] = np.arange(len(blocks), dtype=float)
    models = _grouped(tables["curves"].merge(blocks, how="left"), "model")
    people = _grouped(models.pop(PEOPLE), "condition")
    models.pop("guessing", None)
    for axes, rows in panels(figure, models, across=2, height=HEIGHT, sharey=True):
        for number, (condition, own) in enumerate(_grouped(rows, "condition").items()):
            seen, colour = people[condition], f"C{number}"
            x, dots = seen["x"] + 0.3 * number / len(people), colour if condition else "k"
            intervals(axes, x, seen[["correct", *ENDS]], f"{dots}o", label=condition or PEOPLE)
            for phase in _grouped(own.assign(x=x.to_numpy()), "phase").values():
                axes.plot(phase["x"], phase["correct"], "_-", color=colour)
        ticks(axes.xaxis, labels, most=6, size=7)
    figure.supxlabel("block", size=9)
    figure.supylabel("share correct", size=9)
    legend(figure)


def losses(tables: Tables, figure: Figure) -> None:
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


def conditions(tables: Tables, figure: Figure) -> None:
    rows = tables["parameters"]
    parameters = _grouped(rows[rows["model"] == "circuit"], "parameter") if len(rows) else {}
    for axes, own in panels(figure, parameters, across=4, height=HEIGHT):
        x = np.arange(len(own))
        for place, estimate in enumerate(own[["estimate", *ENDS]].to_numpy()):
            intervals(axes, [place], [estimate], "o")
        axes.set_xticks(x, [shortened(label, 10) for label in own["condition"]], rotation=45)
        axes.set_xlim(-0.5, len(own) - 0.5)
        if 0 < DECADE * own["ci_low"].min() < own["ci_high"].max():
            axes.set_yscale("log")


def wins(tables: Tables, figure: Figure) -> None:
    sources = _grouped(tables["power"], "simulated_from")
    for axes, own in panels(figure, sources, across=4, height=HEIGHT, sharey=True):
        intervals(axes, own["people"], own[["wins", *ENDS]], "C0o-", label="comes first")
        axes.plot(own["people"], own["named"], "C2s--", label="is named the winner")
        axes.plot(own["people"], own["misnamed"], "C1x:", label="another is named")
        axes.set(xticks=own["people"], xlabel="people", ylim=(-0.04, 1.04))
    figure.supylabel("share of studies", size=9)
    legend(figure)


def recovery(tables: Tables, figure: Figure) -> None:
    models = _grouped(tables["recovery"], "model") if "recovery" in tables else {}
    for axes, rows in panels(figure, models, across=2, height=HEIGHT, sharey=True):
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
