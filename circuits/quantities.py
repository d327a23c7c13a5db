"""Values with units as text, for the command line and for result files. Nothing is evaluated."""

import re
from functools import cache

import brian2
from brian2.core.namespace import DEFAULT_UNITS
from brian2.units.fundamentalunits import Dimension, Quantity, Unit

NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
FACTOR = re.compile(r"\s*([*/]?)\s*([A-Za-z]\w*)(?:\s*(?:\*\*|\^)\s*(-?\d+(?:\.\d+)?))?\s*")


def unit_text(value: Quantity | float) -> str:
    """Write a value's unit in base units, as Brian2's equations declare it."""
    return "1" if brian2.is_dimensionless(value) else repr(brian2.get_dimensions(value))


def as_text(value: Quantity | float) -> str:
    """Write a value with its unit, so that `from_text` reads it back exactly."""
    unit = unit_text(value)
    return repr(float(value)) + ("" if unit == "1" else f" * {unit}")


@cache
def _units() -> dict[str, Unit]:
    """By Brian2's names, and by symbols such as mS."""
    return {**{str(unit): unit for unit in DEFAULT_UNITS.values()}, **DEFAULT_UNITS}


def from_text(text: str) -> Quantity | float | None:
    """Read a value such as "0.5", "20 * ms", "20ms" or "1 uF/cm**2". Other text gives None."""
    found = NUMBER.match(text)
    if not found:
        return None
    value, rest = float(found[1]), text[found.end() :].strip()
    while rest:
        found = FACTOR.match(rest)
        if not found or found[2] not in _units():
            return None
        power = float(found[3] or 1) * (-1 if found[1] == "/" else 1)
        value, rest = value * _units()[found[2]] ** power, rest[found.end() :]
    return value


def unit_symbol(dimensions: Dimension) -> str:
    """In SI units without a prefix, as result files, Neo and NWB get it: "V", "A/(m^2)" or "1"."""
    if dimensions.is_dimensionless:
        return "1"
    return str(brian2.get_unit(dimensions)).replace(" ", "*")
