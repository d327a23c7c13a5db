"""Fits several models to the same people, and scores them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.choice import sampled
from perceptlab.circuits.neighbours import importable
from perceptlab.protocols.fitting.model import Model, Predictor, Values
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.search import best_starts, climb, screen, screen_points
from perceptlab.protocols.fitting.stages import Stages
from perceptlab.protocols.report.words import counted

Who = tuple[int, ...]  # places among the people
SCREENED_TOGETHER, Z, AT_A_BOUND = 10, 1.96, 0.01


class Estimate(NamedTuple):
    parameter: str
    estimate: float
    ci_low: float
    ci_high: float
    warning: str


@dataclass(eq=False)
class Fitted:
    model: Model
    people: Sequence[Person]
    optima: dict[Who, dict[str, Any]]  # of the whole group, or of each person
    held_out: Array  # each person's loss under the values that were fitted without them

    def values(self, who: Who) -> Values:
        return self.model.values(self.optima[who]["places"])

    @cached_property
    def predictions(self) -> list[Array]:
        """For each person, (answered trial, category)."""
        groups = ((self.values(who), [self.people[at] for at in who]) for who in self.optima)
        with importable(*self.model.neighbours):
            return [p[0] for values, own in groups for p in Predictor(self.model, own)([values])]

    @cached_property
    def losses(self) -> Array:
        pairs = zip(self.people, self.predictions, strict=True)
        return np.array([person.loss(shares) for person, shares in pairs])

    @property
    def bic(self) -> float:
        counts = (sum(len(self.people[at].answered) for at in who) for who in self.optima)
        return float(2 * self.losses.sum() + len(self.model.ranges) * sum(map(math.log, counts)))

    def estimates(self, who: Who) -> Iterator[Estimate]:
        found = self.optima[who]
        own = zip(self.model.ranges.items(), found["places"], found["errors"], strict=True)
        for (name, span), place, error in own:
            ends = span.interval(place, Z * error)
            warnings = {
                "at a bound": min(place, 1 - place) < AT_A_BOUND,
                "not identified": ends is None,
                "not converged": not found["has_converged"],
            }
            low, high = ends or (span.low, span.high)
            yield Estimate(
                name, span.value(place), low, high, "; ".join(filter(warnings.get, warnings))
            )


def _stratified(people: Sequence[Person], folds: int, seed: int) -> list[Who]:
    """People differ widely, so each fold gets its share of good and poor learners."""
    ranked, rng = (
        np.argsort([each.accuracy for each in people], kind="stable"),
        np.random.default_rng(seed),
    )
    dealt = np.concatenate(
        [rng.permutation(ranked[at : at + folds]) for at in range(0, len(people), folds)]
    )
    return [tuple(dealt[fold::folds].tolist()) for fold in range(folds)]


def compare(
    models: Sequence[Model],
    people: Sequence[Person],
    options: FitOptions,
    stages: Stages,
    label: str,
) -> list[Fitted]:
    """Held-out people play no part in a fold's fit, not even in where it starts."""
    everyone, folds = tuple(range(len(people))), options.folds or 1
    groups = [(at,) for at in everyone] if options.per_person else [everyone]
    left_out = _stratified(people, folds, options.seed) if folds > 1 else []
    trained = [tuple(at for at in everyone if at not in own) for own in left_out]
    starts = dict.fromkeys(trained, max(1, options.starts // 2))
    starts |= dict.fromkeys(groups, options.starts)

    def chosen(who: Sequence[int]) -> list[Person]:
        return [people[at] for at in who]

    label += f" from {counted(options.starts, 'start')}"
    points = {m: screen_points(m, options.starts, options.seed) for m in models if m.ranges}
    screening = {
        (model, at): partial(screen, model, people[at : at + SCREENED_TOGETHER], own)
        for model, own in points.items()
        for at in everyone[::SCREENED_TOGETHER]
    }
    screened = stages.results(f"{label}, screening", screening)
    climbing = {}
    for model, own in points.items():
        losses = np.concatenate([each for (m, _), each in screened.items() if m is model])
        for who, count in starts.items():
            for number, start in enumerate(best_starts(own, losses[[*who]], count)):
                climbing[model, who, number] = partial(climb, model, chosen(who), start)
    best: dict[tuple[Model, Who], dict[str, Any]] = {}
    for (model, who, _), found in stages.results(f"{label}, searching", climbing).items():
        best[model, who] = min(best.get((model, who), found), found, key=lambda each: each["loss"])

    fitted = []
    for model in models:
        optima = {who: best.get((model, who), {"places": [], "errors": []}) for who in starts}
        held_out = np.full(len(people), np.nan)
        for others, who in zip(left_out, trained, strict=True):
            values = model.values(optima[who]["places"])
            with importable(*model.neighbours):
                held_out[[*others]] = Predictor(model, chosen(others)).losses([values])[:, 0]
        fitted.append(Fitted(model, people, {who: optima[who] for who in groups}, held_out))
    return fitted


def answering(people: Sequence[Person], predictions: Sequence[Array], seed: Any) -> list[Person]:
    """The same people on the same trials, with responses drawn from a model's probabilities."""
    rng, simulated = np.random.default_rng(seed), []
    for person, shares in zip(people, predictions, strict=True):
        responses = person.responses.copy()
        responses[person.answered] = sampled(shares, rng)
        simulated.append(replace(person, responses=responses))
    return simulated
