"""Takes each setting to its place: the circuit, the protocol's own parameters, or a phase."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from perceptlab.circuits import Circuit, Manipulation
from perceptlab.circuits.catalogue import configured
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.phases import Phase
from perceptlab.protocols.design.variation import variation

FOLLOW_THE_STIMULI = ("outputs", "rows", "cols")


def require_effect(circuit: Circuit, names: Iterable[str]) -> None:
    """Refuse a parameter that the circuit's other values leave without effect."""
    ignored = circuit.ignored()
    for name in names:
        if name in ignored:
            raise ProtocolError(f"{name} has no effect while {ignored[name]}.")


class Settings:
    """Those of one condition, in layers of which the later ones win."""

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        self._layers = layers
        self._values = {name: value for layer in layers for name, value in layer.items()}
        self.taken: set[str] = set()  # by the circuit or the protocol, and so by no phase
        self.in_phases: set[str] = set()
        self.drawn: dict[str, Callable[[np.random.Generator], float]] = {}  # by each participant

    def for_circuit(self, circuit: Circuit, reading: str) -> Circuit:
        """The circuit with its settings. One that participants draw has an example's value."""
        own = {
            name: value
            for name, value in self._values.items()
            if name.split(".")[0] in type(circuit).model_fields
            and name not in (*FOLLOW_THE_STIMULI, "dynamics")
        }
        self.taken.update(own)
        for name, value in own.items():
            if draw := variation(value):
                if type(circuit.flattened().get(name)) in (bool, str):
                    raise ProtocolError(f"{name} is no number, so participants cannot draw it.")
                self.drawn[name], own[name] = draw, float(draw(np.random.default_rng(0)))
        return configured(circuit, own, reading)

    def for_protocol(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """The protocol's own parameters, each of the type of its default."""
        self.taken.update(defaults)
        return {
            name: _typed(name, self._values.get(name, default), type(default))
            for name, default in defaults.items()
        }

    def for_phase(self, phase: Phase) -> Phase:
        """Within a layer, a setting that names the phase wins over one for all phases."""
        winners: dict[str, tuple[str, Any]] = {}
        for layer in self._layers:
            names = [(setting, setting) for setting in Manipulation.model_fields]
            names += [(setting, f"{phase.name}.{setting}") for setting in phase.SETTINGS]
            own = {setting: n for setting, n in names if n in layer and n not in self.taken}
            if {"cycles", "draws"} <= own.keys():
                raise ProtocolError(
                    f"Set either the cycles or the draws of {phase.name!r}, not both."
                )
            for setting, name in own.items():
                winners["cycles" if setting == "draws" else setting] = name, layer[name]
        for name, value in winners.values():
            self.in_phases.add(name)
            phase = phase.changed(name.rpartition(".")[2], value)
        return phase


def of_phases(phases: Sequence[Phase]) -> list[str]:
    """The names of the settings that these phases take."""
    return [f"{phase.name}.{name}" for phase in phases for name in phase.SETTINGS]


def _typed(name: str, value: Any, kind: type) -> Any:
    try:
        return str(value) if kind is str else TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ProtocolError(f"Cannot set {name}={value}: {error.errors()[0]['msg']}.") from None
