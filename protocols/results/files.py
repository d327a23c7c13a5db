"""Writing files so that none is ever seen half written, under names that any system accepts."""

import csv
import hashlib
import io
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.results.sharing import replace

UNSAFE_IN_NAMES = re.compile(
    r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$))."  # Windows' devices
)
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
REMEMBERED_FROM = 4_000_000  # bytes
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def file_name(name: str) -> str:
    return UNSAFE_IN_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", name)


def checksum(path: Path) -> str | None:
    """None for anything but a readable file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return None
        # A small file can be rewritten faster than its times advance.
        remembered = _checksum if status.st_size > REMEMBERED_FROM else _checksum.__wrapped__
        times = status.st_ctime_ns, status.st_mtime_ns  # on Windows the first is that of creation
        return remembered(path, status.st_ino, status.st_size, *times)
    except OSError:
        return None


@lru_cache(maxsize=256)
def _checksum(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.tmp{path.suffix}")
    try:
        yield temporary
        replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


class ForHDF5(io.FileIO):
    """HDF5 crashes after a failed write, so it is not told. `check` and leaving raise the error."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and not self.error:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.error = error
        return size or 0

    def check(self) -> None:
        if self.error:
            raise self.error

    def __exit__(self, *_: object) -> None:
        self.close()
        self.check()


def _cell(value: Any) -> Any:
    if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value):
        return f"'{value}"  # a spreadsheet would run it
    return "" if value != value else value  # NaN


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def csv_cells(values: Array) -> Array:
    """Each as `csv_lines` writes it, but with no work done twice."""
    flat = values.ravel().tolist()
    if values.dtype.kind in "fiu":
        cells = np.array(list(map(repr, flat)), object)
        cells[np.isnan(values.ravel())] = ""
    else:
        known = {each: csv_lines([(each, "")])[:-3] for each in set(flat)}
        cells = np.array(list(map(known.__getitem__, flat)), object)
    return cells.reshape(values.shape)
