"""Which of a circuit's parts run perceptlab's own code, whatever their classes are called."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from perceptlab.circuits.catalogue import BUILT_IN, CIRCUIT, by_name
from perceptlab.circuits.parameters import Parameters
from perceptlab.circuits.running.sharing import parts_of

# By part ("circuit", "dynamics", a rule's name): the built-in kind that it is, or else None.
Origins = Mapping[str, str | None]
# What Python, Pydantic and `Rule` put there.
IN_EVERY_SUBCLASS = "__", "_abc_", "model_config", "model_post_init", "prunes", "tuned"


def origins_of(circuit: Parameters) -> Origins:
    return {
        prefix.removesuffix(".") or CIRCUIT: _built_in_kind(type(part))
        for prefix, part in parts_of(circuit)
        if part.is_a_choice or not prefix
    }


def _built_in_kind(cls: type[Parameters]) -> str | None:
    """A subclass that only gives its parameters other values is still the built-in model."""
    base = next((known for parent in cls.__mro__ for known in BUILT_IN if known is parent), None)
    if base is None or cls.model_fields.keys() != base.model_fields.keys():
        return None
    added = [name for own in cls.__mro__ if own not in base.__mro__ for name in vars(own)]
    return base.kind() if all(name.startswith(IN_EVERY_SUBCLASS) for name in added) else None


def _kinds(header: Mapping[str, Any]) -> dict[str, Any]:
    return {**json.loads(header["parameters"]), CIRCUIT: header["circuit"]}


def recorded_origins(header: Mapping[str, Any]) -> Origins:
    """Those in a result file. Before version 0.3, files had only the names to go by."""
    known = by_name(Parameters)
    by_names = {part: kind for part, kind in _kinds(header).items() if kind in [*known]}
    return dict(json.loads(header["description"]).get("origins", by_names))


def own_classes(header: Mapping[str, Any], using: Sequence[type]) -> dict[str, type | None]:
    """By part, the user's class, or None if it is missing. A built-in namesake will not do."""
    given = by_name(Parameters, using)
    recorded = json.loads(header["description"]).get("origins", {})
    kinds = {part: kind for part, kind in _kinds(header).items() if isinstance(kind, str)}
    return {
        part: given.get(kind)
        for part, kind in kinds.items()
        if (recorded[part] != kind if part in recorded else kind in given)
    }
