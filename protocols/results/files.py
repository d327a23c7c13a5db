"""Writing files so that none is ever seen half written, under names that any system accepts."""

import hashlib
import io
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from perceptlab.protocols.results.sharing import replace

UNSAFE_IN_NAMES = re.compile(
    r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$))."  # Windows' devices
)
REMEMBERED_FROM = 4_000_000  # bytes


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
