"""Worker processes on this computer. They can be started before Brian2 has been imported."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import Pipe
from typing import Any

import psutil

from perceptlab.protocols.design.machine import core_count, free_memory

FEW_JOBS = 4  # with more, the parent is too busy saving to take one of them
RARELY = 50_000  # at the default, Brian2, drawing and HDF5 keep the garbage collector busy
LARGEST_REUSED = 30_000_000  # bytes
AMPLE_BYTES = 1_000_000_000  # for a job whose size is not yet known
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
NOTES = "perceptlab.circuits.engine.notes"
FOR_SIMULATING = ("perceptlab.protocols.cohorts.conductor",)
FOR_REPORTS = "xarray", "matplotlib.figure"
_waiting: list["Pool"] = []


def spare_the_memory_managers() -> None:
    import numpy as np

    gc.set_threshold(max(RARELY, gc.get_threshold()[0]))
    # Once it has seen so large a block freed, glibc reuses memory and stops asking for new pages.
    np.empty(LARGEST_REUSED, np.uint8)


def import_all(names: Iterable[str]) -> None:
    for name in names:
        import_module(name)


def _end_with(parent: int) -> None:
    if sys.platform == "win32":  # there an orphan keeps its parent's number
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)


def _serve(parent: int, listener: Any, imports: Iterable[str]) -> None:
    """The parent alone answers Ctrl+C, and no worker outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    import_module(NOTES).say_through(listener)
    spare_the_memory_managers()
    import_all(imports)
    gc.freeze()  # what has been imported stays


def _repeat(heard: Any) -> None:
    """What workers say, since a notebook does not show their own output."""
    with heard, suppress(EOFError, OSError):
        while note := heard.recv():
            import_module(NOTES).say(note)


class Pool:
    def __init__(self, size: int, will_report: bool = False) -> None:
        # Unlike multiprocessing, loky can send functions from notebooks and unguarded scripts.
        import loky

        self.size, (heard, self._listener) = size, Pipe(duplex=False)
        threading.Thread(target=_repeat, args=(heard,), daemon=True).start()
        self.will_report = will_report
        given = os.getpid(), self._listener, FOR_SIMULATING + FOR_REPORTS * will_report
        self.executor = loky.ProcessPoolExecutor(
            size, initializer=_serve, initargs=given, env=ONE_THREAD
        )

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)
        self._listener.close()


def parent_takes_one(jobs: int) -> bool:
    return jobs <= FEW_JOBS


def pool_of(size: int) -> Pool:
    """The one that had a head start, if it is of this size."""
    if _waiting and _waiting[-1].size != size:
        _waiting.pop().close()
    return _waiting.pop() if _waiting else Pool(size)


@contextmanager
def head_start(
    jobs: int | None, people: int | None = None, one_run: bool = False
) -> Iterator[None]:
    """Workers import while this process does, and plans. They miss what a script would set up."""
    jobs = min(jobs or core_count(), people or sys.maxsize)
    if 1 < jobs <= min(core_count(), free_memory() // AMPLE_BYTES):
        size = jobs - parent_takes_one(jobs)
        _waiting.append(pool := Pool(size, will_report=size == 1 or not one_run))
        pool.executor.submit(int)  # they start with the first task
    try:
        yield
    finally:
        while _waiting:
            _waiting.pop().close()
