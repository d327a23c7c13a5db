"""What is saved of a workload and what is pending, and whether the saved results may be reused."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path
from uuid import uuid4

from perceptlab.protocols.cohorts.evidence import Checksums, Evidence, still_holds
from perceptlab.protocols.cohorts.tasks import Result, Workload
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.journal import Journal
from perceptlab.protocols.results.packing import is_repeated, unpack

Work = dict[int, list[str]]  # by index, the names to compute
SPOT_CHECKS, SPOT_CHECK_EVERY = 5, 10


def different_experiment(folder: Path, reason: str) -> ProtocolError:
    return ProtocolError(
        f"{folder} holds a different experiment: {reason}. Choose another folder with --out, or "
        "replace what it holds with --force."
    )


class Store:
    """Keeps a workload's results in a journal, each with the evidence of what it was made from."""

    def __init__(
        self, workload: Workload, journal: Journal, force: bool, command: str = ""
    ) -> None:
        self.workload, self.journal, self.force = workload, journal, force
        self.command = command or uuid4().hex  # see `perform`
        self.saved: dict[str, dict[int, Evidence | None]] = {}  # by name, and by index
        self.conflicts: dict[str, str] = {}  # by name: why what is saved cannot be used
        self.files: dict[str, Checksums] = defaultdict(dict)  # that each name depends on

    def survey(self) -> None:
        """Find what is saved."""
        self.saved = {name: self.journal.evidence(name) for name in self.workload.sizes}

    def refuse_conflicts(self) -> None:
        if self.conflicts and not self.force:
            reason = next(iter(self.conflicts.values()))
            raise different_experiment(self.journal.path.parent, reason)

    def to_check(self) -> Work:
        """The saved results to compute again: all that lack evidence, and a few others."""
        work: Work = defaultdict(list)
        for name, saved in self.saved.items():
            if name in self.conflicts:
                continue
            trusted: list[int] = []
            for evidence, indices in groupby(saved, saved.get):
                if evidence and still_holds(evidence, self.workload.digests[name]):
                    trusted += indices
                    self.files[name] |= evidence["files"]
            spot_checks = trusted[::-SPOT_CHECK_EVERY][:SPOT_CHECKS]
            for index in (saved.keys() - trusted).union(spot_checks):
                work[index].append(name)
        return work

    def check(self, name: str, index: int, result: Result) -> None:
        """Compare a result that was computed again with the saved one."""
        if name in self.conflicts or index not in self.saved.get(name, ()):
            return
        if not self._is_repeated(name, index, result):
            self.conflicts[name] = (
                f"{self.workload.index_means} {index} of {name!r} now comes out differently, so "
                "the options, stimuli, code, data or software are not the same"
            )
            self.refuse_conflicts()
        elif self.journal.entry(name, index).exists():
            self.save(name, index, result)  # with today's evidence, it need not be checked again
        self.files[name] |= result.evidence["files"]

    def _is_repeated(self, name: str, index: int, result: Result) -> bool:
        return is_repeated(self.journal.read(name, index), unpack(result.packed)["value"])

    def pending(self) -> Work:
        """The results that are wanted and not saved."""
        work: Work = defaultdict(list)
        for name, size in self.workload.sizes.items():
            for index in range(size):
                if index not in self.saved.get(name, ()):
                    work[index].append(name)
        return work

    def save(self, name: str, index: int, result: Result) -> None:
        self.journal.save(name, index, result.packed)
        self.files[name] |= result.evidence["files"]
