"""Partial and noisy cues."""

import math

import numpy as np
from numpy.typing import ArrayLike

from perceptlab.stimuli.stimulus import Stimulus, StimulusError


def partial(
    stimulus: Stimulus,
    share: float,
    rng: np.random.Generator,
    within: Stimulus | ArrayLike | None = None,
) -> Stimulus:
    """Keep `round(share * n)` of the n ink pixels inside `within`, and all ink outside it."""
    _check_share(share)
    candidates = stimulus
    if within is not None:
        candidates &= within if isinstance(within, Stimulus) else Stimulus("within", within)
    ink = np.flatnonzero(candidates.grey)
    pixels = stimulus.pixels.copy()
    pixels[np.unravel_index(rng.permutation(ink)[round(share * len(ink)) :], stimulus.shape)] = 0
    return Stimulus(f"{stimulus.name} {share * 100:g}% kept", pixels)


def noisy(stimulus: Stimulus, share: float, rng: np.random.Generator) -> Stimulus:
    """Flip `round(share * n)` of all n pixels, ink and paper alike."""
    _check_share(share)
    pixels, count = stimulus.pixels.copy(), math.prod(stimulus.shape)
    flipped = np.unravel_index(rng.permutation(count)[: round(share * count)], stimulus.shape)
    pixels[flipped] = 1 - pixels[flipped]
    return Stimulus(f"{stimulus.name} {share * 100:g}% flipped", pixels)


def _check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise StimulusError(f"The share {share} is not between 0 and 1. Write 80% as 0.8.")
