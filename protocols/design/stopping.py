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
    """A criterion that ends training, as in `Train(..., until=Correct(8))`.

    Trials without a category do not count.

    Parameters
    ----------
    n : int
        How many right answers are needed.
    of : int, optional
        They must be among this many latest answers. By default they must come in a row.
    every : int
        The criterion is checked only after each so many answers, such as a block's length.

    Examples
    --------
    >>> nine_of_ten = Correct(9, of=10)
    >>> nine_of_ten.still_needed([False, False] + [True] * 8)
    1
    """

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
        """How many of the latest answers are looked at."""
        return self.n if self.of is None else self.of

    def still_needed(self, right: Sequence[bool]) -> int:
        """Count the fewest further answers that could meet it, or 0 if it is met.

        `right` says of each answer so far whether it was right.
        """
        recent = [*right[-self.window :]]
        ahead = max(self.window - len(recent), 0)
        # Each further answer is at best right, and pushes the oldest out of the window.
        count = sum(recent) + ahead
        for oldest in recent:
            if count >= self.n:
                break
            count, ahead = count + 1 - oldest, ahead + 1
        return ahead + -(len(right) + ahead) % self.every
