"""Contains what Brian2 does as it is imported."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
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
        yield
