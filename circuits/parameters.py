"""Named values, frozen and validated: the common ground of rules, dynamics and circuits."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from brian2 import ms
from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError

from perceptlab.circuits.quantities import from_text

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class CircuitError(ValueError):
    """A circuit, rule or dynamics that cannot be built as described."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the one that was probably meant."""
    names = list(known)
    meant = "".join(f" Did you mean {m!r}?" for m in difflib.get_close_matches(name, names, 1))
    return f"Unknown {kind} {name!r}.{meant} Choose from: {', '.join(names) or 'none'}."


_looked_at: ContextVar[set[tuple[int, str]] | None] = ContextVar("looked_at", default=None)


class Constants(Mapping[str, Any]):
    """A Brian2 namespace that reads parameters as they are at the time. `|` adds further names."""

    def __init__(
        self,
        *sources: "Parameters | Mapping[str, Any]",
        hidden: Iterable[str] = (),
        known_as: Mapping[str, str] | None = None,
    ):
        self._sources, self._hidden = sources, frozenset([*hidden, *(known_as or ())])
        self._own_names = {other: own for own, other in (known_as or {}).items()}

    def __getitem__(self, name: str) -> Any:
        own = self._own_names.get(name, name)
        for source in self._sources if name not in self._hidden else ():
            value = source.constant(own) if isinstance(source, Parameters) else source.get(own)
            if value is not None:
                return value
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        token = _looked_at.set(None)  # the value itself plays no part
        try:
            return super().__contains__(name)
        finally:
            _looked_at.reset(token)

    def __iter__(self) -> Iterator[str]:
        names = (type(s).model_fields if isinstance(s, Parameters) else s for s in self._sources)
        return iter({name: None for own in names for name in own if name in self})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __or__(self, others: Mapping[str, Any]) -> "Constants":
        return Constants(self, others)


Milliseconds = Annotated[float, "ms"]  # also takes a time with its unit


class _NamingStrayAttributes(ModelMetaclass):
    """Pydantic refuses an attribute that is no parameter, but cannot say what was meant."""

    def __new__(cls, name: str, *definition: Any, **options: Any) -> Any:
        try:
            return super().__new__(cls, name, *definition, **options)
        except PydanticUserError as error:
            untyped = re.match(r"A non-annotated attribute was detected: `(\w+)", str(error))
            if not untyped:
                raise
            raise CircuitError(
                f"The class {name} sets `{untyped[1]}`, which means nothing to us. Brian2's "
                "`model` is called `traces` in a rule and `neuron` in a cell, and custom events "
                "need a circuit. Give a parameter its type, and put a constant in `namespace`."
            ) from None


class Parameters(BaseModel, metaclass=_NamingStrayAttributes):
    """Named values that are checked when they are given, and never change afterwards."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    error: ClassVar[type[ValueError]] = CircuitError
    is_a_choice: ClassVar[bool] = True  # among kinds, and not just a group of values
    # A promise that its part of a build reads no global variable and no file, so that the build can
    # be used again. It passes to subclasses only as long as they add no code.
    builds_from_parameters: ClassVar[bool] = False

    def __init__(self, **values: Any) -> None:
        fields = type(self).model_fields
        strange = values.keys() - fields.keys()
        if strange:
            raise self.error(unknown(f"{self.kind()} parameter", min(strange), fields))
        for name, field in fields.items():
            value = values.get(name, field.default)
            if isinstance(value, str) and "ms" in field.metadata:
                value = from_text(value)
            if hasattr(value, "dim"):
                values[name] = self._plain(name, value)
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                reason = f"{self.kind()} cannot take {first['loc'][0]}={first['input']}: {reason}."
            raise self.error(reason) from None

    if not TYPE_CHECKING:  # which would then take any attribute

        def __getattribute__(self, name: str) -> object:
            """A build is shared only where it did not look at the values that differ."""
            names = _looked_at.get()
            if names is not None:
                names.add((id(self), name))
            return object.__getattribute__(self, name)

    @classmethod
    def _plain(cls, name: str, quantity: Any) -> float:
        if "ms" in cls.model_fields[name].metadata and quantity.dim == ms.dim:
            return float(f"{quantity / ms:.15g}")
        raise cls.error(
            f"Give {name} as a plain number, and its unit in the equation: ({name} * ms)."
        )

    @classmethod
    def kind(cls) -> str:
        """The name on the command line and in result files: `PairSTDP` is `pair-stdp`."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with the values in `settings`. A dotted name reaches inside: "horizontal.rate"."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        inner: dict[str, dict[str, Any]] = {}
        for name, value in settings.items():
            part, dot, rest = name.partition(".")
            if dot:
                inner.setdefault(part, {})[rest] = value
            else:
                is_none = isinstance(value, str) and value.lower() in ("none", "auto")
                values[name] = None if is_none else value
        for part, changes in inner.items():
            current = values.get(part, getattr(self, part, None))
            if isinstance(current, dict):
                values[part] = current | changes
                continue
            if not isinstance(current, Parameters):
                name = f"{part}.{next(iter(changes))}"
                raise self.error(unknown("parameter", name, self.flattened()))
            values[part] = current.changed(changes)
        made = type(self)(**dict(self) | values)
        object.__setattr__(made, "__pydantic_fields_set__", set(values) & made.model_fields_set)
        return made

    def as_default(self) -> Self:
        """A copy in which no value counts as asked for, so that presets may change any."""
        return self.model_construct(set(), **dict(self))

    def is_open(self, name: str) -> bool:
        """Whether there is a parameter of this `name`, to which nobody has given a value."""
        part, dot, rest = name.partition(".")
        if dot:
            inner = getattr(self, part, None)
            return isinstance(inner, Parameters) and inner.is_open(rest)
        return name in type(self).model_fields and name not in self.model_fields_set

    def flattened(self) -> dict[str, Any]:
        """Every value under its dotted name, ready for JSON."""
        flat: dict[str, Any] = {}
        for name, value in self:
            if isinstance(value, Parameters):
                flat |= {name: value.kind()} if value.is_a_choice else {}
                flat |= {f"{name}.{inner}": own for inner, own in value.flattened().items()}
            elif isinstance(value, dict):
                flat |= {f"{name}.{key}": own for key, own in value.items()}
            else:
                flat[name] = value
        return flat

    def has(self, name: str) -> bool:
        """Whether a number is given. Unlike looking at it, this leaves its value free to change."""
        return name in self.constants

    def constant(self, name: str) -> Any:
        """A parameter as equations get it, or None if it is no number."""
        value = getattr(self, name) if name in type(self).model_fields else None
        if isinstance(value, bool):
            return float(value)
        return value if isinstance(value, Real) else None

    @property
    def constants(self) -> Constants:
        """The numbers, for `namespace=`. New values of these need no new build."""
        return Constants(self)


@contextmanager
def noting_what_is_read() -> Iterator[set[tuple[int, str]]]:
    """Yields the id of the owner and the name, for each parameter that the block looks at."""
    names: set[tuple[int, str]] = set()
    token = _looked_at.set(names)
    try:
        yield names
    finally:
        _looked_at.reset(token)
