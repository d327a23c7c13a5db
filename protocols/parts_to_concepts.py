"""Our extension: learned parts feed an attractor, and its concepts feed back into perception."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.extensions import PartsToConcepts, PixelsToConcepts
from perceptlab.protocols import (
    Participant,
    Phase,
    Protocol,
    ProtocolError,
    Setup,
    Test,
    Train,
    Trial,
    figures,
)
from perceptlab.protocols.paradigms.glyph_sets import read_glyphs
from perceptlab.protocols.paradigms.percepts import retina_of
from perceptlab.protocols.results.overlap import jaccard
from perceptlab.stimuli import Stimulus, noisy
from perceptlab.stimuli.stimulus import pixels_of

REACH = 2  # pixels that a glyph moves in each direction
MOVES = list(product(range(-REACH, REACH + 1), repeat=2))
NEW_MOVES, NOISE = 5, 0.01
DIGITS_TRAINED, DIGITS_TESTED, DIGIT_INK = 50, 10, 8  # per class; ink from this grey level of 16
PERCEIVED_FROM, LEAST_MARGIN = 0.4, 0.15
# A participant's own training and test samples, each named after its class. The classes come in
# the same order for everyone.
Split = tuple[list[Stimulus], list[Stimulus]]


@dataclass(frozen=True)
class Glyphs:
    glyphs: tuple[Stimulus, ...]

    def split(self, rng: np.random.Generator) -> Split:
        """Tests cover every move with fresh noise; each class's first five are never trained."""
        trained, tested = [], []
        for glyph in self.glyphs:
            framed = np.pad(glyph.pixels, REACH)
            moved = [np.roll(framed, MOVES[at], (0, 1)) for at in rng.permutation(len(MOVES))]
            trained += [_noisy(glyph.name, view, rng) for view in moved[NEW_MOVES:]]
            tested += [_noisy(glyph.name, view, rng) for view in moved]
        return trained, tested


def _noisy(name: str, pixels: Array, rng: np.random.Generator) -> Stimulus:
    return noisy(Stimulus(name, pixels), NOISE, rng).named(name)


@dataclass(frozen=True)
class Digits:
    images: Array  # all different
    digits: Array

    def split(self, rng: np.random.Generator) -> Split:
        trained, tested = [], []
        for digit in range(10):
            images = rng.permutation(self.images[self.digits == digit])
            chosen = images[: DIGITS_TRAINED + DIGITS_TESTED]
            samples = [Stimulus(str(digit), image) for image in chosen]
            trained += samples[:DIGITS_TRAINED]
            tested += samples[DIGITS_TRAINED:]
        return trained, tested


Classes = Glyphs | Digits


def read_classes(setup: Setup) -> Classes:
    if setup["data"] == "glyphs":
        return Glyphs(read_glyphs(setup, "glyphs"))
    if setup["data"] != "digits":
        raise ProtocolError(f"data is glyphs or digits, not {setup['data']!r}.")
    from sklearn.datasets import load_digits

    data = load_digits()
    images, first = np.unique(data.images >= DIGIT_INK, axis=0, return_index=True)
    return Digits(images, data.target[first])


protocol = Protocol(
    "parts-to-concepts",
    PartsToConcepts(size=20, field=8, stride=4, units=32),
    title="Parts feeding concepts (our extension)",
    parameters={"glyphs": "马牛羊鱼花书人鸟山水", "data": "glyphs"},
    meanings={
        "glyphs": "the characters that are the classes",
        "data": "glyphs, or digits for handwritten ones",
    },
    materials=read_classes,
    notes=[
        "This protocol is in neither paper. Its clusters recruit units, and its attractor learns "
        "by a delta rule with label neurons; neither is a paper's rule.",
        "Test samples are new noisy pictures of each glyph at all 25 places. Twenty of those "
        "places also occur in training; accuracy at the other five is given apart.",
        "The handwritten digits are scikit-learn's copy of the UCI set Optical Recognition of "
        "Handwritten Digits, by E. Alpaydin and C. Kaynak, made binary here.",
    ],
)


def schedule(classes: Classes, cycles: int, with_parts: bool) -> list[Phase]:
    labels = {sample.name: sample.name for sample in classes.split(np.random.default_rng(0))[0]}
    training, testing = (lambda rng, at=at: classes.split(rng)[at] for at in (0, 1))
    phases: list[Phase] = [
        Train("parts", training, cycles=2, same_draw_as="concepts"),
        Train("concepts", training, categories=labels, cycles=cycles),
        Test("unseen", testing, categories=labels, same_draw_as="concepts"),
    ]
    return phases if with_parts else phases[1:]


