"""Compiles libraries, and keeps them in a cache that several runs can share."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from perceptlab.circuits.parameters import CircuitError

# No fast-math and no fused multiply-add: results equal the `numpy` target's.
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=off", "-fno-trapping-math"]
FLAGS += ["-fno-math-errno", "-shared", "-fPIC", "-w"]
if platform.machine() == "x86_64":
    FLAGS.append("-mprefer-vector-width=512")
# What a Brian2 function may ask of the compiler.
PREFIXES = {"include_dirs": "-I", "library_dirs": "-L", "sources": "", "libraries": "-l"}
PREFIXES["runtime_library_dirs"] = "-Wl,-rpath,"
ARGUMENT_COUNTS = {"create": 1, "destroy": 1, "perform": 6, "wire_queue": 5}
ARGUMENT_COUNTS |= {"read_queue": 3, "write_queue": 3}


class NoCompilerError(Exception):
    pass


def find_compiler() -> tuple[str, ...] | None:
    if os.environ.get("PERCEPTLAB_TARGET") == "numpy":
        return None
    return _on_path(os.environ.get("CXX", ""), os.environ.get("PATH", ""))


@cache
def _on_path(chosen: str, path: str) -> tuple[str, ...] | None:
    for name, *options in [shlex.split(chosen)] if chosen else [["g++"], ["clang++"]]:
        # macOS, for one, has a `g++` that only offers to install a compiler.
        if found := shutil.which(name, path=path):
            asked = subprocess.run([found, *options, "--version"], capture_output=True)
            return None if asked.returncode else (found, *options)
    return None


def require_compiler() -> tuple[str, ...]:
    if not (compiler := find_compiler()):
        raise NoCompilerError("No C++ compiler is in use")
    return compiler


def cache_folder() -> Path:
    chosen = os.environ.get("PERCEPTLAB_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("perceptlab")).absolute()


def _arguments(options: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for each in options:
        yield from (f"-D{name}={value}" for name, value in each.get("define_macros", ()))
        yield from (f"{PREFIXES[kind]}{value}" for kind in PREFIXES for value in each.get(kind, ()))


def load_library(source: str, options: Sequence[Mapping[str, Any]]) -> Any:
    """Compiled now, unless the same was before. `-march=native` ties a build to the CPU."""
    compiler, extra = require_compiler(), list(dict.fromkeys(_arguments(options)))
    files = [Path(name) for each in options for name in each.get("sources", ())]
    folders = (Path(name) for each in options for name in each.get("include_dirs", ()))
    files += [path for folder in folders for path in sorted(folder.glob("*.h*"))]
    machine = platform.node(), platform.machine(), __cpu_features__
    facts = compiler, Path(compiler[0]).stat().st_mtime, FLAGS, extra, machine, source
    digest = hashlib.sha256(repr([facts, *(path.read_bytes() for path in files)]).encode())
    folder = cache_folder() / digest.hexdigest()[:24]
    if not _is_intact(folder):
        _build(source, [*compiler, *FLAGS], extra, folder)
    library = ctypes.CDLL(str(folder / "library.so"))
    for name, count in ARGUMENT_COUNTS.items():
        function = getattr(library, name)
        function.argtypes, function.restype = [ctypes.c_void_p] * count, ctypes.c_int64
    return library


def _checksum(folder: Path) -> bytes:
    return hashlib.sha256((folder / "library.so").read_bytes()).hexdigest().encode()


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / "checksum").read_bytes() == _checksum(folder)
    except OSError:
        return False


def _build(source: str, command: list[str], extra: list[str], folder: Path) -> None:
    """It is moved into place whole, so runs need no lock, which not every file system has."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (staged := Path(scratch, "build")).mkdir()
        (staged / "library.cpp").write_text(source, "utf-8")
        files = [str(staged / "library.cpp"), *extra, "-o", str(staged / "library.so")]
        if (finished := subprocess.run([*command, *files], capture_output=True)).returncode:
            raise CircuitError(
                "The C++ compiler failed (PERCEPTLAB_TARGET=numpy runs without it):\n"
                + finished.stderr.decode(errors="replace").strip()[-2000:]
            )
        (staged / "checksum").write_bytes(_checksum(staged))
        if not _is_intact(folder):  # another run may have been faster
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                staged.rename(folder)
