"""Keeps each label with its stimulus, when a function draws the stimuli in an order of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Stimulus

Label = str | None
Labels = tuple[Label, ...]
Key = Stimulus | str  # a picture, or its name
Draw = Callable[[np.random.Generator], Sequence[Stimulus]]
TRIAL_DRAWS = 12


class _Unshuffled(np.random.Generator):
    """Shows the order that a function's stimuli have before it shuffles them."""

    def shuffle(self, x: Any, axis: int = 0) -> None:
        pass

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return np.arange(x) if isinstance(x, int | np.integer) else np.array(x)

    def choice(self, a: Any, size: Any = None, replace: bool = True, *rest: Any, **how: Any) -> Any:
        if not replace and size == len(self.permutation(a)):
            return self.permutation(a)
        return super().choice(a, size, replace, *rest, **how)


def _tallies(keys: Iterable[Key], labels: Sequence[Label]) -> dict[Key, Counter[Label]]:
    tallies: dict[Key, Counter[Label]] = defaultdict(Counter)
    for key, label in zip(keys, labels, strict=True):
        tallies[key][label] += 1
    return tallies


def _labels_vary(draws: Iterable[Sequence[Stimulus]], labels: Sequence[Label]) -> bool:
    """Whether labels by position would give some picture or name other labels in another draw."""
    first: dict[Key, Counter[Label]] = {}
    for drawn in draws:
        tallies = _tallies(drawn, labels) | _tallies((stimulus.name for stimulus in drawn), labels)
        for key, tally in tallies.items():
            if tally != first.setdefault(key, tally) and len(tally + first[key]) > 1:
                return True
    return False


def labels_that_travel(phase: str, draw: Draw, labels: Sequence[Label]) -> dict[Key, Label] | None:
    """The label of each stimulus and name, or None if the function keeps them in their places."""
    if not _labels_vary((draw(np.random.default_rng(n)) for n in range(TRIAL_DRAWS)), labels):
        return None
    plain = [draw(_Unshuffled(np.random.PCG64(n))) for n in range(TRIAL_DRAWS)]
    if not _labels_vary(plain, labels):
        names = [stimulus.name for stimulus in plain[0]]
        for tallies in (_tallies(names, labels), _tallies(plain[0], labels)):
            if all(len(tally) == 1 for tally in tallies.values()):
                return {key: next(iter(tally)) for key, tally in tallies.items()}
    raise ProtocolError(
        f"The stimuli of {phase!r} come in another order each time, so a list cannot say which "
        'has which category. Give them by name: categories={"A": "left", "B": "right"}.'
    )


def label_of(stimulus: Stimulus, labelling: Mapping[Any, Label]) -> Label:
    for key in (stimulus.name, stimulus):
        if key in labelling:
            return labelling[key]
    names = (getattr(key, "name", key) for key in labelling)
    raise ProtocolError(unknown("stimulus among the categories:", stimulus.name, names))
