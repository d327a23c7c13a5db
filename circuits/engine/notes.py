"""Tells the user, once, what a build is waiting for. Worker processes tell their parent."""

import sys
from typing import Any

_said: set[str] = set()
_parent: Any = None


def say(note: str) -> None:
    if _parent:
        _parent.send(note)
    elif note not in _said:
        _said.add(note)
        print(note, file=sys.stderr, flush=True)


def say_through(parent: Any) -> None:
    global _parent
    _parent = parent
