"""What is recorded during a chosen trial, with Brian2's monitors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from brian2 import BrianObject, NeuronGroup, SpikeMonitor, SpikeSource, StateMonitor, Synapses

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.dynamics.cell import OWN
from perceptlab.circuits.engine.simulator import resize, value_of
from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.quantities import unit_symbol
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.wiring import Wiring

if TYPE_CHECKING:
    import xarray as xr

SIGNALS = "spikes", "rates", "voltages"  # each stands for one variable of every group that has it
MEAN = ".mean"  # after a variable: over the cells of its group


class Trace(NamedTuple):
    """One recorded variable, with the names of its axes and the symbol of its unit."""

    axes: tuple[str, ...]
    values: Array
    unit: str = "1"


Recording = dict[str, Trace]


def as_dataset(recording: Recording, about: Mapping[str, object]) -> "xr.Dataset":
    """A recording as users get it. `about` gives its attributes."""
    import xarray as xr

    variables = {
        n: (axes, values, {"units": unit}) for n, (axes, values, unit) in recording.items()
    }
    return xr.Dataset(variables, attrs=about)


def _recordable(wiring: Wiring) -> Iterator[str]:
    for name, group in wiring.groups.items():
        if "_spikespace" in group.variables and isinstance(group, SpikeSource):
            yield f"{name}.spikes"
        if isinstance(group, NeuronGroup | Synapses):
            yield from (f"{name}.{variable}" for variable in sorted(group.equations.names))


def _meant_by(signal: str, wiring: Wiring) -> Iterator[str]:
    """The variable that one of `SIGNALS` stands for, in each group."""
    for name, group in wiring.groups.items():
        variable = {"spikes": "spikes", "rates": "a", "voltages": role_of(group).voltage}[signal]
        yield f"{name}.{variable}"


def variables_for(wiring: Wiring, signals: Sequence[str]) -> list[str]:
    """The variables behind "spikes", "rates", "voltages", "field" or a name such as "units.gi"."""
    available, found = list(_recordable(wiring)), []
    for signal in signals:
        plain = signal.removesuffix(MEAN)
        if signal in SIGNALS:
            found += [name for name in _meant_by(signal, wiring) if name in available]
        elif signal == "field" and "units.field" in available:
            found += [name + MEAN for name in available if name.endswith(".field")]
        elif signal.endswith(".spikes" + MEAN):
            raise CircuitError(f"Spikes have no mean. Record {plain}.")
        elif plain in available:
            found.append(signal)
        elif plain + OWN in available:  # a pasted cell's variable, renamed so as not to clash
            found.append(signal.replace(plain, plain + OWN))
        elif signal != "weights":
            raise CircuitError(unknown("signal", signal, [*SIGNALS, "weights", *available]))
    return list(dict.fromkeys(found))


def monitor_for(wiring: Wiring, variable: str) -> BrianObject:
    """A one-step trial has nothing to show at its start, so its monitor looks at the end."""
    group, name, *_ = variable.split(".")
    label = f"recording_{variable.replace('.', '_')}"
    if name == "spikes":
        return SpikeMonitor(wiring[group], name=label)
    when = "after_end" if wiring.steps(wiring.training) == 1 else "start"
    cells = np.arange(len(wiring[group]))
    return StateMonitor(wiring[group], name, cells, clock=wiring.clock, when=when, name=label)


def take(
    wiring: Wiring, monitors: Mapping[str, BrianObject], start: float, steps: int
) -> Recording:
    """Empty the monitors. Times are in ms from `start`, the second at which the trial began."""
    recording: Recording = {}
    dt_ms, is_late = 1000 * wiring.clock.dt_, False
    for variable, monitor in monitors.items():
        group, name, *is_mean = variable.split(".")
        if name == "spikes":
            times = 1000 * (value_of(monitor.variables["t"]) - start)
            cells, axes = value_of(monitor.variables["i"]).copy(), (f"{group}_spike",)
            recording[f"{group}_spike_time"] = Trace(axes, times.round(6), "ms")
            recording[f"{group}_spike_neuron"] = Trace(axes, cells)
            recording[group] = Trace((group,), np.arange(len(wiring[group])))
        else:
            sampled = monitor.variables[name]
            values = value_of(sampled).mean(axis=1) if is_mean else value_of(sampled)
            recording[variable.replace(".", "_")] = Trace(
                ("time", group)[: values.ndim], values.astype(np.float32), unit_symbol(sampled.dim)
            )
            is_late, steps = monitor.when != "start", len(values)
        empty(monitor)
    time = Trace(("time",), (np.arange(steps) + is_late) * dt_ms, "ms")
    return {"time": time, "dt_ms": Trace((), np.array(dt_ms), "ms")} | recording


def empty(monitor: BrianObject) -> None:
    """Forget what a monitor has taken."""
    value_of(monitor.variables["N"])[:] = 0
    resize(monitor, 0)
