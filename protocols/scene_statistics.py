"""Our extension: without labels, strokes that keep together become familiar as wholes only."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from perceptlab.circuits import Array
from perceptlab.protocols import Effect, Participant, Phase, Test, Train
from perceptlab.protocols.paradigms.strokes import Painter, Placed, add_groups, study
from perceptlab.stimuli import Stimulus

Figure = Sequence[tuple[int, int, int]]  # the number of each stroke, with its row and column
Tested = dict[str, list[Figure]]  # by their kind
STROKES, REPEATS, FAMILIAR = 12, 12, 0.65  # each figure is tested against so many foils


def figures_of(*shapes: list[tuple[int, int]]) -> list[Figure]:
    """No two have a stroke in common."""
    numbers = iter(range(STROKES))
    return [[(next(numbers), row, col) for row, col in shape] for shape in shapes]


LEVEL, UPRIGHT = [(0, 0), (0, 1)], [(0, 0), (1, 0)]
PAIRS = figures_of(LEVEL, LEVEL, UPRIGHT, UPRIGHT, [(0, 0), (1, 1)], [(0, 1), (1, 0)])
ZED, TEE, *FREE = MIXED = figures_of(
    [(0, 0), (0, 1), (1, 1), (1, 2)], [(0, 0), (1, 0), (1, 1), (2, 0)], LEVEL, UPRIGHT
)
INSIDE = [ZED[:2], ZED[2:], TEE[:2], TEE[1:3]]

protocol = study(
    "scene-statistics",
    "Chunks from scenes without labels (our extension)",
    "Fiser and Aslin (2001, 2005)",
    ("scenes", 144, 1, "scenes that are looked at"),
)


def placed(figure: Figure, strokes: Sequence[Array], top: int, left: int) -> list[Placed]:
    return [(strokes[number], top + row, left + col) for number, row, col in figure]


def schedule(figures: list[Figure], grid: int, tested: Tested, painter: Painter) -> list[Phase]:
    """A scene has one of each two `figures`, on a `grid` of so many fields squared."""

    def scene(strokes: list[Array], rng: Generator) -> Stimulus:
        chosen = [figures[first + rng.integers(2)] for first in range(0, len(figures), 2)]
        while True:
            items = []
            for figure in chosen:
                items += placed(figure, strokes, *rng.integers(grid - np.max(figure, axis=0)[1:]))
            if len({item[1:] for item in items}) == len(items):
                return painter.picture("scene", items, rng)

    def scenes(rng: Generator) -> list[Stimulus]:
        strokes = painter.strokes(STROKES, rng)
        return [scene(strokes, rng) for _ in range(painter.length)]

    def choices(rng: Generator) -> list[Stimulus]:
        """Each figure alone, and then a foil of its shape whose strokes never kept together."""
        strokes, pictures = painter.strokes(STROKES, rng), []
        for kind, figure in [(name, own) for name in tested for own in tested[name]] * REPEATS:
            foil = np.array(figure)
            sources = rng.choice(len(figures), len(figure), replace=False)
            foil[:, 0] = [rng.choice(figures[source])[0] for source in sources]
            for name, shown in ((kind, figure), (f"foil of {kind}", foil.tolist())):
                pictures.append(painter.picture(name, placed(shown, strokes, 1, 1), rng))
        return pictures

    return [Train("scenes", scenes, cycles=1), Test("test", choices, same_draw_as="scenes")]


among_quadruples = {"pair": FREE, "quadruple": [ZED, TEE], "pair inside": INSIDE}
schedules = {
    "pairs": (partial(schedule, PAIRS, 3, {"pair": PAIRS}), "A scene has three of six pairs."),
    "quadruples": (
        partial(schedule, MIXED, 5, among_quadruples),
        "A scene has one of two quadruples, and one of two pairs.",
    ),
}
compared = add_groups(protocol, schedules)


def preferred(kind: str, participant: Participant) -> float:
    """The share of the figures of a kind that are more familiar than their foils. Ties are half."""
    trials, weights = participant.trials("test"), participant.history["test"].weights
    familiarity = [
        participant.circuit.familiarity(trial.stimulus.pixels, trial.responses, weights)
        for trial in trials
        if trial.stimulus.name in (kind, f"foil of {kind}")
    ]
    own, foil = np.reshape(familiarity, (-1, 2)).T
    return float(np.where(np.isclose(own, foil, 1e-9, 0), 0.5, own > foil).mean())


with_quadruples = [name for name in protocol.conditions if name not in compared]
for kind in among_quadruples:
    conditions = None if kind == "pair" else with_quadruples
    protocol.measure(f"{kind} preferred", conditions=conditions)(partial(preferred, kind))


@protocol.claim(
    "wholes-only",
    "Pairs and quadruples are more familiar than foils in over 65% of the choices, and pairs "
    "inside a quadruple are not.",
    source="ours",
    conditions=compared,
)
def wholes_only(participant: Participant) -> bool:
    assert participant.partner
    pair, quadruple, inside = (preferred(kind, participant.partner) for kind in among_quadruples)
    return min(preferred("pair", participant), pair, quadruple) > FAMILIAR > inside


protocol.effects = [
    Effect(
        "wholes-only",
        "Fiser and Aslin (2001, 2005)",
        "People find pairs that kept together familiar, but not pairs inside a quadruple.",
    )
]

if __name__ == "__main__":
    protocol.main()
