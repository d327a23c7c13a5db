"""Which model predicts best, and from which others the data can tell it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perceptlab.protocols.fitting.inference import Inferred
from perceptlab.protocols.results.statistics import estimate

CLEAR = 3  # in log evidence, which is odds of 20 to 1
OF_PRIORS = 1  # the most of a group's gap, per person, that its priors alone might make


class Standing(NamedTuple):
    """How far a model is `behind` the first, in loss per response, with its 95% interval."""

    model: str
    behind: float
    ci_low: float
    ci_high: float
    verdict: str  # "best", "tied" or "worse"


def _best_likelihood(inferred: Inferred) -> float:
    best = [sample.likelihoods.max() for sample in inferred.samples]
    return float(np.sum(best or inferred.evidence[0]))


def standings(models: Sequence[Inferred]) -> list[Standing]:
    """The best comes first. Each response counts alike, and the interval is over people."""
    ranked = sorted(models, key=lambda inferred: inferred.scores.sum())
    counts = np.array([len(person.answered) for person in models[0].design.study.people])
    rows = []
    for inferred in ranked[1:]:
        gaps = inferred.scores - ranked[0].scores
        behind = float(gaps.sum() / counts.sum())
        # These have the mean and the standard error of a ratio of sums.
        over_people = estimate(behind + (gaps - behind * counts) / counts.mean(), (-np.inf, np.inf))
        is_worse = gaps.sum() > CLEAR and (len(gaps) == 1 or over_people.low > 0)
        # Evidence depends on the ranges and the priors. They must not be all that decides.
        lead = _best_likelihood(ranked[0]) - _best_likelihood(inferred)
        if inferred.design.is_group:
            is_worse = is_worse and (gaps.mean() > OF_PRIORS or lead > CLEAR)
        else:
            is_worse = is_worse and lead > 0
        verdict = "worse" if is_worse else "tied"
        rows.append(
            Standing(inferred.model.name, behind, over_people.low, over_people.high, verdict)
        )
    verdict = "tied" if any(row.verdict == "tied" for row in rows) else "best"
    return [Standing(ranked[0].model.name, 0.0, np.nan, np.nan, verdict), *rows]
