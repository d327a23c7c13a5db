"""Lists and counts in sentences."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")


def distinct(items: Iterable[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by their keys, in the order in which these first appear."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def listed(items: Iterable[str], last: str = "and", most: int | None = None) -> str:
    words = distinct(items)
    if most and len(words) > most:
        words, last = [*words[:most], f"{len(words) - most} more"], "and"
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def bracketed(remark: str) -> str:
    """To follow a word. An empty remark adds nothing."""
    return f" ({remark})" if remark else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def value_text(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
