"""From the responses to two pictures to the answer "same" or "different".

The two pictures of a pair are consecutive trials, so that many pairs can be judged at once.
"""

from collections.abc import Mapping

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.parameters import CircuitError

SAME_OR_DIFFERENT = "same", "different"
OF_UNITS = "activity", "active", "recalled"  # the most detailed comes first
NOT_INTERNAL = "out", "probabilities", "choice", "response_time"


def internal_response(responses: Mapping[str, Array]) -> Array:
    """A row for each trial: the units' response, or else all responses but the answer."""
    names = [name for name in OF_UNITS if name in responses][:1]
    names = names or [name for name in responses if name not in NOT_INTERNAL]
    if not names:
        raise CircuitError(
            "To compare pictures, a circuit needs an internal response. Give its Wiring one "
            'besides "out", as in responses={"out": outputs.out, "hidden": cells.rate}.'
        )
    rows = [responses[name].reshape(len(responses[name]), -1) for name in names]
    return np.asarray(np.nan_to_num(np.hstack(rows), posinf=0), float)  # a unit may never respond


def relative_difference(rows: Array) -> Array:
    """For each pair of rows, the share of their activity that they do not have in common."""
    one, other = rows[0::2], rows[1::2]
    total = (np.abs(one) + np.abs(other)).sum(axis=1)
    return np.asarray(np.abs(one - other).sum(axis=1) / np.where(total > 0, total, 1))


def judged(difference: Array, criterion: float, noise: float) -> Array:
    """The probabilities of "same" and of "different", when logistic noise blurs the difference."""
    lean = np.tanh((difference - criterion) / (2 * noise))
    return np.stack([(1 - lean) / 2, (1 + lean) / 2], axis=-1)
