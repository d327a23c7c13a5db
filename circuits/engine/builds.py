"""Compiles blueprints, and keeps the builds in a cache that several runs can share."""

import ctypes
import hashlib
import json
import os
import pickle
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from perceptlab.circuits.blueprint import Blueprint
from perceptlab.circuits.parameters import CircuitError

# No fast-math and no fused multiply-add: results equal the `numpy` target's.
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=off", "-fno-trapping-math"]
FLAGS += ["-fno-math-errno", "-shared", "-fPIC", "-w"]
if platform.machine() == "x86_64":
    FLAGS.append("-mprefer-vector-width=512")


class Build(NamedTuple):
    advance: Any
    arrays: list[tuple[str, str, int, float | str]]  # name, dtype, size, first value
    runners: list[str]


def find_compiler() -> tuple[str, ...] | None:
    if os.environ.get("PERCEPTLAB_TARGET") == "numpy":
        return None
    return _on_path(os.environ.get("CXX", ""), os.environ.get("PATH", ""))


@cache
def _on_path(chosen: str, path: str) -> tuple[str, ...] | None:
    for name, *options in [shlex.split(chosen)] if chosen else [["g++"], ["clang++"]]:
        if found := shutil.which(name, path=path):
            return found, *options
    return None


@cache
def _works(compiler: tuple[str, ...]) -> bool:
    """macOS, for one, has a `g++` that only offers to install a compiler."""
    return subprocess.run([*compiler, "--version"], capture_output=True).returncode == 0


@cache
def _toolchain(compiler: tuple[str, ...]) -> bytes:
    """All that a build depends on besides the blueprint. `-march=native` ties it to the CPU."""
    here = Path(__file__).parent
    sources = [here / "assembly.py", here / "codegen.py", *sorted(here.glob("templates/*.cpp"))]
    machine = platform.node(), platform.machine(), __cpu_features__
    facts = compiler, Path(compiler[0]).stat().st_mtime, FLAGS, version("brian2"), machine
    return repr(facts).encode() + b"".join(source.read_bytes() for source in sources)


def cache_folder() -> Path:
    chosen = os.environ.get("PERCEPTLAB_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("perceptlab")).absolute()


_loaded: dict[tuple[str | None, tuple[str, ...], str], Build] = {}


def load_build(blueprint: Blueprint) -> Build | None:
    """The blueprint's library, compiled now if need be; None without a working compiler."""
    if not (compiler := find_compiler()):
        return None
    chosen = str(cache_folder())
    if (key := (chosen, compiler, blueprint.structure)) not in _loaded:
        digest = hashlib.sha256(_toolchain(compiler) + blueprint.structure.encode()).hexdigest()
        folder = cache_folder() / digest[:24]
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not _is_intact(folder):
            if not _works(compiler):
                return None
            _build(blueprint, compiler, folder)
        advance = ctypes.CDLL(str(folder / "library.so")).advance
        layout = json.loads((folder / "layout.json").read_bytes())
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        advance.argtypes = [pointer, pointer, count, pointer, count, count, *[pointer] * 3]
        advance.restype = None
        _loaded[key] = Build(advance, **layout)
    return _loaded[key]


def _checksum(folder: Path) -> bytes:
    parts = (folder / "library.so").read_bytes() + (folder / "layout.json").read_bytes()
    return hashlib.sha256(parts).hexdigest().encode()


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / "checksum").read_bytes() == _checksum(folder)
    except OSError:
        return False


def _build(blueprint: Blueprint, compiler: tuple[str, ...], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "build")
        staged.mkdir()
        generate = [sys.executable, "-P", "-m", "perceptlab.circuits.engine.codegen", str(staged)]
        _call(generate, pickle.dumps(blueprint), "")
        files = [str(staged / "library.cpp"), "-o", str(staged / "library.so")]
        advice = "The C++ compiler failed (PERCEPTLAB_TARGET=numpy runs without it):\n"
        _call([*compiler, *FLAGS, *files], b"", advice)
        (staged / "checksum").write_bytes(_checksum(staged))
        if not _is_intact(folder):  # another run may have been faster
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                staged.rename(folder)


def _call(command: list[str], given: bytes, advice: str) -> None:
    finished = subprocess.run(command, input=given, capture_output=True)
    if finished.returncode:
        raise CircuitError(advice + finished.stderr.decode(errors="replace").strip()[-2000:])
