"""Finds the dimensions of a set of pictures, without labels, in the outputs of a front end.

A dimension is a direction along which the pictures fall into two groups. Cells find them one after
another, each in what the earlier ones leave unexplained.
"""

from functools import lru_cache

import numpy as np
from brian2 import NeuronGroup, Synapses
from pydantic import Field

from perceptlab.circuits.arrays import Array, read_only
from perceptlab.circuits.circuit import Chance, Circuit
from perceptlab.circuits.parts import connect_blocks, declared, in_order, only_while
from perceptlab.circuits.running.learner import Learner
from perceptlab.circuits.wiring import Wiring

CANDIDATES, PASSES = 32, 4
STEEPNESS = 4  # a typical picture gives a dimension's cell tanh(4), or its negative
LEAST_NEW = 0.2  # the variance of a cell's sign among pictures that the earlier cells confuse
SPARE = 3  # cells that may be tried and dropped

HEBB = """
    w : 1
    trace : 1
    drive_post = w * x_pre : 1 (summed)
"""


class Splitting(Circuit):
    """Candidate cells, whose weights each become the mean of `sign(drive) * x` over a pass.

    A stimulus is one row of inputs. The teacher marks the last picture of a pass.
    """

    levels = ("discrete",)
    builds_from_parameters = True

    inputs: int = Field(ge=1)

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.inputs

    def seen(self, images: Array, rng: Chance) -> Array:
        return images

    def build(self) -> Wiring:
        inputs = NeuronGroup(self.inputs, "x : 1", name="inputs")
        cells = NeuronGroup(CANDIDATES, declared("drive side shown"), name="cells")
        ending = NeuronGroup(1, "teacher : 1", name="ending")
        hebb = connect_blocks(Synapses(inputs, cells, HEBB, name="hebb"), 1)
        in_order(
            hebb.summed_updaters["drive_post"],
            cells.run_regularly("side = sign(drive)\nshown += 1"),
            only_while("learning", hebb.run_regularly("trace += side_post * x_pre")),
            only_while("taught", hebb.run_regularly("w = trace / shown_post\ntrace = 0")),
            only_while("taught", cells.run_regularly("shown = 0")),
        )
        return Wiring(
            [inputs, cells, ending, hebb],
            stimulus=inputs.x,
            teacher=ending.teacher,
            responses={"drive": cells.drive},
            learned=[hebb.w],
        )


def _best_split(residuals: Array) -> Array:
    """The weights of the candidate whose two groups are far apart, and each compact."""
    count, inputs = residuals.shape
    start = np.random.default_rng(0).normal(size=(CANDIDATES, inputs))
    learner = Learner(Splitting(inputs=inputs), {"w_hebb": start})
    is_last = np.arange(count)[:, None] == count - 1
    learner.train(residuals[:, None], np.tile(np.arange(count), PASSES), is_last)
    weights, drive = learner.weights["w_hebb"], learner.test(residuals[:, None])["drive"].values
    gap = (weights**2).sum(axis=1)
    compactness = gap**2 / (drive**2).mean(axis=0)  # 1 if each group is a single point
    return np.asarray(weights[np.argmax(gap * compactness**2)])


def dimensions_of(inputs: Array, most: int) -> tuple[Array, Array]:
    """The weights and offsets of `most` cells, from a row of `inputs` for each picture.

    A cell's activity is `tanh(weights @ x + offset)`. Cells that are not needed have no weights.
    """
    weights = _weights(inputs.tobytes(), inputs.shape[1], most)
    return weights, -weights @ inputs.mean(axis=0)


@lru_cache(maxsize=128)  # a cohort shares its pictures, and a fit returns to each person's
def _weights(rows: bytes, width: int, most: int) -> Array:
    inputs = np.frombuffer(rows).reshape(-1, width)
    residuals, groups = inputs - inputs.mean(axis=0), np.zeros(len(inputs), int)
    weights, kept, variance = np.zeros((most, width)), 0, inputs.var(axis=0).sum()
    for _ in range(most + SPARE):
        is_explained = residuals.var(axis=0).sum() <= 1e-12 * variance
        if is_explained or kept == most or groups.max() == len(inputs) - 1:
            break
        split = _best_split(residuals)
        values = residuals @ split / (split @ split)
        residuals = residuals - np.outer(values, split)
        sides = np.where(values > 0, 1, -1)
        expected = (np.bincount(groups, sides) / np.bincount(groups))[groups]
        if np.var(sides - expected) > LEAST_NEW:
            weights[kept], kept = STEEPNESS * split / (split @ split), kept + 1
            groups = np.unique(2 * groups + (sides > 0), return_inverse=True)[1]
    return read_only(weights)
