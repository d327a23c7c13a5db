"""The folder for all that is compiled, and can be made again."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("PERCEPTLAB_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("perceptlab")).absolute()


class TemplateCache(jinja2.BytecodeCache):
    """Compiling the templates takes longer than simulating a participant. It is only a saving."""

    def load_bytecode(self, bucket: Any) -> None:
        with suppress(Exception):  # a damaged entry fails in any way
            self._files().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Any) -> None:
        with suppress(OSError):
            Path(self._files().directory).mkdir(parents=True, exist_ok=True)
            self._files().dump_bytecode(bucket)

    def _files(self) -> jinja2.FileSystemBytecodeCache:
        return jinja2.FileSystemBytecodeCache(str(cache_folder() / f"jinja-{jinja2.__version__}"))
