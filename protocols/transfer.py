"""Our extension: pacmen at other places on the retina change how the ambiguous figure is seen."""

from functools import partial
from itertools import product

import numpy as np

from perceptlab.circuits import Perceptual
from perceptlab.circuits.extensions import Recruiting
from perceptlab.protocols import Participant, Phase, Protocol, ProtocolError, Test, Train, figures
from perceptlab.protocols.paradigms import segmentation as scored
from perceptlab.protocols.paradigms.segmentation import AFTER, BEFORE, Shapes, read_shapes
from perceptlab.stimuli import Stimulus, paper_set

OFF_GRID_PLACES = 4

protocol = Protocol(
    "transfer",
    Perceptual(shared=True),
    title="Transfer across positions (our extension)",
    stimuli=paper_set("infant"),
    materials=read_shapes,
    presets=scored.PRESETS,
    notes=[
        "This protocol is in neither paper. One cluster with the paper's rule serves all fields, "
        "and visits them in turn; with a single cluster there are no horizontal weights.",
    ],
)


def elsewhere(shapes: Shapes, on_grid: bool) -> list[Stimulus]:
    """The pacman at every other place where it fits whole: moved by whole fields, or not."""
    size, field, _ = shapes.retina
    ink = np.argwhere(shapes.pacman.pixels)
    (top, left), (bottom, right) = ink.min(axis=0), ink.max(axis=0)
    fitting = product(range(-top, size - bottom), range(-left, size - right))
    moves = [(d, r) for d, r in fitting if (d or r) and on_grid == (d % field == r % field == 0)]
    if not moves:
        raise ProtocolError("The pacman fits nowhere else on this retina. Draw it smaller.")
    return [shapes.pacman.moved(*move).named(f"pacman {move}") for move in moves]


def schedule(shapes: Shapes, pretraining_cycles: int, then: Train) -> list[Phase]:
    pretraining = Train("pretraining", shapes.pretraining, cycles=pretraining_cycles)
    return [pretraining, Test(BEFORE, shapes.tests), then, Test(AFTER, shapes.tests)]


def on_grid(cycles: tuple[int, int], shapes: Shapes) -> list[Phase]:
    pacmen = elsewhere(shapes, on_grid=True)
    return schedule(shapes, cycles[0], Train("familiarisation", pacmen, cycles=cycles[1]))


def off_grid(cycles: tuple[int, int], shapes: Shapes) -> list[Phase]:
    places = elsewhere(shapes, on_grid=False)

    def some(rng: np.random.Generator) -> list[Stimulus]:
        return [places[at] for at in rng.permutation(len(places))[:OFF_GRID_PLACES]]

    return schedule(shapes, cycles[0], Train("familiarisation", some, cycles=cycles[1]))


def no_pacman(cycles: tuple[int, int], shapes: Shapes) -> list[Phase]:
    return schedule(shapes, cycles[0], Train("continued", shapes.pretraining, cycles=cycles[1]))


overlapping = Recruiting(
    shared=True, stride=1, units=175, penalty=0.7, vigilance=0.8, loser_rate=1e-5
)
add, control = protocol.condition, partial(protocol.condition, control=True)
add("main", partial(on_grid, (100, 30)), "Shared units; pacmen whole fields away.")
control("no-pacman", partial(no_pacman, (100, 9)), "More pretraining instead.")
control(
    "unshared", partial(on_grid, (2000, 200)), "The paper's circuit.", settings={"shared": False}
)
add("off-grid", partial(off_grid, (100, 30)), "Shared units; pacmen between the fields.")
add(
    "overlapping",
    partial(off_grid, (2, 6)),
    "The same, with overlapping fields and recruiting units.",
    circuit=overlapping,
)
control("overlapping-no-pacman", partial(no_pacman, (2, 3)), "Its control.", circuit=overlapping)


@protocol.claim("circle-first", "The ambiguous figure is first seen as a circle.", source="ours")
def circle_first(infant: Participant) -> bool:
    return scored.is_seen_as(infant, BEFORE, infant.materials.circle)


@protocol.claim("pacman-after", "The same figure is then seen as a pacman.", source="ours")
def pacman_after(infant: Participant) -> bool:
    return circle_first(infant) and scored.is_seen_as(infant, AFTER, infant.materials.pacman)


protocol.measure("preference for the circle, after")(scored.circle_preference)
protocol.show(figures.flip, figures.percepts, figures.unit_weights)

if __name__ == "__main__":
    protocol.main()
