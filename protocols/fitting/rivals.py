"""The field's standard models, in NumPy. They get the circuit's retina, or feature columns."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.choice import ChoiceRule, probabilities
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols.fitting.circuit_model import (
    EYES,
    OF_RULES,
    Eye,
    eye_of,
    of_the_eye,
    projected,
)
from perceptlab.protocols.fitting.model import BIAS, CHOOSING, Model, Tuned, Values, biases
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import ranges_of

STRETCH = 512  # trials that are compared with the exemplars at once
MOST_WEIGHTED = 8  # features
GUESSES = {"blur": 0, "centring": 0, "sensitivity": 5, "metric": 1, "gamma": 1.5, "baseline": 0.1}
GUESSES |= {"rate": 0.05, "attention_rate": 0.01, "temperature": 0.5, "lapse": 0.02}


@lru_cache(maxsize=EYES)
def _codes(person: Person, eye: Eye) -> Array:
    """(dimension, item, value). Of the retina's fields, or without an eye, of the features."""
    if not eye:
        return person.features.swapaxes(0, 1)
    images = person.images
    like = Wholes(size=images.shape[1], channels=3 if images.ndim > 3 else 1)
    inputs = like.encode(projected(person, eye))
    fields = inputs.reshape(len(images), like.retina.fields, -1).swapaxes(0, 1)
    # Far from any ink a blur leaves numbers so small that single precision would crawl.
    return np.where(fields > 1e-12, fields, 0).astype(np.float32, order="C")


def _apart(some: Array, others: Array) -> Array:
    """Euclidean distances between the rows of the last two axes."""
    if some.shape[-1] == 1:
        return np.asarray(np.abs(some - others.swapaxes(-1, -2)))
    squares = some @ (-2 * others).swapaxes(-1, -2)
    own = (some**2).sum(axis=-1)[..., None]
    squares += own * np.float32(1 - 1e-5)  # so that rounding leaves a picture at 0 from itself
    squares += (others**2).sum(axis=-1)[..., None, :]
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


@lru_cache(maxsize=2)
def _taught(person: Person) -> Array:
    return np.unique(person.order[person.lessons.any(axis=1)])


@lru_cache(maxsize=EYES)
def _mismatches(person: Person, eye: Eye, start: int, is_joined: bool) -> Array:
    """(dimension, trial of a stretch, exemplar). Joined, the whole retina is one dimension."""
    codes = _codes(person, eye)
    if is_joined:
        codes = codes.swapaxes(0, 1).reshape(1, codes.shape[1], -1)
    return _apart(codes[:, person.order[start : start + STRETCH]], codes[:, _taught(person)])


def _stretches(person: Person) -> Iterator[slice]:
    return (slice(at, at + STRETCH) for at in range(0, len(person.order), STRETCH))


class Guessing(Model):
    name = "guessing"

    def __init__(self, *_: Any) -> None:
        self.ranges, self.first_guess = {}, {}

    def tuned(self, values: Values) -> Tuned:
        return Tuned(lambda person: np.zeros((1, *person.lessons.shape)), probabilities)


class Rival(Model):
    rule: ClassVar[ChoiceRule] = "ratio"
    rates: ClassVar[dict[str, tuple[float, float]]] = {}

    def __init__(self, size: int, features: Sequence[str], categories: Sequence[str]) -> None:
        spans: dict[str, Any] = {"sensitivity": (0.1, 300), **self.rates}
        if features and not self.rates:
            spans["metric"] = 1, 2
            # The last feature's weight is 1.
            weighted = features[:-1] if len(features) <= MOST_WEIGHTED else ()
            spans |= {f"weight.{name}": (0.01, 100) for name in weighted}
        spans |= {name: CHOOSING[name] for name in OF_RULES[self.rule]}
        spans |= {} if features else of_the_eye(size)
        self.ranges = ranges_of(spans | biases(categories))
        self.first_guess = {name: GUESSES.get(name, 1) for name in self.ranges}

    def tuned(self, values: Values) -> Tuned:
        choosing: dict[str, Any] = {name: values[name] for name in OF_RULES[self.rule]}
        if others := [value for name, value in values.items() if name.startswith(BIAS)]:
            choosing["bias"] = 1, *others
        choose = partial(probabilities, rule=self.rule, **choosing)
        return Tuned(lambda person: self.outputs(person, values)[None], choose)

    @abstractmethod
    def outputs(self, person: Person, values: Values) -> Array: ...

    @staticmethod
    def similarity(mismatches: Array, values: Values) -> Array:
        """Falls exponentially with a weighted Minkowski distance over the first axis."""
        weights = [value for name, value in values.items() if name.startswith("weight.")]
        shares = np.array([*weights, 1] if weights else np.ones(len(mismatches)), np.float32)
        power = values.get("metric", 1)
        scaled = shares / shares.sum() * len(shares) ** (power / 2)
        distance = np.tensordot(scaled, mismatches**power, 1) ** (1 / power)
        return np.asarray(np.exp(-values["sensitivity"] * distance.astype(float)))


