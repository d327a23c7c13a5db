"""Holds each finished participant, or each finished search of a fit, in a file of its own."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.packing import unpack

# Also what earlier versions saved, which is not read and so is simulated again.
OURS = re.compile(r"\.?(\d+|plan)(\.tmp)?(\.npz|\.outcome|\.json)?")


class Journal:
    """Entries are numbered within a name, as participants are within a condition."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def entry(self, name: str, index: int) -> Path:
        return self.path / file_name(name) / f"{index}.npz"

    def names(self) -> list[str]:
        folders = sorted(folder for folder in self.path.glob("*") if any(folder.glob("[0-9]*")))
        return [unquote(folder.name) for folder in folders]

    def evidence(self, name: str) -> dict[int, Any]:
        """What each sound entry was made from, by its index."""
        found = {}
        for path in (self.path / file_name(name)).glob("*.npz"):
            with suppress(Exception):  # damage shows in many ways, and the entry is made again
                found[int(path.stem)] = unpack(path)["evidence"]
        return dict(sorted(found.items()))

    def read(self, name: str, index: int, with_arrays: bool = True) -> Any:
        return unpack(self.entry(name, index), with_arrays)["value"]

    def save(self, name: str, index: int, packed: bytes) -> None:
        path = self.entry(name, index)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(packed)

    def remove(self, name: str, below: int | None = None) -> None:
        """Delete all the entries of a name, or those with an index below some number."""
        folder = self.path / file_name(name)
        for path in folder.glob("*"):
            is_later = below is not None and path.stem.isdecimal() and int(path.stem) >= below
            if OURS.fullmatch(path.name) and not is_later:
                path.unlink()
        with suppress(OSError):  # they go only if they are empty
            folder.rmdir()
            self.path.rmdir()

    def clear(self) -> None:
        for name in self.names():
            self.remove(name)
