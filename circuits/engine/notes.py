"""Tells the user, once, what a build is waiting for. Worker processes tell their parent."""

import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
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


def listen() -> Any:
    """A pipe for workers to `say_through`, since a notebook does not show their own output."""
    heard, said = Pipe(duplex=False)

    def repeat() -> None:
        with heard, suppress(EOFError, OSError):
            while True:
                say(heard.recv())

    threading.Thread(target=repeat, daemon=True).start()
    return said
