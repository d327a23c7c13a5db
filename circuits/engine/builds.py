"""Compiles libraries, and keeps them in a cache that several runs can share."""

import ctypes
import hashlib
import os
import platform
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from perceptlab.circuits.engine.caching import cache_folder
from perceptlab.circuits.engine.compilers import HERE, Build, Compiler, Step, installed
from perceptlab.circuits.engine.notes import say
from perceptlab.circuits.parameters import CircuitError

# What a Brian2 function may ask of the compiler.
LINKING = {"library_dirs": "-L", "sources": "", "libraries": "-l"}
if HERE.name != "win32":
    LINKING["runtime_library_dirs"] = "-Wl,-rpath,"
ARGUMENT_COUNTS = {"create": 1, "destroy": 1, "perform": 5, "wire_queue": 3}
ARGUMENT_COUNTS |= {"read_queue": 3, "write_queue": 3, "watch": 1}
LIBRARY, GAVE_WAY = f"library{HERE.suffix}", "gave-way"
EXPORTED = "__declspec(dllexport)" if HERE.name == "win32" else '[[gnu::visibility("default")]]'
# A compiler that fails on this is at fault, and not the code.
TRIVIAL = "#include <vector>\n" + "".join(
    f'extern "C" {EXPORTED} int {name}() {{ return 7; }}\n' for name in ARGUMENT_COUNTS
)
LONGEST_WAIT = 600  # seconds, for another run's build
_broken: dict[Compiler, str] = {}  # with the reason


class NoCompilerError(Exception):
    """No compiler is installed, works, or is to be used."""


class NotCompilableError(Exception):
    """The network has a part that cannot be compiled."""


class _BuildError(Exception):
    @property
    def gist(self) -> str:
        lines = str(self).splitlines()
        line = next((line for line in lines if "error" in line), lines[0])
        return line.rpartition(f"{LIBRARY}: ")[2][-200:]


def _usable() -> list[Compiler]:
    return [compiler for compiler in installed() if compiler not in _broken]


def find_compiler() -> Compiler | None:
    """The first that is not known to be broken."""
    return next(iter(_usable()), None)


def require_compiler() -> None:
    if not find_compiler():
        reasons = "; ".join(f"{compiler}: {_broken[compiler]}" for compiler in installed())
        raise NoCompilerError(f"No C++ compiler {f'works ({reasons})' if reasons else 'is in use'}")


def load_library(
    source: str, options: Sequence[Mapping[str, Any]], has_users_code: bool = False
) -> Any:
    """Compiled now, by the first compiler that can, unless the same was before."""
    entries = [_Entry(compiler, source, options) for compiler in _usable()]
    failures: dict[_Entry, _BuildError] = {}
    for entry in sorted(entries, key=_Entry.has_given_way):
        try:
            library = entry.load()
        except _BuildError as error:
            failures[entry] = error
            continue
        for failed, reason in failures.items():
            failed.give_way()
            say(f"{failed.compiler} failed ({reason.gist}), so {entry.compiler} compiles instead.")
        return library
    for failed, reason in failures.items():
        if _Entry(failed.compiler).works():
            if has_users_code:
                raise CircuitError(f"The compiler rejects your own C++:\n{str(reason)[-2000:]}")
            raise NotCompilableError(
                f"{failed.compiler} rejects our C++ for this circuit (a bug in perceptlab: please "
                f"report it with {failed.keep_log(reason)})"
            )
        _broken[failed.compiler] = reason.gist
    return require_compiler()  # none is left


