"""The baselines as models of responses. They get the circuit's retina, or feature columns."""

from collections.abc import Sequence

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.baselines import Alcove, Baseline, Exemplar, Prototype
from perceptlab.circuits.retina import through_the_eye
from perceptlab.protocols.fitting.model import CHOOSING, OF_RULES, Model, Values, biases, of_the_eye
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import ranges_of

BASELINES = {kind.kind(): kind for kind in (Prototype, Exemplar, Alcove)}
MOST_WEIGHTED = 8  # features
GUESSES = {"gamma": 1.5, "baseline": 0.1, "lapse": 0.02}


class Guessing(Model):
    name = "guessing"

    def __init__(self, categories: Sequence[str] = ()) -> None:
        self.ranges, self.first_guess, self.categories = {}, {}, categories

    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        shares = np.ones((len(points), 1, *person.lessons.shape))
        if person.pairs.any():
            shares *= person.on_offer(self.categories)
        return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


class Rival(Model):
    def __init__(
        self, kind: type[Baseline], size: int, features: Sequence[str], categories: Sequence[str]
    ) -> None:
        unbiased = dict.fromkeys(categories, 1.0)
        self.baseline = kind(size=size, features=dict.fromkeys(features, 1), bias=unbiased)
        self.name, self.chooser = kind.kind(), self.baseline
        spans = dict(kind.free)
        if features and "metric" in kind.model_fields:
            spans["metric"] = 1, 2
            # The last feature's weight is 1.
            weighted = features[:-1] if len(features) <= MOST_WEIGHTED else ()
            spans |= {f"weight.{name}": (0.01, 100) for name in weighted}
        spans |= {name: CHOOSING[name] for name in OF_RULES[self.baseline.choice]}
        eye = {} if features else of_the_eye(size)
        self.ranges, self.slow = ranges_of(spans | eye | biases(categories)), [*eye]
        guesses = self.baseline.flattened() | GUESSES
        self.first_guess = {name: guesses.get(name, 1) for name in self.ranges}

    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        codes = self._codes(person, points[0])
        return self.baseline.replay(codes, person.order, person.lessons, points)[:, None]

    def _codes(self, person: Person, values: Values) -> Array:
        """The stimuli as (item, dimension, value)."""
        if self.baseline.features:
            return person.features
        images = through_the_eye(person.images, values["blur"], values["centring"])
        return self.baseline.changed({"channels": 3 if images.ndim > 3 else 1}).coded(images)
