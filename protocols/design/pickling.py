"""Pickles what a user wrote in a script or a notebook, so that another process can run it."""

import functools
import io
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import brian2
import cloudpickle
import numpy as np

CachedFunction = type(functools.cache(len))


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _module(name: str) -> ModuleType:
    return ModuleType(name)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends by value the modules and cached functions that a worker could not import."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CachedFunction):
            wrapper: Any = obj
            home = sys.modules.get(wrapper.__module__) if obj.__module__ != "__main__" else None
            if getattr(home, wrapper.__qualname__, None) is not obj:
                return _cached, (wrapper.__wrapped__, wrapper.cache_parameters())
        if isinstance(obj, ModuleType) and sys.modules.get(obj.__name__) is not obj:
            machinery = "__builtins__", "__loader__", "__spec__", "__path__"
            names = {name: each for name, each in vars(obj).items() if name not in machinery}
            return _module, (obj.__name__,), names
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented and len(reduced) > 2:
            # With its serial number, unpickling would overwrite the user's own class with a copy.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        if (
            isinstance(obj, FunctionType)
            and obj.__name__ in ("build", "additions")
            and reduced is not NotImplemented
        ):
            reduced[2][1]["__globals__"] |= _for_equations(obj.__globals__)
        return reduced


def _for_equations(names: dict[str, Any]) -> dict[str, Any]:
    """The globals that equations might name, which cloudpickle cannot see in their text."""
    kinds = int, float, np.number, brian2.Quantity, brian2.Function
    usable = (
        n for n, each in names.items() if isinstance(each, kinds) or hasattr(each, "_arg_units")
    )
    return {n: names[n] for n in usable if n[0] != "_" and names[n] is not vars(brian2).get(n)}


def pickled(value: object) -> bytes:
    """Bytes that `pickle.loads` turns into `value`, with any code that cannot be imported."""
    with io.BytesIO() as file:
        Pickler(file).dump(value)
        return file.getvalue()
