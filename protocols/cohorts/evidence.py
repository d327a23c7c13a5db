"""What a saved participant was made from. Where any of it has changed, they are in doubt."""

import os
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from perceptlab.circuits.engine.caching import cache_folder
from perceptlab.protocols.cohorts.sending import digest_of
from perceptlab.protocols.design.neighbours import LIBRARIES, own_file
from perceptlab.protocols.results.files import checksum

PRODUCT = Path(__file__).parents[2]
SOURCES = tuple(str(PRODUCT / name) for name in ("circuits", "protocols", "stimuli"))
NOT_DATA = (*LIBRARIES, *SOURCES, "/proc/", "/sys/", "/dev/")
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


@cache
def software() -> str:
    """A digest of perceptlab's own sources, and of what else is installed."""
    sources = sorted(path for top in SOURCES for path in Path(top).rglob("*.[pc][yp]*"))
    own = [path.read_bytes() for path in sources if path.suffix in (".py", ".cpp")]
    packages = sorted(
        (each.name, each.stat().st_mtime) for each in Path(LIBRARIES[-1]).glob("*.dist-info")
    )
    return digest_of((version("perceptlab"), own, packages, sys.version, platform.machine()))


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_CREAT):
            opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


@cache
def _listen() -> None:
    sys.addaudithook(_note_opening)


@lru_cache(maxsize=1)
def _own_modules(_count: int) -> list[str]:
    """The user's modules that travel by name, and so are not in what a worker is sent."""
    named = (each for name, each in list(sys.modules.items()) if not name.startswith("__"))
    return [file for file in map(own_file, named) if file and not file.startswith(NOT_DATA)]


@contextmanager
def files_read() -> Iterator[dict[str, str | None]]:
    """Fills a dictionary with the checksums of the user's files that the block depends on."""
    _listen()
    opened, files = set[str](), dict[str, str | None]()
    token = _opened.set(opened)
    try:
        yield files
    finally:
        _opened.reset(token)
    for path in (*opened, *_own_modules(len(sys.modules))):
        if not path.startswith((*NOT_DATA, str(cache_folder()))) and not path.endswith(".pyc"):
            files[path] = checksum(Path(path))


def still_holds(evidence: Mapping[str, Any] | None, task: str) -> bool:
    if not evidence or evidence["task"] != task:
        return False
    return all(checksum(Path(path)) == was for path, was in evidence["files"].items())
