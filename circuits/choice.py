"""From the activity of the outputs to an answer."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from perceptlab.circuits.arrays import Array

UNDECIDED = -1
ChoiceRule = Literal["most-active", "softmax", "ratio"]


def most_active(out: Array) -> Array:
    """Give the index of the greatest output along the last axis, or `UNDECIDED` for a tie."""
    is_single = (out == out.max(axis=-1, keepdims=True)).sum(axis=-1) == 1
    return np.where(is_single, out.argmax(axis=-1), UNDECIDED)


def shares_of_most_active(out: Array) -> Array:
    """The probability of each answer, were a tie to be broken by a guess."""
    is_top = out == out.max(axis=-1, keepdims=True)
    return np.asarray(is_top / np.maximum(is_top.sum(axis=-1, keepdims=True), 1))


def probabilities(
    out: Array,
    rule: ChoiceRule = "most-active",
    temperature: float | Array = 0.1,
    gamma: float | Array = 1,
    baseline: float | Array = 0,
    lapse: float | Array = 0,
    bias: Collection[float] | Array = (),
) -> Array:
    """Give the probability of each answer, from the outputs along the last axis.

    Under "softmax" it grows as `exp(out / temperature)`, and under "ratio" as
    `(out + baseline) ** gamma`; `bias` multiplies either. In a share `lapse` of the trials, all
    answers are equally likely. Arrays of these values are broadcast against `out`.
    """
    if rule == "most-active":
        shares = shares_of_most_active(out)
    else:
        if rule == "softmax":
            logs = out / temperature
        else:  # the floor turns outputs that are all zero into a guess
            logs = gamma * np.log(np.maximum(np.maximum(out, 0) + baseline, 1e-300))
        logs = logs + np.log([*bias]) if len(bias) else logs
        shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
    if isinstance(lapse, np.ndarray) or lapse:
        shares = (1 - lapse) * shares + lapse / out.shape[-1]
    return shares


def sampled(shares: Array, rng: np.random.Generator) -> Array:
    """Draw one answer from each row of probabilities."""
    passed = shares.cumsum(axis=-1)[..., :-1] <= rng.random((*shares.shape[:-1], 1))
    return np.asarray(passed.sum(axis=-1))
