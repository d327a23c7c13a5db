"""The modules beside a user's file, which are its own and no other file's."""

import ast
import importlib
import shutil
import sys
import sysconfig
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from types import ModuleType

from perceptlab.circuits.parameters import CircuitError, Parameters

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib"))


def own_file(module: ModuleType) -> str | None:
    """The source of a module that is neither Python's nor an installed package's."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) and not file.startswith(LIBRARIES) else None


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield str(node.module).partition(".")[0]


class Neighbours:
    """Holds the sources that a file imports, so that a worker without its folder can too."""

    def __init__(self, file: Path) -> None:
        self.folder = file.parent
        self.sources: dict[str, bytes] = {}  # by their path within the folder
        self.names: set[str] = set()  # under which they are imported
        self.imported_late: set[str] = set()  # inside a function, and so perhaps during a run
        self._modules: dict[str, ModuleType] = {}
        self._follow_imports(file.read_bytes())
        importlib.invalidate_caches()

    def _follow_imports(self, source: bytes) -> None:
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            return  # Python reports it, if the file is ever run
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                self.imported_late.update(_imports(node))
        for name in _imports(tree):
            if name in (*self.names, "perceptlab") or name in sys.stdlib_module_names:
                continue
            paths = self.folder / f"{name}.py", *sorted((self.folder / name).rglob("*.py"))
            for path in filter(Path.is_file, paths):
                self.names.add(name)
                self.sources[path.relative_to(self.folder).as_posix()] = path.read_bytes()
                self._follow_imports(path.read_bytes())

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_modules": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        files = {self.folder / place: source for place, source in self.sources.items()}
        if not all(path.is_file() and path.read_bytes() == files[path] for path in files):
            self.folder = Path(tempfile.mkdtemp())
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
            for place, source in self.sources.items():
                (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / place).write_bytes(source)

    def _is_beside(self, name: str) -> bool:
        home = self.folder / name.partition(".")[0]
        spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
        if not spec or home.name == "perceptlab":
            return False
        places = map(Path, filter(None, (spec.origin, *(spec.submodule_search_locations or ()))))
        return any(path.is_relative_to(home) or path == home.with_suffix(".py") for path in places)

    def take_from_python(self, already_there: frozenset[str] = frozenset()) -> None:
        """Move them out of `sys.modules`, after which they are pickled with their code."""
        own = list(filter(self._is_beside, sys.modules.keys() - already_there))
        self._modules = {name: sys.modules.pop(name) for name in own}

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Within the block, `import` finds them. Afterwards the process is as it was.

        Python has one table of modules. Left in it, one study's `helper` would stand in for
        another study's, or for its own edited version.
        """
        namesakes = [name for name in sys.modules if name.partition(".")[0] in self.names]
        hidden = {name: sys.modules.pop(name) for name in namesakes if own_file(sys.modules[name])}
        already_there = frozenset(sys.modules)
        writes_no_bytecode = sys.dont_write_bytecode
        sys.modules.update(self._modules)
        sys.path.insert(0, str(self.folder))
        sys.dont_write_bytecode = True  # cached bytecode misses an edit within the same second
        try:
            yield
        finally:
            self.take_from_python(already_there)
            sys.modules.update(hidden)
            sys.path.remove(str(self.folder))
            sys.dont_write_bytecode = writes_no_bytecode


def neighbours_of(part: Parameters | type[Parameters]) -> Iterator[Neighbours]:
    """Of each file that defines this circuit, or one of its rules or its dynamics."""
    if hasattr(part, "__neighbours__"):
        yield part.__neighbours__
    for value in vars(part).values():
        if isinstance(value, Parameters):
            yield from neighbours_of(value)


@contextmanager
def importable(*of_files: Neighbours | None) -> Iterator[None]:
    """Within the block, `import` finds the modules beside each of several files."""
    given = [neighbours for neighbours in dict.fromkeys(of_files) if neighbours]
    for outer, inner in combinations(given, 2):
        clashing = outer.imported_late & outer.names & inner.names
        if clashing and outer.folder != inner.folder and outer.sources != inner.sources:
            raise CircuitError(
                f"{outer.folder} and {inner.folder} both have a module {min(clashing)}, which a "
                "function imports. Rename one, or import it at the top of the file."
            )
    with ExitStack() as stack:
        for neighbours in given:
            stack.enter_context(neighbours.importable())
        yield
