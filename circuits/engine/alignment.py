"""Vector loads that straddle cache lines would cost up to half of the speed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from brian2 import BrianObject, NeuronGroup, Synapses

from perceptlab.circuits.engine.simulator import own_arrays, value_of

CACHE_LINE = 64


class _Fixed(np.ndarray[Any, Any]):
    """Stands in for one of Brian2's arrays that can grow."""

    @property
    def data(self) -> Any:
        return self.view(np.ndarray)


def align(objects: Iterable[BrianObject]) -> None:
    """Moves the variables of neurons and synapses. No synapses can be added afterwards."""
    groups = [group for group in objects if isinstance(group, NeuronGroup | Synapses)]
    for variable in (variable for group in groups for variable in own_arrays(group)):
        values = value_of(variable)
        if values.dtype.kind == "f" and values.nbytes >= CACHE_LINE:
            memory = np.zeros(values.nbytes + CACHE_LINE, np.uint8)
            moved = np.ndarray(values.size, values.dtype, memory, -memory.ctypes.data % CACHE_LINE)
            if values.any():  # untouched zeros take no memory
                moved[:] = values
            variable.device.arrays[variable] = moved.view(_Fixed) if variable.dynamic else moved
