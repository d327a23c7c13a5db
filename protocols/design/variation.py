"""Parameters that each participant draws for themselves."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from perceptlab.protocols.design.errors import ProtocolError, blamed_on

CALL = re.compile(r"\s*([a-z_]\w*)\(([^()]*)\)\s*")


@dataclass(frozen=True)
class Distribution:
    """One of `scipy.stats`, by name, since SciPy's own objects carry a random state around."""

    name: str
    arguments: tuple[float, ...]
    keywords: Mapping[str, float]

    def __call__(self, rng: np.random.Generator) -> float:
        from scipy import stats

        with blamed_on(f"Drawing from {self}"):
            family = getattr(stats, self.name)
            return float(family.rvs(*self.arguments, **self.keywords, random_state=rng))

    def __str__(self) -> str:
        given = [f"{number:g}" for number in self.arguments]
        given += [f"{name}={number:g}" for name, number in self.keywords.items()]
        return f"{self.name}({', '.join(given)})"


def variation(value: Any) -> Callable[[np.random.Generator], float] | None:
    """A function from a generator to a number, or None if the value is the same for everyone."""
    if hasattr(value, "rvs") and hasattr(value, "dist"):
        from scipy import stats

        if type(getattr(stats, name := str(value.dist.name), None)) is type(value.dist):
            return Distribution(name, tuple(value.args), dict(value.kwds))
    if hasattr(value, "rvs"):
        return lambda rng: value.rvs(random_state=rng)
    if hasattr(value, "sample") and hasattr(value, "icdf"):
        return lambda rng: value.sample(rng=rng)
    if isinstance(value, str) and (call := CALL.fullmatch(value)):
        parts = [text.rpartition("=") for text in call[2].split(",") if text.strip()]
        try:
            arguments = tuple(float(number) for name, _, number in parts if not name)
            return Distribution(call[1], arguments, {n.strip(): float(v) for n, _, v in parts if n})
        except ValueError:
            raise ProtocolError(
                f"Write {value} with plain numbers, as in uniform(0.1, 0.2)."
            ) from None
    return value if callable(value) and not isinstance(value, type) else None
