"""95% intervals, and the verdict on a claim."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from perceptlab.circuits import Array

HOLDS_FROM, FAILS_UP_TO = 0.8, 0.2


class Estimate(NamedTuple):
    n: int
    mean: float
    low: float
    high: float
    t: float  # against a mean of zero
    p: float


def wilson(passed: int, n: int) -> tuple[float, float]:
    if not n:
        return math.nan, math.nan
    z, share = float(ndtri(0.975)), passed / n
    reach = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    low, high = ((share + z**2 / (2 * n) + sign * reach) / (1 + z**2 / n) for sign in (-1, 1))
    return 0.0 if passed == 0 else low, 1.0 if passed == n else high


def verdict(passed: int, n: int, unscored: int) -> str:
    """A verdict stands only if it would whichever way the unscored participants had gone."""
    if not n:
        return "not scored"
    if passed / (n + unscored) >= HOLDS_FROM:
        return "holds"
    return "fails" if (passed + unscored) / (n + unscored) <= FAILS_UP_TO else "mixed"


def estimate(values: Array) -> Estimate:
    """The mean with Student's interval, leaving out what was not scored."""
    values = values[np.isfinite(values)]
    n = len(values)
    mean = float(values.mean()) if n else math.nan
    if n < 2:
        return Estimate(n, mean, *[math.nan] * 4)
    error = float(values.std(ddof=1)) / math.sqrt(n)
    reach = float(stdtrit(n - 1, 0.975)) * error
    t = mean / error if error else math.nan
    return Estimate(n, mean, mean - reach, mean + reach, t, 2 * float(stdtr(n - 1, -abs(t))))
