"""Acquired distinctiveness: learning categories sharpens the dimension that tells them apart."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from perceptlab.protocols import Effect, Participant, Phase, Protocol, Setup, Test, Train, figures
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.paradigms import benchmarks
from perceptlab.stimuli import Stimulus

DIMENSIONS, STEPS = ("size", "brightness"), 4
RADII, INKS = np.geomspace(0.3, 0.55, STEPS), np.geomspace(0.4, 1, STEPS)
LEARNED, LEAST_GAIN, SUREST = 0.75, 0.01, 1e-9


class Squares(NamedTuple):
    by_steps: dict[tuple[int, int], Stimulus]  # of size, and of brightness
    relevant: int  # the place of that dimension
    has_labels: bool


def draw_squares(setup: Setup) -> Squares:
    if setup["relevant"] not in DIMENSIONS:
        raise ProtocolError(f"relevant is size or brightness, not {setup['relevant']!r}.")
    side, squares = benchmarks.side_of(setup.circuit), {}
    for size, ink in product(range(STEPS), repeat=2):
        pixels = INKS[ink] * (0.5 - benchmarks.outside(4, RADII[size], side)).clip(0, 1)
        features = {"size": size / (STEPS - 1), "brightness": ink / (STEPS - 1)}
        squares[size, ink] = Stimulus(f"size {size + 1}, ink {ink + 1}", pixels, features)
    return Squares(squares, DIMENSIONS.index(setup["relevant"]), setup["labels"])


def schedule(squares: Squares) -> list[Phase]:
    stimuli = [*squares.by_steps.values()]
    labels = ["AB"[2 * steps[squares.relevant] // STEPS] for steps in squares.by_steps]
    return [
        Train("exposure", stimuli, cycles=5),
        Train("learning", stimuli, categories=labels if squares.has_labels else None, cycles=20),
        Test("test", stimuli, categories=labels),
    ]


protocol = Protocol(
    "distinctiveness",
    benchmarks.BY_DIMENSIONS,
    title="Acquired distinctiveness of a relevant dimension",
    participants=50,
    parameters={"relevant": "size", "labels": True},
    meanings={"relevant": "size or brightness", "labels": "whether the categories are told"},
    materials=draw_squares,
    notes=[
        *benchmarks.BY_DIMENSIONS.choices,
        "The design follows Goldstone (1994), with 16 squares of four sizes and four inks. The "
        "values are ours, and only the direction of the effect is compared.",
        "Sensitivity is the d' of same-or-different answers to neighbouring squares, from the "
        "answers' probabilities. It is taken after an exposure without labels, and at the end.",
    ],
)
for name in DIMENSIONS:
    words = f"The categories differ in {name}."
    protocol.condition(name, schedule, words, settings={"relevant": name})
for name in DIMENSIONS:
    unlabelled = {"relevant": name, "labels": False}
    words = f"As {name}, but nobody is told a category."
    protocol.condition(f"{name}-no-labels", schedule, words, settings=unlabelled, control=True)
protocol.show(figures.dimensions, figures.attention_shifts)


def sensitivity(participant: Participant, dimension: int, after: str) -> float:
    """The mean d' for squares that are one step apart on a dimension."""

    def z_of_different(one: Stimulus, other: Stimulus) -> float:
        share = participant.compare(one, other, after).probabilities["different"]
        return float(ndtri(np.clip(share, SUREST, 1 - SUREST)))

    squares, found = participant.materials.by_steps, []
    for (size, ink), square in squares.items():
        neighbour = squares.get((size, ink + 1) if dimension else (size + 1, ink))
        if neighbour:
            found.append(z_of_different(square, neighbour) - z_of_different(square, square))
    return float(np.mean(found))


def gain(participant: Participant, dimension: int) -> float:
    before, after = (sensitivity(participant, dimension, at) for at in ("exposure", "learning"))
    return after - before


@protocol.measure("gain in d' on the relevant dimension")
def relevant_gain(participant: Participant) -> float:
    return gain(participant, participant.materials.relevant)


@protocol.measure("gain in d' on the other")
def other_gain(participant: Participant) -> float:
    return gain(participant, 1 - participant.materials.relevant)


@protocol.claim(
    "relevant-sharpens",
    "Sensitivity rises along the relevant dimension, and more than along the other.",
    source="ours",
)
def relevant_sharpens(participant: Participant) -> bool:
    return relevant_gain(participant) > max(other_gain(participant), 0) + LEAST_GAIN


@protocol.claim("learned", f"Over {LEARNED:.0%} of the last answers are right.", source="ours")
def learned(participant: Participant) -> bool:
    trials = participant.trials("test")
    return bool(np.mean([trial.probabilities[str(trial.category)] for trial in trials]) > LEARNED)


protocol.effects = [
    Effect(
        "acquired-distinctiveness",
        "Goldstone (1994)",
        "Learning categories makes people more sensitive to the dimension that separates them.",
        claims=["learned", "relevant-sharpens"],
        conditions=DIMENSIONS,
    )
]

if __name__ == "__main__":
    protocol.main()
