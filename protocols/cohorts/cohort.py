"""A protocol, its options and its folder: the unit that runs, sweeps and replications share."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits.built import forget_built
from perceptlab.protocols.cohorts.description import attributes_of, first_difference
from perceptlab.protocols.cohorts.evidence import software, still_holds
from perceptlab.protocols.cohorts.sending import digest_of
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import Plan, plan
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.figures import ALWAYS
from perceptlab.protocols.report.run_report import write_report
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results import netcdf, writing
from perceptlab.protocols.results.folder import (
    HUMAN_TABLES,
    MANIFEST,
    MEASURE_TABLES,
    PARTICIPANTS,
    REPORTS,
    RunFolder,
)
from perceptlab.protocols.results.layout import Layout
from perceptlab.protocols.results.outcome import Outcome, Packed

Work = dict[int, list[str]]  # by participant, the conditions to simulate
SPOT_CHECKS, SPOT_CHECK_EVERY = 5, 10


class Cohort:
    def __init__(
        self, protocol: Protocol, options: Options, path: Path, illustrated: bool = True
    ) -> None:
        self.plans = plan(protocol, options)
        self.subjects = max(
            len(each.schedules) if each.groups and each.groups.column == "subject" else 0
            for each in self.plans.values()
        )
        if (usual := self.subjects or protocol.participants) and options.is_open("participants"):
            options = options.changed({"participants": usual})
        self.notes = [note for each in self.plans.values() for note in each.notes]
        if self.subjects and self.subjects != options.participants:
            self.notes.append(
                f"The table has {self.subjects} subjects, whose sequences the participants take in "
                "turn. Leave out the number of participants to have one for each."
            )
        self.protocol, self.options, self.path = protocol, options, path
        self.sizes = dict.fromkeys(self.plans, options.participants)  # of the chosen conditions
        self.synapse_count = max(each.synapse_count for each in self.plans.values())
        saved = sum(each.bytes_saved for each in self.plans.values())
        self.jobs_that_fit = jobs_that_fit(self.synapse_count, saved)
        first, *last = ALWAYS
        self.figures = {each.name: each for each in (first, *protocol.figures.values())}
        self.figures |= {each.name: each for each in last if each.name not in self.figures}
        self.illustrated = illustrated
        self.objections: dict[str, str] = {}  # by condition: why what is saved cannot be used
        self._stored: dict[str, dict[str, Any]] = {}  # headers of result files
        self._journalled: dict[str, dict[int, dict[str, Any]]] = {}  # with their evidence
        self._counts: dict[tuple[str, int], list[int]] = {}  # of their trials in each phase
        self._files: dict[str, dict[str, str | None]] = {}  # that each condition depends on

    @cached_property
    def folder(self) -> RunFolder:
        """First read once the folder is locked."""
        return RunFolder(self.path)

    def _attributes(self, condition: str) -> dict[str, Any]:
        figures, asked = self.figures.values(), self.options.settings
        return attributes_of(self.protocol, self.plans[condition], figures, asked)

    @cached_property
    def tasks(self) -> dict[str, str]:
        """For each condition, a digest of the software and of all that a worker is sent."""
        beside = self.protocol.neighbours.sources
        return {name: digest_of((software(), each, beside)) for name, each in self.plans.items()}

    def _stored_count(self, condition: str) -> int:
        return int(self._stored.get(condition, {}).get("participants", 0))

    def survey(self) -> None:
        """Find what is saved, and object to what plainly belongs to another experiment."""
        folder, (headers, self._damaged) = self.folder, self.folder.survey()
        self._stored = {header["condition"]: header for header in headers.values()}
        folder.refuse_a_fit()
        if (self.path / MANIFEST).exists():
            self.objections[MANIFEST] = "it is a sweep or a replication"
        for name in dict.fromkeys([*self._stored, *folder.journal.conditions()]):
            if name not in self.plans:  # not chosen this time, but part of the same report
                with suppress(*BAD_INPUT):
                    together = self.options.changed({"conditions": (*self.sizes, name)})
                    self.plans[name] = plan(self.protocol, together)[name]
            if name not in self.plans:
                self.objections[name] = f"it has a condition {name!r}"
            elif name in self._stored and (
                reason := first_difference(self._stored[name], self._attributes(name))
            ):
                self.objections[name] = reason
            elif (count := self._stored_count(name)) > self.sizes.get(name, count):
                self.objections[name] = f"it has {count} participants, more than you ask for"
            else:
                self._journalled[name] = {}
                for index in folder.journal.indices(name):
                    if saved := folder.journal.read(name, index):
                        self._journalled[name][index] = saved.evidence
                        self._counts[name, index] = saved.counts

    def require_room(self) -> None:
        """No file of the user's may be in the way."""
        folder = self.folder
        folder.recognise(self._stored.values())
        is_measured = any(not m.axes for each in self.plans.values() for m in each.measures)
        paths = [self.path / name for name in REPORTS + MEASURE_TABLES * is_measured]
        if any(each.drawn or each.groups or each.has_caps for each in self.plans.values()):
            paths.append(self.path / PARTICIPANTS)
        paths += [self.path / name for name in HUMAN_TABLES if self.protocol.human]
        paths += [p for n in self.figures for p in folder.figure_files(n) if self.illustrated]
        paths += map(folder.result_file, {*self.plans, *self._stored})
        folder.ledger.require_free(path for path in paths if path not in self._damaged)

    def doubts(self) -> Work:
        """The saved participants to simulate again: all who lack evidence, and a few others."""
        work: Work = {}
        for name in [each for each in self._journalled if each not in self.objections]:
            if self.options.force and name in self.sizes:
                work.setdefault(0, []).append(name)  # if even one cannot run, nothing is deleted
                continue
            entry = self.folder.ledger.entry(self.folder.result_file(name)) or {}
            groups = [(range(self._stored_count(name)), entry.get("evidence"))]
            groups += [(range(i, i + 1), each) for i, each in self._journalled[name].items()]
            trusted, doubted = set[int](), set[int]()
            for indices, evidence in groups:
                if still_holds(evidence, self.tasks[name]):
                    trusted.update(indices)
                    self.note(name, evidence)
                else:
                    doubted.update(indices)
            for index in doubted.union(sorted(trusted)[::-SPOT_CHECK_EVERY][:SPOT_CHECKS]):
                work.setdefault(index, []).append(name)
        if self.options.force and self.objections:
            work[0] = list(dict.fromkeys([*self.sizes, *work.get(0, ())]))
        return work

    def note(self, condition: str, evidence: Mapping[str, Any] | None) -> None:
        self._files.setdefault(condition, {}).update(evidence["files"] if evidence else {})

    def compare(self, condition: str, index: int, packed: bytes) -> None:
        if condition in self.objections or (self.options.force and condition in self.sizes):
            return
        fresh, is_current = Outcome.read(packed), True
        if index < self._stored_count(condition):
            path, planned = self.folder.result_file(condition), self.plans[condition]
            (saved,) = netcdf.read_outcomes(path, planned, [index])
            is_current = self._stored[condition]["format_version"] == netcdf.FORMAT_VERSION
        else:
            saved = Outcome.read(self.folder.journal.entry(condition, index))
        if not saved.is_repeated_by(fresh, is_current):
            self.objections[condition] = (
                f"participant {index} of {condition!r} now comes out differently, so the "
                "options, stimuli, code, data or software are not the same"
            )

    def begin(self) -> Work:
        """Clear away what will be replaced. Returns what is still to be simulated."""
        folder, work = self.folder, Work()
        for name in {*self.objections, *(self.sizes if self.options.force else ())}:
            folder.discard(name)
            self._stored.pop(name, None)
            self._journalled.pop(name, None)
        for path in self._damaged:
            folder.ledger.set_aside(path)
        for name in self.plans:
            if folder.result_file(name) in self._damaged:
                self.sizes.setdefault(name, self.options.participants)
            elif name in self._stored:
                self.sizes.setdefault(name, self._stored_count(name))
                if self._stored[name]["format_version"] < netcdf.FORMAT_VERSION:
                    del self._stored[name]  # it lacks variables, and is replaced when all are in
        for name, size in self.sizes.items():
            for index in range(self._stored_count(name), size):
                if index not in self._journalled.get(name, ()):
                    work.setdefault(index, []).append(name)
        if work or self._damaged:
            folder.withdraw_report()
        return work

    def save(self, condition: str, index: int, packed: Packed) -> None:
        self.folder.journal.save(condition, index, packed.content)
        self._counts[condition, index] = packed.counts

    def finish(self) -> Summary:
        for name, size in self.sizes.items():
            self._assemble(self.plans[name], size)
        with self.protocol.neighbours.importable():
            return write_report(self.folder, self.figures if self.illustrated else None)

    def _assemble(self, planned: Plan, size: int) -> None:
        """Move a condition from the journal into its result file."""
        name, ledger, journal = planned.condition, self.folder.ledger, self.folder.journal
        path, attributes = self.folder.result_file(name), self._attributes(name)
        stored = self._stored_count(name)
        entries = [journal.entry(name, index) for index in range(stored, size)]
        evidence = {"task": self.tasks[name], "files": self._files.get(name, {})}
        is_current = (ledger.entry(path) or {}).get("evidence") == evidence
        if (
            entries
            or not is_current
            or self._stored[name]["description"] != attributes["description"]
        ):
            counts = [self._counts.pop((name, index)) for index in range(stored, size)]
            forget_built(above=10_000_000)  # writing takes as much memory again
            outcomes = map(Outcome.read, entries)
            if stored:
                with netcdf.opened(path) as file:
                    counts = [*netcdf.trial_counts(file), *counts]
            earlier = netcdf.read_outcomes(path, planned, range(stored)) if stored else ()
            with ledger.writing(path, evidence=evidence) as temporary:
                layout = Layout(planned, np.array(counts))
                writing.write(temporary, layout, attributes, chain(earlier, outcomes))
        journal.remove(name, below=size)  # later ones, from a larger run that was stopped, stay
