"""Lists and counts in sentences."""

from collections.abc import Iterable
from typing import Any


def distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def listed(items: Iterable[str], last: str = "and", most: int | None = None) -> str:
    words = distinct(items)
    if most and len(words) > most:
        words, last = [*words[:most], f"{len(words) - most} more"], "and"
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def value_text(value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
