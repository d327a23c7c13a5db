"""A cell as its paper gives it, and its response to a steady current."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import brian2
import numpy as np
from brian2 import Hz, NeuronGroup, ms
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine import simulator_for
from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.parts import set_initial
from perceptlab.circuits.pasting.brian_code import equations_in, integrating, renamed, unused
from perceptlab.circuits.quantities import as_text
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network

OWN = "_cell"  # added to a name of the cell's that the circuit uses too
SETTLE, ADAPT, COUNT = 100 * ms, 300 * ms, 500 * ms
LEAST_RATE, USUAL_RATE, MOST_RATE = 12, 60, 250  # Hz: to count as firing, at twice threshold, ever
NEEDED_RATE = 24  # Hz; a slower winner cannot keep its rivals inhibited
LEAST_STEPS = 10  # of 3% each, by which its input can grow once it fires
IDLE_RATE = 2  # Hz; a cell that fires as often without input must be held down
COPIES = 16  # of a random cell, for each current


@dataclass(frozen=True, eq=False)
class Cell:
    """Under the names of a `Spiking` subclass."""

    neuron: str
    threshold: str
    reset: str
    refractory: brian2.Quantity | str | bool
    namespace: Mapping[str, Any]
    method: Any
    dt: brian2.Quantity
    initial: Mapping[str, Any]
    voltage: str
    input: str | None

    def __hash__(self) -> int:
        values = (*self.namespace.values(), *self.initial.values(), self.dt)
        exact = [as_text(value) for value in values if isinstance(value, brian2.Quantity)]
        return hash(repr((self, exact)))  # a quantity's own repr is rounded

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and hash(self) == hash(other)

    def new_names(self, taken: Collection[str]) -> dict[str, str]:
        """What each of its variables and constants is called, where some names are `taken`."""
        own = {*equations_in(self.neuron).names, *self.namespace}
        used = {*own, *taken}
        return {name: unused(name, used, OWN) if name in taken else name for name in sorted(own)}

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same cell under other names."""

        def other(code: Any) -> Any:
            if isinstance(code, Mapping):
                return {names.get(name, name): other(value) for name, value in code.items()}
            return renamed(code, names) if isinstance(code, str) else code

        return replace(self, **{k: other(v) for k, v in vars(self).items() if k != "method"})

    @property
    def is_random(self) -> bool:
        """Whether two such cells can differ under the same input."""
        code = self.neuron, self.threshold, self.reset, self.refractory, *self.initial.values()
        names = get_identifiers(" ".join(part for part in code if isinstance(part, str)))
        return bool(equations_in(self.neuron).is_stochastic or names & {"rand", "randn", "poisson"})

    def group(self, size: int) -> NeuronGroup:
        """So many of these cells, with nothing of a circuit about them."""
        how = {"threshold": self.threshold, "reset": self.reset, "refractory": self.refractory}
        names, method = dict(self.namespace), integrating(self.method)
        return self.started(NeuronGroup(size, self.neuron, method, namespace=names, **how))

    def started(self, cells: NeuronGroup) -> NeuronGroup:
        """The cells, with their first values."""
        for name, value in self.initial.items():
            if name not in cells.variables:
                raise CircuitError(unknown("variable in `initial`:", name, cells.equations.names))
            set_initial(cells, name, value)
        return cells


class Response(NamedTuple):
    """Currents and voltages are in base units. A cell may need a negative current to fire."""

    currents: Array
    rates: Array  # in Hz, once it has adapted
    idle: float  # a current at which it stays silent: zero, unless it fires of itself
    first: float  # the least that draws a spike
    steady: float  # the least at which it goes on firing
    usual: float  # for `USUAL_RATE`
    most: float  # the greatest that it follows
    rest: float
    onset: float  # the highest voltage that it holds without firing
    capacitance: float  # the current that moves it by a volt a second
    problem: str | None


class _Trial(NamedTuple):
    rates: Array
    spikes: Array  # since the input came on
    voltages: Array  # at the end
    rest: float
    kicks: Array  # of the voltage, by the first step of input


