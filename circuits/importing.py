"""Contains what Brian2 does as it is imported."""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock


@contextmanager
def importing_brian2() -> Iterator[None]:
    with ExitStack() as stack:
        # It takes over Ctrl+C (which only the main thread may do) and the exception hook.
        stack.enter_context(mock.patch("signal.signal"))
        stack.enter_context(mock.patch("sys.excepthook", sys.excepthook))
        if sys.platform == "win32":
            # The first import makes this folder and file, and fails if another is doing the same.
            noted = Path.home() / ".brian" / "cpu_flags.txt"
            if not (noted.exists() and noted.stat().st_size):
                from filelock import FileLock

                noted.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):
                    stack.enter_context(FileLock(noted.with_suffix(".lock")).acquire(timeout=60))
        if gc.isenabled():  # it would find no garbage, and take a fifth of the time
            gc.disable()
            stack.callback(gc.enable)
        if is_first := "brian2" not in sys.modules and "pylab" not in sys.modules:
            sys.modules["pylab"] = ModuleType("pylab")
            stack.callback(sys.modules.pop, "pylab")
        yield
    if is_first:
        vars(sys.modules["brian2"])["__getattr__"] = _with_pylab


def _with_pylab(name: str) -> Any:
    """Brian2 offers all of Matplotlib's names. They take a while, and so wait until one is used."""
    brian2 = sys.modules["brian2"]
    if name == "__all__" or not name.startswith("_"):
        theirs = vars(import_module("pylab"))
        for each in (each for each in theirs if not each.startswith("_")):
            vars(brian2).setdefault(each, theirs[each])
        vars(brian2).pop("__getattr__", None)
        return getattr(brian2, name)
    raise AttributeError(f"module 'brian2' has no attribute {name!r}")
