"""Pickles what a user wrote in a script or a notebook, so that another process can run it."""

import functools
import io
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import brian2
import cloudpickle
import numpy as np

from perceptlab.circuits import Wiring
from perceptlab.circuits.parameters import Parameters

IMPORT_SYSTEM = "__builtins__", "__loader__", "__spec__", "__path__"  # its names in a module
CachedFunction = type(functools.cache(len))
UNITS = {id(value): name for name, value in vars(brian2).items() if isinstance(value, brian2.Unit)}


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _module(name: str) -> ModuleType:
    return ModuleType(name)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends by value the modules and cached functions that a worker could not import."""

    def __init__(self, file: object) -> None:
        super().__init__(file)
        self._methods: set[int] = set()  # the ids of those of circuits, rules and dynamics

    def reducer_override(self, obj: Any) -> Any:
        if id(obj) in UNITS:  # a copy would be no Unit, and Brian2 would warn that its name clashes
            return getattr, (brian2, UNITS[id(obj)])
        if isinstance(obj, CachedFunction):
            wrapper: Any = obj
            home = sys.modules.get(wrapper.__module__) if obj.__module__ != "__main__" else None
            if getattr(home, wrapper.__qualname__, None) is not obj:
                return _cached, (wrapper.__wrapped__, wrapper.cache_parameters())
        if isinstance(obj, ModuleType) and sys.modules.get(obj.__name__) is not obj:
            names = {name: value for name, value in vars(obj).items() if name not in IMPORT_SYSTEM}
            return _module, (obj.__name__,), names
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented or len(reduced) <= 2:
            return reduced
        if isinstance(obj, type):
            if issubclass(obj, Parameters):
                self._methods.update(id(v) for kind in obj.__mro__ for v in vars(kind).values())
            # With its serial number, unpickling would overwrite the user's own class with a copy.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        sent_globals = reduced[2][1]["__globals__"]
        if id(obj) in self._methods or any(value is Wiring for value in sent_globals.values()):
            sent_globals |= _for_equations(obj.__globals__)
        return reduced


def _for_equations(names: dict[str, object]) -> dict[str, object]:
    """The globals that equations might name, which cloudpickle cannot see in their text."""
    kinds = int, float, np.number, brian2.Quantity, brian2.Function
    return {
        name: value
        for name, value in names.items()
        if isinstance(value, kinds) or hasattr(value, "_arg_units")
        if not name.startswith("_") and value is not vars(brian2).get(name)
    }


def pickled(value: object) -> bytes:
    """Bytes that `pickle.loads` turns into `value`, with any code that cannot be imported."""
    with io.BytesIO() as file:
        Pickler(file).dump(value)
        return file.getvalue()
