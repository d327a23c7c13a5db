"""Tells whether two plans are the same experiment: equal circuits, stimuli, schedules and code."""

import dataclasses
import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from perceptlab.circuits import Circuit
from perceptlab.circuits.description import Description
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.design.protocol import Claim, Protocol

LIBRARIES = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))


def fingerprint(protocol: str, plan: Plan) -> str:
    digest = hashlib.sha256()
    for part in _parts((protocol, plan), set()):
        digest.update(part if isinstance(part, bytes) else f"{part!r},".encode())
    return digest.hexdigest()[:24]


def _parts(value: Any, within: set[int]) -> Iterator[Any]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.shape
        yield value.tolist() if value.dtype == object else value.tobytes()
    elif isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _parts(item, within)
    elif id(value) in within:  # recursion
        yield len(within)
    else:
        yield from _parts(_contents(value), within | {id(value)})


def _is_own(module: str | None, file: str | None) -> bool:
    """Whether code is the user's or perceptlab's, and not some other library's."""
    is_known = module in ("__main__", "script") or (module or "").startswith("perceptlab.")
    return is_known or not (file or "<frozen").startswith(("<frozen", *LIBRARIES))


def _contents(value: Any) -> Any:
    """What a compound value stands for. A library's object counts by its type."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, Description):
        return value.kind(), value.flattened(), isinstance(value, Circuit) and value.blueprint
    if isinstance(value, Claim):
        return value.name, value.holds
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Protocol):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, FunctionType):
        return _function(value)
    if isinstance(value, type | ModuleType | Protocol):
        return type(value).__name__
    if hasattr(value, "__array__"):  # such as a table
        return np.asarray(value)
    home = type(value).__module__
    is_own = _is_own(home, getattr(sys.modules.get(home), "__file__", None))
    return getattr(value, "__dict__", None) if is_own else type(value).__name__


def _function(function: FunctionType) -> Any:
    """Its code, and the values and functions that the code refers to."""
    code = function.__code__
    if not _is_own(function.__module__, code.co_filename):
        return function.__qualname__
    names = list(dict.fromkeys(_names(code)))
    used = [function.__globals__.get(name) for name in names]
    for module in [each for each in used if isinstance(each, ModuleType)]:
        if _is_own(module.__name__, vars(module).get("__file__")):
            used += [vars(module).get(name) for name in names]
    return (
        code,
        function.__defaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        used,
    )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
