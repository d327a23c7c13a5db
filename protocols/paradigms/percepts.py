"""How the perceptual circuit sees a stimulus, and our stand-in for looking time."""

from collections.abc import Sequence

import numpy as np

from perceptlab.circuits import Array, Clusters
from perceptlab.circuits.retina import Retina
from perceptlab.protocols import Participant, ProtocolError, Test
from perceptlab.stimuli import Stimulus

NO_WINNER = -1
SPIKING_REPEATS = 3  # of each test in the papers' protocols, since spikes differ between trials
REPEATS_NOTE = (
    "With spikes, each test stimulus is shown three times, and each showing is kept as a trial. "
    "The claims rest on the median of the three."
)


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


def repeats_in(participant: Participant, phase: str) -> int:
    """How often a `Test` showed each stimulus. It is 1 for any other phase."""
    test = participant.history[phase].phase
    return test.repeats if isinstance(test, Test) else 1


def probed(
    participant: Participant,
    stimuli: Sequence[Stimulus],
    response: str,
    repeats: int,
    after: str | None = None,
) -> Array:
    """For each stimulus, the median of a response over so many probes in a row."""
    trials = participant.probe([stimulus for stimulus in stimuli for _ in range(repeats)], after)
    return medians([trial[response] for trial in trials], repeats)


def medians(responses: Sequence[Array], repeats: int) -> Array:
    """Of each run of so many responses. For True and False, that is whether most are True."""
    values = np.array(responses)
    if repeats == 1:
        return values
    middle = np.median(values.reshape(-1, repeats, *values.shape[1:]), axis=1)
    return np.asarray(middle > 0.5 if values.dtype == bool else middle)


def mostly_active(participant: Participant, phase: str, stimulus: str | Stimulus) -> Array:
    """The units that a test stimulus activated, in most of its repeats if it had several."""
    first, repeats = participant.trial(phase, stimulus), repeats_in(participant, phase)
    if repeats == 1:
        return first["active"]
    own = [
        trial["active"] for trial in participant.trials(phase) if trial.stimulus == first.stimulus
    ]
    return np.asarray(medians(own, repeats)[0])


def percept(participant: Participant, phase: str, stimulus: str | Stimulus) -> Array:
    """Give what a participant saw in a test stimulus, as an array of (row, col).

    The picture is made of the feed-forward weights of the units that the stimulus activated,
    each laid out on its receptive field. If the test has `repeats`, those are the units that were
    active in most of them.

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
    active = mostly_active(participant, phase, stimulus)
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
