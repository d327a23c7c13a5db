"""What a fit needs of a circuit or a rival."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from perceptlab.circuits import Array, Classifier
from perceptlab.circuits.choice import probabilities
from perceptlab.circuits.neighbours import Neighbours
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import Range

Values = dict[str, float]
Key = tuple[float, ...]
ChoiceRule = Callable[[Array], Array]
LEAST_PROBABILITY = 1e-9
AT_ONCE = 50_000  # probabilities, which then stay in the processor's cache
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


def is_of_choice(name: str) -> bool:
    """Whether a parameter belongs to the rule that turns outputs into an answer."""
    return name in CHOOSING or name.startswith(BIAS)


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
    # Its choice rule turns the outputs of a replay into probabilities, and has no effect on them.
    # Without one, a replay gives the probabilities itself.
    chooser: Classifier | None = None
    samples = 1  # runs, whose probabilities are averaged
    neighbours: Sequence[Neighbours] = ()  # of the files that define it

    @abstractmethod
    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        """Outputs as (point, run, trial, category). The points agree in the `slow` parameters."""

    @property
    def choosing(self) -> list[str]:
        """The parameters whose new values need no new replay."""
        return [name for name in self.ranges if self.chooser and is_of_choice(name)]

    def values(self, points: Array) -> list[Values]:
        """The parameters' values at each point."""
        pairs = zip(self.ranges.items(), points.T, strict=True)
        columns = {name: span.values(places).tolist() for (name, span), places in pairs}
        return [{name: own[row] for name, own in columns.items()} for row in range(len(points))]

    def point(self, values: Values) -> Array:
        """The point of some `values`, with the first guess for the others."""
        values = self.first_guess | values
        return np.array([span.place(values[name]) for name, span in self.ranges.items()])

    def predictions(self, people: Sequence[Person], points: Sequence[Values]) -> Iterator[Array]:
        """For each person, probabilities as (point, answered trial, category)."""
        rule = self._rule({name: np.array([own[name] for own in points]) for name in self.choosing})
        for person in people:
            yield _over_runs(rule, self._outputs(person, points))

    def probabilities(self, person: Person, points: Sequence[Values]) -> Array:
        """The predictions for one person."""
        return next(self.predictions([person], points))

    def losses(self, people: Sequence[Person], point: Array) -> Array:
        """At one point, the negative log likelihood of each person's responses."""
        predicted = zip(people, self.predictions(people, self.values(point[None])), strict=True)
        return np.array([person.loss(shares[0]) for person, shares in predicted])

    def losses_by_row(self, person: Person, rows: Array) -> Array:
        """One person's as (row, point), for `rows` of points that differ only in `choosing`."""
        pairs = zip(self.ranges.items(), np.moveaxis(rows, 2, 0), strict=True)
        choices = {name: span.values(own) for (name, span), own in pairs if name in self.choosing}
        outputs = self._outputs(person, self.values(rows[:, 0]))[:, None]
        losses, count = np.empty(rows.shape[:2]), 1 + AT_ONCE // (rows.shape[1] * outputs[0].size)
        for some in (slice(start, start + count) for start in range(0, len(rows), count)):
            rule = self._rule({name: values[some] for name, values in choices.items()})
            losses[some] = person.loss(_over_runs(rule, outputs[some]))
        return losses

    def _outputs(self, person: Person, points: Sequence[Values]) -> Array:
        """As (point, run, answered trial, category). Points share whatever work they can."""
        learning = self.ranges.keys() - self.choosing
        keys = [tuple(values[name] for name in learning) for values in points]
        alike: dict[Key, dict[Key, Values]] = {}
        for key, values in zip(keys, points, strict=True):
            alike.setdefault(tuple(values[name] for name in self.slow), {})[key] = values
        replayed: dict[Key, Array] = {}
        with np.errstate(all="ignore"):
            for own in alike.values():
                replayed |= zip(own, self.replay(person, [*own.values()]), strict=True)
        # With the trials side by side in memory, sums over categories are much quicker.
        by_trial = np.array([replayed[key].swapaxes(1, 2) for key in keys])
        return by_trial.take(person.answered, axis=3).swapaxes(2, 3)

    def _rule(self, choices: Mapping[str, Array]) -> ChoiceRule:
        """From outputs to probabilities, with one of the values in `choices` for each point."""
        if not self.chooser:
            return np.asarray
        given = {name: values[..., None, None, None] for name, values in choices.items()}
        numbers = {name: given.get(name, getattr(self.chooser, name)) for name in CHOOSING}
        odds = [given.get(BIAS + label, [value]) for label, value in self.chooser.bias.items()]
        bias = np.concatenate(np.broadcast_arrays(*odds), axis=-1) if odds else ()
        return partial(probabilities, rule=self.chooser.choice, bias=bias, **numbers)


def _over_runs(rule: ChoiceRule, outputs: Array) -> Array:
    """The mean of the probabilities that the `rule` gives in each run."""
    with np.errstate(all="ignore"):
        shares = rule(outputs).sum(axis=-3) / outputs.shape[-3]
    shares[~np.isfinite(shares)] = 1 / shares.shape[-1]  # a model that has run away guesses
    return np.asarray(np.maximum(shares, LEAST_PROBABILITY))
