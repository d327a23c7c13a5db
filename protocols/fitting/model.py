"""What a fit needs of a circuit or a rival."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.neighbours import Neighbours
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import Range

Values = dict[str, float]
LEAST_PROBABILITY = 1e-9
BIAS, BIAS_RANGE, MOST_BIASED = "bias.", (0.1, 10), 8
CHOOSING = {
    "gamma": (0.2, 20),
    "baseline": (1e-5, 50),
    "temperature": (0.005, 5),
    "lapse": (0, 0.5),
}
JUDGING = {"same_criterion": (0, 1), "same_noise": (0.01, 1)}  # of same-or-different pairs
OF_RULES = {
    "ratio": ("gamma", "baseline"),
    "softmax": ("temperature", "lapse"),
    "most-active": ("lapse",),
}


def biases(categories: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The ranges of the categories' biases. The first category's is 1."""
    fitted = categories[1:] if len(categories) <= MOST_BIASED else ()
    return {BIAS + label: BIAS_RANGE for label in fitted}


def of_the_eye(size: int) -> dict[str, tuple[float, float]]:
    """The ranges of the retina's parameters."""
    return {"blur": (0, size / 5), "centring": (0, 1)}


class Model(ABC):
    """A model of responses. A point has a place from 0 to 1 in each of its `ranges`."""

    name: str
    ranges: dict[str, Range]
    first_guess: Values
    form: Mapping[str, str] = {}  # the settings that are no numbers, where several are tried
    slow: Sequence[str] = ()  # parameters whose new values take work that points can share
    rebuilding: Sequence[str] = ()  # those of them for which each new value needs a new build
    samples = 1
    neighbours: Sequence[Neighbours] = ()  # of the files that define it

    @abstractmethod
    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        """Probabilities as (point, trial, category). The points agree in the `slow` parameters."""

    def values(self, points: Array) -> list[Values]:
        """The parameters' values at each point."""
        pairs = zip(self.ranges.items(), points.T, strict=True)
        columns = {name: span.values(places).tolist() for (name, span), places in pairs}
        return [{name: own[row] for name, own in columns.items()} for row in range(len(points))]

    def point(self, values: Values) -> Array:
        """The point of some `values`, with the first guess for the others."""
        values = self.first_guess | values
        return np.array([span.place(values[name]) for name, span in self.ranges.items()])

    def probabilities(self, person: Person, points: Sequence[Values]) -> Array:
        """As (point, answered trial, category)."""
        alike: dict[tuple[float, ...], list[int]] = {}
        for number, values in enumerate(points):
            alike.setdefault(tuple(values[name] for name in self.slow), []).append(number)
        shares = np.empty((len(points), *person.lessons.shape))
        with np.errstate(all="ignore"):
            for numbers in alike.values():
                shares[numbers] = self.replay(person, [points[number] for number in numbers])
        shares = shares[:, person.answered]
        shares[~np.isfinite(shares)] = 1 / shares.shape[-1]  # a model that has run away guesses
        return np.maximum(shares, LEAST_PROBABILITY)

    def losses(self, person: Person, points: Array) -> Array:
        """At each point, the negative log likelihood of all the person's responses."""
        return person.loss(self.probabilities(person, self.values(points)))
