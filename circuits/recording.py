"""What is recorded during a chosen trial."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from perceptlab.circuits.blueprint import Array, Blueprint
from perceptlab.circuits.circuit import Labelled, Weights
from perceptlab.circuits.parameters import CircuitError, unknown

SIGNALS = {"spikes": "_spikespace", "rates": "a", "voltages": "v"}
Recording = dict[str, Labelled]


def _variables(blueprint: Blueprint) -> Iterable[str]:
    for population in blueprint.populations:
        if population.threshold:
            yield f"{population.name}._spikespace"
        for slope, plain in re.findall(r"^\s*(?:d(\w+)/dt\s*=|(\w+)\s*:)", population.model, re.M):
            yield f"{population.name}.{slope or plain}"


def taps_for(blueprint: Blueprint, signals: Sequence[str]) -> list[str]:
    """The variables behind "spikes", "rates", "voltages" or a name such as "units.gi"."""
    available, taps = list(_variables(blueprint)), []
    for signal in signals:
        if signal in SIGNALS:
            taps += [name for name in available if name.endswith(f".{SIGNALS[signal]}")]
        elif signal in available:
            taps.append(signal)
        elif signal != "weights":
            named = [name for name in available if "._" not in name]
            raise CircuitError(unknown("signal", signal, [*SIGNALS, "weights", *named]))
    return list(dict.fromkeys(taps))


def recording_from(
    blueprint: Blueprint, ticks: int, tapped: Mapping[str, Array], weights: Weights
) -> Recording:
    """Times are in ms from the start of the trial; weights are those at its end."""
    recording = {
        "time": Labelled(("time",), np.arange(ticks) * blueprint.dt_ms),
        "dt_ms": Labelled((), np.array(blueprint.dt_ms)),
    }
    for variable, values in tapped.items():
        group, _, name = variable.partition(".")
        if name == "_spikespace":  # per tick: who fired, and in the last place how many did
            tick, place = np.nonzero(np.arange(values.shape[1] - 1) < values[:, -1:])
            spike = (f"{group}_spike",)
            recording[f"{group}_spike_time"] = Labelled(spike, tick * blueprint.dt_ms)
            recording[f"{group}_spike_neuron"] = Labelled(spike, values[tick, place])
            recording[group] = Labelled((group,), np.arange(values.shape[1] - 1))
        else:
            recording[f"{group}_{name}"] = Labelled(("time", group), values.astype(np.float32))
    axes = {name: each.axes for name, each in blueprint.learned.items()}
    return recording | {name: Labelled(axes[name], w.copy()) for name, w in weights.items()}
