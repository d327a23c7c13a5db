"""The account of a group in which everyone in a condition has the same values.

The hierarchical account makes people differ in every parameter. Where they do not, it shuns values
at which a small change matters, and the models that have such values. So both accounts are mixed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.group import Posterior
from perceptlab.protocols.fitting.sampling import Normal, Sample, resampled

MOST_SHARE = 0.85  # people may always differ by less than the data can show


class Alike(NamedTuple):
    samples: list[Sample]  # of each condition
    conditions: Array  # of each part of the study
    prior: Normal

    def evidence(self, fitted: Array) -> Array:
        """Each part's log evidence, under the posterior of the parts that are `fitted`."""
        evidence = np.empty(len(fitted))
        for condition, sample in enumerate(self.samples):
            members = self.conditions == condition
            left_out = sample.by_person @ ~fitted[members]
            logs = sample.log_weights(self.prior) - left_out
            evidence[members] = logsumexp(logs + sample.by_person.T, axis=1) - logsumexp(logs)
        return evidence

    def drawn(self, condition: int, count: int) -> Array:
        """Positions from one condition's posterior."""
        sample = self.samples[condition]
        return resampled(sample.positions, sample.weights(self.prior), count)

    def mixed_into(self, posterior: Posterior, share: float, seed: int) -> Posterior:
        """With this `share` of the draws replaced by its own."""
        rng = np.random.default_rng(seed)
        means, variances = posterior.means.copy(), posterior.variances.copy()
        replaced = rng.permutation(len(means))[: int(share * len(means))]
        variances[replaced] = 0
        for condition in range(len(self.samples)):
            means[replaced, condition] = rng.permutation(self.drawn(condition, len(replaced)))
        return posterior._replace(means=means, variances=variances)


def mixed(alike: Array, differing: Array, fitted: Array) -> tuple[float, Array]:
    """The first account's share, by the `fitted` parts; and the mixed evidence."""
    share = min(float(expit((alike - differing) @ fitted)), MOST_SHARE)
    return share, logsumexp([alike, differing], axis=0, b=[[share], [1 - share]])
