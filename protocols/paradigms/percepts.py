"""How the perceptual circuit sees a stimulus, and our stand-in for looking time."""

import numpy as np

from perceptlab.circuits import Array, Clusters
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.stimuli import Stimulus

NO_WINNER = -1


def cosines(one: Array, other: Array) -> Array:
    """Compare vectors along the last axis. The cosine is zero where either is blank."""
    one, other = one.astype(float), other.astype(float)
    lengths = np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    return np.asarray(np.vecdot(one, other) / np.where(lengths, lengths, np.inf))


def cosine(one: Array | Stimulus, other: Array | Stimulus) -> float:
    """Say how alike two pictures are: 1 for the same pattern, and 0 if they share no ink.

    It is the cosine of the angle between their pixels as vectors, or 0 if either is blank.

    Parameters
    ----------
    one, other : Stimulus or array
        The pictures, with equally many pixels. A `percept` is such an array.

    Examples
    --------
    >>> cosine([[1, 1], [1, 1]], [[1, 0], [0, 0]])
    0.5
    """
    pictures = (given.pixels if isinstance(given, Stimulus) else given for given in (one, other))
    return float(cosines(*map(np.ravel, pictures)))


def retina_of(participant: Participant) -> Retina:
    if not isinstance(participant.circuit, Clusters):
        raise ProtocolError("Percepts need the perceptual circuit.")
    return participant.circuit.retina


def winners(active: Array) -> Array:
    """Each field's unit, where exactly one is active."""
    return np.where(active.sum(axis=-1) == 1, active.argmax(axis=-1), NO_WINNER)


def percept(participant: Participant, phase: str, stimulus: str | Stimulus) -> Array:
    """Give what a participant saw in a test stimulus, as an array of (row, col).

    The picture is made of the feed-forward weights of the units that the stimulus activated,
    each laid out on its receptive field.

    Parameters
    ----------
    participant : Participant
        Someone whose circuit has receptive fields, such as `Perceptual`.
    phase : str
        The name of a test phase that they have been through.
    stimulus : str or Stimulus
        One of that phase's stimuli, or its name.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual
    >>> from perceptlab.protocols import Participant, Test, Train, cosine
    >>> from perceptlab.stimuli import circle
    >>> ring = circle((7, 7), 6).draw("ring", 15)
    >>> study = Train("study", [ring], cycles=50)
    >>> infant = Participant(Perceptual()).run(study, Test("test", [ring]))
    >>> cosine(percept(infant, "test", "ring"), ring) > 0.9
    True
    """
    active = participant.trial(phase, stimulus)["active"]
    return retina_of(participant).percept(participant.weights("feedforward", phase), active)


def novelty(participant: Participant, phase: str, seen: str | Stimulus, shape: Stimulus) -> float:
    """Say how new a shape is to someone who has seen a stimulus, from 0 to 1.

    It is one minus the cosine between the shape and the `percept` of that stimulus, and
    stands in for looking time.

    Parameters
    ----------
    participant : Participant
        Someone whose circuit has receptive fields, such as `Perceptual`.
    phase : str
        The name of a test phase that they have been through.
    seen : str or Stimulus
        One of that phase's stimuli, or its name.
    shape : Stimulus
        The picture that is compared with what they saw. It need not have been shown.
    """
    return 1 - cosine(percept(participant, phase, seen), shape)


def novelty_preference(
    participant: Participant, phase: str, seen: str | Stimulus, shape: Stimulus, over: Stimulus
) -> float:
    """Say which of two shapes is newer to someone who has seen a stimulus.

    It is the `novelty` of `shape` as a share of the sum of both. So 0.5 is no preference, and
    more than that predicts longer looks at `shape`.

    Parameters
    ----------
    participant : Participant
        Someone whose circuit has receptive fields, such as `Perceptual`.
    phase : str
        The name of a test phase that they have been through.
    seen : str or Stimulus
        One of that phase's stimuli, or its name.
    shape, over : Stimulus
        The two pictures that are compared with what they saw.
    """
    one, other = (novelty(participant, phase, seen, picture) for picture in (shape, over))
    return one / (one + other) if one + other else 0.5
