"""How the perceptual circuit sees a stimulus, and our stand-in for looking time."""

import numpy as np

from perceptlab.circuits import Array, Clusters
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.stimuli import Stimulus

NO_WINNER = -1


def cosine(one: Array | Stimulus, other: Array | Stimulus) -> float:
    """Zero if either is blank."""
    a, b = (
        np.ravel(x.pixels if isinstance(x, Stimulus) else x).astype(float) for x in (one, other)
    )
    lengths = float(np.sqrt((a @ a) * (b @ b)))
    return float(a @ b) / lengths if lengths else 0.0


def cosines(one: Array, other: Array) -> Array:
    """Along the last axis; zero where either is blank."""
    lengths = np.sqrt((one * one).sum(axis=-1) * (other * other).sum(axis=-1))
    return np.asarray((one * other).sum(axis=-1) / np.maximum(lengths, 1e-300))


def retina_of(participant: Participant) -> Retina:
    if not isinstance(participant.circuit, Clusters):
        raise ProtocolError("Percepts need the perceptual circuit.")
    return participant.circuit.retina


def winners(active: Array) -> Array:
    """Each field's unit, where exactly one is active."""
    return np.where(active.sum(axis=-1) == 1, active.argmax(axis=-1), NO_WINNER)


def percept(participant: Participant, phase: str, stimulus: str | Stimulus) -> Array:
    """The weights of the units that a test stimulus activated, laid out on the retina."""
    active = participant.trial(phase, stimulus)["active"]
    return retina_of(participant).percept(participant.weights("feedforward", phase), active)


def novelty(participant: Participant, phase: str, seen: str | Stimulus, shape: Stimulus) -> float:
    """How unlike the percept of `seen` a shape is: one minus their cosine."""
    return 1 - cosine(percept(participant, phase, seen), shape)


def novelty_preference(
    participant: Participant, phase: str, seen: str | Stimulus, shape: Stimulus, over: Stimulus
) -> float:
    """The share of novelty that `shape` has against `over`; 0.5 is no preference."""
    one, other = (novelty(participant, phase, seen, each) for each in (shape, over))
    return one / (one + other) if one + other else 0.5