def _trial(cell: Cell, idle: float, currents: Array) -> _Trial:
    """For a random cell, each result is the mean of several copies."""
    copies = COPIES if cell.is_random else 1
    given = np.tile(currents, copies)
    # Only a large kick stands out from noise. It must go downwards, or it would draw a spike.
    sign = -1 if cell.is_random else 1
    kick = 2 * idle - given if cell.is_random else given
    with fresh_brian2(float(cell.dt)):
        with never_in_a_users_network():
            cells = cell.group(len(given))
            spikes = brian2.SpikeMonitor(cells, record=False)
            network = brian2.Network(cells, spikes)
        for part in network.sorted_objects:
            part._network = network.id
        simulator, seen = simulator_for(network), []
        for level, duration in ((idle, SETTLE), (kick, cell.dt), (given, ADAPT), (given, COUNT)):
            cells.variables[cell.input].set_value(level)
            simulator.run(duration)
            now = spikes.count[:], cells.variables[cell.voltage].get_value()
            with np.errstate(all="ignore"):
                seen.append([values.reshape(copies, -1).mean(axis=0) for values in now])
    (before, rest), (_, kicked), (adapted, _), (last, voltages) = seen
    rates = np.where(np.isfinite(voltages), (last - adapted) / (COUNT * Hz), np.nan)
    kicks = sign * (kicked - rest)
    return _Trial(np.asarray(rates), last - before, voltages, float(rest[0]), kicks)


def _search(wide: Array, rates: Array) -> tuple[float, float]:
    """The current at which the cell idles, and the step from there that makes it fire, or 0."""
    zero, fires = len(wide) // 2, rates >= LEAST_RATE
    if np.median(rates[zero - 4 : zero + 5]) < IDLE_RATE or not np.isfinite(rates[zero]):
        sign = 1 if fires[zero:].any() or not fires.any() else -1
        levels = (rates[zero::sign] >= rate for rate in (LEAST_RATE, USUAL_RATE))
        steady, usual = (wide[zero::sign][reached.argmax()] for reached in levels)
        # One that rests just at its threshold is held down, so that inhibition has room to act.
        return (-usual, usual) if abs(usual) > 30 * abs(steady) else (0.0, steady)
    # It must be held down, by the least current of either sign that does.
    silent = np.flatnonzero(rates == 0)
    nearest = silent[np.abs(silent - zero - 0.5).argmin()] if len(silent) else zero
    return 2 * wide[nearest], -2 * wide[nearest]


@lru_cache(maxsize=32)
def respond(cell: Cell) -> Response:
    """First over all orders of magnitude and both signs, and then closely."""
    names = equations_in(cell.neuron)
    if cell.input not in names.parameter_names:
        raise CircuitError(f"Declare the cell's input with its unit, as in `{cell.input} : amp`.")
    for equation in names.values():
        if "linked" in equation.flags:
            raise CircuitError(f"`{equation}` needs another group. Give it that group's equation.")
    if cell.voltage not in names.names - names.subexpr_names:
        raise CircuitError(unknown("voltage", cell.voltage, names.diff_eq_names))
    sizes = np.logspace(-15, 6, 127)
    wide = np.concatenate([-sizes[::-1], [0], sizes])
    rates, *_ = _trial(cell, 0, wide)
    idle, reach = _search(wide, rates)
    if not reach:
        unfed = rates[len(sizes)]
        why = "fires whatever its input" if unfed >= IDLE_RATE else f"never holds {LEAST_RATE} Hz"
        why = why if np.isfinite(unfed) else "becomes infinite or NaN without any input"
        return Response._make([wide, rates, *[math.nan] * 8, f"It {why}"])
    currents = idle + reach * np.concatenate([[0], np.geomspace(0.03, 100, 255)])
    rates, spikes, voltages, rest, kicks = _trial(cell, idle, currents)
    start = int((rates >= LEAST_RATE).argmax())
    # It follows its input until it blocks, overflows or is faster than any cortical cell.
    peak = np.fmax.accumulate(rates[start:])
    follows = rates[start:] <= max(MOST_RATE, 1.5 * rates[start])
    follows[: LEAST_STEPS + 3] = True  # where the rate leaps, inhibition must keep it in check
    follows &= rates[start:] >= 0.7 * peak
    end = start + max(0, int(np.append(follows, False).argmin()) - 3)
    reaches_usual = int((np.append(rates[: end + 1], np.inf) >= USUAL_RATE).argmax())
    usual, fastest = min(end, max(start + LEAST_STEPS, reaches_usual)), rates[: end + 1].max()
    first, problem = int((spikes >= spikes[0] + 1).argmax()), None
    if end < start + LEAST_STEPS:
        problem = "It blocks or overflows with little more input than makes it fire"
    elif fastest < NEEDED_RATE:
        problem = f"It fires at {fastest:.0f} Hz at most, and the circuit needs {NEEDED_RATE} Hz"
    onset = voltages[: max(first, 1)][np.abs(voltages[: max(first, 1)] - rest).argmax()]
    probe = -1 if cell.is_random else usual
    capacitance = (currents[probe] - idle) * float(cell.dt) / (kicks[probe] - kicks[0] or math.inf)
    levels = currents[first], currents[start], currents[usual], currents[end]
    return Response(currents, rates, idle, *levels, rest, onset, capacitance, problem)
