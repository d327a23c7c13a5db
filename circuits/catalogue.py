"""Rules, dynamics and circuits by name: the built-in ones, and those in a user's file."""

import inspect
import re
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import brian2

from perceptlab.circuits import extensions, rules, spike_rules
from perceptlab.circuits.attractor import Attractor, Chen
from perceptlab.circuits.baselines import Alcove, Exemplar, Prototype
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.dynamics.cortical import Cortical
from perceptlab.circuits.dynamics.discrete import Discrete
from perceptlab.circuits.dynamics.published import Adex, HodgkinHuxley, Izhikevich
from perceptlab.circuits.dynamics.rate import Rate
from perceptlab.circuits.dynamics.spiking import Spiking
from perceptlab.circuits.neighbours import Neighbours
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.perceptual import Competitive, Hebb, Perceptual
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.retina import nearest_field
from perceptlab.circuits.scope import BRIAN2_DT, building

CIRCUIT = "circuit"  # stands for the whole among the names of a circuit's parts
OPTIONAL_RULES = ".homeostasis", "dynamics.inhibitory"
Part = TypeVar("Part", bound=Parameters)
NETWORKS: tuple[type[Parameters], ...] = (
    *(Discrete, Rate, Spiking, Cortical, Adex, Izhikevich, HodgkinHuxley),
    *(Perceptual, Attractor),
    *(Competitive, Hebb, Chen, rules.Delta, rules.Oja, rules.BCM, rules.Covariance),
    *spike_rules.ALL,
    *(getattr(extensions, name) for name in extensions.__all__ if name != "Labelling"),
)
BUILT_IN: tuple[type[Parameters], ...] = (*NETWORKS, Prototype, Exemplar, Alcove)


def by_name(family: type[Part], among: Iterable[type] = BUILT_IN) -> dict[str, type[Part]]:
    return {kind.kind(): kind for kind in among if issubclass(kind, family)}


def defined_in(path: Path) -> list[type[Parameters]]:
    """Run a Python file, and list the rules, dynamics and circuits that it defines."""
    if not path.is_file():
        raise CircuitError(f"There is no file {path}.")
    neighbours = Neighbours(path.resolve())
    try:
        # Within `building`, the file's `defaultclock.dt` is its circuits' alone.
        with neighbours.importable(), building(BRIAN2_DT, 0):
            names = runpy.run_path(str(path), run_name="extension")
            dt = brian2.defaultclock.dt_
    except Exception as error:
        raise CircuitError(f"{path} fails to load: {type(error).__name__}: {error}") from error
    classes = filter(inspect.isclass, names.values())
    parts = [kind for kind in classes if issubclass(kind, Rule | Dynamics | Circuit)]
    defined = [kind for kind in parts if kind.__module__ == names["__name__"]]  # and not imported
    for kind in defined:
        kind.__neighbours__ = neighbours  # type: ignore[union-attr]
        if issubclass(kind, Circuit):
            kind.default_dt = dt
    return [*defined]


def find(family: type[Part], name: str) -> Part:
    """A built-in name, `file.py`, or `file.py:name` where the file defines several."""
    in_file = re.fullmatch(r"(.*\.py)(?::(.+))?", name)
    known = by_name(family, defined_in(Path(in_file[1])) if in_file else BUILT_IN)
    if in_file and not in_file[2] and len(known) != 1:
        raise CircuitError(
            f"{name} defines {len(known)} kinds of {family.kind()}. Name one, as in "
            f"{name}:{next(iter(known), 'NAME')}."
        )
    chosen = (in_file[2] or next(iter(known))) if in_file else name
    if chosen not in known:
        raise CircuitError(unknown(family.kind(), chosen, known))
    if inspect.isabstract(known[chosen]):
        raise CircuitError(
            f"{chosen} lacks {' and '.join(sorted(known[chosen].__abstractmethods__))}. A circuit "
            "subclasses Classifier, Clusters or PixelMemory, and has a method build."
        )
    return known[chosen]()


def in_place_of(usual: Circuit, chosen: Circuit) -> Circuit:
    """`chosen`, with those values of a protocol's usual circuit that it does not give itself."""
    own = set(type(chosen).__mro__).difference(*(kind.__mro__ for kind in NETWORKS))
    given = {name for base in own for name in vars(base).get("__annotations__", ())}
    names = usual.model_fields_set - given
    values = {name: getattr(usual, name) for name in names if chosen.is_open(name)}
    if isinstance(chosen, Clusters) and chosen.is_open("field") and "field" not in given:
        merged = dict(chosen) | values
        if merged["size"] % merged["field"] and not merged["stride"]:  # they would not tile
            values["field"] = nearest_field(merged["size"], merged["field"])
    return chosen.changed(values)


def configured(circuit: Circuit, settings: Mapping[str, Any], reading: str = "") -> Circuit:
    """`circuit.changed`, where a rule may also be given by name, and then under a reading."""
    resolved = dict(settings)
    for name, value in settings.items():
        current = getattr(circuit, name, None)
        if isinstance(current, Rule) and isinstance(value, str):
            # Naming the present rule, or the projection's usual one, keeps its values.
            usual = type(circuit).model_fields[name].default
            known = {rule.kind(): rule for rule in (usual, current) if isinstance(rule, Rule)}
            resolved[name] = known.get(value) or find(Rule, value)
        elif name.endswith(OPTIONAL_RULES) and isinstance(value, str) and value.lower() != "none":
            resolved[name] = find(Rule, value)
    if reading:  # first, so that a bound that is set is checked against the reading's other one
        whole = {name: value for name, value in resolved.items() if isinstance(value, Rule)}
        circuit = circuit.changed(whole).under(reading)
        resolved = {name: value for name, value in resolved.items() if name not in whole}
    return circuit.changed(resolved)


def restored(
    kind: str, settings: Mapping[str, Any], own: Mapping[str, type | None] | None = None
) -> Circuit:
    """The circuit whose `flattened()` these were. `own` has a user's classes, by part."""

    def made(part: str, name: str) -> Any:
        found = own[part] if own and part in own else by_name(Parameters).get(name)
        if not found:
            raise CircuitError(f"{name!r} is not built in. Pass its class, as in using=[TheClass].")
        return found()

    circuit: Circuit = made(CIRCUIT, kind)
    settings = circuit.as_stored(settings)
    wholes = {name for name, part in circuit if isinstance(part, Rule | Dynamics)}
    wholes |= {name for name, value in settings.items() if name.endswith(OPTIONAL_RULES) and value}
    parts = {name: made(name, settings[name]) for name in wholes}
    values = {k: v for k, v in settings.items() if k.split(".")[0] in type(circuit).model_fields}
    return circuit.changed(values | parts)
