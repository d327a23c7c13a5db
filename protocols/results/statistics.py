"""95% intervals, effect sizes, and the verdict on a claim."""

import math
from typing import NamedTuple

import numpy as np

from perceptlab.circuits import Array

HOLDS_FROM, FAILS_UP_TO = 0.8, 0.2
NORMAL_QUANTILE = 1.959963984540054  # at 0.975
Bounds = tuple[float, float]
RANGES = (0, 1), (-1, 1), (0, 100), (0, math.inf), (-math.inf, math.inf)


class Estimate(NamedTuple):
    n: int  # of the finite values, which the rest is about
    mean: float
    low: float
    high: float
    missing: int
    infinite: int

    @property
    def interval(self) -> str:
        return f"{self.low:.3g} to {self.high:.3g}" if math.isfinite(self.low) else ""

    @property
    def left_out(self) -> str:
        counts = {"missing": self.missing, "infinite": self.infinite}
        return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)

    def __str__(self) -> str:
        mean, interval = f"{self.mean:.4g}" if self.n else "no value", self.interval
        return (
            mean + f" [{interval}]" * bool(interval) + f" ({self.left_out})" * bool(self.left_out)
        )


def wilson(passed: int, n: int) -> Bounds:
    if not n:
        return math.nan, math.nan
    z, share = NORMAL_QUANTILE, passed / n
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


def range_of(values: Array) -> Bounds:
    """The narrowest usual scale that holds the values, such as that of a proportion."""
    finite = values[np.isfinite(values)]
    return next((low, high) for low, high in RANGES if ((low <= finite) & (finite <= high)).all())


def estimate(values: Array, within: Bounds | None = None) -> Estimate:
    """The mean with Student's interval, kept in range; Wilson's where all values are 0 or 1."""
    finite = values[np.isfinite(values)]
    n, left_out = len(finite), (int(np.isnan(values).sum()), int(np.isinf(values).sum()))
    mean = float(finite.mean()) if n else math.nan
    if n < 2:
        return Estimate(n, mean, math.nan, math.nan, *left_out)
    if not within and np.isin(finite, (0, 1)).all():
        return Estimate(n, mean, *wilson(int(finite.sum()), n), *left_out)
    from scipy.special import stdtrit  # slow to import

    reach = float(stdtrit(n - 1, 0.975) * finite.std(ddof=1)) / math.sqrt(n)
    least, most = within or range_of(finite)
    return Estimate(n, mean, max(least, mean - reach), min(most, mean + reach), *left_out)


def compare(first: Array, second: Array) -> dict[str, float]:
    """The same participants in two conditions. A p value would only count the simulations."""
    least, most = range_of(np.concatenate([first, second]))
    both = np.isfinite(first) & np.isfinite(second)
    first, second = first[both], second[both]
    n, difference, low, high, *_ = estimate(first - second, (least - most, most - least))
    spread = math.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2) if n > 1 else 0
    return {
        "n": n,
        "difference": difference,
        "ci_low": low,
        "ci_high": high,
        "effect_size": difference / spread if spread > 1e-9 * abs(difference) else math.nan,
        "share_greater": float((first > second).mean()) if n else math.nan,
        "left_out": int((~both).sum()),
    }
