"""Model and people on the same axes."""

from matplotlib.figure import Figure

from perceptlab.protocols.figures.gallery import illustration
from perceptlab.protocols.figures.plots import legend, panels
from perceptlab.protocols.figures.sheet import shortened
from perceptlab.protocols.results.human import Match, agreement, matches
from perceptlab.protocols.results.reading import Results


@illustration(
    "people",
    "The published means of people, and those of the simulated participants. Each title gives the "
    "circuit's summed squared error (SSE) and correlation.",
)
def people(results: Results, figure: Figure) -> None:
    found: dict[str, list[Match]] = {}
    for match in matches(results):
        found.setdefault(match.condition, []).append(match)
    if not found:
        return
    about = next(about["human"] for about in results.descriptions.values() if about.get("human"))
    line, step = ("-", 3) if about["is_a_curve"] else ("", 1)
    across = 3 if len(found) % 3 == 0 else 2
    for axes, own in panels(figure, found, across, height=2.3, sharex=True, sharey=True):
        own.sort(key=lambda match: match.is_control)
        condition, is_control, points, human, _ = own[0]
        axes.plot(human, f"ko{line}", markersize=4, linewidth=0.6, label="people")
        for match in own:
            style, label = ("C1x", "control") if match.is_control else ("C0d", "circuit")
            axes.plot(match.model, style + line, markersize=4, alpha=0.8, label=label)
        score = "" if is_control else f": {agreement(own[0])}"
        axes.set_title(shortened(condition, 20) + score, size=8)
        rotation = 90 if len(points) > 5 and step == 1 else 0
        axes.set_xticks(range(0, len(points), step), points[::step], size=7, rotation=rotation)
    first = next(data[about["measure"]] for data in results.values() if about["measure"] in data)
    figure.supxlabel(str(first.dims[1]), size=9)
    figure.supylabel(about["measure"].replace("_", " "), size=9)
    legend(figure)
