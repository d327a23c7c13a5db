"""Sets up the processes that are ours: the command line and its workers, and never a user's.

Brian2 is not imported at the top, so that the settings hold while it is being imported.
"""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

# New objects between garbage collections. Python's own is 700, and imports alone make 400,000.
COLLECTOR_THRESHOLD = 1_000_000


def collect_garbage_rarely() -> None:
    """At its usual pace, the collector makes a command take a quarter longer."""
    gc.set_threshold(COLLECTOR_THRESHOLD)
    atexit.register(gc.freeze)  # and it need not search a process that is ending


def start_worker(parent: int, to_parent: Connection) -> None:
    """The parent alone answers Ctrl+C, and no worker outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    collect_garbage_rarely()
    from perceptlab.circuits.engine import notes

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Brian2 has just set a handler of its own
    notes.say_through(to_parent)
    gc.freeze()  # loky collects after the first task, and need not search all that was imported


def _end_with(parent: int) -> None:
    if sys.platform == "win32":  # there an orphan keeps its parent's number
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)
