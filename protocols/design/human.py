"""Published figures of people, for a protocol's results to be drawn against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Human:
    """`measure` has one axis, and `figures` has the people's mean at each point, by condition."""

    measure: str
    figures: Mapping[str, Sequence[float]]
    source: str
    fitted: str  # which parameters were fitted to these figures
    controls: Mapping[str, str] = field(default_factory=dict)  # each with the condition it repeats
    is_a_curve: bool = False

    def of(self, condition: str) -> dict[str, Any] | None:
        """What the result file of a condition says of it."""
        repeated = self.controls.get(condition, condition)
        if repeated not in self.figures:
            return None
        about = {
            name: getattr(self, name) for name in ("measure", "source", "fitted", "is_a_curve")
        }
        return about | {"condition": repeated, "values": list(self.figures[repeated])}
