"""A fit's folder, and whether the fit that it holds is the one that is asked for."""

import json
from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.evidence import digest_of
from perceptlab.protocols.cohorts.store import different_experiment
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.fitting.problem import Problem
from perceptlab.protocols.fitting.report import files_of
from perceptlab.protocols.results.folder import FIT_SETTINGS, MANIFEST, RunFolder
from perceptlab.protocols.results.journal import Journal

OPTIONS = "seed", "rivals", "features", "folds", "per_person", "starts", "recover"
MAY_GROW = "starts", "recover"  # as a run's participants and conditions may


def _settings(problem: Problem) -> dict[str, Any]:
    model = problem.circuit
    arrays = [array.tobytes() for person in problem.study.people for array in person.arrays]
    settings = {name: getattr(problem.options, name) for name in OPTIONS} | {
        "circuit": model.circuit.kind(),
        **model.circuit.flattened(),
        "free": {name: f"{span.low}:{span.high}" for name, span in model.ranges.items()},
        "samples": model.samples,
        "truth": problem.truth,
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

    def claim(self) -> int:
        """Refuse another experiment, or files of the user's that are in the way.

        Returns the number of starts of the fit that the folder goes on with.
        """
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
                return int(saved["starts"])
            if (self.path / "fit.csv").exists():
                raise different_experiment(self.path, "its fit records no settings to compare")
        self.ledger.remove(
            path for path in self.ledger.entries if path.parent == self.searches.path
        )
        self.searches.clear()
        self.make_way_for_report()
        return self._problem.options.starts

    def make_way_for_report(self) -> None:
        self.ledger.remove(files_of(self))
        self.ledger.write(self._record, json.dumps(_settings(self._problem), indent=1).encode())
