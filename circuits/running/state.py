"""All that a learner is at one moment. A state never changes, so learners can share one."""

import time
from collections import Counter
from copy import copy, deepcopy
from typing import NamedTuple, Self

import numpy as np

from perceptlab.circuits.arrays import Weights
from perceptlab.circuits.circuit import Circuit, Fault
from perceptlab.circuits.engine.simulator import Checkpoint, Seed, SeededDraws
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.running.batch import Batch

SEEING, CHOOSING = 2, 3  # the numbers of their random streams


class Progress:
    """How far a phase has come in its random numbers, and what has gone wrong in it.

    Each use of chance has a stream of its own, so that it does not matter how trials are batched.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.draws = SeededDraws(seed), SeededDraws([seed, 1])  # in lessons, and in tests
        self.diagnoses = Counter[Fault | None]()  # of each trial's activity
        self.failure = ""  # the variable that first became infinite or NaN
        self._streams: dict[int, np.random.Generator] = {}

    def copy(self) -> Self:
        """One that goes on independently from here."""
        other = copy(self)
        other.draws = copy(self.draws[0]), copy(self.draws[1])
        other.diagnoses, other._streams = self.diagnoses.copy(), deepcopy(self._streams)
        return other

    def _stream(self, number: int) -> np.random.Generator:
        if number not in self._streams:
            self._streams[number] = np.random.default_rng([self.seed, number])
        return self._streams[number]

    def seeing(self) -> np.random.Generator:
        """The generator of the retina's noise."""
        return self._stream(SEEING)

    def choosing(self) -> np.random.Generator:
        """The generator of choices that are left to chance."""
        return self._stream(CHOOSING)

    def fault(self, tolerated_runaway: float) -> str | None:
        """Why the phase's trials cannot be scored, if they cannot."""
        trials = self.diagnoses.total()
        if self.failure:
            return f"runaway to a numerical failure, {self.failure} became infinite or NaN"
        if self.diagnoses["runaway"] > tolerated_runaway * trials:
            return f"runaway activity in {self.diagnoses['runaway']} of {trials} trials"
        if 2 * self.diagnoses["silent"] > trials:
            return f"silent in {self.diagnoses['silent']} of {trials} trials"
        return None


class Snapshot(NamedTuple):
    """A state written out in full, from which any machine for its circuit can go on."""

    circuit: Circuit
    weights: Weights
    progress: Progress
    manipulation: Manipulation | None = None
    lesion_seed: Seed = 0  # chooses the units that are silenced
    activity: Checkpoint | None = None  # all other variables; None while they are at rest


class State:
    """A snapshot, or else an earlier state and the batch that followed it.

    Copying the weights after each trial would take longer than the trial. But a batch comes out
    the same whenever it is run, so a state that no machine holds any longer can be made again.
    """

    __slots__ = "__weakref__", "batch", "earlier", "saved_at", "snapshot"

    def __init__(
        self, snapshot: Snapshot | None, earlier: Self | None = None, batch: Batch | None = None
    ) -> None:
        self.snapshot, self.earlier, self.batch = snapshot, earlier, batch
        self.saved_at: float = earlier.saved_at if earlier else time.monotonic()

    def recipe(self) -> tuple[Snapshot, list[Batch]]:
        """The latest snapshot, and the batches that lead from it to this state."""
        state, batches = self, []
        while not state.snapshot:
            assert state.earlier and state.batch
            batches.append(state.batch)
            state = state.earlier
        return state.snapshot, batches[::-1]

    def keep(self, snapshot: Snapshot) -> None:
        """Take this state's own snapshot, and forget the way that led here."""
        self.snapshot, self.saved_at = snapshot, time.monotonic()
        self.earlier = self.batch = None
