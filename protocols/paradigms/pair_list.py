"""A list of trials in which some show two pictures, to be called the same or different."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perceptlab.protocols import Participant
from perceptlab.protocols.design.phases import Lineup, TrialList
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.tables.cells import SAME


class Pair(NamedTuple):
    second: Stimulus
    answer: str | None  # the right one


@dataclass(frozen=True)
class PairList(TrialList):
    MARKS = ("is_same", "said_same", "p_same")
    PLAYS = True

    pairs: Sequence[Pair | None] = ()  # for each stimulus

    def play(self, participant: Participant, lineup: Lineup) -> None:
        stimuli, labels, order, learning = lineup
        for at, learn in zip(order, learning, strict=True):
            participant.present(stimuli[at], labels[at], learn)
            pair = self.pairs[at]
            if pair:
                trial = participant.compare(stimuli[at], pair.second)
                participant.history[self.name].mark(
                    is_same=pair.answer == SAME if pair.answer else np.nan,
                    said_same=trial.choice == SAME,
                    p_same=trial.probabilities[SAME],
                )

    def measures(self) -> dict[str, Callable[[Participant], float]]:
        return {"share of pairs right": self._accuracy}

    def _accuracy(self, participant: Participant) -> float:
        episode = participant.history[self.name]
        errors = np.abs(episode.marked("is_same") - episode.marked("said_same"))
        return float(1 - np.nanmean(errors)) if np.isfinite(errors).any() else np.nan
