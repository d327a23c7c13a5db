"""Gives a circuit the inputs, the outputs and the room that a condition's phases need."""

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from perceptlab.circuits import Circuit, Classifier
from perceptlab.protocols.design.phases import MOST_TRIALS, Phase, Test, WithStimuli
from perceptlab.stimuli import Stimulus

MOST_UNFORESEEN = 512  # pictures in a phase that makes its own as it goes
Examples = Sequence[tuple[Phase, Sequence[Stimulus]]]  # each phase, with stimuli such as it shows


def with_room(circuit: Circuit, groups: Sequence[Examples], categories: Sequence[str]) -> Circuit:
    """It is sized for the group with the most pictures, and for that with the most lessons."""
    stimuli = [stimulus for _, shown in chain(*groups) for stimulus in shown]
    shape = stimuli[0].shape if stimuli else circuit.shape
    circuit = circuit.fitted(shape, len(categories)).labelled(categories)
    if isinstance(circuit, Classifier) and any(stimulus.pixels.ndim == 3 for stimulus in stimuli):
        circuit = circuit.changed({"channels": 3})
    if any(getattr(phase, "keeps_the_room", False) for phase, _ in chain(*groups)):
        return circuit
    pictures, lessons = np.max([_taught(examples) for examples in groups], axis=0).tolist()
    return circuit.sized_for(pictures, lessons)


def _taught(examples: Examples) -> tuple[int, int]:
    """The most different pictures, and the most lessons, that these phases may give."""
    known, unforeseen, lessons = set[Stimulus](), 0, 0
    for phase, stimuli in examples:
        if isinstance(phase, Test):
            continue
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
