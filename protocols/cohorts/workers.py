"""Where participants are simulated: in this process, on local cores, or on a Dask cluster."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from perceptlab.protocols.cohorts.pool import parent_takes_one, pool_of, spare_the_memory_managers
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.machine import core_count

CONNECT_SECONDS = 10
RESUME = "Finished participants are saved; to resume, run the same again"
DASK_LOGS = "distributed", "distributed.client", "tornado.application"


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
    are_ready_to_report: bool = False

    @property
    def leave_us_idle(self) -> bool:
        return not (self.want_help or isinstance(self.executor, InThisProcess))

    def need_help(self, running: int, waiting: int) -> bool:
        """Near the end, this process takes as many tasks as wait for the others."""
        return self.want_help and running >= max(1, min(self.queue_length(), waiting))


@contextmanager
def workers_for(
    client: Any, jobs: int | None, most: int, can_help: bool = False
) -> Iterator[Workers]:
    """With few jobs, a process that helps saves the time and memory of starting another."""
    jobs, thresholds = min(jobs or core_count(), most), gc.get_threshold()
    helps = can_help and parent_takes_one(jobs)
    spare_the_memory_managers()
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
    pool = pool_of(jobs)
    try:
        queued = (2 + 2 * want_help) * jobs
        yield Workers(
            pool.executor, lambda: queued, True, (BrokenExecutor,), want_help, pool.will_report
        )
    except BrokenExecutor as error:
        raise ProtocolError(
            f"A worker process died, perhaps for lack of memory. {RESUME}, with fewer --jobs."
        ) from error
    finally:
        pool.close()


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
