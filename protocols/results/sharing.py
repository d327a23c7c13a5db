"""Replacing and deleting files that are being read, which Windows allows only by agreement."""

import io
import os
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import ProtocolError

IS_WINDOWS = sys.platform == "win32"
SHARE_ALL = 7  # others may read, write and delete
PAUSES = 0.01, 0.05, 0.2, 0.5, 1.0  # seconds; virus scanners hold new files for a moment


def _open_shared(path: str, _flags: int) -> int:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        how = _winapi.GENERIC_READ, SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0
        return msvcrt.open_osfhandle(_winapi.CreateFile(path, *how), os.O_RDONLY | os.O_NOINHERIT)
    return os.open(path, os.O_RDONLY)


class _Shared(io.FileIO):
    """Like a dataset that was opened by its path, one that reads this can be copied or dropped."""

    def __init__(self, path: Path | str) -> None:
        super().__init__(str(path), opener=_open_shared)

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return _Shared, (self.name,)

    def __del__(self) -> None:
        self.close()


def to_read(path: Path) -> Any:
    """What to give xarray, so that a later run can replace the file while this one stays open."""
    return _Shared(path) if IS_WINDOWS else path


def _rename(path: Path, to: Path) -> None:
    for pause in PAUSES:
        with suppress(PermissionError):
            path.replace(to)
            return
        time.sleep(pause)
    path.replace(to)


def require_closed(path: Path) -> None:
    """Asked before anything is deleted. A spreadsheet, for one, lets nobody move its file."""
    if IS_WINDOWS and path.is_file():
        try:
            _rename(path, path)
        except PermissionError:
            raise ProtocolError(
                f"{path} is open, and the results would replace it. Close it in the program that "
                "has it, or choose another --out."
            ) from None


def _moved_aside(path: Path) -> Path:
    """An open file keeps its name until it is closed, even once it has been deleted."""
    _rename(path, aside := path.with_name(f".{uuid.uuid4().hex[:8]}.old"))
    return aside


def delete(path: Path) -> None:
    (_moved_aside(path) if IS_WINDOWS else path).unlink()


def replace(new: Path, path: Path) -> None:
    try:
        new.replace(path)
    except PermissionError:
        if not IS_WINDOWS:
            raise
        aside = _moved_aside(path) if path.is_file() else None
        try:
            _rename(new, path)
        except OSError:
            if aside:
                aside.replace(path)
            raise
        if aside:
            aside.unlink()
