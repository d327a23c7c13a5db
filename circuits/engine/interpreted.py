"""Runs a blueprint on Brian2's `numpy` target, for machines without a compiler."""

import sys
import threading
from typing import Any
from unittest import mock

import numpy as np

from perceptlab.circuits.blueprint import Array, Blueprint
from perceptlab.circuits.engine.simulator import Feed, Simulator

# On import Brian2 takes over Ctrl+C (which only the main thread may do) and the exception hook.
with mock.patch("signal.signal"), mock.patch("sys.excepthook", sys.excepthook):
    import brian2
    from brian2.devices.device import reset_device, runtime_device

    from perceptlab.circuits.engine.assembly import Brian2Objects

legacy: Any = np.random  # Brian2's `numpy` target draws from NumPy's global generator
_GLOBAL_STATE = threading.Lock()  # Brian2's device, and that generator


class _Lent:
    """Keeps a variable alive with the arrays that view it; from Brian2 2.10 they do not."""

    def __init__(self, variable: Any) -> None:
        self._held = variable, variable.device.arrays[variable]
        self.__array_interface__ = variable.get_value().__array_interface__


class InterpretedSimulator(Simulator):
    def __init__(self, blueprint: Blueprint) -> None:
        with _GLOBAL_STATE:
            brian2.set_device(runtime_device)
            try:
                self._objects = Brian2Objects(blueprint, brian2.NumpyCodeObject)
                self._objects.connect()
                runners = self._objects.prepare()
            finally:
                reset_device()
        self._code = [runner.code_objects for runner in runners.values()]
        arrays = {name: np.asarray(_Lent(variable)) for name, variable in self._objects.variables()}
        super().__init__(blueprint, arrays, list(runners))
        self._legacy_state = np.random.RandomState(self._random).get_state(legacy=False)

    def seed(self, rng: np.random.Generator) -> None:
        super().seed(rng)
        self._legacy_state = np.random.RandomState(self._random).get_state(legacy=False)

    def _run(self, ticks: int, periods: Array, feeds: list[Feed], taps: dict[str, Array]) -> None:
        with _GLOBAL_STATE, np.errstate(all="ignore"):  # overflow is reported as a fault later
            theirs = legacy.get_bit_generator(), legacy.get_state(legacy=False)
            legacy.set_bit_generator(self._random)
            legacy.set_state(self._legacy_state)
            try:
                self._tick(ticks, periods, feeds, taps)
            finally:
                self._legacy_state = legacy.get_state(legacy=False)
                legacy.set_bit_generator(theirs[0])
                legacy.set_state(theirs[1])

    def _tick(self, ticks: int, periods: Array, feeds: list[Feed], taps: dict[str, Array]) -> None:
        # `Network.run` would regenerate all code on every call, which takes longer than a trial.
        arrays = self.arrays
        due = [(int(p), code) for p, each in zip(periods, self._code, strict=True) for code in each]
        for tick in range(ticks):
            for variable, table, rows in feeds:
                arrays[variable][:] = table[rows[tick]]
            for period, code in due:
                if period and (tick + 1) % period == 0:
                    code()
            for variable, table in taps.items():
                table[tick] = arrays[variable]
            arrays["tick.timestep"] += 1
            arrays["tick.t"][:] = arrays["tick.timestep"] * arrays["tick.dt"]
