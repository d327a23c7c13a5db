"""Partial and noisy cues."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptlab.stimuli.stimulus import Stimulus, StimulusError


def partial(
    stimulus: Stimulus,
    share: float,
    rng: np.random.Generator,
    within: Stimulus | ArrayLike | None = None,
) -> Stimulus:
    """Keep `round(share * n)` of the n ink pixels inside `within`, and all ink outside it."""
    _check_share(share)
    pixels, candidates = stimulus.pixels.copy(), stimulus
    if within is not None:
        candidates &= within if isinstance(within, Stimulus) else Stimulus("within", within)
    ink = rng.permutation(candidates.grey.ravel().nonzero()[0])
    _in_a_row(pixels)[ink[round(share * len(ink)) :]] = 0
    return Stimulus(f"{stimulus.name} {share * 100:g}% kept", pixels)


def noisy(stimulus: Stimulus, share: float, rng: np.random.Generator) -> Stimulus:
    """Flip `round(share * n)` of all n pixels, ink and paper alike."""
    _check_share(share)
    each = _in_a_row(pixels := stimulus.pixels.copy())
    flipped = rng.permutation(len(each))[: round(share * len(each))]
    each[flipped] = 1 - each[flipped]
    return Stimulus(f"{stimulus.name} {share * 100:g}% flipped", pixels)


def _in_a_row(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels.reshape(-1, *pixels.shape[2:])


def _check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise StimulusError(f"The share {share} is not between 0 and 1. Write 80% as 0.8.")
