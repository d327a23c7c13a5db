"""Runs a built library on arrays that NumPy owns, so one build serves every participant."""

import numpy as np

from perceptlab.circuits.blueprint import Array, Blueprint
from perceptlab.circuits.engine.builds import Build
from perceptlab.circuits.engine.simulator import Feed, Simulator

CACHE_LINE = 64


def _aligned_zeros(size: int, dtype: str) -> Array:
    """Vector loads that straddle cache lines would cost up to a third of the speed."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + length].view(dtype)


class CompiledSimulator(Simulator):
    def __init__(self, blueprint: Blueprint, build: Build) -> None:
        arrays = {}
        for name, dtype, size, first in build.arrays:
            arrays[name] = _aligned_zeros(size, dtype)
            if first:
                arrays[name][:] = np.arange(size) if first == "index" else first
        super().__init__(blueprint, arrays, build.runners)
        self._advance = build.advance
        self._address = {name: array.ctypes.data for name, array in arrays.items()}
        self._addresses = np.array(list(self._address.values()), np.uintp)
        self._spare_normal = np.zeros(1)  # normal draws come in pairs; the second one waits here

    def seed(self, rng: np.random.Generator) -> None:
        super().seed(rng)
        self._spare_normal[:] = 0

    def _run(self, ticks: int, periods: Array, feeds: list[Feed], taps: dict[str, Array]) -> None:
        copies = [(name, table, rows.ctypes.data) for name, table, rows in feeds]
        copies += [(name, table, 0) for name, table in taps.items()]
        transfers = np.array(
            [
                (self._address[v], t.ctypes.data, rows, self.arrays[v].nbytes)
                for v, t, rows in copies
            ],
            np.uintp,
        )
        generator = self._random.ctypes
        self._advance(
            self._addresses.ctypes.data,
            periods.ctypes.data,
            ticks,
            transfers.ctypes.data,
            len(feeds),
            len(taps),
            generator.next_double,
            generator.state_address,
            self._spare_normal.ctypes.data,
        )
