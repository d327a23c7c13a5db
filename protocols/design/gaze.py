"""When a participant looks away."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Stimulus

LOOKING_MARKS = ("look", "familiarity", "looking_time")


class Look(NamedTuple):
    stimulus: Stimulus
    time: float  # in seconds


class Gaze(Parameters):
    """The model of looking time: when a participant looks away from a stimulus.

    A look starts with a random amount of interest, 1 on average, and ends when that is spent.
    Each glance is one presentation, and spends the more, the more familiar the stimulus is.
    `Habituate`, `Preference` and `Participant.look` take it as `gaze=`.

    Parameters
    ----------
    glance : float
        The time that one presentation stands for, in seconds.
    novel, familiar : float
        The mean look at a stimulus of familiarity 0, and of familiarity 1, in seconds.
    variability : float
        The standard deviation of interest between looks, which has a gamma distribution.
    individuality : float
        The standard deviation of the logarithm of interest between participants.

    Examples
    --------
    >>> Gaze(glance=0.25).glances(10)
    40
    """

    error = ProtocolError

    glance: float = Field(default=0.5, gt=0, description="seconds that one presentation stands for")
    novel: float = Field(default=20, gt=0, description="mean look at familiarity 0, in seconds")
    familiar: float = Field(default=1, gt=0, description="mean look at familiarity 1, in seconds")
    variability: float = Field(default=0.3, gt=0, description="spread of interest between looks")
    individuality: float = Field(default=0.2, ge=0, description="spread between people, in logs")

    def glances(self, seconds: float) -> int:
        """Count the glances that it takes to fill so many `seconds`."""
        return max(1, math.ceil(seconds / self.glance - 1e-9))

    def interest(self, temperament: float, rng: np.random.Generator) -> float:
        """Draw the interest with which one look starts, from the generator `rng`.

        `temperament` is a participant's own number from the standard normal distribution.
        """
        spread = self.variability**2
        return math.exp(self.individuality * temperament) * rng.gamma(1 / spread, spread)

    def used(self, familiarity: float) -> float:
        """Give the interest that one glance spends, at a `familiarity` from 0 to 1."""
        return float(self.glance / (self.novel * (self.familiar / self.novel) ** familiarity))
