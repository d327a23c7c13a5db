"""Maximum likelihood with one set of values for all: climbs from some starts, and then hops."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import lsq_linear
from scipy.stats import qmc

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.model import Model, is_of_choice
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.stages import Stages
from perceptlab.protocols.report.words import counted, grouped

Key = TypeVar("Key", bound=Hashable)
MOST_STEPS, MOST_ROUNDS, QUIET_ROUNDS = 40, 5, 2
SMOOTH, AGREED = 0.7, 0.6  # shares of the climbs that end at the optimum
NEGLIGIBLE = 0.02  # a gain in log likelihood at which a climb ends
SAME = 0.5  # in log likelihood: two climbs that end so close have found the same optimum
STEP, ROUGH_STEP = 0.002, 0.02  # of a finite difference, as shares of a range
FIRST_REACH, LEAST_REACH = 0.2, 1e-3  # of a step, as shares of a range
MARGIN = 0.05  # a start keeps so far from a bound, where a slope often vanishes
SCOUTED = 2000  # responses: in a study with many more, so many are enough to look for optima in
PATIENCE = 8  # steps: a climb ends if at its pace it would not catch up within so many


class Climb(NamedTuple):
    loss: float
    point: list[float]


class Optimum(NamedTuple):
    point: Array
    is_settled: bool


class Surface:
    """A model's loss on some people, over the unit cube."""

    def __init__(self, model: Model, people: Sequence[Person]) -> None:
        self.model, self._people = model, people
        step = STEP if model.samples == 1 else ROUGH_STEP
        self._steps = np.array([max(step, span.least_step) for span in model.ranges.values()])

    def of_a_few(self, least: int) -> "Surface":
        """Of at `least` so many people, from the poorest learner to the best, or else of all."""
        responses = np.mean([len(person.answered) for person in self._people])
        count = max(least, math.ceil(SCOUTED / responses))
        if 2 * count > len(self._people):
            return self
        ranked = sorted(self._people, key=lambda person: person.accuracy)
        places = (np.arange(count) + 0.5) / count * len(ranked)
        return Surface(self.model, [ranked[int(place)] for place in places])

    def loss(self, point: Array) -> float:
        return float(self.model.losses(self._people, point).sum())

    def slopes(self, point: Array) -> tuple[Array, Array]:
        """The gradient and the Fisher information, from finite differences of the probabilities."""
        steps = np.where(point + self._steps > 1, -self._steps, self._steps)
        points = self.model.values(np.vstack([point, point + np.diag(steps)]))
        gradient, information = np.zeros(len(steps)), np.zeros((len(steps), len(steps)))
        predictions = self.model.predictions(self._people, points)
        for person, shares in zip(self._people, predictions, strict=True):
            scores = np.log(shares[1:] / shares[0]) / steps[:, None, None]
            # Probabilities sum to 1, so whatever mean the scores have is the steps' error.
            scores -= (scores * shares[0]).sum(axis=-1, keepdims=True)
            gradient -= person.of_responses(scores).sum(axis=-1)
            weighted = (scores * np.sqrt(shares[0])).reshape(len(steps), -1)
            information += weighted @ weighted.T
        return gradient, information


def climb(surface: Surface, start: Array, to_beat: float = np.inf) -> Climb:
    """Fisher scoring within a box that shrinks where the surface is not as expected."""
    point, loss, reach = start, surface.loss(start), FIRST_REACH
    for _ in range(MOST_STEPS):
        gradient, information = surface.slopes(point)
        root = np.linalg.cholesky(information + np.diag(0.1 + 1e-9 * information.diagonal())).T
        target, gain = np.linalg.solve(root.T, -gradient), -1.0
        while gain < 0:
            box = np.maximum(-point, -reach), np.minimum(1 - point, reach)
            step = lsq_linear(root, target, box, method="bvls").x
            expected = -gradient @ step - step @ information @ step / 2
            if expected < NEGLIGIBLE or reach < LEAST_REACH:
                return Climb(loss, point.tolist())
            gain = loss - surface.loss(point + step)
            if gain < expected / 4:
                reach = np.abs(step).max() / 3
            elif gain > expected / 2:
                reach = min(2 * reach, 2 * FIRST_REACH)
        point, loss = (point + step).clip(0, 1), loss - gain
        if loss - PATIENCE * expected > to_beat:
            break
    return Climb(loss, point.tolist())


