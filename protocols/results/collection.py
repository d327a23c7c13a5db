"""The folder of a sweep or a replication: run folders, and a list of them."""

import json
import shutil
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import write_bytes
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
    finished: bool = False
    members: list[Member]
    earlier: list[Member] = []  # still stored here, though left out of the latest command
    figures: list[str] = []

    def save(self, folder: Path) -> None:
        write_bytes(folder / MANIFEST, self.model_dump_json(indent=1).encode())


def read_collection(folder: Path) -> Collection | None:
    if not (path := folder / MANIFEST).exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_format(path, stored["format_version"])
        return Collection.model_validate(stored)
    except (ValidationError, json.JSONDecodeError, KeyError, TypeError):
        raise ProtocolError(f"{path} is not perceptlab's, or is damaged. Move it away.") from None


def clear(folder: Path) -> None:
    """Delete the results that perceptlab wrote in a folder, and nothing else."""
    if collection := read_collection(folder):
        for member in (*collection.members, *collection.earlier):
            RunFolder(folder / member.folder).clear()
            for emptied in (folder / member.folder / "figures", folder / member.folder):
                if emptied.is_dir() and not any(emptied.iterdir()):
                    shutil.rmtree(emptied)
        RunFolder(folder).remove_figures(collection.figures)
        (folder / MANIFEST).unlink()
    RunFolder(folder).clear()
