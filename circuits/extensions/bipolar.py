"""The classical attractor, whose neurons are +1 or -1, and its two classical rules."""

import numpy as np
from pydantic import Field

from perceptlab.circuits.attractor import PixelMemory
from perceptlab.circuits.blueprint import Blueprint, Step
from perceptlab.circuits.circuit import Weights
from perceptlab.circuits.plasticity import Rule


class Hopfield(Rule):
    """The outer product of the pattern, with off counted as -1."""

    equation = "dw = (2 * a_pre - 1) * (2 * a_post - 1) * (1.0 / N_pre)"

    low: float | None = Field(default=None, description="lower bound of a weight, or none")
    high: float | None = Field(default=None, description="upper bound of a weight, or none")


class Storkey(Hopfield):
    """Hopfield's rule, less what the other neurons already contribute (bipolar circuit)."""

    equation = """
        sender = 2 * a_pre - 1
        receiver = 2 * a_post - 1
        known = sender * recurrence_post + receiver * recurrence_pre - 2 * w
        dw = (sender * receiver - known) * (1.0 / N_pre)
    """


class Bipolar(PixelMemory):
    levels = ("discrete",)

    recurrent: Rule = Hopfield()

    def wire(self) -> Blueprint:
        neurons = self.dynamics.assembly(self.rows * self.cols, one_at_a_time=False)
        gate = None if "recurrence" in self.recurrent.equation else "free"  # as Storkey's needs it
        acts = (Step("recurrence", "w * (2 * a_pre - 1)", 30, "sum", gate),)
        recurrent = self.recurrent.projection(
            neurons, "recurrent", "units", "units", acts, only_where="i != j"
        )
        return neurons.extended(recurrent, theta=0)

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        return {}
