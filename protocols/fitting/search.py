"""Maximum likelihood, within bounds. These are the jobs that a worker gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import qmc

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.model import BIAS, Model, Predictor
from perceptlab.protocols.fitting.people import Person

SCREENED, MOST_STEPS = 16, 40
NEGLIGIBLE = 0.05  # a gain in log likelihood at which the search ends
STEP, ROUGH_STEP = 0.004, 0.02  # as shares of a range
SLOW, FASTER = 0.15, 0.7  # how far up their ranges rates start, in the two halves of the screen
FIRST_STEP = 0.15
ENOUGH_PEOPLE = 10  # to see how much they differ


def screen_points(model: Model, starts: int, seed: int) -> Array:
    """(setting, choice, parameter). Trying other choice parameters needs no simulation."""
    count, is_choice = len(model.ranges), np.array([*map(model.only_chooses, model.ranges)])
    size = max(SCREENED, 2 ** int(np.ceil(np.log2(4 * starts))))
    points = qmc.Sobol(count, seed=np.random.default_rng(seed)).random(size)
    is_rate = [bool(span.offset) for span in model.ranges.values()]
    points[: size // 2, is_rate] *= SLOW
    points[size // 2 :, is_rate] *= FASTER
    points[:, [name.startswith(BIAS) for name in model.ranges]] = 0.5
    points[-1] = [span.place(model.first_guess[name]) for name, span in model.ranges.items()]
    points = points.clip(0.05, 0.95)  # on a bound, a slope often vanishes
    choices = points[None, : SCREENED if is_choice.any() else 1]
    return np.where(is_choice, choices, points[:, None])


def screen(model: Model, people: Sequence[Person], points: Array) -> list[Any]:
    """(person, setting, choice): the loss at each point."""
    values = [model.values(each) for each in points.reshape(-1, points.shape[-1])]
    losses = [Predictor(model, [person]).losses(values) for person in people]
    return list(np.reshape(losses, (len(people), *points.shape[:2])).tolist())


def best_starts(points: Array, losses: Array, count: int) -> list[Array]:
    """Fast learning makes a surface rough, so the first is the best of the slow half."""
    total = losses.sum(axis=0)
    least = total.min(axis=1)
    ranked = dict.fromkeys([least[: len(least) // 2].argmin(), *least.argsort()])
    return [points[at, total[at].argmin()] for at in list(ranked)[:count]]


class _Surface:
    """The loss over the unit cube, with its slopes from finite differences of the probabilities."""

    def __init__(self, model: Model, people: Sequence[Person]) -> None:
        self._model, self._people, self._predict = model, people, Predictor(model, people)
        step = STEP if model.samples == 1 else ROUGH_STEP
        self._steps = np.array([max(step, each.least_step) for each in model.ranges.values()])
        self._latest: tuple[bytes, Any] = b"", None

    def loss(self, places: Array) -> float:
        return float(self._predict.losses([self._model.values(places)]).sum())

    def slopes(self, places: Array) -> tuple[Array, Array]:
        """The gradient of each person's loss, and the Fisher information of all."""
        if self._latest[0] != places.tobytes():
            steps = np.where(places + self._steps > 1, -self._steps, self._steps)
            points = [self._model.values(each) for each in (places, *places + np.diag(steps))]
            gradients, information = [], np.zeros((len(steps),) * 2)
            for person, shares in zip(self._people, self._predict(points), strict=True):
                scores = np.log(shares[1:] / shares[0]) / steps[:, None, None]
                # Probabilities sum to 1, so whatever mean the scores have is the steps' error.
                scores -= (scores * shares[0]).sum(axis=-1, keepdims=True)
                gradients.append(-person.of_responses(scores).sum(axis=-1))
                weighted = (scores * np.sqrt(shares[0])).reshape(len(steps), -1)
                information += weighted @ weighted.T
            self._latest = places.tobytes(), (np.array(gradients), information)
        gradients, information = self._latest[1]
        return np.asarray(gradients), information

    # Written as this sum of squares, SciPy's trust region takes the steps of Fisher scoring.
    def residuals(self, places: Array) -> Array:
        return np.array([np.sqrt(2 * self.loss(places) + 2), *np.zeros(len(places))])

    def jacobian(self, places: Array) -> Array:
        root, (gradients, information) = self.residuals(places)[0], self.slopes(places)
        sizes, axes = np.linalg.eigh(information)
        return np.vstack([gradients.sum(axis=0) / root, np.sqrt(sizes.clip(0))[:, None] * axes.T])

    def errors(self, places: Array) -> Array:
        """Standard errors; with enough people, no smaller than their differences imply."""
        gradients, information = self.slopes(places)
        covariance = np.linalg.inv(information + 1e-4 * np.eye(len(places)))
        variances = np.diag(covariance)
        if len(gradients) >= ENOUGH_PEOPLE:
            shifts = (gradients @ covariance).var(axis=0, ddof=1) * len(gradients)
            variances = np.maximum(variances, shifts)
        return np.asarray(np.sqrt(np.abs(variances)))


def climb(model: Model, people: Sequence[Person], start: Array) -> dict[str, Any]:
    surface = _Surface(model, people)
    # Counted from the start, the first step is at most `x_scale`, and stays in the start's basin.
    found = least_squares(
        lambda shift: surface.residuals(start + shift),
        np.zeros(len(start)),
        lambda shift: surface.jacobian(start + shift),
        bounds=(-start, 1 - start),
        x_scale=FIRST_STEP,
        ftol=NEGLIGIBLE / (surface.loss(start) + 1),
        xtol=1e-3,
        max_nfev=MOST_STEPS,
    )
    return {
        "places": (start + found.x).tolist(),
        "errors": surface.errors(start + found.x).tolist(),
        "loss": float(found.cost - 1),
        "has_converged": bool(found.status),
    }
