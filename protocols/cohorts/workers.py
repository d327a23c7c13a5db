"""Where participants are simulated: in this process, on local cores, or on a Dask cluster."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

from perceptlab.circuits.engine import notes
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.machine import core_count

CONNECT_SECONDS = 10
RARELY = 50_000  # at the default, Brian2, drawing and HDF5 keep the garbage collector busy
FEW_JOBS = 4  # with more, the parent is busy saving
LARGEST_REUSED = 30_000_000  # bytes
RESUME = "Finished participants are saved; to resume, run the same again"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class InThisProcess(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Workers(NamedTuple):
    executor: Executor
    queue_length: Callable[[], int]  # enough to keep all busy, and little enough to hold in memory
    share_the_disk: bool
    failures: tuple[type[Exception], ...]  # of the workers themselves, and not of their work
    want_help: bool = False  # this process is to take the tasks that their queue has no room for


def _spare_the_memory_managers() -> None:
    gc.set_threshold(max(RARELY, gc.get_threshold()[0]))
    # Once it has seen so large a block freed, glibc reuses memory and stops asking for new pages.
    bytes(LARGEST_REUSED)


def _serve(parent: int, listener: Any) -> None:
    """The parent alone answers Ctrl+C, and no worker outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _spare_the_memory_managers()
    notes.say_through(listener)

    def watch() -> None:
        if sys.platform == "win32":  # there an orphan keeps its parent's number
            with suppress(psutil.NoSuchProcess):
                psutil.Process(parent).wait()
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def workers_for(
    client: Any, jobs: int | None, most: int, can_help: bool = False
) -> Iterator[Workers]:
    """With few jobs, a process that helps saves the time and memory of starting another."""
    jobs, thresholds = min(jobs or core_count(), most), gc.get_threshold()
    helps = can_help and jobs <= FEW_JOBS
    _spare_the_memory_managers()
    try:
        if client or jobs > 1:
            with _cluster(client) if client else _local(jobs - helps, helps) as workers:
                yield workers
        else:
            yield Workers(InThisProcess(), lambda: 1, True, ())
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _local(jobs: int, want_help: bool) -> Iterator[Workers]:
    # Unlike multiprocessing, loky can send functions from notebooks and unguarded scripts.
    import loky

    listener = notes.listen()
    pool = loky.ProcessPoolExecutor(
        jobs, initializer=_serve, initargs=(os.getpid(), listener), env=ONE_THREAD
    )
    try:
        yield Workers(pool, lambda: (2 + 2 * want_help) * jobs, True, (BrokenExecutor,), want_help)
    except BrokenExecutor as error:
        raise ProtocolError(
            f"A worker process died, perhaps for lack of memory. {RESUME}, with fewer --jobs."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
        listener.close()


@contextmanager
def _cluster(client: Any) -> Iterator[Workers]:
    """`client` is a Dask client, or the address of a scheduler."""
    if isinstance(client, str):
        with _connect(client) as connected, _cluster(connected) as workers:
            yield workers
        return
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    executor, asked, threads = client.get_executor(pure=False), 0.0, 0
    failures = CancelledError, CommClosedError, KilledWorker

    def queue_length() -> int:
        nonlocal asked, threads
        if client.status != "running":
            raise CancelledError
        if time.monotonic() > asked + 1:  # workers come and go
            asked, threads = time.monotonic(), sum(client.nthreads().values())
        return 3 * threads + 8

    try:
        yield Workers(executor, queue_length, False, failures)
    except Exception as error:
        if not isinstance(error, failures) and client.status == "running":
            raise
        raise ProtocolError(
            f"The Dask scheduler or its workers stopped. {RESUME}, with or without --scheduler."
        ) from error
    finally:
        with suppress(Exception):  # the client may be gone
            executor.shutdown(wait=False)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ProtocolError(
            "--scheduler needs Dask. Install perceptlab's `cluster` extra."
        ) from None
    for name in ("distributed", "distributed.client", "tornado.application"):  # we say why it stops
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ProtocolError(f"No Dask scheduler answers at {address}: {error}") from None
