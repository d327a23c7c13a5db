"""Pickles a script's plans for workers, and tells whether two plans would send the same."""

import functools
import hashlib
import io
import os
import pickle
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

import brian2
import cloudpickle
import numpy as np

from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.protocol import Claim
from perceptlab.stimuli import Stimulus

CachedFunction = type(functools.cache(len))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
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


def _module(name: str) -> ModuleType:
    return ModuleType(name)


def pickled(value: Any) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


class _Digester(_Pickler):
    """Leaves out what cannot change a result: line numbers, wording, and the order of sets."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        super().__init__(self)

    def write(self, data: bytes) -> None:
        self.digest.update(data)

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is str:
            text = obj, os.environ.get(obj) if obj.isidentifier() else None
            self.write(ascii(text).encode())
        elif type(obj) is Stimulus:  # there may be thousands, each of a dozen parts
            self.write(ascii((obj.name, obj.pixels.shape, obj.pixels.dtype.str)).encode())
            self.write(obj.pixels.tobytes())
        elif type(obj) in (set, frozenset):
            self.write(ascii(sorted(map(digest_of, obj))).encode())
        else:
            return None
        return 0

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            bare = obj.replace(co_firstlineno=1, co_linetable=b"", co_filename="")
            return self.dispatch_table[CodeType](bare)
        if isinstance(obj, Claim):
            return tuple, ((obj.name, obj.holds),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and issubclass(obj, Parameters) and reduced is not NotImplemented:
            # The rest follows from the fields, and depends on what the process has done before.
            for name in [each for each in reduced[2][0] if each.startswith("__pydantic")]:
                reduced[2][0].pop(name)
            reduced[2][0]["fields"] = [
                (n, f.default, f.metadata) for n, f in obj.model_fields.items()
            ]
        return reduced


def digest_of(value: Any) -> str:
    """Of all that a worker would get, and of the environment variables that it names."""
    digester = _Digester()
    digester.dump(value)
    return digester.digest.hexdigest()


def call(sent: bytes) -> Any:
    return pickle.loads(sent)()
