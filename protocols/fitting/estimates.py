"""From draws of a parameter's place in its range to an estimate, with its 95% interval."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.group import Posterior, may_be_alike
from perceptlab.protocols.fitting.model import Model
from perceptlab.protocols.fitting.ranges import Range

LEVELS = 0.5, 0.025, 0.975
AT_A_BOUND, NOT_IDENTIFIED = 0.01, 0.8  # shares of a range
REACH = 0.2  # an interval that ends this share of its width from a bound is extended to it
TYPICAL_PEOPLE = ndtri((np.arange(32) + 0.5) / 32)  # in standard deviations from their mean


class Estimate(NamedTuple):
    parameter: str
    estimate: float
    ci_low: float
    ci_high: float
    warning: str


def estimates(
    model: Model, draws: Array, best: Array | None = None, is_best: bool = False
) -> Iterator[Estimate]:
    """From `draws` of the model's point: their median, or if it `is_best`, the `best` point.

    The intervals take in the best point. A group's prior has it that people differ, which may
    shift their mean if they do not.
    """
    for number, (name, span) in enumerate(model.ranges.items()):
        place, low, high = np.quantile(draws[:, number], LEVELS)
        if best is not None:
            place = best[number] if is_best else place
            low, high = min(low, best[number]), max(high, best[number])
        # No draw lies on a bound, yet a true value may: there may be no blur at all.
        reach = REACH * (high - low)
        low, high = 0 if low < reach else low, 1 if high > 1 - reach else high
        warnings = {
            "at a bound": min(place, 1 - place) < AT_A_BOUND,
            "not identified": high - low > NOT_IDENTIFIED,
        }
        warning = "; ".join(text for text, applies in warnings.items() if applies)
        yield Estimate(name, span.value(place), span.value(low), span.value(high), warning)


def spread(span: Range, means: Array, variances: Array) -> dict[str, float]:
    """The standard deviation of people's values, from draws of their distribution of positions."""
    places = ndtr(means[:, None] + np.sqrt(variances)[:, None] * TYPICAL_PEOPLE)
    middle, low, high = np.quantile(span.values(places).std(axis=1), LEVELS)
    least = 0.0 if may_be_alike(variances) else low
    return {"spread": middle, "spread_low": least, "spread_high": high}


def differences(
    model: Model, posterior: Posterior, one: int, other: int
) -> Iterator[tuple[str, float, float, float]]:
    """Each parameter's value in `one` condition minus that in the `other`, with its interval."""
    for number, (name, span) in enumerate(model.ranges.items()):
        values = span.values(ndtr(posterior.means[:, :, number]))
        middle, low, high = np.quantile(values[:, one] - values[:, other], LEVELS).tolist()
        yield name, middle, low, high
