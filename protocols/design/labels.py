"""Keeps each label with its stimulus, when a function draws the stimuli in an order of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Stimulus

Labels = tuple[str | None, ...]
Draw = Callable[[np.random.Generator], Sequence[Stimulus]]
TRIAL_DRAWS = 12


class _Unshuffled(np.random.Generator):
    """Shows the order that a function's stimuli have before it shuffles them."""

    def shuffle(self, x: Any, axis: int = 0) -> None:
        pass

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return np.arange(x) if isinstance(x, int | np.integer) else np.array(x)

    def choice(self, a: Any, size: Any = None, replace: bool = True, *rest: Any, **how: Any) -> Any:
        if not replace and size == len(whole := self.permutation(a)):
            return whole
        return super().choice(a, size, replace, *rest, **how)


def _tallies(keys: Iterable[Hashable], labels: Sequence[Any]) -> dict[Any, Counter[Any]]:
    tallies: dict[Any, Counter[Any]] = defaultdict(Counter)
    for key, label in zip(keys, labels, strict=True):
        tallies[key][label] += 1
    return tallies


def _labels_vary(draws: Iterable[Sequence[Stimulus]], labels: Sequence[Any]) -> bool:
    """Whether labels by position would give some picture or name other labels in another draw."""
    first: dict[Any, Counter[Any]] = {}
    for drawn in draws:
        tallies = _tallies(drawn, labels) | _tallies((each.name for each in drawn), labels)
        for key, tally in tallies.items():
            if tally != first.setdefault(key, tally) and len(tally + first[key]) > 1:
                return True
    return False


def labels_that_travel(phase: str, draw: Draw, labels: Sequence[Any]) -> dict[Any, Any] | None:
    """The label of each stimulus and name, or None if the function keeps them in their places."""
    if not _labels_vary((draw(np.random.default_rng(n)) for n in range(TRIAL_DRAWS)), labels):
        return None
    plain = [draw(_Unshuffled(np.random.PCG64(n))) for n in range(TRIAL_DRAWS)]
    by_name = _tallies((each.name for each in plain[0]), labels)
    for tallies in (by_name, _tallies(plain[0], labels)):
        if not _labels_vary(plain, labels) and all(len(each) == 1 for each in tallies.values()):
            return {key: next(iter(tally)) for key, tally in tallies.items()}
    raise ProtocolError(
        f"The stimuli of {phase!r} come in another order each time, so a list cannot say which "
        'has which category. Give them by name: categories={"A": "left", "B": "right"}.'
    )


def label_of(stimulus: Stimulus, labelling: Mapping[Any, Any]) -> Any:
    for key in (stimulus.name, stimulus):
        if key in labelling:
            return labelling[key]
    names = (getattr(key, "name", key) for key in labelling)
    raise ProtocolError(unknown("stimulus among the categories:", stimulus.name, names))