class Prototype(Rival):
    """Similarity to the mean of all that each category has been taught so far."""

    name = "prototype"

    def outputs(self, person: Person, values: Values) -> Array:
        codes, lessons = _codes(person, eye_of(values)).swapaxes(0, 1), person.lessons
        shown = codes.reshape(len(codes), 1, -1) if "blur" in values else codes
        shown, out = shown[person.order], np.zeros(lessons.shape)
        for category, teaches in enumerate(lessons.T > 0):
            if teaches.any():
                counts = np.arange(1, teaches.sum() + 1, dtype=np.float32)[:, None, None]
                means, before = shown[teaches].cumsum(axis=0) / counts, teaches.cumsum() - teaches
                apart = shown - means[before - 1]
                distances = np.sqrt(np.einsum("tdv,tdv->dt", apart, apart))
                out[:, category] = self.similarity(distances, values) * (before > 0)
        return out


class Exemplar(Rival):
    """Summed similarity to every earlier lesson: the generalised context model (Nosofsky, 1986)."""

    name = "exemplar"

    def outputs(self, person: Person, values: Values) -> Array:
        taught, out = _taught(person), np.zeros_like(person.lessons)
        counts = np.zeros((len(taught), out.shape[1]))
        for trials in _stretches(person) if len(taught) else ():
            apart = _mismatches(person, eye_of(values), trials.start, "blur" in values)
            alike, lessons = self.similarity(apart, values), person.lessons[trials]
            stored = np.searchsorted(taught, person.order[trials]).clip(max=len(taught) - 1)
            out[trials] = alike @ counts + np.tril(alike[:, stored], -1) @ lessons
            np.add.at(counts, stored, lessons)
        return out


class Alcove(Rival):
    """Kruschke (1992): a node for each exemplar, with learned attention and output weights."""

    name = "alcove"
    rule = "softmax"
    rates: ClassVar[dict[str, tuple[float, float]]] = {"rate": (1e-4, 1), "attention_rate": (0, 1)}

    def outputs(self, person: Person, values: Values) -> Array:
        eye, rate, lessons = eye_of(values), values["rate"], person.lessons
        count, out = len(_codes(person, eye)), np.zeros_like(lessons)
        gain = values["sensitivity"] * count**0.5
        steepness = np.full(count, -gain / count, np.float32)  # attention times minus the gain
        pull = values["attention_rate"] * gain**2 / count
        weights, targets = np.zeros((out.shape[1], len(_taught(person)))), 2 * lessons - 1
        for trials in _stretches(person):
            mismatches = _mismatches(person, eye, trials.start, False).swapaxes(0, 1)
            rows: Any = mismatches, targets[trials], out[trials], lessons[trials].any(axis=1)
            for apart, target, own, teaches in zip(*rows, strict=True):
                active = np.exp(steepness @ apart, dtype=float)
                np.dot(weights, active, out=own)
                if teaches:
                    error = target * np.maximum(1 - target * own, 0)
                    blame = (error @ weights * active).astype(np.float32)
                    np.minimum(steepness + pull * (apart @ blame), 0, out=steepness)
                    weights += (rate * error)[:, None] * active
        return out


RIVAL_MODELS = {each.name: each for each in (Guessing, Prototype, Exemplar, Alcove)}
