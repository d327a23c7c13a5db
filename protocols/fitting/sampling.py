"""The posterior of one person, or of people who are alike, by adaptive importance sampling.

A position is the probit of a point. So a standard normal prior on positions is flat over each
parameter's range, on the scale of the search.

A replay is slow and a choice rule is quick, so many variants of its values are tried on each
replay. One is kept, the likelier ones more often, and its weight makes up for that favour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax
from scipy.stats import chi2, multivariate_normal, multivariate_t, qmc

from perceptlab.circuits import Array
from perceptlab.circuits.choice import sampled
from perceptlab.protocols.fitting.model import Model
from perceptlab.protocols.fitting.people import Person

BATCH = 128
VARIANTS = 32  # values of the choice rule that are tried on the outputs of each replay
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
    by_person: Array  # likelihoods as (position, person). This and the next two are logarithms
    densities: Array  # how many positions were to be expected there, per volume
    favours: Array  # its chance to be kept among its variants, over an even chance
    means: Array
    covariances: Array

    @property
    def likelihoods(self) -> Array:
        """Of all its people's responses."""
        return np.asarray(self.by_person.sum(axis=1))

    def log_weights(self, prior: Normal) -> Array:
        priors = multivariate_normal.logpdf(self.positions, prior.mean, prior.covariance)
        return np.asarray(priors + self.likelihoods - self.densities)

    def evidence(self, log_priors: Array) -> float:
        """The log probability of the person's responses, given each position's prior density."""
        return float(logsumexp(log_priors + self.likelihoods - self.densities))

    def weights(self, prior: Normal) -> Array:
        return np.asarray(softmax(self.log_weights(prior)))


def resampled(positions: Array, weights: Array, count: int) -> Array:
    """So many of the `positions`, each about as often as its weight says."""
    return np.asarray(positions[weights.cumsum().searchsorted((np.arange(count) + 0.5) / count)])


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
    """As (row, variant, parameter). Each is a draw from the `proposal`, though they share values.

    The variants in a row differ only in the choice rule, and neighbouring rows share slow values.
    """
    costs = [(name in model.choosing) - (name in model.slow) for name in model.ranges]
    order, learning = np.argsort(costs, kind="stable"), len(costs) - len(model.choosing)
    shares = qmc.Sobol(learning + 1, seed=rng).random(BATCH).clip(1e-9, 1 - 1e-9)
    if 0 < len(model.slow) < learning:
        shared = slice(len(model.slow) + 1)
        shares[:, shared] = shares[: BATCH // SHARING, shared].repeat(SHARING, axis=0)
    steps = rng.normal(size=(BATCH, VARIANTS if model.choosing else 1, len(costs)))
    steps[:, :, :learning] = ndtri(shares[:, None, 1:])
    steps /= np.sqrt(chi2.ppf(shares[:, :1, None], FREEDOM) / FREEDOM)
    factor = np.linalg.cholesky(proposal.covariance[np.ix_(order, order)])
    # Unlike a matrix product, this rounds all rows alike, so shared values are equal to the bit.
    shifts = np.einsum("rvs,ps->rvp", steps, factor)
    return np.asarray(proposal.mean + shifts[:, :, np.argsort(order)])


def _points(model: Model, positions: Array) -> Array:
    """A build takes as long as a thousand replays, so values that need one are rounded."""
    points = ndtr(positions)
    rounded = ((points * BUILDS).astype(int).clip(max=BUILDS - 1) + 0.5) / BUILDS
    return np.where([name in model.rebuilding for name in model.ranges], rounded, points)


def extended(
    model: Model,
    people: Sequence[Person],
    sample: Sample | None,
    prior: Normal,
    batches: int,
    enough: float,
    seed: list[int],
) -> Sample:
    """The `sample` with so many more `batches`, or fewer once it is worth `enough` draws."""
    rng, count = np.random.default_rng(seed), len(model.ranges)
    if not sample:
        nothing, none = np.empty((0, count)), np.empty(0)
        nobody = np.empty((0, len(people)))
        sample = Sample(nothing, nobody, none, none, nothing, np.empty((0, count, count)))
    for _ in range(batches):
        is_begun = len(sample.positions) > 0
        if is_begun and effective_size(sample.weights(prior)) >= enough:
            break
        proposal = _next_proposal(sample, prior) if is_begun else prior
        sample = _with_batch(sample, proposal, *_kept(model, people, prior, proposal, rng))
    return sample


def _kept(
    model: Model,
    people: Sequence[Person],
    prior: Normal,
    proposal: Normal,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """A batch's positions, likelihoods and favours. Each row keeps one variant, by its weight."""
    drawn = _batch(model, proposal, rng)
    points = _points(model, drawn)
    by_person = -np.stack([model.losses_by_row(person, points) for person in people], axis=2)
    likelihoods = by_person.sum(axis=2)
    priors = multivariate_normal.logpdf(drawn, *prior)
    densities = multivariate_t.logpdf(drawn, *proposal, FREEDOM)
    chances = softmax(likelihoods + (priors - densities).reshape(likelihoods.shape), axis=1)
    kept = np.arange(BATCH), sampled(chances, rng)
    return drawn[kept], by_person[kept], np.log(chances[kept] * chances.shape[1])


def _with_batch(
    sample: Sample, proposal: Normal, drawn: Array, by_person: Array, favours: Array
) -> Sample:
    """All positions count as draws from the mixture of all proposals."""
    positions = np.concatenate([sample.positions, drawn])
    by_person = np.concatenate([sample.by_person, by_person])
    favours = np.concatenate([sample.favours, favours])
    means = np.concatenate([sample.means, [proposal.mean]])
    covariances = np.concatenate([sample.covariances, [proposal.covariance]])
    proposals = zip(means, covariances, strict=True)
    densities = [multivariate_t.logpdf(positions, *moments, FREEDOM) for moments in proposals]
    mixture = np.logaddexp.reduce(densities) + np.log(BATCH)
    return Sample(positions, by_person, mixture + favours, favours, means, covariances)
