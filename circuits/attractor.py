"""The circuit of Chen et al.: one neuron per pixel, all connected, holding a concept.

The paper's equations, with its own numbers and symbols:

    (1)  V_i = hardlim(sum_j w_ij V_j - theta)   while no sample is shown; else V_i = x_i
    (2)  dw_ij =  eta w_ij - d   where both neurons are on
                 -eta w_ij - d   where one is
                           - d   where neither is
    (3)  w_ij is kept between 0 and 1
    (4)  0.2 < w_ij = w_ji < 1 at first, and w_ii = 0

Our text of the paper lost the signs in equation 2. These are the ones that give its results.

The Brian2 code below is what runs under `Discrete` dynamics, one update per time step. Other
dynamics keep the rule and the wiring, and bring cells of their own.
"""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from brian2 import NeuronGroup, defaultclock
from pydantic import Field

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.circuit import Fault
from perceptlab.circuits.connections import Connections, squared_distance
from perceptlab.circuits.dynamics.contract import Names, needs_of
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parts import only_while
from perceptlab.circuits.pixel_memory import PixelMemory
from perceptlab.circuits.plasticity import Rule, Tuned
from perceptlab.circuits.wiring import Wiring

RECURRENCE = "recurrence_post = w * a_pre : 1 (summed)"  # the sum in equation 1


def binary_neurons(size: int, one_at_a_time: bool, name: str, namespace: Names) -> NeuronGroup:
    """Neurons that are clamped to a sample, or free to follow their recurrent input.

    `alive`, `jitter` and `inhibition` are our additions, and change nothing without a lesion.
    """
    equations = """
        x : 1           # the pixel of the sample or cue
        a : 1           # V: 1 while the neuron fires, and else 0
        recurrence : 1  # the input from the other neurons
        response : 1    # what a test reads
        theta : 1 (shared)
    """
    units = NeuronGroup(size, equations + LESIONS, "euler", namespace=namespace, name=name)
    add_noise(units)

    # A sample sets the state, at the start of the time step.
    clamp = "a = alive * int(x + jitter > 0.5)"
    only_while("clamped", units.run_regularly(clamp, order=1, name=f"{name}_clamp"))

    # Equation 1, at its end. With no weights left theta may be 0, and then nothing is to fire.
    is_due = "int((timestep(t, dt) - 1) % N == i)" if one_at_a_time else "1"
    update = f"""
        fires = int(recurrence > 0 and recurrence + jitter >= inhibition * theta)
        a = alive * ({is_due} * fires + (1 - {is_due}) * a)
        response = a
    """
    only_while("free", units.run_regularly(update, when="after_groups", name=f"{name}_update"))
    return units


class Chen(Rule):
    """Growth where both neurons are on, loss where one is, and a constant decay (Chen et al.).

    This is the paper's equation 2. The bounds of every rule, `low` and `high`, are its equation 3.

    Parameters
    ----------
    rate, decay
        The paper's eta and d, per presentation.
    """

    # The first factor is 1 where both are on, -1 where one is, and 0 where neither is.
    equation = "dw = (3 * a_pre * a_post - a_pre - a_post) * rate * w - decay"
    prunes = "for good"
    tuned: ClassVar[Tuned] = {"feedforward": {"rate": 0.19, "decay": 0.014}}

    rate: float = Field(default=0.25, ge=0, le=1, description="share of a weight gained or lost")
    decay: float = Field(default=0.05, ge=0, le=1, description="loss per presentation")


