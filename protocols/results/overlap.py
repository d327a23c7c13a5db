"""How closely a recalled picture matches the one that was meant."""

import numpy as np

from perceptlab.circuits import Array

RECALLED_FROM = 0.9


def jaccard(one: Array, other: Array) -> float:
    """Pixels in both, over pixels in either."""
    return int(np.count_nonzero(one & other)) / max(1, int(np.count_nonzero(one | other)))
