"""How closely a recalled picture matches the one that was meant."""

import numpy as np

from perceptlab.circuits import Array

RECALLED_FROM = 0.9


def jaccard(one: Array, other: Array) -> Array:
    """Pixels in both, over pixels in either. The last two axes are those of a picture."""
    both, either = (pixels.sum(axis=(-2, -1)) for pixels in (one & other, one | other))
    return np.asarray(both / np.maximum(1, either))
