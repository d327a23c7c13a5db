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
    """Each glance uses up some of a look's interest: the more, the more familiar the stimulus."""

    error = ProtocolError

    glance: float = Field(default=0.5, gt=0, description="seconds that one presentation stands for")
    novel: float = Field(default=20, gt=0, description="mean look at familiarity 0, in seconds")
    familiar: float = Field(default=1, gt=0, description="mean look at familiarity 1, in seconds")
    variability: float = Field(default=0.3, gt=0, description="between looks, over their mean")
    individuality: float = Field(default=0.2, ge=0, description="between participants, in logs")

    def glances(self, seconds: float) -> int:
        return max(1, math.ceil(seconds / self.glance - 1e-9))

    def interest(self, temperament: float, rng: np.random.Generator) -> float:
        """For one look. `temperament` is a participant's own standard normal number."""
        spread = self.variability**2
        return math.exp(self.individuality * temperament) * rng.gamma(1 / spread, spread)

    def used(self, familiarity: float) -> float:
        return float(self.glance / (self.novel * (self.familiar / self.novel) ** familiarity))
