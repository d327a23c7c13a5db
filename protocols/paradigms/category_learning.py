"""The stimuli and claims of category learning: do outputs become detectors of shared parts?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Track, Train
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.percepts import NO_WINNER, cosine, retina_of, winners
from perceptlab.stimuli import Stimulus

LEARNING, TEST = "learning", "test"
LOW_ERROR, EARLY_CYCLES = 0.05, 10
LEAST_WEIGHT, LEAST_DETECTOR_COSINE, LEAST_PART_COSINE = 1e-9, 0.8, 0.95


@dataclass(frozen=True)
class Patterns:
    wholes: tuple[Stimulus, ...]  # A, B, C, D
    parts: Mapping[str, Stimulus]  # by the two patterns that share one
    error_every: int  # cycles

    def labels(self, rule: Sequence[str]) -> list[str]:
        return [next(pair for pair in rule if whole.name in pair) for whole in self.wholes]

    def training(self, rule: Sequence[str], cycles: int) -> Train:
        labels = self.labels(rule)
        every = self.error_every * len(self.wholes)
        curve = Track("error", partial(error, self.wholes, labels), every=every)
        return Train(LEARNING, self.wholes, categories=labels, cycles=cycles, track=[curve])


def read_patterns(setup: Setup) -> Patterns:
    parts = {pair: setup.image(f"part-{pair}") for pair in ("AB", "CD", "AC", "BD")}
    # Testing the error takes spiking units five times as long as a cycle of learning does.
    error_every = 5 if setup.circuit.dynamics.has_spikes else 1
    return Patterns(tuple(setup.image(name) for name in "ABCD"), parts, error_every)


def error(stimuli: Sequence[Stimulus], labels: Sequence[str], participant: Participant) -> float:
    """The mean squared distance of the outputs from the teacher, without learning."""
    out = np.array([trial["out"] for trial in participant.probe(stimuli)])
    teacher = [[label == each for each in participant.categories] for label in labels]
    return float(((out - teacher) ** 2).mean())


def categories_learned(participant: Participant) -> bool:
    return bool(list(participant.tracked("error").values())[-1] < LOW_ERROR)


def learned_fast(participant: Participant) -> bool:
    trials = EARLY_CYCLES * len(participant.materials.wholes)
    early = [value for done, value in participant.tracked("error").items() if done <= trials]
    return bool(early[-1] < LOW_ERROR)


def _parts(participant: Participant) -> list[Stimulus]:
    return [participant.materials.parts[category] for category in participant.categories]


def few_units(participant: Participant) -> bool:
    fragments = retina_of(participant).fragments
    fields = [fragments(part.pixels).any(axis=1).sum() for part in _parts(participant)]
    return np.array_equal((participant.weights("output") > LEAST_WEIGHT).sum(axis=1), fields)


def diagnostic_detector(participant: Participant) -> bool:
    weights = participant.weights("feedforward"), participant.weights("output")
    pairs = zip(retina_of(participant).detectors(*weights), _parts(participant), strict=True)
    return all(cosine(detector, part) >= LEAST_DETECTOR_COSINE for detector, part in pairs)


def _winning_weights(participant: Participant) -> list[tuple[Array, Array]]:
    """Each non-blank fragment, and its winner's weights; all zero without a single winner."""
    weights, found = participant.weights("feedforward"), []
    for trial in participant.trials(TEST):
        units = winners(trial["active"])
        for field, fragment in enumerate(retina_of(participant).fragments(trial.stimulus.pixels)):
            if fragment.any():
                found.append((fragment, weights[field, units[field]] * (units[field] != NO_WINNER)))
    return found


def same_parts(participant: Participant) -> bool:
    """Untrained weights are all alike too, so each winner must also stand for its fragment."""
    assert participant.partner
    pairs = zip(_winning_weights(participant), _winning_weights(participant.partner), strict=True)
    return all(
        cosine(own, other) >= LEAST_PART_COSINE
        and min(cosine(own, fragment), cosine(other, fragment)) >= LEAST_DETECTOR_COSINE
        for (fragment, own), (_, other) in pairs
    )
