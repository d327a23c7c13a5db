"""Figures that every protocol gets where they apply: stimuli and measures."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.protocols.figures.gallery import Strip, gallery, illustration, plate, scale
from perceptlab.protocols.figures.plots import intervals, legend, one_plot, ticks
from perceptlab.protocols.figures.sheet import BLACK, DOT, WIDTH, Sheet, shortened, text_width
from perceptlab.protocols.results.accuracy import Block, accuracy_by_block
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.statistics import Estimate, estimate, range_of
from perceptlab.protocols.results.tables import measured
from perceptlab.stimuli import Movie

MOST_TILES, MOST_STRIPS, MOST_PANELS, MOST_DOTS = 12, 5, 6, 200
MOST_MOVIES, MOST_FRAMES = 3, 8
ROW = 38  # pixels


@plate(
    "stimuli",
    "What the network was shown in each phase (up to twelve stimuli each), and the frames of up to "
    "three of any movies.",
)
def stimuli(results: Results, sheet: Sheet) -> None:
    strips: dict[bytes, Strip] = {}
    for data in results.values():
        if data["image"].shape[1:3] != results.first["image"].shape[1:3]:
            continue
        shown, images = data["shown"][0].values, data["image"].values
        names = data["stimulus"].values
        stretches = pairwise(data["trials_done"].values)
        for phase, (start, stop) in zip(data["snapshot"].values[1:], stretches, strict=True):
            if data is not results.first and not data["learning"].values[start:stop].any():
                continue
            tiles = [(str(names[at]), images[at]) for at in {*shown[start:stop]} - {-1}]
            tiles.sort(key=lambda tile: (tile[0], tile[1].tobytes()))
            tiles = tiles[:: max(1, len(tiles) // MOST_TILES)][:MOST_TILES]
            label = str(phase) if data is results.first else f"{phase}\n({data.attrs['condition']})"
            strips.setdefault(b"".join(image.tobytes() for _, image in tiles), (label, tiles))
    parameters = results.parameters()
    grid = None if parameters.get("stride") else parameters.get("field")
    shown_in_all = results.stimuli() if "movie_image" in results.first else []
    movies = [movie for movie in shown_in_all if isinstance(movie, Movie)]
    some = movies[:: -(-len(movies) // MOST_MOVIES) or 1]
    gallery(sheet, [*list(strips.values())[:MOST_STRIPS], *map(_frames, some)], grid)


def _frames(movie: Movie) -> Strip:
    """Some of a movie's frames, each with the time at which it begins."""
    starts = np.cumsum([0, *movie.durations[:-1]])
    tiles = [(f"from {at:g} ms", frame) for at, frame in zip(starts, movie.frames, strict=True)]
    return movie.name, tiles[:: -(-len(tiles) // MOST_FRAMES)]


def estimates(groups: Mapping[str, Array]) -> dict[str, Estimate]:
    """A graded measure stays one in a group whose values happen to be all 0 or 1."""
    everyone = np.concatenate(list(groups.values()))
    is_binary = np.isin(everyone[np.isfinite(everyone)], (0, 1)).all()
    return {name: estimate(v, None if is_binary else range_of(v)) for name, v in groups.items()}


def _dot_plot(
    sheet: Sheet, name: str, groups: Mapping[str, Array], x: int, y: int, wide: int
) -> None:
    means = estimates(groups)
    labels = [f"{shortened(n, 24)}\n{mean.left_out}".strip() for n, mean in means.items()]
    margin = 20 + int(max(text_width(n, 14) for label in labels for n in label.split("\n")))
    drawn = np.concatenate([*groups.values(), *(mean[1:4] for mean in means.values())])
    drawn = drawn[np.isfinite(drawn)] if np.isfinite(drawn).any() else np.zeros(1)
    is_spread = np.ptp(drawn) > 1e-6 * abs(drawn[0])
    spare = 0.06 * np.ptp(drawn) if is_spread else 0.1 * abs(drawn[0]) or 1
    ends, left = (drawn.min() - spare, drawn.max() + spare), x + margin
    across = left, left + max(100, wide - margin - 30)
    for row, (values, mean) in enumerate(zip(groups.values(), means.values(), strict=True)):
        middle, dots = y + (row + 0.5) * ROW, values[np.isfinite(values)][:MOST_DOTS]
        sheet.text(left - 8, middle, labels[row], align="end")
        sheet.dots(np.interp(dots, ends, across), middle + np.linspace(-11, 11, len(dots)), 3, DOT)
        if mean.n:
            sheet.dots([np.interp(mean.mean, ends, across)], [middle], 4, BLACK)
        if mean.n > 1:
            low, high = np.interp([mean.low, mean.high], ends, across)
            sheet.line(low, middle, high, middle)
            for end in (low, high):
                sheet.line(end, middle - 7, end, middle + 7)
    scale(sheet, ends, left, y + ROW * len(groups), across[1] - left, shortened(name, 44))


@plate("measures", "Each participant (dots), and each group's mean with its 95% interval.")
def measures(results: Results, sheet: Sheet) -> None:
    plots = list(measured(results).items())[:MOST_PANELS]
    top, wide = 10, WIDTH // 2 if plots[1:] else 2 * WIDTH // 3
    for row in (plots[at : at + 2] for at in range(0, len(plots), 2)):
        for column, (name, groups) in enumerate(row):
            _dot_plot(sheet, name, groups, column * wide, top, wide)
        top += ROW * max(len(groups) for _, groups in row) + 62
        sheet.size = wide * len(plots[:2]), top


@illustration(
    "accuracy",
    "The share of correct answers in each block, each given before that trial's learning, with "
    "its 95% interval. The dotted line is chance.",
)
def accuracy(results: Results, figure: Figure) -> None:
    # Conditions share a plot only if they have the same blocks, which a criterion may cut short.
    plots: dict[tuple[str, ...], dict[str, list[Block]]] = {}
    for condition, blocks in accuracy_by_block(results).items():
        plots.setdefault(tuple(block.label for block in blocks), {})[condition] = blocks
    figure.set_figheight(1 + 1.8 * len(plots))
    for place, curves in enumerate(plots.values(), 1):
        axes = figure.add_subplot(len(plots), 1, place) if len(plots) > 1 else one_plot(figure)
        for condition, blocks in curves.items():
            # A gap in the curve separates two phases.
            gaps = np.flatnonzero([one.phase != other.phase for one, other in pairwise(blocks)]) + 1
            points = [(x, *block.correct[1:4]) for x, block in enumerate(blocks)]
            curve = np.insert(points, gaps, np.nan, axis=0)
            intervals(axes, curve[:, 0], 100 * curve[:, 1:], "o-", label=condition)
            axes.axhline(100 / results[condition].sizes["output"], color="grey", linestyle=":")
        labels = [f"{shortened(block.name, 12)}\n{shortened(block.phase, 12)}" for block in blocks]
        ticks(axes.xaxis, labels, size=7)
        axes.set(ylabel="correct (%)", ylim=(-4, 104))
        if len(results) > 1:
            legend(axes)
