"""Labelled pictures for classification: moved glyphs, and handwritten digits."""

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
    return stimuli.noisy(Stimulus(name, pixels), NOISE, rng).named(name)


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


def accuracy(participant: Participant, trials: list[Trial] | None = None) -> float:
    trials = trials or participant.trials("unseen")
    return float(np.mean([trial.choice == trial.stimulus.name for trial in trials]))


def accuracy_at_new_moves(participant: Participant) -> float:
    trials = participant.trials("unseen")
    return accuracy(participant, [t for at, t in enumerate(trials) if at % len(MOVES) < NEW_MOVES])


def nearest_neighbour(participant: Participant) -> float:
    """A yardstick that stores every training sample; no circuit is involved."""
    trained, tested = (participant.history[phase].stimuli for phase in ("concepts", "unseen"))
    known, asked = (pixels_of(group).reshape(len(group), -1) * 1.0 for group in (trained, tested))
    nearest = (known.sum(axis=1) - 2 * asked @ known.T).argmin(axis=1)
    pairs = zip(nearest, tested, strict=True)
    return float(np.mean([trained[index].name == sample.name for index, sample in pairs]))


def _half_hidden(participant: Participant) -> tuple[list[Stimulus], list[Trial]]:
    """One trained view of each class, and the responses to it with a random half covered."""
    views = list({view.name: view for view in participant.history["concepts"].stimuli}.values())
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
