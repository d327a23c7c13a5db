"""Where a parameter is sought, and on what scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.errors import ProtocolError

Span = str | Sequence[float]  # LOW:HIGH, or a pair
DECADE, NEAR_ZERO = 10, 1e-4


@dataclass(frozen=True)
class Range:
    """Places from 0 to 1 are even steps in log(value + offset), or without one, in the value."""

    low: float
    high: float
    offset: float | None = None
    is_whole: bool = False

    @classmethod
    def of(cls, name: str, given: Span, is_whole: bool = False) -> Self:
        """Rates and gains matter by their order of magnitude; a blur does not."""
        try:
            low, high = map(float, given.split(":") if isinstance(given, str) else given)
        except (TypeError, ValueError):
            raise ProtocolError(f"Give the range of {name} as LOW:HIGH, not {given!r}.") from None
        if is_whole and math.isfinite(high - low):
            low, high = math.ceil(low), math.floor(high)
        if not 0 < high - low < math.inf:
            raise ProtocolError(
                f"The range of {name} is empty or endless: {low:g} to {high:g}. Give the lower end "
                "first. To fix a value, use --set instead."
            )
        if name in ("blur", "centring", "salience") or is_whole or low < 0 or high < DECADE * low:
            return cls(low, high, None, is_whole)
        return cls(low, high, 0 if low else high * NEAR_ZERO)

    def values(self, places: Array) -> Array:
        if self.offset is None:
            values = self.low + places * (self.high - self.low)
        else:
            low, high = self.low + self.offset, self.high + self.offset
            values = low * (high / low) ** places - self.offset
        values = np.clip(values, self.low, self.high)
        return np.asarray(values.round().astype(int) if self.is_whole else values)

    def value(self, place: float) -> float:
        value: float = self.values(np.array(place, float)).item()
        return value

    def nearest(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def place(self, value: float) -> float:
        value = self.nearest(value)
        if self.offset is None:
            return (value - self.low) / (self.high - self.low)
        low = self.low + self.offset
        return math.log((value + self.offset) / low, (self.high + self.offset) / low)

    @property
    def least_step(self) -> float:
        return self.is_whole / (self.high - self.low)


def ranges_of(given: Mapping[str, Span]) -> dict[str, Range]:
    return {name: Range.of(name, span) for name, span in given.items()}
