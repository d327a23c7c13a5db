"""Hands jobs to the workers, and saves each result, so that a fit can be resumed."""

import json
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from rich.progress import Progress

from perceptlab.protocols.cohorts.evidence import software
from perceptlab.protocols.cohorts.sending import call, digest_of
from perceptlab.protocols.cohorts.workers import Workers
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.results.ledger import Ledger

SAVED = ".fit"
Key = TypeVar("Key", bound=Hashable)


class Jobs:
    def __init__(self, workers: Workers, ledger: Ledger, progress: Progress) -> None:
        self._workers, self._ledger, self._progress = workers, ledger, progress

    def complete(self, label: str, jobs: Mapping[Key, Callable[[], Any]]) -> dict[Key, Any]:
        """A result is saved under a digest of all that went into it, and so is never stale."""
        bar, results = self._progress.add_task(label, total=len(jobs)), dict[Key, Any]()
        running: dict[Future[Any], Any] = {}

        def collect(most: int) -> None:
            while len(running) > most:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    key, path = running.pop(future)
                    results[key] = future.result()
                    self._ledger.write(path, json.dumps(results[key]).encode())
                    self._progress.advance(bar)

        for key, job in jobs.items():
            path = self._ledger.folder / SAVED / f"{digest_of((software(), job))[:32]}.json"
            if self._ledger.entry(path):
                results[key] = json.loads(path.read_bytes())
                self._progress.advance(bar)
            else:
                running[self._workers.executor.submit(call, pickled(job))] = key, path
                collect(self._workers.queue_length() - 1)
        collect(0)
        return {key: results[key] for key in jobs}
