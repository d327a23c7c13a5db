"""From the activity of the outputs to an answer."""

import numpy as np

from perceptlab.circuits.blueprint import Array

UNDECIDED = -1


def most_active(out: Array) -> Array:
    """Along the last axis. A tie is no answer."""
    is_single = (out == out.max(axis=-1, keepdims=True)).sum(axis=-1) == 1
    return np.where(is_single, out.argmax(axis=-1), UNDECIDED)
