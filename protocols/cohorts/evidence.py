"""What a saved result was made from. Where any of it has changed, the result is checked again."""

import hashlib
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import Any, TypedDict

from perceptlab.circuits.engine.caching import cache_folder
from perceptlab.circuits.neighbours import LIBRARIES, own_file
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.pickling import Pickler
from perceptlab.protocols.design.protocol import Claim
from perceptlab.protocols.results.files import checksum
from perceptlab.stimuli import Stimulus

PRODUCT = Path(__file__).parents[2]
SOURCES = tuple(str(PRODUCT / name) for name in ("circuits", "protocols", "stimuli"))
NOT_DATA = (*LIBRARIES, *SOURCES, "/proc/", "/sys/", "/dev/")
Checksums = dict[str, str | None]  # by path; None where there was no such file
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


class Evidence(TypedDict):
    task: str  # a digest of the software, and of all that the worker was sent
    files: Checksums  # the user's modules, and the files that the work read


def still_holds(evidence: Evidence | None, task: str) -> bool:
    if not evidence or evidence["task"] != task:
        return False
    return all(checksum(Path(path)) == was for path, was in evidence["files"].items())


class _Digester(Pickler):
    """Leaves out what cannot change a result: line numbers, wording, and the order of sets."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        super().__init__(self)

    def write(self, data: bytes) -> None:
        self.digest.update(data)

    def persistent_id(self, obj: object) -> int | None:
        if type(obj) is str:
            text = obj, os.environ.get(obj) if obj.isidentifier() else None
            self.write(ascii(text).encode())
        elif type(obj) is Stimulus:  # there may be thousands, each of a dozen parts
            self.write(ascii((obj.name, obj.pixels.shape, obj.pixels.dtype.str)).encode())
            self.write(obj.pixels.tobytes())
        elif type(obj) is set or type(obj) is frozenset:
            self.write(ascii(sorted(map(digest_of, obj))).encode())
        else:
            return None
        return 0

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, CodeType):
            bare = obj.replace(co_firstlineno=1, co_linetable=b"", co_filename="")
            return self.dispatch_table[CodeType](bare)
        if isinstance(obj, Claim):
            return tuple, ((obj.name, obj.holds),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and issubclass(obj, Parameters) and reduced is not NotImplemented:
            # Pydantic's tables follow from the fields, and depend on what the process did before.
            attributes, fields = reduced[2][0], obj.model_fields.items()
            for name in [name for name in attributes if name.startswith("__pydantic")]:
                del attributes[name]
            attributes["fields"] = [(name, field.default, field.metadata) for name, field in fields]
        return reduced


def digest_of(value: object) -> str:
    """Of all that a worker would get, and of the environment variables that it names."""
    digester = _Digester()
    digester.dump(value)
    return digester.digest.hexdigest()


@cache
def software() -> str:
    """A digest of perceptlab's own sources, and of what else is installed."""
    sources = sorted(path for top in SOURCES for path in Path(top).rglob("*.[pc][yp]*"))
    own = [path.read_bytes() for path in sources if path.suffix in (".py", ".cpp")]
    installed = Path(LIBRARIES[-1]).glob("*.dist-info")
    packages = sorted((path.name, path.stat().st_mtime) for path in installed)
    return digest_of((version("perceptlab"), own, packages, sys.version, platform.machine()))


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    opened = _opened.get() if event == "open" else None
    if opened is not None:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_CREAT):
            opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


@cache
def _listen() -> None:
    """Only an audit hook sees every file that a user's code opens, and none can be removed.

    So it is added only to a process that does the work itself, and is idle outside `files_read`.
    """
    sys.addaudithook(_note_opening)


@lru_cache(maxsize=1)
def _own_modules(_count: int) -> list[str]:
    """The user's modules that travel by name, and so are not in what a worker is sent."""
    named = (module for name, module in list(sys.modules.items()) if not name.startswith("__"))
    return [file for file in map(own_file, named) if file and not file.startswith(NOT_DATA)]


@contextmanager
def files_read(files: Checksums) -> Iterator[None]:
    """Adds to `files` those of the user's that the block depends on."""
    _listen()
    opened: set[str] = set()
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
    for path in (*opened, *_own_modules(len(sys.modules))):
        if not path.startswith((*NOT_DATA, str(cache_folder()))) and not path.endswith(".pyc"):
            files[path] = checksum(Path(path))
