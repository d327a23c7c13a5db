"""Three prototypes of dots, learned from distortions of them, against people's test scores."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import Effect, Human, Participant, Phase, Protocol, Setup, Test, TrialList
from perceptlab.protocols.paradigms import benchmarks
from perceptlab.stimuli import Dots, Stimulus, dot_pattern

CATEGORIES, LEVELS, BLOCKS, IN_A_BLOCK = "ABC", ("low", "medium", "high"), 10, 9
NEW = {"low": 3, "medium": 6, "high": 9}  # of each category, in the test
KINDS = ["old", "prototype", *(f"new {level}" for level in NEW)]
LABELS = {f"{category} {kind}": category for category in CATEGORIES for kind in KINDS}
CORRECT = {
    "low": (0.860, 0.926, 0.873, 0.771, 0.637),
    "medium": (0.698, 0.791, 0.745, 0.692, 0.631),
    "high": (0.532, 0.636, 0.637, 0.587, 0.512),
    "mixed": (0.697, 0.806, 0.760, 0.696, 0.593),
}

protocol = Protocol(
    "dot-patterns",
    Wholes(size=32, choice="ratio", attend="places", sensitivity=0.39),
    title="Dot patterns of low, medium, high and mixed distortion",
    participants=100,
    notes=[
        *Wholes.choices,
        benchmarks.EXPECTED,
        "The 50x50 grid is scaled to the retina. The people's means were computed from their "
        "trials.",
    ],
)


def _study(
    levels: tuple[str, ...], rng: np.random.Generator
) -> tuple[dict[str, Dots], list[tuple[str, Dots]]]:
    """The prototypes, and the patterns of the training in order."""
    prototypes = {category: dot_pattern(rng) for category in CATEGORIES}
    block = [(c, levels[n % len(levels)]) for c in CATEGORIES for n in range(IN_A_BLOCK)]
    order = (block[at] for _ in range(BLOCKS) for at in rng.permutation(len(block)))
    return prototypes, [(c, prototypes[c].distorted(level, rng)) for c, level in order]


def drawn(dots: Dots, name: str, size: int) -> Stimulus:
    """The baselines get the places of the dots. Moving all nine by 15 cells is a distance of 1."""
    return dots.draw(name, size).with_features({"dots": [*np.ravel(dots.points) / (15 * 3)]})


def training(levels: tuple[str, ...], size: int, rng: np.random.Generator) -> list[Stimulus]:
    return [drawn(dots, f"{category} old", size) for category, dots in _study(levels, rng)[1]]


def transfer(levels: tuple[str, ...], size: int, rng: np.random.Generator) -> list[Stimulus]:
    prototypes, trained = _study(levels, rng)
    stimuli = []
    for category, prototype in prototypes.items():
        own = [dots for label, dots in trained if label == category]
        shown = [("old", own[at]) for at in rng.choice(len(own), IN_A_BLOCK, replace=False)]
        shown.append(("prototype", prototype))
        for level, count in NEW.items():
            shown += [(f"new {level}", prototype.distorted(level, rng)) for _ in range(count)]
        stimuli += [drawn(dots, f"{category} {kind}", size) for kind, dots in shown]
    return stimuli


def schedule(levels: tuple[str, ...], setup: Setup) -> list[Phase]:
    given = levels, setup.circuit.shape[0]
    return [
        TrialList("training", partial(training, *given), categories=LABELS),
        Test("test", partial(transfer, *given), categories=LABELS, same_draw_as="training"),
    ]


schedules = {
    name: (
        partial(schedule, LEVELS if name == "mixed" else (name,)),
        f"Trained on {name} distortions.",
    )
    for name in CORRECT
}
protocol.human = Human(
    "share_correct",
    CORRECT,
    "Hu and Nosofsky (2024)",
    benchmarks.TUNED,
    benchmarks.add_conditions(protocol, schedules, benchmarks.PAPERS.changed({"units": 16})),
)


@protocol.measure("share_correct", axes={"pattern": KINDS})
def share_correct(participant: Participant) -> list[float]:
    trials = participant.trials("test")
    right = np.array([trial.probabilities[str(trial.category)] for trial in trials])
    kinds = np.array([trial.stimulus.name.partition(" ")[2] for trial in trials])
    return [right[kinds == kind].mean() for kind in KINDS]


@protocol.measure("correct on new patterns")
def correct_on_new(participant: Participant) -> float:
    return float(np.average(share_correct(participant)[-len(NEW) :], weights=[*NEW.values()]))


def by_pattern(shares: Mapping[str, Array]) -> dict[str, float]:
    means = dict(zip(KINDS, np.mean([*shares.values()], axis=0), strict=True))
    return {kind: means[kind] for kind in ("prototype", "new medium", "new high")}


def by_training(shares: Mapping[str, Array]) -> dict[str, float]:
    new = {level: shares[level][-len(NEW) :] for level in ("low", "high")}
    return {f"after {n}": float(np.average(v, weights=[*NEW.values()])) for n, v in new.items()}


effect = partial(Effect, source=protocol.human.source, people="Shares right in the test.")
protocol.effects = [
    effect(
        "typicality",
        numbers=by_pattern,
        holds=lambda prototype, medium, high: prototype > max(medium, 0.7) and medium > high,
        words="Unseen prototypes are over 70% right, and their distortions less and less.",
    ),
    effect(
        "low-variability",
        numbers=by_training,
        holds=lambda low, high: low > max(high, 0.55),
        words="New patterns are over 55% right after low distortions, and less after high ones.",
    ),
]

if __name__ == "__main__":
    protocol.main()
