"""A cell as its paper gives it, and its response to a steady current."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import brian2
import numpy as np
from brian2 import Equations, Hz, NeuronGroup, ms

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine import simulator_for
from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.parts import renamed
from perceptlab.circuits.quantities import as_text, unit_text
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network

OWN = "_cell"  # added to a name of the cell's that the circuit uses too
SETTLE, ADAPT, COUNT = 100 * ms, 300 * ms, 500 * ms
LEAST_RATE, USUAL_RATE, MOST_RATE = 12, 60, 250  # Hz: to count as firing, at twice threshold, ever


def equations_text(equations: Any) -> str:
    lines = []
    for name, each in (Equations(equations) if isinstance(equations, str) else equations).items():
        left = f"d{name}/dt" if each.type == "differential equation" else name
        unit = unit_text(each.dim) if each.var_type == "float" else each.var_type
        flags = f" ({', '.join(each.flags)})" if each.flags else ""
        lines.append(f"{left}{f' = {each.expr}' if each.expr else ''} : {unit}{flags}")
    return "\n".join(lines) + "\n"


@dataclass(frozen=True, eq=False)
class Cell:
    """Under the names of a `Spiking` subclass."""

    neuron: str
    threshold: str
    reset: str
    refractory: Any
    namespace: Mapping[str, Any]
    method: Any
    dt: brian2.Quantity
    initial: Mapping[str, Any]
    voltage: str
    input: str | None

    def __hash__(self) -> int:
        values = (*self.namespace.values(), *self.initial.values(), self.dt)
        exact = [as_text(each) for each in values if isinstance(each, brian2.Quantity)]
        return hash(repr((self, exact)))  # a quantity's own repr is rounded

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and hash(self) == hash(other)

    def beside(self, taken: Collection[str]) -> Self:
        """With other names for those that are taken."""
        own = {*Equations(self.neuron).names, *self.namespace}
        names = {name: name + OWN for name in own if name in taken}

        def other(code: Any) -> Any:
            if isinstance(code, Mapping):
                return {names.get(name, name): other(value) for name, value in code.items()}
            return renamed(code, names) if isinstance(code, str) else code

        return replace(self, **{k: other(v) for k, v in vars(self).items() if k != "method"})

    def start(self, cells: NeuronGroup) -> None:
        for name, value in self.initial.items():
            if name not in cells.variables:
                raise CircuitError(unknown("variable in `initial`:", name, cells.equations.names))
            cells.state(name).set_item(slice(None), value, namespace={})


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
    fired: Array  # at all
    voltages: Array  # at the end
    rest: float
    kicks: Array  # of the voltage, by the first step of input


def _trial(cell: Cell, idle: float, currents: Array) -> _Trial:
    how = {"threshold": cell.threshold, "reset": cell.reset or None, "method": cell.method}
    how |= {"refractory": cell.refractory, "namespace": dict(cell.namespace)}
    with fresh_brian2(float(cell.dt)):
        with never_in_a_users_network():
            cell.start(cells := NeuronGroup(len(currents), cell.neuron, **how))
            network = brian2.Network(cells, spikes := brian2.SpikeMonitor(cells, record=False))
        for each in network.sorted_objects:
            each._network = network.id
        simulator, seen = simulator_for(network), []
        for given, duration in zip(
            (idle, *[currents] * 3), (SETTLE, cell.dt, ADAPT, COUNT), strict=True
        ):
            cells.variables[cell.input].set_value(given)
            simulator.run(duration)
            seen.append((spikes.count[:].copy(), cells.variables[cell.voltage].get_value().copy()))
    (before, rest), (_, kicked), (adapted, _), (last, voltages) = seen
    rates = np.where(np.isfinite(voltages), (last - adapted) / (COUNT * Hz), np.nan)
    return _Trial(np.asarray(rates), last > before, voltages, float(rest[0]), kicked - rest)


@lru_cache(maxsize=32)
def respond(cell: Cell) -> Response:
    """First over all orders of magnitude and both signs, and then closely."""
    names = Equations(cell.neuron)
    if cell.input not in names.parameter_names:
        raise CircuitError(f"Declare the cell's input with its unit, as in `{cell.input} : amp`.")
    if cell.voltage not in names.names - names.subexpr_names:
        raise CircuitError(unknown("voltage", cell.voltage, names.diff_eq_names))
    sizes = np.logspace(-15, 6, 127)
    wide = np.concatenate([-sizes[::-1], [0], sizes])
    rates, *_ = _trial(cell, 0, wide)
    zero, fires = len(sizes), rates >= LEAST_RATE
    if rates[zero] > 0:  # it must be held down, by the least current of either sign that does
        silent = np.flatnonzero(rates == 0)
        nearest = silent[np.abs(silent - zero - 0.5).argmin()] if len(silent) else zero
        idle, sign = 2 * wide[nearest], -np.sign(wide[nearest])
        reach = abs(idle)
    else:
        sign = 1 if fires[zero:].any() or not fires.any() else -1
        idle, reach = 0.0, abs(wide[zero::sign][fires[zero::sign].argmax()])
    if not reach:
        why = "fires whatever its input" if rates[zero] > 0 else f"never holds {LEAST_RATE} Hz"
        why = why if np.isfinite(rates[zero]) else "becomes infinite or NaN without any input"
        return Response._make([wide, rates, *[math.nan] * 8, f"It {why}"])
    currents = idle + sign * reach * np.concatenate([[0], np.geomspace(0.03, 100, 255)])
    rates, fired, voltages, rest, kicks = _trial(cell, idle, currents)
    start = int((rates >= LEAST_RATE).argmax())
    # It follows its input until it blocks, overflows or is faster than any cortical cell.
    peak = np.fmax.accumulate(rates[start:])
    follows = (rates[start:] >= 0.7 * peak) & (rates[start:] <= max(MOST_RATE, 1.5 * rates[start]))
    end = start + max(0, int(np.append(follows, False).argmin()) - 3)
    usual = min(
        end, max(start + 10, int((np.append(rates[: end + 1], np.inf) >= USUAL_RATE).argmax()))
    )
    first, problem = int(fired.argmax()), None
    if end < start + 10 or rates[start : end + 1].max() < 2 * LEAST_RATE:
        problem = f"It does not hold {2 * LEAST_RATE} Hz over any range of steady input"
    onset = voltages[: max(first, 1)][np.abs(voltages[: max(first, 1)] - rest).argmax()]
    capacitance = (currents[usual] - idle) * float(cell.dt) / (kicks[usual] - kicks[0] or math.inf)
    levels = currents[first], currents[start], currents[usual], currents[end]
    return Response(currents, rates, idle, *levels, rest, onset, capacitance, problem)
