"""The record of what perceptlab wrote in a folder. Nothing else is ever replaced or deleted."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import checksum, replacing
from perceptlab.protocols.results.sharing import delete, require_closed

LEDGER, SET_ASIDE = ".written.jsonl", ".set-aside"


class Ledger:
    """A line per version of a file, added before the file appears, so that no crash splits them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[Path, list[dict[str, Any]]] = {}
        for line in (folder / LEDGER).read_bytes().splitlines() if self.exists else ():
            with suppress(ValueError, KeyError, TypeError):  # damage loses only that line
                entry = json.loads(line)
                if entry["sha256"] and not {"..", ""} & {*re.split(r"[/\\]", entry["path"])}:
                    self.entries.setdefault(folder / entry["path"], []).append(entry)

    @property
    def exists(self) -> bool:
        return (self.folder / LEDGER).is_file() and (self.folder / LEDGER).stat().st_size > 0

    def entry(self, path: Path) -> dict[str, Any] | None:
        """What was noted of a file, if it still is as it was written."""
        now = path in self.entries and checksum(path)
        return next((e for e in reversed(self.entries.get(path, [])) if e["sha256"] == now), None)

    def _is_ours(self, path: Path) -> bool:
        is_emptied = path in self.entries and path.is_file() and not path.stat().st_size
        return is_emptied or bool(self.entry(path))

    def require_free(self, paths: Iterable[Path]) -> None:
        for path in paths:
            blocked = path.parent if path.parent.is_file() else path
            if (blocked.exists() or blocked.is_symlink()) and not self._is_ours(blocked):
                why = "has changed since perceptlab wrote it"
                raise ProtocolError(
                    f"{blocked} {why if path in self.entries else 'was not written by perceptlab'}"
                    ", and the results would replace it. Move it away, or choose another --out."
                )
            require_closed(path)

    def note(self, path: Path, content: Path, **about: Any) -> None:
        name, size = path.relative_to(self.folder).as_posix(), content.stat().st_size
        entry = {"path": name, "sha256": checksum(content), "size": size, **about}
        if entry not in self.entries.get(path, [])[-1:]:
            with (self.folder / LEDGER).open("a", encoding="ascii") as file:
                file.write("\n" + json.dumps(entry))
            self.entries.setdefault(path, []).append(entry)

    @contextmanager
    def writing(self, path: Path, **about: Any) -> Iterator[Path]:
        """Yields a temporary path, which takes the place of `path` once the block has succeeded."""
        with replacing(path) as temporary:
            yield temporary
            self.require_free([path])
            self.note(path, temporary, **about)

    def write(self, path: Path, content: bytes) -> None:
        with self.writing(path) as temporary:
            temporary.write_bytes(content)

    def remove(self, paths: Iterable[Path]) -> None:
        """Those that are not ours stay."""
        for path in (ours := list(filter(self._is_ours, paths))):
            require_closed(path)
        for path in ours:
            delete(path)
            with suppress(OSError):
                path.parent.rmdir()

    def forget(self) -> None:
        self.entries.clear()
        (self.folder / LEDGER).unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _aside(self, path: Path) -> Path:
        return self.folder / SET_ASIDE / f"{str(checksum(path))[:8]}-{path.name}"

    def set_aside(self, path: Path) -> None:
        with replacing(self._aside(path)) as temporary:
            path.replace(temporary)

    def adopt(self, path: Path) -> None:
        """Treat a file as ours that only looks so. In case it is not, a copy is set aside."""
        with replacing(self._aside(path)) as temporary:
            shutil.copy2(path, temporary)
        self.note(path, path)
