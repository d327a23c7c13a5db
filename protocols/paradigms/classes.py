"""Labelled pictures for classification: moved glyphs, and handwritten digits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.glyph_sets import read_glyphs
from perceptlab.protocols.paradigms.percepts import retina_of
from perceptlab.protocols.results.overlap import jaccard
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of

REACH = 2  # pixels that a glyph moves in each direction
MOVES = list(product(range(-REACH, REACH + 1), repeat=2))
NEW_MOVES, NOISE = 5, 0.01
DIGITS_TRAINED, DIGITS_TESTED, DIGIT_INK = 50, 10, 8  # per class; ink from this grey level of 16
PERCEIVED_FROM = 0.4
Split = tuple[list[Stimulus], list[Stimulus]]


class Classes(ABC):
    """Each participant has a split of their own. A stimulus is named after its class."""

    @abstractmethod
    def split(self, rng: np.random.Generator) -> Split:
        """The training and the test samples; the order of classes is the same for everyone."""


@dataclass(frozen=True)
class Glyphs(Classes):
    glyphs: tuple[Stimulus, ...]

    def split(self, rng: np.random.Generator) -> Split:
        """Tests cover every move with fresh noise; each class's first five are never trained."""
        trained, tested = [], []
        for glyph in self.glyphs:
            framed = np.pad(glyph.pixels, REACH)
            moved = [np.roll(framed, MOVES[at], (0, 1)) for at in rng.permutation(len(MOVES))]
            trained += [_noisy(glyph.name, each, rng) for each in moved[NEW_MOVES:]]
            tested += [_noisy(glyph.name, each, rng) for each in moved]
        return trained, tested


def _noisy(name: str, pixels: Array, rng: np.random.Generator) -> Stimulus:
    return stimuli.noisy(Stimulus(name, pixels), NOISE, rng).named(name)


@dataclass(frozen=True)
class Digits(Classes):
    images: Array  # all different
    digits: Array

    def split(self, rng: np.random.Generator) -> Split:
        trained, tested = [], []
        for digit in range(10):
            chosen = rng.permutation(self.images[self.digits == digit])
            samples = [
                Stimulus(str(digit), each) for each in chosen[: DIGITS_TRAINED + DIGITS_TESTED]
            ]
            trained += samples[:DIGITS_TRAINED]
            tested += samples[DIGITS_TRAINED:]
        return trained, tested


def read_classes(setup: Setup) -> Classes:
    if setup["data"] == "glyphs":
        return Glyphs(read_glyphs(setup, "glyphs"))
    if setup["data"] != "digits":
        raise ProtocolError(f"data is glyphs or digits, not {setup['data']!r}.")
    from sklearn.datasets import load_digits

    data = load_digits()
    images, first = np.unique(data.images >= DIGIT_INK, axis=0, return_index=True)
    return Digits(images, data.target[first])


def _is_correct(trial: Trial) -> bool:
    return trial.choice == trial.stimulus.name


def accuracy(participant: Participant, trials: list[Trial] | None = None) -> float:
    trials = trials or participant.trials("unseen")
    return float(np.mean([_is_correct(trial) for trial in trials]))


def accuracy_at_new_moves(participant: Participant) -> float:
    trials = participant.trials("unseen")
    return accuracy(participant, [t for at, t in enumerate(trials) if at % len(MOVES) < NEW_MOVES])


def nearest_neighbour(participant: Participant) -> float:
    """A yardstick that stores every training sample; no circuit is involved."""
    trained, tested = (participant.history[phase].stimuli for phase in ("concepts", "unseen"))
    known, asked = (pixels_of(each).reshape(len(each), -1) * 1.0 for each in (trained, tested))
    nearest = (known.sum(axis=1) - 2 * asked @ known.T).argmin(axis=1)
    return float(
        np.mean([trained[at].name == each.name for at, each in zip(nearest, tested, strict=True)])
    )


def _half_hidden(participant: Participant) -> tuple[list[Stimulus], list[Trial]]:
    """One trained view of each class, and the responses to it with a random half covered."""
    views = list({each.name: each for each in participant.history["concepts"].stimuli}.values())
    rng, covered = participant.rng("occluder"), []
    for view in views:
        pixels = view.pixels.copy()
        np.rot90(pixels, int(rng.integers(4)))[: len(pixels) // 2] = True
        covered.append(Stimulus(view.name, pixels))
    return views, participant.probe(covered)


def accuracy_half_hidden(participant: Participant) -> float:
    return accuracy(participant, _half_hidden(participant)[1])


def completion(participant: Participant) -> Array:
    """(class, stage, row, col): the view, the view half hidden, and the percept of that."""
    percept = partial(retina_of(participant).percept, participant.weights("feedforward"))
    pairs = zip(*_half_hidden(participant), strict=True)
    return np.array(
        [[view.pixels, trial.stimulus.pixels, percept(trial["active"])] for view, trial in pairs]
    )


def completion_overlap(participant: Participant) -> float:
    views, _, seen = completion(participant).swapaxes(0, 1)
    return float(jaccard(views > 0, seen >= PERCEIVED_FROM).mean())
