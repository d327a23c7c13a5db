"""Fits several models to the same people, all in the same way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from perceptlab.circuits import Array
from perceptlab.circuits.choice import sampled
from perceptlab.protocols.fitting.estimates import Estimate, estimates
from perceptlab.protocols.fitting.inference import Design, Inferred, infer
from perceptlab.protocols.fitting.model import Model, Values
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.search import Optimum, Surface, search
from perceptlab.protocols.fitting.stages import Stages

DRAWS, PREDICTING_DRAWS = 2000, 8


@dataclass(frozen=True, eq=False)
class Fitted:
    inferred: Inferred
    optima: list[Optimum]  # one for a group, or else one for each person

    @property
    def model(self) -> Model:
        return self.inferred.model

    @property
    def people(self) -> list[Person]:
        return self.inferred.design.study.people

    @property
    def is_settled(self) -> bool:
        return self.inferred.is_settled and all(optimum.is_settled for optimum in self.optima)

    def _optimum(self, person: int) -> Array:
        return self.optima[0 if self.inferred.design.is_group else person].point

    @cached_property
    def losses(self) -> Array:
        """Of each person, at the optimum."""
        people = enumerate(self.people)
        return np.concatenate([self.model.losses([own], self._optimum(n)) for n, own in people])

    @property
    def bic(self) -> float:
        counts = [len(person.answered) for person in self.people]
        sizes = sum(counts) if self.inferred.design.is_group else counts
        return float(2 * self.losses.sum() + len(self.model.ranges) * np.log(sizes).sum())

    def estimates(self, person: int) -> Iterator[Estimate]:
        """Those of the group, or if there is none, of the `person`.

        Where one set of values serves, they are the best set. Medians need not fit well together.
        """
        inferred, best = self.inferred, self._optimum(person)
        if not inferred.posterior:
            return estimates(self.model, inferred.drawn(person, DRAWS), best, is_best=True)
        means = inferred.posterior.means.mean(axis=1)
        return estimates(self.model, ndtr(means), best, is_best=inferred.seems_alike)

    def values(self, person: int) -> Values:
        return {found.parameter: found.estimate for found in self.estimates(person)}

    def predictions(self) -> Iterator[Array]:
        """For each part of the study, (answered trial, category) under that part's own values."""
        for number, part in enumerate(self.inferred.design.study.parts):
            points = self.inferred.drawn(number, PREDICTING_DRAWS)
            yield self.model.probabilities(part.person, self.model.values(points)).mean(axis=0)


def compare(models: Sequence[Model], design: Design, starts: int, stages: Stages) -> list[Fitted]:
    """One fit for each name among the `models`."""
    return searched(infer(models, design, stages), starts, stages)


def searched(accounts: Sequence[Inferred], starts: int, stages: Stages) -> list[Fitted]:
    """Each of the `accounts` of one study, with its optimum."""
    design, people = accounts[0].design, accounts[0].design.study.people
    groups = [people] if design.is_group else [[person] for person in people]
    surfaces = {
        (inferred, number): (Surface(inferred.model, group), _likely(inferred, number))
        for inferred in accounts
        for number, group in enumerate(groups)
        if inferred.samples
    }
    optima, unfitted = search(surfaces, starts, design.seed, stages), Optimum(np.empty(0), True)
    return [
        Fitted(inferred, [optima.get((inferred, n), unfitted) for n in range(len(groups))])
        for inferred in accounts
    ]


def _likely(inferred: Inferred, person: int) -> Array:
    """The group's centre, or else the best point in the `person`'s sample."""
    if inferred.posterior:
        return np.asarray(ndtr(np.median(inferred.posterior.means, axis=(0, 1))))
    sample = inferred.samples[person]
    return np.asarray(ndtr(sample.positions[sample.likelihoods.argmax()]))


def answering(
    model: Model, people: Sequence[Person], values: Sequence[Values], seed: int | list[int]
) -> list[Person]:
    """The same people on the same trials, with the model's responses under each one's values."""
    rng, simulated = np.random.default_rng(seed), []
    for person, own in zip(people, values, strict=True):
        responses = person.responses.copy()
        responses[person.answered] = sampled(model.probabilities(person, [own])[0], rng)
        simulated.append(replace(person, responses=responses))
    return simulated
