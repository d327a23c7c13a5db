"""A cohort's folder, in which finished participants move from the journal into result files."""

import json
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits.running.machine import forget_machines
from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.description import first_difference
from perceptlab.protocols.cohorts.evidence import Evidence
from perceptlab.protocols.cohorts.store import Store, Work
from perceptlab.protocols.cohorts.tasks import Result
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.results import netcdf, writing
from perceptlab.protocols.results.folder import (
    HUMAN_TABLES,
    MANIFEST,
    MEASURE_TABLES,
    PARTIAL,
    PARTICIPANTS,
    REPORTS,
    RunFolder,
)
from perceptlab.protocols.results.journal import Journal
from perceptlab.protocols.results.layout import TrialLayout
from perceptlab.protocols.results.outcome import Outcome
from perceptlab.protocols.results.packing import unpack


class RunStore(Store):
    def __init__(self, cohort: Cohort, path: Path) -> None:
        self.cohort, self.path = cohort, path.absolute()
        super().__init__(cohort, Journal(self.path / PARTIAL), cohort.options.force)
        self._headers: dict[str, dict[str, Any]] = {}  # of the result files, by condition
        self._damaged: list[Path] = []

    @cached_property
    def folder(self) -> RunFolder:
        """First read once the folder is locked."""
        return RunFolder(self.path)

    def _count_in_file(self, condition: str) -> int:
        return int(self._headers.get(condition, {}).get("participants", 0))

    def _evidence_of_file(self, condition: str) -> Evidence | None:
        return (self.folder.ledger.entry(self.folder.result_file(condition)) or {}).get("evidence")

    def survey(self) -> None:
        """Find what is saved, and what plainly belongs to another experiment."""
        headers, self._damaged = self.folder.survey()
        self._headers = {header["condition"]: header for header in headers.values()}
        self.folder.refuse_a_fit()
        if (self.path / MANIFEST).exists():
            self.conflicts[MANIFEST] = "it is a sweep or a replication"
        for name in dict.fromkeys([*self._headers, *self.journal.names()]):
            if name not in self.cohort.plans:
                with suppress(*BAD_INPUT):
                    self.cohort.add_condition(name)
            reason = self._conflict(name)
            if reason:
                self.conflicts[name] = reason
            else:
                in_file = dict.fromkeys(
                    range(self._count_in_file(name)), self._evidence_of_file(name)
                )
                self.saved[name] = dict(sorted((self.journal.evidence(name) | in_file).items()))

    def _conflict(self, name: str) -> str | None:
        if name not in self.cohort.plans:
            return f"it has a condition {name!r}"
        if name not in self._headers:
            return None
        difference = first_difference(self._headers[name], self.cohort.attributes(name))
        count = self._count_in_file(name)
        if not difference and count > self.cohort.sizes.get(name, count):
            return f"it has {count} participants, more than you ask for"
        return difference

    def require_room(self) -> None:
        """No file of the user's may be in the way."""
        cohort, folder, plans = self.cohort, self.folder, self.cohort.plans.values()
        folder.recognise(self._headers.values())
        tables = [*REPORTS]
        if any(not measure.axes for planned in plans for measure in planned.measures):
            tables += MEASURE_TABLES
        if any(planned.drawn or planned.groups or planned.has_caps for planned in plans):
            tables.append(PARTICIPANTS)
        if cohort.protocol.human:
            tables += HUMAN_TABLES
        paths = [self.path / name for name in tables]
        if cohort.illustrated:
            paths += [path for name in cohort.figures for path in folder.figure_files(name)]
        paths += map(folder.result_file, {*cohort.plans, *self._headers})
        folder.ledger.require_free(path for path in paths if path not in self._damaged)

    def to_check(self) -> Work:
        chosen = self.cohort.sizes
        if self.force:
            self.conflicts |= dict.fromkeys(chosen.keys() & self.saved, "it is simulated again")
        work = super().to_check()
        if self.conflicts:  # if even one participant cannot run, nothing is deleted
            work[0] = [*chosen, *work[0]]
        return work

    def _is_repeated(self, name: str, index: int, result: Result) -> bool:
        fresh = Outcome.unpacked(unpack(result.packed)["value"])
        if index >= self._count_in_file(name):
            return Outcome.unpacked(self.journal.read(name, index)).is_repeated_by(fresh)
        path = self.folder.result_file(name)
        (saved,) = netcdf.read_outcomes(path, self.cohort.plans[name], [index])
        return saved.is_repeated_by(fresh, in_full=self._is_current(name))

    def _is_current(self, name: str) -> bool:
        """Whether this version wrote a condition's file. An earlier one's may lack variables."""
        header = self._headers[name]
        is_same = json.loads(header["versions"])["perceptlab"] == version("perceptlab")
        return bool(is_same and header["format_version"] == netcdf.FORMAT_VERSION)

    def clear_the_way(self) -> None:
        """Once all is checked: delete what will be replaced, and set aside what is damaged."""
        cohort, folder = self.cohort, self.folder
        for name in {*self.conflicts, *cohort.sizes} if self.force else ():
            folder.discard(name)
            self._headers.pop(name, None)
            self.saved.pop(name, None)
        for path in self._damaged:
            folder.ledger.set_aside(path)
        for name in cohort.plans:
            if folder.result_file(name) in self._damaged:
                cohort.sizes.setdefault(name, cohort.options.participants)
            elif name in self._headers:
                cohort.sizes.setdefault(name, self._count_in_file(name))
                if not self._is_current(name):
                    del self._headers[name]  # it is replaced when all are in
                    self.saved[name] = self.journal.evidence(name)
        if self._damaged or self.pending():
            folder.withdraw_report()

    def write_result_file(self, name: str) -> None:
        """Move a condition's participants from the journal into its file, after those it has."""
        planned, size = self.cohort.plans[name], self.cohort.sizes[name]
        path, attributes = self.folder.result_file(name), self.cohort.attributes(name)
        evidence = Evidence(task=self.cohort.digests[name], files=self.files[name])
        new = range(self._count_in_file(name), size)
        if (
            new
            or self._evidence_of_file(name) != evidence
            or self._headers[name]["description"] != attributes["description"]
        ):
            forget_machines(above=10_000_000)  # writing takes as much memory again
            counts = [self.journal.read(name, index, with_arrays=False)["counts"] for index in new]
            outcomes = (Outcome.unpacked(self.journal.read(name, index)) for index in new)
            earlier = netcdf.read_outcomes(path, planned, range(new.start)) if new.start else ()
            if new.start:
                with netcdf.opened(path) as file:
                    counts = [*netcdf.trial_counts(file), *counts]
            with self.folder.ledger.writing(path, evidence=evidence) as temporary:
                layout = TrialLayout(planned, np.array(counts))
                writing.write(temporary, layout, attributes, chain(earlier, outcomes))
        self.journal.remove(name, below=size)  # later ones, from a stopped larger run, stay
