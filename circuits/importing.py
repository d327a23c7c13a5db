"""Imports Brian2 where a plain `import brian2` would fail, and lets Ctrl+C stop our own work."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path


def import_brian2() -> None:
    """As `import brian2`, but also from any thread, and from several processes at once."""
    with ExitStack() as stack:
        if threading.current_thread() is not threading.main_thread():
            # Brian2 sets a handler for Ctrl+C, which raises in other threads, such as Dask's.
            stack.callback(setattr, signal, "signal", signal.signal)
            signal.signal = lambda *_: None
        # On Windows the first import writes this file, and fails if another is doing the same.
        flags = Path.home() / ".brian" / "cpu_flags.txt" if sys.platform == "win32" else None
        if flags and not (flags.exists() and flags.stat().st_size):
            from filelock import FileLock

            flags.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                stack.enter_context(FileLock(flags.with_suffix(".lock")).acquire(timeout=60))
        import_module("brian2")


@contextmanager
def interruptible() -> Iterator[None]:
    """Within the block, Ctrl+C raises `KeyboardInterrupt` even during a `Network.run`.

    Brian2 would end that run early and go on, and we would save its result as if it were whole.
    """
    preferences = import_module("brian2").prefs.core
    usual = preferences.stop_on_keyboard_interrupt
    preferences.stop_on_keyboard_interrupt = False
    try:
        yield
    finally:
        preferences.stop_on_keyboard_interrupt = usual
