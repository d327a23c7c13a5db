"""Which circuits can use one build. Making Brian2 objects takes longer than a participant does."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from brian2 import Quantity

from perceptlab.circuits.parameters import Parameters

same_code: ContextVar[object | None] = ContextVar("same_code", default=None)
OF_PYDANTIC = "__", "_abc_", "model_"


@contextmanager
def unchanging(code: object) -> Iterator[None]:
    """Promise that whatever a `build` reads stays the same, in all blocks with this `code`."""
    token = same_code.set(code)
    try:
        yield
    finally:
        same_code.reset(token)


def parts_of(whole: Parameters, path: str = "") -> Iterator[tuple[str, Parameters]]:
    """A circuit and all its rules, dynamics and the like, each with the prefix of its names."""
    yield path, whole
    for name, value in vars(whole).items():
        if isinstance(value, Parameters):
            yield from parts_of(value, f"{path}{name}.")


def _frozen(value: object) -> Hashable:
    """A copy to compare with later. Only text and numbers have one."""
    if isinstance(value, Mapping):
        return tuple((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, tuple | list):
        return tuple(map(_frozen, value))
    if isinstance(value, Quantity):
        return value.tobytes(), value.dim
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(value)


def added_to_promise(kind: type[Parameters], promise: str) -> Hashable | None:
    """The values that subclasses have added since a class set the attribute `promise`.

    It is None if the promise may be broken: if nobody made it, or a subclass has added code.
    """
    if not getattr(kind, promise):
        return None
    makers = [base for base in kind.__mro__ if vars(base).get(promise)]
    added = [
        {name: value for name, value in vars(base).items() if not name.startswith(OF_PYDANTIC)}
        for base in kind.__mro__
        if not any(base in maker.__mro__ for maker in makers)
    ]
    try:
        return _frozen(added)
    except TypeError:
        return None


def definition_of(circuit: Parameters) -> list[Hashable] | None:
    """All that its build depends on besides parameters, or None if that might be anything."""
    kinds = (type(part) for _, part in parts_of(circuit))
    definition = [added_to_promise(kind, "builds_from_parameters") for kind in kinds]
    return None if None in definition else definition


def structure_of(circuit: Parameters, shaping: Collection[str]) -> list[object]:
    """Its classes, the values of its `shaping` parameters, and the types of the others."""
    structure: list[object] = []
    for path, part in parts_of(circuit):
        structure.append(type(part))
        for name, value in vars(part).items():
            if not isinstance(value, Parameters):
                structure.append(value if path + name in shaping else type(part.constant(name)))
    return structure
