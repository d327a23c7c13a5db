"""Up-down staircases, and their thresholds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Lineup, Phase
from perceptlab.protocols.design.stopping import require_counts
from perceptlab.stimuli import Stimulus

Make = Callable[[float, str, np.random.Generator], Stimulus]


@dataclass(frozen=True)
class Staircase(Phase):
    """A phase that makes its stimuli harder after right answers, and easier after wrong ones.

    `Participant.threshold` gives the level at which it settles.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    make
        A function `make(level, category, rng)` that gives a stimulus. A higher level must be
        easier.
    labels
        The categories, of which each trial draws one.
    start, low, high
        The first level, the lowest and the highest, which by default is the first.
    step, down, up
        The level is divided by `step` after `down` right answers in a row, and multiplied by it
        after `up` wrong ones.
    reversals, most
        It ends after so many reversals, if that is given, or else after `most` trials.
    discard
        The number of first reversals that the threshold leaves out, since they depend on `start`.
    learn
        Whether the trials change the weights.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.
    """

    SETTINGS = (*Phase.SETTINGS, "start", "step", "down", "up", "reversals", "most")
    MARKS = ("level", "reversal")
    PLAYS = True

    make: Make
    labels: Sequence[str]
    _: KW_ONLY
    start: float = 1
    step: float = 1.12
    low: float = 1e-6
    high: float | None = None  # by default `start`
    down: int = 3
    up: int = 1
    reversals: int | None = None
    most: int = 300
    discard: int = 4  # the first reversals, which depend on `start`
    learn: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "labels", tuple(dict.fromkeys(map(str, self.labels))))
        what = f"The staircase {self.name!r}"
        require_counts(what, down=self.down, up=self.up, most=self.most)
        if not callable(self.make) or len(self.labels) < 2:
            raise ProtocolError(f"{what} needs make(level, category, rng), and two or more labels.")
        if not (self.step > 1 and 0 < self.low <= self.start <= (self.high or self.start)):
            raise ProtocolError(f"{what} needs a step above 1, and 0 < low <= start <= high.")
        if self.discard < 0 or (self.reversals is not None and self.reversals < self.discard + 2):
            raise ProtocolError(
                f"{what} needs two more reversals than the {self.discard} discarded."
            )

    @property
    def outputs(self) -> list[str]:
        return list(self.labels)

    def trial_count(self, stimuli: int) -> int:
        return self.most

    def _made(self, level: float, label: str, rng: np.random.Generator) -> Stimulus:
        with blamed_on(f"Making a stimulus of {self.name!r}"):
            stimulus = self.make(level, label, rng)
        if not isinstance(stimulus, Stimulus):
            raise ProtocolError(f"In {self.name!r}, make must give one Stimulus.")
        return stimulus

    def examples(self, rng: np.random.Generator) -> tuple[Stimulus, ...]:
        return tuple(self._made(self.high or self.start, label, rng) for label in self.labels)

    def play(self, participant: Participant, lineup: Lineup) -> None:
        episode = participant.history[self.name]
        rng = participant.rng("stimuli", self.same_draw_as or self.name)
        level, streak, heading, reversals = float(self.start), 0, 0, 0
        for _ in range(self.most):
            label = self.labels[int(rng.integers(len(self.labels)))]
            trial = participant.present(self._made(level, label, rng), label, self.learn)
            streak = max(streak, 0) + 1 if trial.correct else min(streak, 0) - 1
            move = {self.down: -1, -self.up: 1}.get(streak, 0)
            episode.mark(level=level, reversal=move * heading < 0)
            reversals += move * heading < 0
            if move:
                level = min(max(level * self.step**move, self.low), self.high or self.start)
                streak, heading = 0, move
            if reversals == self.reversals:
                return
        episode.is_capped = self.reversals is not None

    def threshold(self, levels: Array, reversed_: Array) -> float:
        """The geometric mean at an even number of reversals; NaN if too few are left."""
        turns = levels[reversed_ > 0][self.discard :]
        turns = turns[len(turns) % 2 :]
        return float(np.exp(np.log(turns).mean())) if len(turns) else math.nan

    def measures(self) -> dict[str, Callable[[Any], float]]:
        own = {"threshold": lambda participant: participant.threshold(self.name)}
        return own | (super().measures() if self.reversals else {})
