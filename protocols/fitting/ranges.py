"""Where a parameter is sought, and on what scale."""

import math
from dataclasses import dataclass
from typing import Any, Self

from perceptlab.protocols.design.errors import ProtocolError

DECADE, NEAR_ZERO = 10, 1e-4


@dataclass(frozen=True)
class Range:
    """Places from 0 to 1 are even steps in log(value + offset), or without one, in the value."""

    low: float
    high: float
    offset: float | None = None
    is_whole: bool = False

    @classmethod
    def of(cls, name: str, given: Any, is_whole: bool = False) -> Self:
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
        if name in ("blur", "centring") or is_whole or low < 0 or high < DECADE * low:
            return cls(low, high, None, is_whole)
        return cls(low, high, 0 if low else high * NEAR_ZERO)

    def value(self, place: float) -> float:
        if self.offset is None:
            value = self.low + place * (self.high - self.low)
        else:
            low, high = self.low + self.offset, self.high + self.offset
            value = low * (high / low) ** place - self.offset
        value = min(max(float(value), self.low), self.high)
        return round(value) if self.is_whole else value

    def place(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.offset is None:
            return (value - self.low) / (self.high - self.low)
        low = self.low + self.offset
        return math.log((value + self.offset) / low, (self.high + self.offset) / low)

    def interval(self, place: float, reach: float) -> tuple[float, float] | None:
        """So far to either side of a place, or None if that is wider than the range."""
        if self.offset and (value := self.value(place)) < 3 * self.offset:
            # Near zero, a rate acts in proportion to its value.
            above = value + reach * (value + self.offset) * math.log(1 + self.high / self.offset)
            return (max(2 * value - above, 0), above) if above < self.high else None
        return (self.value(place - reach), self.value(place + reach)) if reach < 0.5 else None

    @property
    def least_step(self) -> float:
        return self.is_whole / (self.high - self.low)


def ranges_of(given: dict[str, Any]) -> dict[str, Range]:
    return {name: Range.of(name, span) for name, span in given.items()}
