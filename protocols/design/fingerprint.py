"""Tells whether two plans are the same experiment: equal circuits, stimuli, schedules and code."""

import dataclasses
import functools
import hashlib
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType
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


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.shape
        yield value.tolist() if value.dtype == object else value.tobytes()
    elif isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, FunctionType) and id(value) in seen:
        yield value.__name__
    else:
        if isinstance(value, FunctionType):
            seen.add(id(value))
        yield from _parts(_contents(value), seen)


def _contents(value: Any) -> Any:
    """What a compound value stands for. Anything else, such as a module, counts by its type."""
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
        code = value.__code__
        if code.co_filename.startswith(LIBRARIES) and "perceptlab" not in code.co_filename:
            return value.__qualname__
        used = [value.__globals__.get(name) for name in _names(code)]
        return (
            code,
            value.__defaults__,
            [cell.cell_contents for cell in value.__closure__ or ()],
            used,
        )
    return type(value).__name__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
