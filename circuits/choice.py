"""From the activity of the outputs to an answer."""

import numpy as np

from perceptlab.circuits.arrays import Array

UNDECIDED = -1


def most_active(out: Array) -> Array:
    """Along the last axis. A tie is no answer."""
    is_single = (out == out.max(axis=-1, keepdims=True)).sum(axis=-1) == 1
    return np.where(is_single, out.argmax(axis=-1), UNDECIDED)


def shares_of_most_active(out: Array) -> Array:
    """The probability of each answer, were a tie to be broken by a guess."""
    is_top = out == out.max(axis=-1, keepdims=True)
    return np.asarray(is_top / np.maximum(is_top.sum(axis=-1, keepdims=True), 1))
