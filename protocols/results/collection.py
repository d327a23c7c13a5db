"""The folder of a sweep or a replication: run folders, and a list of them."""

import json
from pathlib import Path

from pydantic import BaseModel, Field

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.folder import MANIFEST, RunFolder
from perceptlab.protocols.results.netcdf import FORMAT_VERSION, check_format


class Member(BaseModel):
    folder: str = Field(pattern=r"^[^./\\][^/\\]*$")  # directly inside, and nowhere else
    protocol: str
    varied: dict[str, str]
    error: str | None = None


class Collection(BaseModel):
    format_version: int = FORMAT_VERSION
    title: str
    identity: str  # what all members have in common
    is_sweep: bool
    is_scorecard: bool = False
    finished: bool = False
    members: list[Member]
    earlier: list[Member] = []  # still stored here, though left out of the latest command
    figures: list[str] = []
    command: Command | None = None

    def save(self, folder: RunFolder) -> None:
        folder.ledger.write(folder.path / MANIFEST, self.model_dump_json(indent=1).encode())


def read_collection(folder: RunFolder, may_be_damaged: bool = False) -> Collection | None:
    if not (path := folder.path / MANIFEST).exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_format(path, stored["format_version"])
        return Collection.model_validate(stored)
    except ProtocolError:
        raise
    except (ValueError, KeyError, TypeError):
        if path not in folder.ledger.entries:
            raise ProtocolError(f"{path} was not written by perceptlab. Move it away.") from None
        if not may_be_damaged:
            raise ProtocolError(f"{path} is damaged. Repeat its command to mend it.") from None
    folder.ledger.set_aside(path)
    return None


def clear_collection(path: Path) -> None:
    """Delete what perceptlab wrote for a sweep or a replication here, if there is one."""
    if collection := read_collection(folder := RunFolder(path), may_be_damaged=True):
        for member in (*collection.members, *collection.earlier):
            RunFolder(path / member.folder).clear()
        folder.recognise((), collection.figures)
        folder.ledger.remove(folder.ledger.entries)