parts = partial(schedule, cycles=5, with_parts=True)
pixels = partial(schedule, cycles=5, with_parts=False)
digits = {"data": "digits", "size": 8}
add, control = protocol.condition, partial(protocol.condition, control=True)
add("main", parts, "Moved glyphs; parts, with feedback.", partner="pixels")
add("no-feedback", parts, "Parts without feedback.", settings={"feedback": 0}, partner="pixels")
control("pixels", pixels, "The attractor on raw pixels.", circuit=PixelsToConcepts())
add(
    "digits",
    partial(parts, cycles=2),
    "Handwritten digits; parts, with feedback.",
    settings=digits | {"field": 4, "stride": 2},
    partner="digit-pixels",
)
control(
    "digit-pixels",
    partial(pixels, cycles=2),
    "Digits on raw pixels.",
    circuit=PixelsToConcepts(),
    settings=digits,
)
WITH_PARTS = ["main", "no-feedback"]
WITH_GLYPHS = [*WITH_PARTS, "pixels"]


@protocol.measure("accuracy on unseen samples")
def accuracy(participant: Participant, trials: list[Trial] | None = None) -> float:
    trials = trials or participant.trials("unseen")
    return float(np.mean([trial.choice == trial.stimulus.name for trial in trials]))


@protocol.measure("nearest neighbour's accuracy", conditions=["main", "digits"])
def nearest_neighbour(participant: Participant) -> float:
    """A yardstick that stores every training sample; no circuit is involved."""
    trained, tested = (participant.history[phase].stimuli for phase in ("concepts", "unseen"))
    known, asked = (pixels_of(group).reshape(len(group), -1) * 1.0 for group in (trained, tested))
    nearest = (known.sum(axis=1) - 2 * asked @ known.T).argmin(axis=1)
    pairs = zip(nearest, tested, strict=True)
    return float(np.mean([trained[index].name == sample.name for index, sample in pairs]))


@protocol.measure("accuracy at untrained places", conditions=WITH_GLYPHS)
def accuracy_at_new_moves(participant: Participant) -> float:
    trials = participant.trials("unseen")
    return accuracy(participant, [t for at, t in enumerate(trials) if at % len(MOVES) < NEW_MOVES])


def _half_hidden(participant: Participant) -> tuple[list[Stimulus], list[Trial]]:
    """One trained view of each class, and the responses to it with a random half covered."""
    views = list({view.name: view for view in participant.history["concepts"].stimuli}.values())
    rng, covered = participant.rng("occluder"), []
    for view in views:
        pixels = view.pixels.copy()
        np.rot90(pixels, int(rng.integers(4)))[: len(pixels) // 2] = True
        covered.append(Stimulus(view.name, pixels))
    return views, participant.probe(covered)


@protocol.measure("accuracy, trained view half hidden", conditions=WITH_GLYPHS)
def accuracy_half_hidden(participant: Participant) -> float:
    return accuracy(participant, _half_hidden(participant)[1])


@protocol.measure("completion", axes=["view", "stage", "row", "col"], conditions=WITH_PARTS)
def completion(participant: Participant) -> Array:
    """(class, stage, row, col): the view, the view half hidden, and the percept of that."""
    percept = partial(retina_of(participant).percept, participant.weights("feedforward"))
    pairs = zip(*_half_hidden(participant), strict=True)
    return np.array(
        [[view.pixels, trial.stimulus.pixels, percept(trial["active"])] for view, trial in pairs]
    )


@protocol.measure("its percept's overlap with the whole", conditions=WITH_PARTS)
def completion_overlap(participant: Participant) -> float:
    views, _, seen = completion(participant).swapaxes(0, 1)
    return float(jaccard(views > 0, seen >= PERCEIVED_FROM).mean())


@protocol.claim(
    "beats-pixels",
    "Accuracy on unseen samples is at least 15 points above the attractor's on raw pixels.",
    source="ours",
    conditions=["main", "no-feedback", "digits"],
)
def beats_pixels(participant: Participant) -> bool:
    assert participant.partner
    margin = accuracy(participant) - accuracy(participant.partner)
    return round(margin, 9) >= LEAST_MARGIN


protocol.show(figures.completion, figures.unit_weights)

if __name__ == "__main__":
    protocol.main()
