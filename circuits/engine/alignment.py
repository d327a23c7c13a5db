"""Vector loads that straddle cache lines would cost up to half of the speed."""

from collections.abc import Iterable
from typing import Any

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.simulator import own_arrays, value_of

CACHE_LINE = 64


class _Fixed(np.ndarray[Any, Any]):
    """Stands in for one of Brian2's arrays that can grow."""

    @property
    def data(self) -> Any:
        return self.view(np.ndarray)


def aligned_zeros(size: int, dtype: Any) -> Array:
    memory = np.zeros(size * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(size, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def align(objects: Iterable[Any]) -> None:
    """Moves the variables of neurons and synapses. No synapses can be added afterwards."""
    for group in (
        member for member in objects if isinstance(member, brian2.NeuronGroup | brian2.Synapses)
    ):
        for variable in own_arrays(group):
            values = value_of(variable)
            if values.dtype.kind == "f" and values.nbytes >= CACHE_LINE:
                moved = aligned_zeros(values.size, values.dtype)
                if values.any():  # untouched zeros take no memory
                    moved[:] = values
                variable.device.arrays[variable] = moved.view(_Fixed) if variable.dynamic else moved
