"""The modules beside a script, which are its own and no other script's."""

import ast
import importlib
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib"))


def own_file(module: Any) -> str | None:
    """The source of a module that is neither Python's nor an installed package's."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) and not file.startswith(LIBRARIES) else None


def _imported_by(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # reported if the file is ever run
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield str(node.module).partition(".")[0]


class Neighbours:
    """Holds the sources that a script imports, so that a worker without its folder can too."""

    def __init__(self, script: Path | None = None) -> None:
        self.folder = script.parent if script else None
        self.sources: dict[str, bytes] = {}
        self._modules: dict[str, ModuleType] = {}
        waiting = list(_imported_by(script.read_bytes())) if script else []
        for name in waiting if self.folder else ():
            home = Path(self.folder or "", name)
            is_other = name == "perceptlab" or name in sys.stdlib_module_names
            for path in () if is_other else (home.with_suffix(".py"), *home.rglob("*.py")):
                place = path.relative_to(home.parent).as_posix()
                if path.is_file() and place not in self.sources:
                    self.sources[place] = path.read_bytes()
                    waiting += set(_imported_by(self.sources[place])) - set(waiting)
        importlib.invalidate_caches() if script else None

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "sources": self.sources, "_modules": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        paths = {state["folder"] / place: source for place, source in self.sources.items()}
        if not all(path.is_file() and path.read_bytes() == each for path, each in paths.items()):
            self._copy = tempfile.TemporaryDirectory()
            self.folder = Path(self._copy.name)
            for place, source in self.sources.items():
                (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / place).write_bytes(source)

    def holds(self, name: str, module: Any) -> bool:
        """Whether a module was imported from the script's folder."""
        top = Path(self.folder or "", name.partition(".")[0])
        spec = getattr(module, "__dict__", {}).get("__spec__")
        places = (spec.origin, *(spec.submodule_search_locations or ())) if spec else ()
        return top.name != "perceptlab" and any(
            Path(each).is_relative_to(top) or Path(each) == top.with_suffix(".py")
            for each in places
            if each and self.folder
        )

    def adopt_imported(self) -> None:
        """Take over what a script that Python runs itself has imported already."""
        own = [name for name, module in list(sys.modules.items()) if self.holds(name, module)]
        self._modules = {name: sys.modules.pop(name) for name in own}

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Afterwards they are out of `sys.modules` again, and any namesakes are back."""
        if not self.folder:
            yield
            return
        tops = {place.partition("/")[0].removesuffix(".py") for place in self.sources}
        namesakes = [name for name in sys.modules if tops and name.partition(".")[0] in tops]
        own = {name for name in namesakes if own_file(sys.modules[name])}
        hidden = {name: sys.modules.pop(name) for name in own}
        before, cached = set(sys.modules), sys.dont_write_bytecode
        sys.modules.update(self._modules)
        sys.path.insert(0, str(self.folder))
        sys.dont_write_bytecode = True  # cached bytecode misses an edit within the same second
        try:
            yield
        finally:
            new = [n for n in sys.modules.keys() - before if self.holds(n, sys.modules[n])]
            self._modules = {name: sys.modules.pop(name) for name in new}
            sys.modules.update(hidden)
            sys.path.remove(str(self.folder))
            sys.dont_write_bytecode = cached
