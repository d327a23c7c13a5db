"""What the search needs of a circuit or a rival."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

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


def biases(categories: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The first category's is 1."""
    fitted = categories[1:] if len(categories) <= MOST_BIASED else ()
    return {BIAS + label: BIAS_RANGE for label in fitted}


class Tuned(NamedTuple):
    """A model with values for its parameters."""

    outputs: Callable[[Person], Array]  # (sample, trial, category), from before each lesson
    choose: Callable[[Array], Array]


class Model(ABC):
    name: str
    ranges: dict[str, Range]
    first_guess: Values
    choosing: frozenset[str] = frozenset(CHOOSING)
    samples = 1
    neighbours: Sequence[Neighbours] = ()  # of the files that define it

    @abstractmethod
    def tuned(self, values: Values) -> Tuned: ...

    def only_chooses(self, name: str) -> bool:
        """Whether `outputs` does without this parameter."""
        return name in self.choosing or name.startswith(BIAS)

    def values(self, places: Array) -> Values:
        pairs = zip(self.ranges.items(), places, strict=True)
        return {name: span.value(place) for (name, span), place in pairs}


class Predictor:
    """Keeps the outputs of the first of the latest points, which the next call often needs."""

    def __init__(self, model: Model, people: Sequence[Person]) -> None:
        self._model, self._people = model, people
        self._kept: list[dict[tuple[float, ...], Array]] = [{} for _ in people]

    def __call__(self, points: Sequence[Values]) -> list[Array]:
        """For each person, the probabilities as (point, answered trial, category)."""
        model, predicted = self._model, []
        keys = [tuple(v for n, v in p.items() if not model.only_chooses(n)) for p in points]
        tuned = [model.tuned(each) for each in points]
        for place, person in enumerate(self._people):
            known, shares = self._kept[place], []
            with np.errstate(all="ignore"):
                for key, each in zip(keys, tuned, strict=True):
                    if key not in known:
                        known[key] = each.outputs(person)[:, person.answered]
                    shares.append(each.choose(known[key]))
            self._kept[place], own = {keys[0]: known[keys[0]]}, np.array(shares)
            own[~np.isfinite(own)] = 1 / own.shape[-1]  # a model that has run away guesses
            predicted.append(np.maximum(own.mean(axis=1), LEAST_PROBABILITY))
        return predicted

    def losses(self, points: Sequence[Values]) -> Array:
        """(person, point): the negative log likelihood of all their responses."""
        pairs = zip(self._people, self(points), strict=True)
        return np.array([each.loss(p) for each, p in pairs])
