"""Partial and noisy cues."""

import numpy as np
from numpy.typing import ArrayLike

from perceptlab.stimuli.stimulus import Stimulus, StimulusError


def partial(
    stimulus: Stimulus,
    share: float,
    rng: np.random.Generator,
    within: Stimulus | ArrayLike | None = None,
) -> Stimulus:
    """Make a partial cue: a copy of a stimulus that keeps a random share of its ink.

    Parameters
    ----------
    stimulus : Stimulus
        The complete picture.
    share : float
        From 0 to 1. Of n pixels with ink, `round(share * n)` are kept.
    rng : numpy.random.Generator
        The source of the random numbers.
    within : Stimulus or array of (row, col), optional
        Only the ink under this mask is thinned out. All the ink outside it is kept.

    Examples
    --------
    >>> import numpy as np
    >>> from perceptlab.stimuli import text
    >>> partial(text("马"), 0.8, np.random.default_rng(0))
    <Stimulus '马 80% kept', 16x16, 39 ink pixels>
    """
    _check_share(share)
    pixels, candidates = stimulus.still().pixels.copy(), stimulus
    if within is not None:
        candidates &= within if isinstance(within, Stimulus) else Stimulus("within", within)
    ink = rng.permutation(candidates.grey.ravel().nonzero()[0])
    pixels[np.unravel_index(ink[round(share * len(ink)) :], stimulus.shape)] = 0
    return Stimulus(f"{stimulus.name} {share * 100:g}% kept", pixels)


def noisy(stimulus: Stimulus, share: float, rng: np.random.Generator) -> Stimulus:
    """Make a noisy cue: a copy of a stimulus with a random share of its pixels flipped.

    Parameters
    ----------
    stimulus : Stimulus
        The clean picture. A grey pixel of ink x is flipped to 1 - x.
    share : float
        From 0 to 1. Of all n pixels, ink and paper alike, `round(share * n)` are flipped.
    rng : numpy.random.Generator
        The source of the random numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from perceptlab.stimuli import blank
    >>> noisy(blank(10), 0.05, np.random.default_rng(0))
    <Stimulus 'blank 5% flipped', 10x10, 5 ink pixels>
    """
    _check_share(share)
    pixels, count = stimulus.still().pixels.copy(), stimulus.shape[0] * stimulus.shape[1]
    flipped = np.unravel_index(rng.permutation(count)[: round(share * count)], stimulus.shape)
    pixels[flipped] = 1 - pixels[flipped]
    return Stimulus(f"{stimulus.name} {share * 100:g}% flipped", pixels)


def _check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise StimulusError(f"The share {share} is not between 0 and 1. Write 80% as 0.8.")
