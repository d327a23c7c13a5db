"""Model and people on the same axes."""

from typing import TYPE_CHECKING

from perceptlab.protocols.figures.gallery import illustration, legend, shortened
from perceptlab.protocols.results.human import agreement, matches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results


@illustration(
    "people",
    "The published means of people, and those of the simulated participants. Each title gives the "
    "circuit's summed squared error (SSE) and correlation.",
)
def people(results: "Results", figure: "Figure") -> None:
    if not (found := matches(results)):
        return
    about = next(about["human"] for about in results.descriptions.values() if about.get("human"))
    conditions = list(dict.fromkeys(match.condition for match in found))
    columns = min(len(conditions), 3 if len(conditions) % 3 == 0 else 2)
    rows = -(-len(conditions) // columns)
    figure.set_size_inches(7.5, 0.9 + 2.2 * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes, condition in zip(grid.flat, conditions, strict=False):
        own = sorted((m for m in found if m.condition == condition), key=lambda m: m.is_control)
        places, line = range(len(own[0].points)), "-" * about["is_a_curve"]
        axes.plot(places, own[0].human, f"ko{line}", markersize=4, linewidth=0.6, label="people")
        for match in own:
            style, label = ("C1x", "control") if match.is_control else ("C0d", "circuit")
            axes.plot(places, match.model, style + line, markersize=4, alpha=0.8, label=label)
        score = "" if own[0].is_control else f": {agreement(own[0])}"
        axes.set_title(shortened(condition, 20) + score, loc="left", size=8)
        step = 3 if about["is_a_curve"] else 1
        axes.set_xticks(
            places[::step],
            own[0].points[::step],
            size=7,
            rotation=90 * (len(places) > 5 and step == 1),
        )
    first = next(data[about["measure"]] for data in results.values() if about["measure"] in data)
    figure.supxlabel(str(first.dims[1]), size=9)
    figure.supylabel(about["measure"].replace("_", " "), size=9)
    legend(grid[0, 0], outside=True)
