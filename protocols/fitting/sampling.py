"""One person's posterior under one model, by adaptive importance sampling.

A position is the probit of a point. So a standard normal prior on positions is flat over each
parameter's range, on the scale of the search.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax
from scipy.stats import chi2, multivariate_normal, multivariate_t, qmc

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.model import Model
from perceptlab.protocols.fitting.people import Person

BATCH = 128
SHARING = 8  # points in a row that agree in the model's slow parameters
BUILDS = 15  # values of a parameter that needs a new build for each; a process keeps them all
FREEDOM = 5  # the degrees of freedom of a proposal, which has heavier tails than a posterior
LEAST_EFFECTIVE = 20  # points, that a proposal is fitted to
INERTIA = 0.15  # the share of its covariance that a proposal takes from the one before


class Normal(NamedTuple):
    """A distribution of positions."""

    mean: Array
    covariance: Array


class Sample(NamedTuple):
    """Positions that were drawn in batches, each from a Student t with a mean and a covariance."""

    positions: Array
    likelihoods: Array  # this and the next are logarithms, with a value for each position
    densities: Array  # of the mixture of all proposals, times the number of positions
    means: Array
    covariances: Array

    def log_weights(self, prior: Normal) -> Array:
        priors = multivariate_normal.logpdf(self.positions, prior.mean, prior.covariance)
        return np.asarray(priors + self.likelihoods - self.densities)

    def evidence(self, log_priors: Array) -> float:
        """The log probability of the person's responses, given each position's prior density."""
        return float(logsumexp(log_priors + self.likelihoods - self.densities))

    def weights(self, prior: Normal) -> Array:
        return np.asarray(softmax(self.log_weights(prior)))


def flat_prior(model: Model) -> Normal:
    return Normal(np.zeros(len(model.ranges)), np.eye(len(model.ranges)))


def effective_size(weights: Array) -> float:
    """How many independent draws these weighted points are worth."""
    return float(1 / (weights @ weights))


def _next_proposal(sample: Sample, prior: Normal) -> Normal:
    """Fitted to the weighted points, after evening out the weights until enough of them count."""
    log_weights = sample.log_weights(prior)
    while effective_size(softmax(log_weights)) < LEAST_EFFECTIVE:
        log_weights = 0.8 * log_weights
    weights = softmax(log_weights)
    covariance = np.atleast_2d(np.cov(sample.positions.T, aweights=weights))
    covariance = (1 - INERTIA) * covariance + INERTIA * sample.covariances[-1]
    return Normal(weights @ sample.positions, covariance)


def _batch(model: Model, proposal: Normal, rng: np.random.Generator) -> Array:
    """Positions, each of which is a draw from the `proposal`, though some share slow values."""
    slow_first = np.argsort([name not in model.slow for name in model.ranges], kind="stable")
    shares = qmc.Sobol(len(slow_first) + 1, seed=rng).random(BATCH).clip(1e-9, 1 - 1e-9)
    if 0 < len(model.slow) < len(model.ranges):
        shared = slice(len(model.slow) + 1)
        shares[:, shared] = shares[: BATCH // SHARING, shared].repeat(SHARING, axis=0)
    steps = ndtri(shares[:, 1:]) / np.sqrt(chi2.ppf(shares[:, :1], FREEDOM) / FREEDOM)
    factor = np.linalg.cholesky(proposal.covariance[np.ix_(slow_first, slow_first)])
    # Unlike a matrix product, this rounds all rows alike, so shared values are equal to the bit.
    shifts = (steps[:, None] * factor).sum(axis=2)
    return np.asarray(proposal.mean + shifts[:, np.argsort(slow_first)])


def _points(model: Model, positions: Array) -> Array:
    """A build takes as long as a thousand replays, so values that need one are rounded."""
    points = ndtr(positions)
    rounded = ((points * BUILDS).astype(int).clip(max=BUILDS - 1) + 0.5) / BUILDS
    return np.where([name in model.rebuilding for name in model.ranges], rounded, points)


def extended(
    model: Model,
    person: Person,
    sample: Sample | None,
    prior: Normal,
    batches: int,
    enough: float,
    seed: list[int],
) -> Sample:
    """The `sample` with so many more `batches`, or fewer once it is worth `enough` draws."""
    rng, count = np.random.default_rng(seed), len(model.ranges)
    if not sample:
        nothing = np.empty((0, count))
        sample = Sample(nothing, np.empty(0), np.empty(0), nothing, np.empty((0, count, count)))
    for _ in range(batches):
        is_begun = len(sample.positions) > 0
        if is_begun and effective_size(sample.weights(prior)) >= enough:
            break
        proposal = _next_proposal(sample, prior) if is_begun else prior
        drawn = _batch(model, proposal, rng)
        positions = np.concatenate([sample.positions, drawn])
        losses = model.losses(person, _points(model, drawn))
        likelihoods = np.concatenate([sample.likelihoods, -losses])
        means = np.concatenate([sample.means, [proposal.mean]])
        covariances = np.concatenate([sample.covariances, [proposal.covariance]])
        proposals = zip(means, covariances, strict=True)
        densities = [multivariate_t.logpdf(positions, *moments, FREEDOM) for moments in proposals]
        mixture = np.logaddexp.reduce(densities) + np.log(BATCH)
        sample = Sample(positions, likelihoods, mixture, means, covariances)
    return sample
