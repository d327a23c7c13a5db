"""Where participants are simulated: in this process, on local cores, or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from perceptlab.protocols.design.errors import ProtocolError

CONNECT_SECONDS = 10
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


def core_count() -> int:
    import loky

    return int(loky.cpu_count())


def _serve(parent: int) -> None:
    """The parent alone answers Ctrl+C, and no worker outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)  # at the default, drawing and HDF5 keep the collector busy

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(jobs: int) -> Iterator[Workers]:
    if jobs == 1:
        yield Workers(InThisProcess(), lambda: 1, True)
        return
    # Unlike multiprocessing, loky can send functions from notebooks and unguarded scripts.
    import loky

    pool = loky.ProcessPoolExecutor(
        jobs, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        yield Workers(pool, lambda: 2 * jobs, True)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def cluster_workers(client: Any) -> Iterator[Workers]:
    """`client` is a Dask client, or the address of a scheduler."""
    if isinstance(client, str):
        with _connect(client) as connected, cluster_workers(connected) as workers:
            yield workers
        return
    executor, asked, threads = client.get_executor(pure=False), 0.0, 0

    def queue_length() -> int:
        nonlocal asked, threads
        if time.monotonic() > asked + 1:  # workers come and go
            asked, threads = time.monotonic(), sum(client.nthreads().values())
        return 3 * threads + 8

    try:
        yield Workers(executor, queue_length, False)
    finally:
        executor.shutdown(wait=False)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ProtocolError(
            "--scheduler needs Dask. Install perceptlab's `cluster` extra."
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ProtocolError(f"No Dask scheduler answers at {address}: {error}") from None
