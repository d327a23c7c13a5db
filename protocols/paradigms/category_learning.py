"""The four patterns of category learning, and the error of the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from perceptlab.protocols import Participant, Setup, Track
from perceptlab.protocols.paradigms.percepts import SPIKING_REPEATS, probed
from perceptlab.stimuli import Stimulus

LEAST_WEIGHT = 1e-9  # that counts as a connection


@dataclass(frozen=True)
class Patterns:
    wholes: tuple[Stimulus, ...]  # A, B, C, D
    parts: Mapping[str, Stimulus]  # by the two patterns that share one
    error_every: int  # cycles
    error_repeats: int  # of each probe, whose median counts

    def labels(self, rule: Sequence[str]) -> list[str]:
        return [next(pair for pair in rule if whole.name in pair) for whole in self.wholes]

    def error_curve(self, rule: Sequence[str]) -> Track:
        measure = partial(error, self.wholes, self.labels(rule), repeats=self.error_repeats)
        return Track("error", measure, every=self.error_every * len(self.wholes))


def read_patterns(setup: Setup) -> Patterns:
    setup.drawings = True  # the claims are about strokes
    parts = {pair: setup.image(f"part-{pair}") for pair in ("AB", "CD", "AC", "BD")}
    # Testing the error takes spiking units five times as long as a cycle of learning does.
    every, repeats = (5, SPIKING_REPEATS) if setup.circuit.dynamics.has_spikes else (1, 1)
    return Patterns(tuple(setup.image(name) for name in "ABCD"), parts, every, repeats)


def error(
    stimuli: Sequence[Stimulus], labels: Sequence[str], participant: Participant, repeats: int = 1
) -> float:
    """The mean squared distance of the outputs from the teacher, without learning."""
    out = probed(participant, stimuli, "out", repeats)
    teacher = [[label == category for category in participant.categories] for label in labels]
    return float(((out - teacher) ** 2).sum() / out.size)
