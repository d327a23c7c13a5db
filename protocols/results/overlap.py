"""How closely a recalled picture matches the one that was meant."""

from perceptlab.circuits import Array

RECALLED_FROM = 0.9


def jaccard(one: Array, other: Array) -> float:
    """Pixels in both, over pixels in either."""
    return int((one & other).sum()) / max(1, int((one | other).sum()))
