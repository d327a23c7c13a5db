"""Figures of adaptive designs. Every protocol gets those that apply."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.protocols.figures.gallery import Data, having, illustration
from perceptlab.protocols.figures.plots import intervals, legend
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.results.reading import Results, notes_of
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import measured

# Of the measures that the designs report.
THRESHOLD, LOOKS, SHARE = ": threshold", ": looks", ": share of looking at "
IDEAL = "ideal threshold"


def _means(axes: Axes, x: Array, columns: list[Array], **style: str) -> None:
    intervals(axes, x, [estimate(values)[1:4] for values in columns], "o-", **style)


def _looks(data: Data, phase: str) -> list[Array]:
    """The participants' times in each look of a phase that half of them or more had."""
    phases = notes_of(data).get("phase", data["probe_phase"].values)
    looks, times = np.where(phases == phase, data["look"].values, 0), data["looking_time"].values
    numbers = range(1, int(np.nanmax(looks)) + 1)
    ended = (times[(looks == number) & np.isfinite(times)] for number in numbers)
    return [values for values in ended if 2 * len(values) >= len(times)]


@illustration(
    "looking",
    "Left: the mean length of each look in habituation, while half of the participants or more "
    "are still in it. Right: each participant's preference. Bars are 95% intervals.",
)
def looking(results: Results, figure: Figure) -> None:
    curves, measures = {}, measured(results)
    for condition, data in having(results, "look").items():
        names = [m for m, groups in measures.items() if m.endswith(LOOKS) and condition in groups]
        if names:
            curves[condition] = _looks(data, names[0].removesuffix(LOOKS))
    shares = next(((n, groups) for n, groups in measures.items() if SHARE in n), None)
    colours = {condition: f"C{place}" for place, condition in enumerate(results)}
    count = bool(curves) + bool(shares)
    if curves:
        axes = figure.add_subplot(1, count, 1)
        for name, columns in curves.items():
            _means(axes, np.arange(len(columns)) + 1, columns, label=name, color=colours[name])
        axes.set(xlabel="look", ylabel="looking time (s)", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        legend(figure)
    if shares:
        axes, (label, groups) = figure.add_subplot(1, count, count), shares
        for place, (name, values) in enumerate(groups.items()):
            spread = place + np.linspace(-0.25, 0.25, len(values))
            axes.plot(spread, values, ".", color=colours[name], alpha=0.35)
            _means(axes, np.array([place]), [values], color="black")
        axes.axhline(0.5, color="grey", linestyle=":")
        axes.set_xticks(range(len(groups)), [shortened(n, 16) for n in groups], rotation=25)
        axes.set(ylabel=shortened(label, 44), ylim=(0, 1))


@illustration(
    "thresholds",
    "Left: the mean threshold of each staircase, with its 95% interval. Right: the first "
    "participant's staircases.",
)
def thresholds(results: Results, figure: Figure) -> None:
    measures = measured(results)
    names = [name for name in measures if name.endswith(THRESHOLD)]
    tracked = list(having(results, "level").values())
    if not (names and tracked):
        return
    means, track = figure.subplots(1, 2, sharey=True, width_ratios=(5, 4))
    for shift, condition in zip(np.linspace(0, 0.15, len(results)), results, strict=True):
        own = [at for at, name in enumerate(names) if condition in measures[name]]
        if own:
            columns = [measures[names[at]][condition] for at in own]
            _means(means, np.array(own) + shift, columns, label=condition)
    levels = tracked[0]["level"].values[0]
    track.plot(levels[np.isfinite(levels)], linewidth=0.7)
    for ideal in list(measures.get(IDEAL, {}).values())[:1]:
        for axes in (means, track):
            axes.axhline(np.nanmean(ideal), color="black", linestyle=":", label="ideal observer")
    means.set_xticks(range(len(names)), [shortened(n.removesuffix(THRESHOLD), 10) for n in names])
    means.set(ylabel="level", yscale="log")
    means.yaxis.set_major_formatter("{x:g}")
    means.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "235" else "")
    track.set(xlabel="trial")
    legend(figure)
