"""A group of people whose positions are normal about the mean of their condition.

All of it works on the people's stored samples, and runs no model. A mean has a standard normal
prior. The prior of a variance is worth `PRIOR_PEOPLE` people who differ by `PRIOR_VARIANCE`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import t

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.sampling import Normal, Sample

PRIOR_PEOPLE, PRIOR_VARIANCE = 2, 0.25
CHAINS, EM_STEPS = 32, 40


class Posterior(NamedTuple):
    """Draws of a group's distribution, and the weight that they give each person's positions."""

    means: Array  # (draw, condition, parameter)
    variances: Array  # (draw, parameter)
    weights: list[Array]

    def newcomer(self, condition: int) -> Normal:
        """Where to expect another person in this condition.

        The doubt about the mean counts twice. Otherwise a mean that few positions lie near would
        be drawn too rarely, and the next round would put still fewer there.
        """
        means = self.means[:, condition]
        covariance = np.diag(self.variances.mean(axis=0)) + 2 * np.cov(means.T)
        return Normal(means.mean(axis=0), covariance)


class Group:
    """`conditions` has the number of each sample's condition."""

    def __init__(self, samples: Sequence[Sample], conditions: Sequence[int]) -> None:
        self._samples, self._conditions = samples, np.array(conditions)
        self._members = np.eye(max(conditions) + 1)[self._conditions]  # (person, condition)
        # A log weight is linear in these, so one product gives it under many distributions.
        self._terms = [
            np.vstack([own.positions.T, own.positions.T**2, own.likelihoods - own.densities])
            for own in samples
        ]

    def _weights(self, person: int, means: Array, variances: Array) -> Array:
        """As (draw, position), from draws of the `means` and `variances`."""
        own, ones = means[:, self._conditions[person]], np.ones((len(means), 1))
        logs = np.hstack([own / variances, -0.5 / variances, ones]) @ self._terms[person]
        weights = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-60), dtype=np.float32)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def posterior(self, sweeps: int, seed: list[int]) -> Posterior:
        """By Gibbs sampling, in which the first quarter of the `sweeps` do not count.

        The chains start from draws of the prior. A mean about which the data say little moves
        slowly, and so is as widely spread as it should be from the start.
        """
        rng, (people, conditions) = np.random.default_rng(seed), self._members.shape
        count = self._samples[0].positions.shape[1]
        means, variances = rng.normal(size=(CHAINS, conditions, count)), np.ones((CHAINS, count))
        draws, totals = [], [np.zeros(len(sample.positions)) for sample in self._samples]
        positions = np.empty((CHAINS, people, count))
        for sweep in range(sweeps):
            counts = sweep >= sweeps // 4
            for person, sample in enumerate(self._samples):
                weights = self._weights(person, means, variances)
                passed = weights.cumsum(axis=1)[:, :-1] < rng.random((CHAINS, 1), np.float32)
                positions[:, person] = sample.positions[passed.sum(axis=1)]
                totals[person] += counts * weights.sum(axis=0)
            squares = ((positions - means[:, self._conditions]) ** 2).sum(axis=1)
            squares += PRIOR_PEOPLE * PRIOR_VARIANCE
            variances = squares / rng.chisquare(people + PRIOR_PEOPLE, squares.shape)
            precisions = 1 + self._members.sum(axis=0)[:, None] / variances[:, None]
            means = self._members.T @ positions / variances[:, None] / precisions
            means += rng.normal(size=means.shape) / np.sqrt(precisions)
            if counts:
                draws.append((means, variances))
        all_means, all_variances = map(np.concatenate, zip(*draws, strict=True))
        return Posterior(all_means, all_variances, [total / total.sum() for total in totals])

    def evidence(self, fitted: Sequence[int]) -> Array:
        """Each person's log evidence, under the distribution that EM fits to those in `fitted`."""
        count, members = self._samples[0].positions.shape[1], self._members[fitted]
        means, variances = np.zeros((members.shape[1], count)), np.ones(count)
        for _ in range(EM_STEPS):
            moments = np.array(
                [self._terms[p] @ self._weights(p, means[None], variances[None])[0] for p in fitted]
            )
            firsts, seconds = moments[:, :count], moments[:, count:-1]
            precisions = 1 + members.sum(axis=0)[:, None] / variances
            means = members.T @ firsts / variances / precisions
            own = members @ means
            squares = (seconds - 2 * own * firsts + own**2).sum(axis=0)
            variances = (squares + PRIOR_PEOPLE * PRIOR_VARIANCE) / (len(fitted) + PRIOR_PEOPLE)
        # Neither the means nor the variances are known exactly, so a newcomer's position is a t.
        freedom, scales = len(fitted) + PRIOR_PEOPLE, np.sqrt(variances + 1 / precisions)
        evidence = []
        for sample, condition in zip(self._samples, self._conditions, strict=True):
            priors = t.logpdf(sample.positions, freedom, means[condition], scales[condition])
            evidence.append(sample.evidence(priors.sum(axis=1)))
        return np.array(evidence)
