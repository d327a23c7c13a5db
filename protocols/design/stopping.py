"""When training has reached its criterion."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

from perceptlab.protocols.design.errors import ProtocolError


def require_counts(what: str, **counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise ProtocolError(f"{what} needs {name} as a whole number from 1 up, not {count!r}.")


@dataclass(frozen=True)
class Correct:
    """`n` right answers in a row, or among the last `of`; looked at after `every` answers."""

    n: int
    _: KW_ONLY
    of: int | None = None
    every: int = 1

    def __post_init__(self) -> None:
        require_counts("Correct", n=self.n, of=self.window, every=self.every)
        if self.window < self.n:
            raise ProtocolError(f"Nobody can get {self.n} of {self.of} right. Raise of=.")

    @property
    def window(self) -> int:
        return self.n if self.of is None else self.of

    def still_needed(self, right: Sequence[bool]) -> int:
        """The fewest further answers that could meet it, so that those can run as a batch."""
        recent = [*right[-self.window :]]
        ahead = max(self.window - len(recent), 0)
        # Each further answer is at best right, and pushes the oldest out of the window.
        count = sum(recent) + ahead
        for oldest in recent:
            if count >= self.n:
                break
            count, ahead = count + 1 - oldest, ahead + 1
        return ahead + -(len(right) + ahead) % self.every
