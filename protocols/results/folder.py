"""A run's folder: whose it is, who in it is finished, and how it is completed."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results import netcdf
from perceptlab.protocols.results.files import file_name, replacing, write_bytes
from perceptlab.protocols.results.outcome import Outcome

JOURNAL = ".partial"  # holds finished participants until all are in
MANIFEST = "collection.json"  # marks the folder of a sweep or a replication
EXPORTS = "exports"
DERIVED = ("report.html", "claims.csv", "trials.csv", "measures.csv", "comparisons.csv")
REMEDY = "Choose another folder with --out, or replace what it holds with --force."


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._journal = path, path / JOURNAL

    def headers(self) -> dict[Path, dict[str, Any]]:
        found = ((path, netcdf.read_header(path)) for path in sorted(self.path.glob("[!.]*.nc")))
        return {path: header for path, header in found if header}

    @property
    def is_unfinished(self) -> bool:
        return self._journal.exists()

    def result_file(self, condition: str) -> Path:
        return self.path / f"{file_name(condition)}.nc"

    def _entries(self, condition: str) -> Path:
        return self._journal / file_name(condition)

    def conflict(
        self, conditions: Mapping[str, Plan], count: int, fingerprint: Callable[[str], str | None]
    ) -> str | None:
        """Why this experiment may not use the folder, if it may not."""
        headers = self.headers()
        journals = [each for each in self._journal.glob("*") if any(each.glob("[0-9]*"))]
        begun = [json.loads((each / "plan.json").read_bytes()) for each in journals]
        if (self.path / MANIFEST).exists():
            return "holds a sweep or a replication"
        for each in (*headers.values(), *begun):
            if each["fingerprint"] != fingerprint(each["condition"]):
                return (
                    f"holds a different experiment ({each['protocol']}, {each['condition']}): the "
                    "seed, options, stimuli or code are not the same"
                )
        for header in headers.values():
            if header["condition"] in conditions and header["participants"] > count:
                return (
                    f"holds {header['participants']} participants, more than the {count} asked for"
                )
        names = [self.result_file(condition) for condition in conditions]
        if not headers and not begun:
            names += [self.path / name for name in (*DERIVED, "figures")]
        for path in names:
            if path.exists() and path not in headers:
                return f"has a {path.name} that is no readable result of this experiment"
        return None

    def clear(self) -> None:
        """Delete the results that perceptlab wrote here, and nothing else."""
        headers = self.headers()
        self.withdraw_report()
        for header in headers.values():
            figures = json.loads(header["description"])["figures"]
            stem = re.escape(file_name(header["condition"]))
            for exported in self.path.glob(f"{EXPORTS}/*"):
                if re.fullmatch(rf"{stem}-\d+\.(nwb|mat)", exported.name):
                    exported.unlink()
            self.remove_figures(figure["name"] for figure in figures)
        for path in headers:
            path.unlink()
        shutil.rmtree(self._journal, ignore_errors=True)

    def figure_files(self, name: str) -> list[Path]:
        return [self.path / "figures" / f"{file_name(name)}.{kind}" for kind in ("png", "svg")]

    def remove_figures(self, names: Iterable[str]) -> None:
        for name in names:
            for path in self.figure_files(name):
                path.unlink(missing_ok=True)

    def withdraw_report(self) -> None:
        """So that an interrupted run does not look complete."""
        for name in DERIVED:
            (self.path / name).unlink(missing_ok=True)

    def begin(self, attributes: Mapping[str, Any], count: int) -> list[int]:
        """Open a condition's journal. Returns the participants who are still to be simulated."""
        condition = attributes["condition"]
        header = netcdf.read_header(self.result_file(condition)) or {}
        entries, stored = self._entries(condition), header.get("participants", 0)
        if stored >= count:
            return []
        entries.mkdir(parents=True, exist_ok=True)
        identity = {name: attributes[name] for name in ("protocol", "condition", "fingerprint")}
        write_bytes(entries / "plan.json", json.dumps(identity).encode())
        self.withdraw_report()
        return [index for index in range(stored, count) if not self._is_whole(entries / str(index))]

    @staticmethod
    def _is_whole(entry: Path) -> bool:
        try:
            with entry.open("rb") as file:
                Outcome.read(file)
        except (OSError, ValueError):  # missing, or cut short by a power failure
            return False
        return True

    def save(self, condition: str, index: int, packed: bytes) -> None:
        write_bytes(self._entries(condition) / str(index), packed)

    def assemble(self, plan: Plan, attributes: Mapping[str, Any], count: int) -> None:
        """Move a condition from the journal into its result file."""
        path, entries = self.result_file(plan.condition), self._entries(plan.condition)
        header = netcdf.read_header(path) or {}
        stored = header.get("participants", 0)

        def journalled() -> Iterator[Outcome]:
            for index in range(stored, count):
                with (entries / str(index)).open("rb") as file:
                    yield Outcome.read(file)

        earlier = netcdf.read_outcomes(path) if stored else ()
        if stored < count or header["description"] != attributes["description"]:
            with replacing(path) as temporary:
                netcdf.write(temporary, plan, attributes, count, chain(earlier, journalled()))
        for index in range(count) if entries.exists() else ():
            (entries / str(index)).unlink(missing_ok=True)
        # Participants beyond this cohort, from a larger run that was interrupted, stay.
        self.tidy()

    def tidy(self) -> None:
        """Remove the journals that hold nobody."""
        for entries in self._journal.glob("*"):
            if not any(entries.glob("[0-9]*")):
                shutil.rmtree(entries)
        if self.is_unfinished and not any(self._journal.iterdir()):
            self._journal.rmdir()

    def check_finished(self) -> None:
        if self.is_unfinished and not (self.path / "claims.csv").exists():
            raise ProtocolError(f"The run in {self.path} is unfinished. Repeat its command first.")
