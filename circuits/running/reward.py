"""A reward that follows the participant's own choice, for circuits that have a shared `reward`."""

from collections.abc import Mapping

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.choice import UNDECIDED, sampled
from perceptlab.circuits.circuit import Chance
from perceptlab.circuits.wiring import Wiring


def give_reward(
    wiring: Wiring, answer: Mapping[str, Labelled], teacher: Array, rng: Chance
) -> Array:
    """1 if one trial's answer is right, -1 if it is wrong, and 0 if there is no right one.

    A tie becomes a guess. Returns what the outputs are told: where their own synapses learn from
    the reward, that is only what they chose, and never what was right.
    """
    told, reward = teacher, 0
    if teacher.any() and wiring.teacher and "choice" in answer:
        choice = answer["choice"].values
        if choice[0] == UNDECIDED:
            choice[0] = sampled(answer["probabilities"].values, rng())[0]
        reward = 1 if teacher[choice[0]] else -1
        targets = (getattr(wiring[name], "target", wiring[name]) for name in wiring.rewarded)
        if any(target.id == wiring.teacher.group.id for target in targets):
            told = np.arange(len(teacher)) == choice[0]
    for variable in wiring.holders("reward"):
        variable.set_value(reward)
    return told
