"""What is recorded during a chosen trial, with Brian2's monitors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.dynamics.cell import OWN
from perceptlab.circuits.engine.simulator import resize, value_of
from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.quantities import unit_symbol
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.wiring import Wiring

SIGNALS = {"spikes": "spikes", "rates": "a", "voltages": "v"}
MEAN = ".mean"  # after a variable: over the cells of its group


class Trace(NamedTuple):
    axes: tuple[str, ...]
    values: Array
    unit: str = "1"


Recording = dict[str, Trace]


def _variables(wiring: Wiring) -> Iterator[str]:
    for name, group in wiring.groups.items():
        if "_spikespace" in group.variables and isinstance(group, brian2.SpikeSource):
            yield f"{name}.spikes"
        if isinstance(group, brian2.NeuronGroup | brian2.Synapses):
            yield from (f"{name}.{each}" for each in sorted(group.equations.names))


def variables_for(wiring: Wiring, signals: Sequence[str]) -> list[str]:
    """The variables behind "spikes", "rates", "voltages", "field" or a name such as "units.gi"."""
    available, found = list(_variables(wiring)), []
    for signal in signals:
        if signal in SIGNALS:
            own = (
                role_of(g).voltage if signal == "voltages" else SIGNALS[signal]
                for g in wiring.groups.values()
            )
            wanted = {f"{group}.{name}" for group, name in zip(wiring.groups, own, strict=True)}
            found += [name for name in available if name in wanted]
        elif signal == "field" and "units.field" in available:
            found += [name + MEAN for name in available if name.endswith(".field")]
        elif (plain := signal.removesuffix(MEAN)) in available or plain + OWN in available:
            if signal.endswith(".spikes" + MEAN):
                raise CircuitError(f"Spikes have no mean. Record {plain}.")
            found.append(plain + OWN * (plain not in available) + signal.removeprefix(plain))
        elif signal != "weights":
            raise CircuitError(unknown("signal", signal, [*SIGNALS, "weights", *available]))
    return list(dict.fromkeys(found))


def monitor_for(wiring: Wiring, variable: str) -> Any:
    """A one-step trial has nothing to show at its start, so it looks at the end."""
    group, name, *_ = variable.split(".")
    label = f"recording_{variable.replace('.', '_')}"
    if name == "spikes":
        return brian2.SpikeMonitor(wiring[group], name=label)
    is_one_step = (
        sum(float(each.duration or 0) for each in wiring.training) < 1.5 * wiring.clock.dt_
    )
    when, cells = "after_end" if is_one_step else "start", np.arange(len(wiring[group]))
    return brian2.StateMonitor(
        wiring[group], name, cells, clock=wiring.clock, when=when, name=label
    )


def take(wiring: Wiring, monitors: Mapping[str, Any], start: float, steps: int) -> Recording:
    """Empties the monitors. Times are in ms from the start of the trial."""
    dt_ms, late, recording = 1000 * wiring.clock.dt_, False, {}
    for variable, monitor in monitors.items():
        group, name, *is_mean = variable.split(".")
        if name == "spikes":
            times, cells = (value_of(monitor.variables[each]) for each in "ti")
            spike = (f"{group}_spike",)
            recording[f"{group}_spike_time"] = Trace(spike, (1000 * (times - start)).round(6), "ms")
            recording[f"{group}_spike_neuron"] = Trace(spike, cells.copy())
            recording[group] = Trace((group,), np.arange(len(wiring[group])))
        else:
            values, unit = (
                value_of(monitor.variables[name]),
                unit_symbol(monitor.variables[name].dim),
            )
            axes, values = (
                (("time",), values.mean(axis=1)) if is_mean else (("time", group), values)
            )
            recording[variable.replace(".", "_")] = Trace(axes, values.astype(np.float32), unit)
            late, steps = monitor.when != "start", len(values)
        empty(monitor)
    time = Trace(("time",), (np.arange(steps) + late) * dt_ms, "ms")
    return {"time": time, "dt_ms": Trace((), np.array(dt_ms), "ms")} | recording


def empty(monitor: Any) -> None:
    value_of(monitor.variables["N"])[:] = 0
    resize(monitor, 0)