def symmetric_uniform(rng: np.random.Generator, size: int, low: float) -> Array:
    """Equation 4. Some result files hold only the seeds, so the draws must never change."""
    weights = np.zeros((size, size))
    weights[~np.tri(size, dtype=bool)] = rng.uniform(low, 1, size * (size - 1) // 2)
    for row in range(0, size, 32):  # mirrored in bands, which stay in the CPU's cache
        weights[row:, row : row + 32] += weights[row : row + 32, row:].T
    return weights.T  # the same matrix, laid out in memory as Brian2's synapses are


class Attractor(PixelMemory):
    """The concept formation model of Chen, Liu, Chen, Cui and Fang.

    There is one neuron for each pixel, and all are connected. Each sample clamps the neurons.
    Connections among the pixels that all samples share grow, and the others die away. What is left
    is an attractor: a cue with enough of the concept settles into it. The module has the equations.

    Parameters
    ----------
    theta
        The neurons' threshold. The paper's is 30, which suits only concepts of about 50 pixels.
        With None, it follows the weights.
    theta_share
        Without a `theta`, the threshold is this share of the greatest sum of one neuron's weights.
    updating
        Whether the neurons update "together" in recall, or "one-at-a-time".
    initial_low
        Initial weights are drawn from this value up to 1 (equation 4).
    recurrent
        The learning rule.
    recurrent_synapses
        How the neurons are wired. In the paper, all to all and without delay.

    Examples
    --------
    >>> Attractor(rows=16, cols=32, theta=30).recurrent.rate
    0.25
    """

    family = "attractor"
    builds_from_parameters = True
    choices = (
        "Our text of Chen et al. lost its characters and the operators of equation 2. The samples "
        "are ours, and the rule is the one reading out of five that gives the paper's results.",
        "Samples are drawn independently, since shuffled passes keep pixels that most share.",
    )

    theta: float | None = Field(default=None, gt=0, description="threshold, or auto")
    theta_share: float = Field(
        default=0.6, gt=0, le=1, description="auto: share of the largest row sum"
    )
    updating: Literal["together", "one-at-a-time"] = Field(
        default="together", description="in recall"
    )
    initial_low: float = Field(
        default=0.2, ge=0, le=1, description="least initial weight; the most is 1"
    )
    recurrent: Rule = Chen()
    recurrent_synapses: Connections = Connections()

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Symmetric weights, drawn with `rng` (equation 4)."""
        if self.recurrent.gives_first_weights:
            return {}
        return {"w_recurrent": symmetric_uniform(rng, self.rows * self.cols, self.initial_low)}

    def build(self) -> Wiring:
        """Join every neuron to all the others."""
        size, dynamics = self.rows * self.cols, self.dynamics
        one_at_a_time = self.updating == "one-at-a-time"
        timing = dynamics.attractor_timing(size, one_at_a_time)
        defaultclock.dt = timing.step

        needs = needs_of((self.recurrent, self.recurrent_synapses))
        cells = dynamics.assembly(size, one_at_a_time, needs=needs)
        recurrent = self.recurrent.synapses(  # equations 1 to 3
            cells.units,
            cells.units,
            dynamics.recurring(),
            "recurrent",
            connections=self.recurrent_synapses,
            squared_distance=squared_distance(self.cols),
            only_where="i != j",
        )
        return Wiring(
            [*cells.objects, recurrent],
            stimulus=cells.stimulus,
            responses={"units": cells.units.response},
            settling=cells.state,
            training=timing.training,
            testing=timing.testing,
        )

    def ignored(self) -> Mapping[str, str]:
        """A fixed threshold leaves `theta_share` without effect."""
        return {"theta_share": "theta is fixed. Set theta=auto too"} if self.theta else {}

    def calibration(self, weights: Weights) -> dict[str, float]:
        """The threshold for a test with these `weights`."""
        if self.theta:
            return {"theta": self.theta}
        return {"theta": self.theta_share * float(weights["w_recurrent"].sum(axis=1).max())}

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        """Silence after a cue is an answer. Silence while it is shown is a fault."""
        response, is_test, dynamics = raw["units"], "film" in raw, self.dynamics
        if (response > dynamics.active_above).sum() > max(given.size / 2, given.sum()):
            return "runaway"
        if is_test and response.max() > dynamics.runaway_above:
            return "runaway"
        while_shown = (raw["film"][0] if is_test else response)[given > 0]
        return "silent" if (while_shown > dynamics.active_above).mean() < 0.1 else None
