"""Whether samples share more than unrelated ones would. Strokes tend to lie in the same places."""

import string
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from perceptlab import stimuli
from perceptlab.circuits import Array
from perceptlab.protocols.paradigms.glyph_sets import CJK_BLOCK

ALPHABETS = string.ascii_lowercase, string.ascii_uppercase, string.digits
CHINESE = "".join(map(chr, CJK_BLOCK[::101]))
REDRAWS, LEVEL = 100, 0.95
STRAY_INK = 1 / 32  # of a window, so that a few shared pixels in an empty one do not count
AGREEMENT = 0.7  # of two unrelated pictures at most; about that of Chinese characters


def shared_share(concept: Array, samples: Array) -> float:
    """How much of the samples' ink the concept is, in the best window of half a square."""
    side, ink = min(concept.shape), samples.mean(axis=0)
    half = max(1, side // 2)
    windows = (side, half), (half, side)
    shared = np.array([uniform_filter(concept * ink, size, mode="constant") for size in windows])
    whole = np.array([uniform_filter(ink, size, mode="constant") for size in windows])
    return float((shared / (whole + STRAY_INK)).max())


def chance_share(texts: Sequence[str | None], font: Path | None) -> float:
    """For texts, from others with random characters of the same kinds. None is a picture."""
    if len(texts) < 2:
        return 0.0
    if None in texts:
        return AGREEMENT ** (len(texts) - 1)
    rng, glyph, shares = np.random.default_rng(0), cache(stimuli.text), []

    def others(column: Sequence[str]) -> Array:
        """For the characters in one place, others that all differ."""
        first, drawn = column[0], np.array([glyph(" ").pixels] * len(column))
        usual = CHINESE if ord(first) in CJK_BLOCK else string.ascii_letters
        alphabet = list(next((letters for letters in ALPHABETS if first in letters), usual))
        for place, other in enumerate(np.resize(rng.permutation(alphabet), len(column))):
            with suppress(stimuli.StimulusError):  # a font may lack some
                drawn[place] = glyph(str(other), font).pixels & (not column[place].isspace())
        return drawn

    for _ in range(REDRAWS):
        columns = zip(*map(str, texts), strict=False)
        images = np.concatenate([others(column) for column in columns], axis=2)
        shares.append(shared_share(images.min(axis=0), images))
    return float(np.quantile(shares, LEVEL))