class _Entry:
    """A source as one compiler builds it. `-march=native` ties it to the CPU."""

    def __init__(
        self, compiler: Compiler, source: str = TRIVIAL, options: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        def asked(kind: str) -> list[Any]:
            values = [value for option in options for value in option.get(kind, ())]
            return [value for n, value in enumerate(values) if value not in values[:n]]

        self.compiler, self._source = compiler, source
        compiling = [f"-D{name}={value}" for name, value in asked("define_macros")]
        compiling += [f"-I{name}" for name in asked("include_dirs")]
        linking = [f"{prefix}{value}" for kind, prefix in LINKING.items() for value in asked(kind)]
        self._build = Build("library.cpp", LIBRARY, compiling, linking)
        files = [*map(Path, asked("sources"))]
        for folder in asked("include_dirs"):
            files += sorted(Path(folder).glob("*.h*"))
        machine = platform.node(), __cpu_features__, Path(compiler.command[0]).stat().st_mtime
        facts = [*compiler.recipes(self._build)], machine, source, [*map(Path.read_bytes, files)]
        self._folder = cache_folder() / hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]

    def works(self) -> bool:
        try:
            return bool(self.load())
        except _BuildError:
            return False

    def give_way(self) -> None:
        """From now on it is tried last: for this source or, if it can build nothing, for all."""
        trivial = _Entry(self.compiler)
        ((self if trivial.works() else trivial)._folder / GAVE_WAY).touch()

    def keep_log(self, error: _BuildError) -> Path:
        log = self._folder / "errors.txt"
        log.write_text(f"{error}\n\n{self._source}", "utf-8")
        return log

    def has_given_way(self) -> bool:
        return any((entry._folder / GAVE_WAY).exists() for entry in (self, _Entry(self.compiler)))

    def load(self) -> ctypes.CDLL:
        library = self._cached()
        if library:
            return library
        with _taking_turns(self._folder):
            # In a context of its own, so that its files do not count as what a participant read.
            return self._cached() or Context().run(self._make)

    def _cached(self) -> ctypes.CDLL | None:
        with suppress(OSError):
            if (self._folder / "checksum").read_bytes() == self._checksum():
                return self._opened()
        return None

    def _opened(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(self._folder / LIBRARY))
        for name, count in ARGUMENT_COUNTS.items():
            function = getattr(library, name)
            function.argtypes, function.restype = [ctypes.c_void_p] * count, ctypes.c_int64
        return library

    def _checksum(self) -> bytes:
        return hashlib.sha256((self._folder / LIBRARY).read_bytes()).hexdigest().encode()

    def _make(self) -> ctypes.CDLL:
        """The library is moved into place whole, since not every file system has locks."""
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as scratch:
            source, staged = Path(scratch, "library.cpp"), Path(scratch, LIBRARY)
            source.write_text(self._source, "utf-8")
            build = self._build._replace(source=str(source), library=str(staged))
            for recipe in self.compiler.recipes(build):
                try:
                    for step in recipe:
                        _carry_out(step, scratch)
                    staged.replace(self._folder / LIBRARY)
                    library = self._opened()
                except (OSError, AttributeError, _BuildError) as error:
                    reason = str(error)
                    continue
                source.replace(self._folder / source.name)
                (self._folder / "checksum").write_bytes(self._checksum())
                return library
        raise _BuildError(reason)


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """It only saves work, so a lock that cannot be had is done without."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError), warnings.catch_warnings(action="ignore"):
            stack.enter_context(FileLock(folder / "lock").acquire(timeout=LONGEST_WAIT))
        yield


def _carry_out(step: Step, scratch: str) -> None:
    """Zig keeps its runtime beside our builds, and no second copy of those."""
    zig = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or cache_folder() / "zig")
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(zig), "ZIG_LOCAL_CACHE_DIR": scratch}
    if not step.builds_runtime:
        return _run(step.command, environment)
    is_built = zig / f"runtime-{Path(step.command[0]).stat().st_mtime_ns}"
    with _taking_turns(zig):
        if not is_built.exists():
            say("Zig is building its C++ library. That takes a minute or two, this once.")
        _run(step.command, environment)
        is_built.touch()


def _run(command: list[str], environment: Mapping[str, str]) -> None:
    ran = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=environment)
    if ran.returncode:
        output = (ran.stdout + ran.stderr).decode(errors="replace").strip()
        raise _BuildError(output or f"exit status {ran.returncode}")
