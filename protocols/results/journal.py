"""Holds each finished participant, in a file of their own, until the cohort is complete."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.outcome import Outcome

SUFFIX = ".outcome"
# Also the journals of format 1, which carry no evidence, and what their interrupted writes left.
OURS = re.compile(rf"\.?(\d+|plan)(\.tmp)?({re.escape(SUFFIX)}|\.npz|\.json)?")


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / ".partial"

    def entry(self, condition: str, index: int) -> Path:
        return self._path / file_name(condition) / f"{index}{SUFFIX}"

    def conditions(self) -> list[str]:
        folders = sorted(each for each in self._path.glob("*") if any(each.glob("[0-9]*")))
        return [unquote(each.name) for each in folders]

    def indices(self, condition: str) -> list[int]:
        entries = self.entry(condition, 0).parent.glob(f"*{SUFFIX}")
        return sorted(int(each.stem) for each in entries if each.stem.isdecimal())

    def read(self, condition: str, index: int) -> Outcome | None:
        """None if the entry is damaged."""
        try:
            return Outcome.read(self.entry(condition, index))
        except (OSError, ValueError):
            return None

    def save(self, condition: str, index: int, packed: bytes) -> None:
        """One that is cut short fails its checksum, and so is made again."""
        (path := self.entry(condition, index)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(packed)

    def remove(self, condition: str, below: int | None = None) -> None:
        folder = self.entry(condition, 0).parent
        for path in filter(lambda each: OURS.fullmatch(each.name), folder.glob("*")):
            is_later = path.suffix == SUFFIX and path.stem.isdecimal() and below is not None
            if not (is_later and int(path.stem) >= (below or 0)):
                path.unlink()
        with suppress(OSError):  # unless they are empty
            folder.rmdir()
            self._path.rmdir()
