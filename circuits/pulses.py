"""Silencing or stimulating chosen cells, for a chosen time within a trial."""

import re
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from brian2 import Group, Quantity, Synapses, have_same_dimensions
from brian2.core.variables import ArrayVariable
from brian2.groups.group import CodeRunner
from pydantic import Field, NonNegativeInt

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.loops import writes
from perceptlab.circuits.engine.simulator import own_arrays, value_of
from perceptlab.circuits.manipulation import UNSILENCED, lesionable
from perceptlab.circuits.parameters import CircuitError, Milliseconds, Parameters, unknown
from perceptlab.circuits.quantities import as_text, from_text, unit_text
from perceptlab.circuits.wiring import Wiring

NUMBERS = re.compile(r"\s*(\d{1,7})\s*(?:-\s*(\d{1,7})\s*)?")


def _numbers(name: str, given: object) -> list[object]:
    """From text such as "0-9,20", from a mask, or from the numbers themselves."""
    if not isinstance(given, str):
        values = np.ravel(list(given) if isinstance(given, Iterable) else [given])
        return list((np.flatnonzero(values) if values.dtype == bool else values).tolist())
    numbers: list[object] = []
    for text in given.split(","):
        found = NUMBERS.fullmatch(text)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise CircuitError(f"Give a pulse's {name} as in 0-9,20, and not as {given}.")
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    return numbers


