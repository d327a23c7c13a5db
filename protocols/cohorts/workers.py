"""Where work is done: in this process, on local cores, or on a Dask cluster."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from perceptlab.circuits.engine import notes
from perceptlab.protocols.cohorts.processes import start_worker
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.resources import core_count

CONNECT_SECONDS = 10
RESUME = "Finished work is saved; to resume, run the same again"
DASK_LOGS = "distributed", "distributed.client", "tornado.application"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
KEEPS_BUILDS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}  # bytes; loky would take our builds for a leak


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


def workers_for(client: Any, jobs: int | None, most: int) -> AbstractContextManager[Workers]:
    """`client` is a Dask client or a scheduler's address. Without one, `jobs` processes work."""
    if client:
        return _cluster(client)
    jobs = min(jobs or core_count(), most)
    return _local(jobs) if jobs > 1 else nullcontext(Workers(InThisProcess(), lambda: 1, False, ()))


@contextmanager
def _local(jobs: int) -> Iterator[Workers]:
    # Unlike multiprocessing, loky can serve notebooks and scripts that have no guard.
    import loky

    from_workers, to_parent = Pipe(duplex=False)
    threading.Thread(target=_repeat_notes, args=(from_workers,), daemon=True).start()
    environment = ONE_THREAD | KEEPS_BUILDS
    executor = loky.ProcessPoolExecutor(
        jobs, initializer=start_worker, initargs=(os.getpid(), to_parent), env=environment
    )
    try:
        yield Workers(executor, lambda: 4 * jobs, True, (BrokenExecutor,))
    except BrokenExecutor as error:
        raise ProtocolError(
            f"A worker process died, perhaps for lack of memory. {RESUME}, with fewer --jobs."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)
        to_parent.close()


def _repeat_notes(from_workers: Connection) -> None:
    """Say what workers say, since a notebook does not show their own output."""
    with from_workers, suppress(EOFError, OSError):
        while True:
            notes.say(from_workers.recv())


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


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise ProtocolError(
            "--scheduler needs Dask. Install perceptlab's `cluster` extra."
        ) from None
    with ExitStack() as stack:
        for logger in map(logging.getLogger, DASK_LOGS):  # our own message says why it stops
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise ProtocolError(f"No Dask scheduler answers at {address}: {error}") from None
        yield stack.enter_context(client)
