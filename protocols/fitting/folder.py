"""A fit's folder, and whether the fit that it holds is the one that is asked for."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perceptlab.protocols.cohorts.evidence import digest_of
from perceptlab.protocols.cohorts.scheduler import scheduling
from perceptlab.protocols.cohorts.store import different_experiment
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.limits import jobs_that_fit
from perceptlab.protocols.fitting.problem import Problem
from perceptlab.protocols.fitting.report import files_of
from perceptlab.protocols.fitting.stages import SavedStages
from perceptlab.protocols.results.folder import FIT_SETTINGS, MANIFEST, RunFolder
from perceptlab.protocols.results.journal import Journal

if TYPE_CHECKING:
    from distributed import Client

OPTIONS = "seed", "rivals", "features", "folds", "per_person", "by", "starts", "recover", "truth"
OF_POWER = "people", "repeats", "spread"
MAY_GROW = "starts", "recover", "repeats"  # as a run's participants and conditions may


def _settings(problem: Problem) -> dict[str, Any]:
    model, options = problem.forms[0], problem.options
    arrays = [array.tobytes() for person in problem.study.people for array in person.arrays]
    settings = {
        "kind": options.kind(),
        **{name: value for name, value in options if name in OPTIONS + OF_POWER},
        "circuit": model.circuit.kind(),
        **model.circuit.flattened(),
        "forms": [form.form for form in problem.forms],
        "free": {name: f"{span.low}:{span.high}" for name, span in model.ranges.items()},
        "samples": model.samples,
        "table's digest": digest_of(arrays)[:12],
    }
    return dict(json.loads(json.dumps(settings, default=str)))


def _difference(was: dict[str, Any], now: dict[str, Any]) -> str | None:
    for name in [name for name in now if name in was]:
        if was[name] > now[name] if name in MAY_GROW else was[name] != now[name]:
            return f"its {name} is {was[name]}, not {now[name]}"
    return None


class FitFolder(RunFolder):
    def __init__(self, path: Path, problem: Problem) -> None:
        super().__init__(path)
        self._problem, self._record = problem, path / FIT_SETTINGS
        self.searches = Journal(self._record.parent)

    def claim(self) -> None:
        """Refuse another experiment, or files of the user's that are in the way."""
        if self.survey()[0] or self.journal.names() or (self.path / MANIFEST).exists():
            raise ProtocolError(f"{self.path} holds the results of a run. Choose another --out.")
        self.ledger.require_free([self._record, *files_of(self)])
        content = self._record.read_bytes() if self._record.exists() else b""
        if not self._problem.options.force:
            if content.startswith(b"{"):
                saved = json.loads(content)
                difference = _difference(saved, _settings(self._problem))
                if difference:
                    raise different_experiment(self.path, difference)
                return
            if (self.path / "fit.csv").exists():
                raise different_experiment(self.path, "its fit records no settings to compare")
        self.ledger.remove(
            path for path in self.ledger.entries if path.parent == self.searches.path
        )
        self.searches.clear()
        self.make_way_for_report()

    def make_way_for_report(self) -> None:
        self.ledger.remove(files_of(self))
        self.write_json(FIT_SETTINGS, _settings(self._problem))

    def write_json(self, name: str | Path, values: dict[str, Any]) -> None:
        self.ledger.write(self.path / name, json.dumps(values, indent=1, default=str).encode())

    @contextmanager
    def working(self, client: "Client | str | None") -> Iterator[SavedStages]:
        """Claim the folder, and give the stages whose results are saved in it."""
        problem, circuit = self._problem, self._problem.forms[0]
        most_jobs = jobs_that_fit(circuit.circuit.synapse_count, 0)
        self.claim()
        with scheduling(problem.options, client, most_jobs) as scheduler:
            scheduler.say(problem.notes)
            yield SavedStages(scheduler, self.searches, circuit.neighbours)
