"""Vector loads that straddle cache lines would cost up to half of the speed."""

from collections.abc import Iterable
from typing import Any

import brian2
import numpy as np

from perceptlab.circuits.engine.simulator import own_arrays, value_of

CACHE_LINE = 64


class _Fixed(np.ndarray[Any, Any]):
    """Stands in for one of Brian2's arrays that can grow."""

    @property
    def data(self) -> Any:
        return self.view(np.ndarray)


def align(objects: Iterable[Any]) -> None:
    """Moves the variables of neurons and synapses. No synapses can be added afterwards."""
    for group in (
        each for each in objects if isinstance(each, brian2.NeuronGroup | brian2.Synapses)
    ):
        for variable in own_arrays(group):
            values = value_of(variable)
            if values.dtype.kind == "f" and values.nbytes >= CACHE_LINE:
                memory = np.zeros(values.nbytes + CACHE_LINE, np.uint8)
                start = -memory.ctypes.data % CACHE_LINE
                moved = memory[start : start + values.nbytes].view(values.dtype)
                if values.any():  # untouched zeros take no memory
                    moved[:] = values
                variable.device.arrays[variable] = moved.view(_Fixed) if variable.dynamic else moved
