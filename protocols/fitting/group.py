"""A group of people whose positions are normal about the mean of their condition.

All of it works on the people's stored samples, and runs no model. A mean has a standard normal
prior. The prior of a variance is worth `PRIOR_PEOPLE` people who differ by `PRIOR_VARIANCE`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import chi2

from perceptlab.circuits import Array
from perceptlab.circuits.choice import sampled
from perceptlab.protocols.fitting.sampling import Normal, Sample

PRIOR_PEOPLE, PRIOR_VARIANCE = 2, 0.25
# Where the data say nothing, 2.5% of the variance's posterior is below this.
LEAST_VARIANCE = PRIOR_PEOPLE * PRIOR_VARIANCE / chi2.ppf(0.975, PRIOR_PEOPLE)
CHAINS = 32


def may_be_alike(variances: Array) -> bool:
    """The prior rules out people who are quite alike. From draws, whether the data do not."""
    return bool((np.quantile(variances, 0.025, axis=0) < 2 * LEAST_VARIANCE).all())


class Posterior(NamedTuple):
    """Draws of a group's distribution, and what they make of each person."""

    means: Array  # (draw, condition, parameter)
    variances: Array  # (draw, parameter)
    weights: list[Array]  # of each person's positions
    evidence: Array  # the log probability of each person's responses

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
        # A log weight is linear in these, so one product gives it under many distributions.
        self._terms = [
            np.vstack([own.positions.T, own.positions.T**2, own.likelihoods - own.densities])
            for own in samples
        ]

    def _weighed(self, person: int, means: Array, variances: Array) -> tuple[Array, Array]:
        """In each chain, a person's weights of positions, and their evidence."""
        ones = np.ones((len(means), 1))
        logs = np.hstack([means / variances, -0.5 / variances, ones]) @ self._terms[person]
        top = logs.max(axis=1)
        weights = np.exp(np.maximum(logs - top[:, None], -60, dtype=np.float32))
        totals = weights.sum(axis=1)
        scale = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
        return weights / totals[:, None], top + np.log(totals) - scale

    def posterior(self, sweeps: int, seed: list[int], fitted: Array | None = None) -> Posterior:
        """By Gibbs sampling, in which the first third of the `sweeps` do not count.

        Only the people who are `fitted`, by default all, have a say in the distribution. The chains
        start from draws of the prior. A mean about which the data say little moves slowly, and so
        is as widely spread as it should be from the start.
        """
        rng, people = np.random.default_rng(seed), len(self._samples)
        fitted = np.ones(people, bool) if fitted is None else fitted
        count, conditions = self._samples[0].positions.shape[1], self._conditions.max() + 1
        members = np.eye(conditions)[self._conditions] * fitted[:, None]
        means, variances = rng.normal(size=(CHAINS, conditions, count)), np.ones((CHAINS, count))
        draws, totals = [], [np.zeros(len(sample.positions)) for sample in self._samples]
        for sweep in range(sweeps):
            counts = sweep >= sweeps // 3
            positions, evidence = np.empty((CHAINS, people, count)), np.empty((CHAINS, people))
            centres = means[:, self._conditions]
            for person, sample in enumerate(self._samples):
                weights, evidence[:, person] = self._weighed(person, centres[:, person], variances)
                positions[:, person] = sample.positions[sampled(weights, rng)]
                totals[person] += counts * weights.sum(axis=0)
            if counts:
                draws.append((means, variances, evidence))
            squares = PRIOR_PEOPLE * PRIOR_VARIANCE + fitted @ (positions - centres) ** 2
            variances = squares / rng.chisquare(PRIOR_PEOPLE + fitted.sum(), squares.shape)
            precisions = 1 + members.sum(axis=0)[:, None] / variances[:, None]
            means = members.T @ positions / variances[:, None] / precisions
            means += rng.normal(size=means.shape) / np.sqrt(precisions)
        means, variances, evidence = map(np.concatenate, zip(*draws, strict=True))
        mean_evidence = logsumexp(evidence, axis=0) - np.log(len(evidence))
        return Posterior(means, variances, [own / own.sum() for own in totals], mean_evidence)