class Pulse(Parameters):
    """Silences some cells for a part of a trial, or with a `drive` stimulates them.

    Give a list of pulses to a phase, or to `Participant.present`.

    Parameters
    ----------
    start, stop
        When it begins and ends, in ms from the start of the trial. By default it lasts throughout.
    cells
        The cells' numbers in their group, a mask such as a concept's pixels, or text such as
        "0-9,20". By default it reaches all.
    group
        The name of the Brian2 group. By default it is "units", or in a circuit without them the
        cells that a lesion would silence.
    drive
        The input that the cells get. In the built-in dynamics it is added to their own, and about
        1 just makes a cell fire. With a `variable` it is that one's value, and has its unit.
    variable
        In your own circuit, the input to stimulate through. It has its old value again afterwards.
    trials
        The numbers, from 0, of the phase's trials that get it. By default all do.

    Examples
    --------
    >>> Pulse(start=800, stop=1200, cells="0-2,7", trials=[0, 2]).cells
    (0, 1, 2, 7)
    >>> from brian2 import nA
    >>> current = Pulse(stop=20, group="cells", variable="I", drive=0.3 * nA)
    """

    start: Milliseconds = Field(default=0, ge=0)
    stop: Annotated[float | None, "ms"] = Field(default=None, gt=0)
    cells: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    group: str | None = None
    drive: str | None = None  # as text, which keeps its unit
    variable: str | None = None
    trials: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)

    def __init__(self, **values: Any) -> None:
        for name in ("cells", "trials"):
            if values.get(name) is not None:
                values[name] = _numbers(name, values[name])
        given = values.get("drive")
        if given is not None:
            drive = from_text(given) if isinstance(given, str) else given
            if drive is None or np.ndim(drive) or not np.isfinite(float(drive)):
                raise CircuitError(f"A pulse's drive is one number, and cannot be {given}.")
            values["drive"] = as_text(drive)
        super().__init__(**values)

    def __str__(self) -> str:
        effect = f"{self.variable or 'a drive'} of {self.drive} in" if self.drive else "silence in"
        cells = f"{len(self.cells)} of the" if self.cells else "all"
        stop = "the end" if self.stop is None else f"{self.stop:g} ms"
        trials = f"{len(self.trials)} of the" if self.trials else "all"
        return (
            f"{effect} {cells} {self.group or 'units'} from {self.start:g} ms to {stop} "
            f"in {trials} trials"
        )

    def steps(self, step_ms: float) -> range:
        """The time steps of a trial in which it acts, if each lasts `step_ms`."""
        stop = sys.maxsize if self.stop is None else round(self.stop / step_ms)
        if stop <= round(self.start / step_ms):
            raise CircuitError(
                f"A pulse from {self.start:g} to {self.stop:g} ms lasts less than the circuit's "
                f"time step of {step_ms:g} ms. Let it stop later."
            )
        return range(round(self.start / step_ms), stop)

    def group_in(self, wiring: Wiring) -> Group:
        """The group of a `wiring` that it acts on."""
        if self.group or "units" in wiring.groups:
            return wiring[self.group or "units"]
        usual = lesionable(wiring)
        if len(usual) != 1:
            raise CircuitError(f"Name the pulse's group, one of: {', '.join(wiring.groups)}.")
        return usual[0]

    def contends_with(self, other: "Pulse", wiring: Wiring, step_ms: float) -> bool:
        """Whether it and an `other` drive one input of a `wiring` in a step, of `step_ms`."""
        own, others = self.steps(step_ms), other.steps(step_ms)
        are_together = max(own.start, others.start) < min(own.stop, others.stop)
        if not (self.drive and other.drive and are_together) or self.variable != other.variable:
            return False
        are_apart = self.cells and other.cells and set(self.cells).isdisjoint(other.cells)
        return self.group_in(wiring) is other.group_in(wiring) and not are_apart

    def changes(self, wiring: Wiring) -> list[tuple[Array, float]]:
        """The parts of a `wiring`'s arrays that it sets, each with its value."""
        group = self.group_in(wiring)
        if isinstance(group, Synapses):
            raise CircuitError(f"A pulse acts on cells, and {wiring.name_of(group)} are synapses.")
        cells = np.unique(self.cells or np.arange(len(group)))
        if cells[-1] >= len(group):
            raise CircuitError(
                f"A pulse names the cell {cells[-1]}, and those of {wiring.name_of(group)} go "
                f"from 0 to {len(group) - 1}."
            )
        value = from_text(self.drive or "0")
        assert value is not None
        runs = np.split(cells, np.flatnonzero(np.diff(cells) > 1) + 1)
        return [
            (value_of(variable)[run[0] : run[-1] + 1], float(value))
            for variable in self._variables(wiring, group, value)
            for run in runs
        ]

    def _variables(
        self, wiring: Wiring, group: Group, value: Quantity | float
    ) -> list[ArrayVariable]:
        name = wiring.name_of(group)
        own = {v.name: v for v in own_arrays(group) if not v.name.startswith("_")}
        if self.drive is None:
            if self.variable:
                raise CircuitError(f"A pulse through {self.variable} needs a drive.")
            if not own.keys() & {"alive", UNSILENCED}:
                raise CircuitError(f"To be silenced, {name} must multiply its output by `alive`.")
            return [own.get("alive") or own[UNSILENCED]]
        if not self.variable and "injected" not in own:
            raise CircuitError(
                f"To stimulate {name}, name the pulse's variable: an input such as `I : amp`."
            )
        if self.variable and self.variable not in own:
            raise CircuitError(unknown(f"variable of {name},", self.variable, own))
        variable = own[self.variable or "injected"]
        runners = (part for part in wiring.everything if isinstance(part, CodeRunner))
        if any(writes(runner, variable) for runner in runners):
            raise CircuitError(
                f"The circuit itself changes {name}.{variable.name}, so a pulse cannot hold it. "
                "Add an input of its own to the equations, such as `I : amp`."
            )
        if variable.constant or (variable.scalar and self.cells):
            raise CircuitError(f"Declare {variable.name} without a flag, for a pulse to set it.")
        if not have_same_dimensions(value, variable.dim):
            unit = unit_text(Quantity(1, dim=variable.dim))
            raise CircuitError(f"Give the pulse's drive in the unit of {variable.name}, {unit}.")
        return [variable] if self.variable else [variable, own["jitter"]]