def _spread(model: Model, best: Array, count: int, seed: int) -> list[Array]:
    """The model's own values, and then points that are spread over the ranges."""
    points = qmc.Sobol(len(best), seed=seed).random_base2(count.bit_length())
    points = np.where([*map(is_of_choice, model.ranges)], best, points)
    return [model.point({}), *points][:count]


def _hops(model: Model, best: Array, seed: list[int]) -> list[Array]:
    """The `best` point, with one parameter at a time drawn anew in either half of its range.

    A climb finds the values of the choice rule from anywhere, so those stay.
    """
    rng, hops = np.random.default_rng(seed), []
    for number, name in enumerate(model.ranges):
        for half in () if is_of_choice(name) else (0, 0.5):
            hops.append(best.copy())
            hops[-1][number] = rng.uniform(half, half + 0.5)
    return hops


@dataclass
class _Search:
    """What the climbs on one surface have found so far."""

    surface: Surface
    best: Climb
    quiet_rounds: int = 0  # in a row, that found nothing better
    losses: list[float] = field(default_factory=list)  # of all climbs

    @property
    def is_over(self) -> bool:
        return self.quiet_rounds >= QUIET_ROUNDS

    @property
    def is_settled(self) -> bool:
        """Where climbs end at many heights, there may be a higher one that none has found."""
        return self.is_over and bool(np.mean(np.less(self.losses, self.best.loss + SAME)) >= AGREED)

    def take(self, climbs: Sequence[Climb]) -> None:
        """Where most climbs return to the best point, the surface is smooth: one round will do."""
        before, self.best = self.best, min(self.best, *climbs)
        self.losses += [climb.loss for climb in climbs]
        is_smooth = np.mean([climb.loss < before.loss + SAME for climb in climbs]) >= SMOOTH
        if self.best.loss < before.loss - SAME:
            self.quiet_rounds = 0
        else:
            self.quiet_rounds += QUIET_ROUNDS if is_smooth else 1

    def starts(self, round_: int, count: int, seed: int) -> list[Array]:
        """The best point goes first and alone, so that climbs that cannot beat it end early."""
        model, best = self.surface.model, np.array(self.best.point)
        if not round_:
            return [best.clip(MARGIN, 1 - MARGIN)]
        spread = _spread(model, best, count - 1, seed) if round_ == 1 else []
        starts = [*spread, *_hops(model, best, [seed, round_])]
        # The best point's own climb may have run out of steps.
        return [best, *(start.clip(MARGIN, 1 - MARGIN) for start in starts)]


def search(
    surfaces: Mapping[Key, tuple[Surface, Array]], starts: int, seed: int, stages: Stages
) -> dict[Key, Optimum]:
    """The optimum of each surface, which comes with a likely point.

    In a large study the search runs on a few people. All of them then climb from its optimum and
    from the likely point, and these two must agree.
    """
    searches = {
        key: _Search(surface.of_a_few(starts), Climb(np.inf, likely.tolist()))
        for key, (surface, likely) in surfaces.items()
    }
    name = f"Searching from {counted(starts, 'start')}"
    for round_ in range(MOST_ROUNDS + 1):
        calls = {
            (key, number): partial(climb, own.surface, start, own.best.loss)
            for key, own in searches.items()
            if not own.is_over
            for number, start in enumerate(own.starts(round_, starts, seed))
        }
        found = stages.results(f"{name}, round {round_ + 1}", calls, Climb)
        for key, places in grouped(found, lambda place: place[0]).items():
            searches[key].take([found[place] for place in places])
    optima = {
        key: Optimum(np.array(own.best.point), own.is_settled) for key, own in searches.items()
    }
    calls = {
        (key, number): partial(climb, surface, start.clip(MARGIN, 1 - MARGIN))
        for key, (surface, likely) in surfaces.items()
        if searches[key].surface is not surface
        for number, start in enumerate([optima[key].point, likely])
    }
    found = stages.results(f"{name}, with everyone", calls, Climb)
    for key in {key for key, _ in found}:
        better, other = sorted([found[key, 0], found[key, 1]])
        is_settled = optima[key].is_settled and other.loss < better.loss + SAME
        optima[key] = Optimum(np.array(better.point), is_settled)
    return optima
