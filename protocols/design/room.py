"""Gives a circuit room for the pictures that a condition teaches."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from perceptlab.circuits import Circuit
from perceptlab.protocols.design.phases import MOST_TRIALS, Phase, Test, WithStimuli
from perceptlab.stimuli import Stimulus

MOST_UNFORESEEN = 512  # pictures in a phase that makes its own as it goes


def with_room(circuit: Circuit, schedules: Collection[Sequence[Phase]]) -> Circuit:
    """The circuit, sized for the schedule with the most pictures and that with the most lessons."""
    if any(getattr(phase, "keeps_the_room", False) for phases in schedules for phase in phases):
        return circuit
    pictures, lessons = np.max([_taught(phases) for phases in schedules], axis=0).tolist()
    return circuit.sized_for(pictures, lessons)


def _taught(phases: Sequence[Phase]) -> tuple[int, int]:
    """The most different pictures, and the most lessons, that these phases may give."""
    known, unforeseen, lessons = set[Stimulus](), 0, 0
    for phase in phases:
        if isinstance(phase, Test):
            continue
        stimuli = phase.examples(np.random.default_rng(0))
        trials = phase.trial_count(len(stimuli))
        is_counted = phase.is_fixed and trials <= MOST_TRIALS  # more are refused later
        lessons += int(phase.learning(len(stimuli)).sum()) if is_counted else trials
        if phase.manipulation or not isinstance(phase, WithStimuli):  # a lesion makes all new
            unforeseen += min(trials, MOST_UNFORESEEN)
            continue
        taught = [*compress(stimuli, np.broadcast_to(getattr(phase, "learn", True), len(stimuli)))]
        if callable(phase.stimuli):  # another participant may draw more that differ
            unforeseen += min(len(taught), 2 * len(set(taught)))
        else:
            known.update(taught)
    return len(known) + unforeseen, lessons
