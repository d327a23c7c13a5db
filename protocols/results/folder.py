"""A run's folder: which results it holds, whether they are sound, and what is made from them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.journal import Journal
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.protocols.results.netcdf import opened, read_header

MANIFEST = "collection.json"  # marks the folder of a sweep or a replication
PARTICIPANTS = "participants.csv"  # where they differ in group, parameters or trials
SCORECARD = "scorecard.csv"
HUMAN_TABLES = "human.csv", "human-controls.csv"
PARTIAL = ".partial"  # the journal of an unfinished run
FIT_SETTINGS = ".fit/identity"  # marks the folder of a fit
EXPORTS, FIGURES = "exports", "figures"
HDF5 = b"\x89HDF\r\n\x1a\n"
# How each kind of file begins. That is all there is to go by in a folder without a ledger.
BEGINNINGS = {
    "report.html": rb"(?s).*<!doctype html>.*Report Glyphs",
    "claims.csv": rb"protocol,condition,reading,dynamics,claim,passed,",
    "trials.csv": rb"participant,condition,phase,trial,stimulus",
    "measures.csv": rb"participant,condition,measure,value",
    "comparisons.csv": rb"measure,condition,minus,n,difference,",
    PARTICIPANTS: rb"participant,condition,",
    **dict.fromkeys(HUMAN_TABLES, rb"condition,point,human,model"),
    SCORECARD: rb"effect,model,passed,n,verdict",
    MANIFEST: rb'{\s*"format_version"',
    ".png": rb"(?s).*(Matplotlib|perceptlab)",
    ".svg": rb"(?s).*(Matplotlib|perceptlab)",
    ".nwb": re.escape(HDF5),
    ".mat": rb"MATLAB",
}
REPORTS = ("report.html", "claims.csv", "trials.csv")
MEASURE_TABLES = ("measures.csv", "comparisons.csv")
TABLES = (*REPORTS, *MEASURE_TABLES, *HUMAN_TABLES, PARTICIPANTS, SCORECARD)


def _beginning(path: Path) -> bytes:
    if not path.is_file():
        return b"?"
    with path.open("rb") as file:
        return file.read(100_000)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.ledger, self.journal = path, Ledger(path), Journal(path / PARTIAL)

    def result_file(self, condition: str) -> Path:
        return self.path / f"{file_name(condition)}.nc"

    def figure_files(self, name: str) -> list[Path]:
        return [self.path / FIGURES / f"{file_name(name)}.{kind}" for kind in ("png", "svg")]

    def survey(self) -> tuple[dict[Path, dict[str, Any]], list[Path]]:
        """The sound results with their headers, and the damaged ones. Copies are neither."""
        sound, damaged = {}, []
        for path in sorted(self.path.glob("[!.]*.nc")):
            header, written = read_header(path), self.ledger.entries.get(path)
            if written and (not header or not self.ledger.entry(path)):
                is_cut = not header and HDF5.startswith(_beginning(path)[: len(HDF5)])
                if is_cut or path.stat().st_size == written[-1]["size"]:
                    damaged.append(path)
                    continue
            if header and path == self.result_file(header["condition"]):
                sound[path] = header
            elif not (header or self.ledger.exists) and _beginning(path).startswith(HDF5):
                damaged += [] if _is_whole(path) else [path]
        return sound, damaged

    def headers(self) -> dict[Path, dict[str, Any]]:
        sound, damaged = self.survey()
        if damaged:
            raise ProtocolError(
                f"{', '.join(map(str, damaged))}: damaged. Run the experiment into this folder "
                "again, which redoes only that."
            )
        return sound

    def recognise(self, headers: Iterable[dict[str, Any]], figures: Iterable[str] = ()) -> None:
        """Start a ledger where results have none: in format 1, or after they were copied."""
        headers = list(headers)
        if not self.ledger.exists and (headers or (self.path / MANIFEST).exists()):
            listed = (
                f["name"]
                for header in headers
                for f in json.loads(header["description"])["figures"]
            )
            paths = [self.path / name for name in (*TABLES, MANIFEST)]
            paths += [path for name in {*listed, *figures} for path in self.figure_files(name)]
            for header in headers:
                exported = re.compile(
                    rf"{re.escape(file_name(header['condition']))}-\d+\.(nwb|mat)"
                )
                paths += [p for p in self.path.glob(f"{EXPORTS}/*") if exported.fullmatch(p.name)]
            for path in paths:
                if re.match(BEGINNINGS.get(path.name) or BEGINNINGS[path.suffix], _beginning(path)):
                    self.ledger.adopt(path)
        for path in (self.result_file(header["condition"]) for header in headers):
            if path not in self.ledger.entries:
                self.ledger.note(path, path)

    def withdraw_report(self) -> None:
        """So that an interrupted run does not look complete."""
        self.ledger.remove(self.path / name for name in TABLES)

    def keep_figures(self, names: Iterable[str]) -> None:
        """Remove our other figures."""
        kept = {path for name in names for path in self.figure_files(name)}
        self.ledger.remove(p for p in self.ledger.entries.keys() - kept if p.parent.name == FIGURES)

    def discard(self, condition: str) -> None:
        """Delete one condition's results, and all that was made from them."""
        self.withdraw_report()
        self.keep_figures(())
        stem = file_name(condition)
        exports = (path for path in self.ledger.entries if path.parent.name == EXPORTS)
        own = [path for path in exports if path.stem.rpartition("-")[0] == stem]
        self.ledger.remove([*own, self.result_file(condition)])
        self.journal.remove(condition)

    def clear(self) -> None:
        """Delete what perceptlab wrote here, and nothing else."""
        self.recognise(self.survey()[0].values())
        self.ledger.remove(self.ledger.entries)
        self.journal.clear()
        self.ledger.forget()

    def refuse_a_fit(self) -> None:
        """Even with --force, since a run's report would replace the fit's."""
        marks = self.path / "fit.csv", self.path / FIT_SETTINGS
        if any(path in self.ledger.entries and path.exists() for path in marks):
            raise ProtocolError(f"{self.path} holds a fit. Choose another folder with --out.")

    def check_finished(self) -> None:
        if self.journal.names() and not (self.path / "claims.csv").exists():
            raise ProtocolError(f"The run in {self.path} is unfinished. Repeat its command first.")


def _is_whole(path: Path) -> bool:
    try:
        with opened(path):
            return True
    except OSError:
        return False
