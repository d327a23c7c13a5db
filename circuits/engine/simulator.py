"""What the compiled and the interpreted simulator have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from perceptlab.circuits.blueprint import Array, Blueprint


class Feed(NamedTuple):
    """Before tick `k`, row `rows[k]` of `table` is copied into `variable`."""

    variable: str
    table: Array
    rows: Array


class Simulator(ABC):
    """Steps Brian2's code objects in Brian2's order. Variables are named "group.variable"."""

    def __init__(self, blueprint: Blueprint, arrays: dict[str, Array], runners: list[str]) -> None:
        self.blueprint, self.arrays, self._runners = blueprint, arrays, runners
        self._random = np.random.PCG64(0)
        self._periods: dict[tuple[frozenset[str], frozenset[str]], Array] = {}
        for variable, value in blueprint.first_values():
            arrays[variable][:] = value
        arrays["tick.dt"][:] = blueprint.dt_ms * 1e-3
        lasting = {each.variable for each in blueprint.learned.values()}
        self._transient = [
            name for name in arrays if name not in lasting and "._pruned" not in name
        ]
        self._first = self.checkpoint()

    def checkpoint(self) -> list[tuple[Array, Array]]:
        """The state of everything but the learned variables."""
        return [(self.arrays[name], self.arrays[name].copy()) for name in self._transient]

    def restore(self, checkpoint: list[tuple[Array, Array]] | None = None) -> None:
        for array, saved in checkpoint or self._first:
            array[:] = saved

    def seed(self, rng: np.random.Generator) -> None:
        self._random = np.random.PCG64(rng.integers(2**63))

    def set_values(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            for variable in self.blueprint.holders.get(name, ()):
                self.arrays[variable][0] = value

    def weights_changed(self) -> None:
        """Forget which synapses were pruned; call this after writing to a learned variable."""
        for name, array in self.arrays.items():
            if "._pruned" in name:
                array[:] = 0

    def advance(
        self,
        ticks: int,
        gates: Collection[str] = (),
        off: Collection[str] = (),
        feeds: Sequence[Feed] = (),
        taps: Sequence[str] = (),
    ) -> dict[str, Array]:
        """Run with `gates` open and the groups in `off` stopped.

        Returns the value of each tapped variable after each tick.
        """
        key = frozenset(gates), frozenset(off)
        if key not in self._periods:
            self._periods[key] = self._schedule(*key)
        checked = []
        for variable, table, rows in feeds:
            array = self.arrays[variable]
            # The compiled loop copies raw bytes, so nothing may be out of shape or range.
            fits = table.shape[1:] == array.shape and len(rows) == ticks
            if not fits or (ticks and not 0 <= rows.min() <= rows.max() < len(table)):
                raise ValueError(f"The table and rows fed to {variable} do not fit it.")
            table = np.ascontiguousarray(table, array.dtype)
            checked.append(Feed(variable, table, np.ascontiguousarray(rows, np.int64)))
        tapped = {v: np.empty((ticks, self.arrays[v].size), self.arrays[v].dtype) for v in taps}
        self._run(ticks, self._periods[key], checked, tapped)
        return tapped

    def _schedule(self, gates: frozenset[str], off: frozenset[str]) -> Array:
        """Each runner's period in ticks, or 0 for one that does not run."""
        periods = {
            f"{group.name}.{step.name}": step.every * (step.gate is None or step.gate in gates)
            for group in self.blueprint.groups
            for step in group.steps
        }
        stopped = [name.partition(".")[0] in off for name in self._runners]
        return np.where(stopped, 0, [periods.get(name, 1) for name in self._runners]).astype("i8")

    @abstractmethod
    def _run(
        self, ticks: int, periods: Array, feeds: list[Feed], taps: dict[str, Array]
    ) -> None: ...
