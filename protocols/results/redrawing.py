"""The attractor's random initial weights, which would be most of a file, held as their seed."""

import json
from typing import Any, NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.attractor import symmetric_uniform
from perceptlab.protocols.design.errors import ProtocolError

NAME, ATTRIBUTE = "w_recurrent", "initial_draws"


def _checksum(weights: Array) -> int:
    return int(weights.view(np.uint64).sum())


class Redrawn(NamedTuple):
    seed: list[int]
    size: int
    low: float
    checksum: int

    def weights(self) -> Array:
        drawn = symmetric_uniform(np.random.Generator(np.random.PCG64(self.seed)), *self[1:3])
        if _checksum(drawn) != self.checksum:
            raise ProtocolError(
                "This NumPy draws other initial weights than the one that wrote the result file. "
                "Install the version that the file's attribute `versions` names."
            )
        return drawn


def left_out(attributes: Any) -> dict[int, Redrawn]:
    """By kept participant, from the attributes of a variable."""
    listed = json.loads(attributes.get(ATTRIBUTE, "{}"))
    return {int(index): Redrawn(*each) for index, each in listed.items()}
