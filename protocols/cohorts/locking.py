"""Keeps other runs out of a results folder."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from perceptlab.protocols.design.errors import ProtocolError

NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    if folder.is_file():
        raise ProtocolError(f"{folder} is a file. Give --out a folder.")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock, marker = folder / ".lock", folder / ".running"
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, made)
        try:
            with warnings.catch_warnings(action="ignore"):  # that it falls back as below
                stack.enter_context(FileLock(lock).acquire(timeout=0))
        except Timeout:
            raise _taken(lock) from None
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in NO_LOCKS:
                raise
            try:  # as on some clusters; the file's being there is then the lock
                stack.enter_context(SoftFileLock(marker).acquire(timeout=0.5))
            except Timeout:
                raise _taken(marker) from None
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows removes it on release instead
                lock.unlink(missing_ok=True)


def _taken(lock: Path) -> ProtocolError:
    return ProtocolError(
        f"Another run is writing to {lock.parent}. Choose another --out, or if that run has "
        f"ended, delete {lock}."
    )


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
