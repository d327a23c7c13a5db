"""The compilers on this computer, and the commands that make a library with each."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# No fast-math and no fused multiply-add: results equal the `numpy` target's.
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
FLAGS += ["-fwrapv"]  # integers overflow as NumPy's do
WITHOUT_RUNTIME = [
    "-DWITHOUT_RUNTIME",
    "-D_LIBCPP_VERBOSE_ABORT(...)=__builtin_trap()",
    "-fno-exceptions",
    "-fno-rtti",
    "-fvisibility-global-new-delete=force-hidden",  # or all of Python might get our `new`
    "-Wno-everything",
    "-Werror=global-constructors",  # on Windows nothing would run them
]
CPU_FLAG = re.compile(r"(?<!\S)-m(?:arch|cpu)=[\w.+-]+")
CONDAS_DEFAULTS = "-march=nocona", "-march=core2"  # which its compilers put in everyone's CXXFLAGS


class System(NamedTuple):
    name: str  # as in `sys.platform`
    is_x86: bool
    cpu: str = ""  # a flag that chooses other instructions than all of this computer's

    @property
    def suffix(self) -> str:
        return {"win32": ".dll", "darwin": ".dylib"}.get(self.name, ".so")

    @property
    def flags(self) -> list[str]:
        if self.is_x86:
            cpu = [self.cpu or "-march=native", "-mprefer-vector-width=512"]
        elif self.cpu or self.name == "linux":  # compilers do not know Apple's latest chips
            cpu = [self.cpu or "-mcpu=native"]
        else:
            cpu = []
        return [*FLAGS, *cpu, "-D_USE_MATH_DEFINES" if self.name == "win32" else "-fPIC"]


# The CPU as this process sees it, whatever the system calls it, and also under emulation.
HERE = System(sys.platform, __cpu_features__.get("SSE2", False))


class Build(NamedTuple):
    source: str
    library: str
    compiling: Sequence[str] = ()  # what Brian2 functions ask for
    linking: Sequence[str] = ()


class Step(NamedTuple):
    command: list[str]
    builds_runtime: bool = False  # which takes minutes, the first time


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    system: System = HERE

    def __str__(self) -> str:
        return " ".join(self.command)

    def recipes(self, build: Build) -> Iterator[list[Step]]:
        """Ways to make the library, the quickest first."""
        flags = [*self.system.flags, "-w", "-shared"]
        if self.system.name == "win32":
            flags.append("-static")  # Python does not look for MinGW's DLLs
            if "clang" not in Path(self.command[0]).name:  # GCC misaligns vectors on the stack
                flags.append("-Wa,-muse-unaligned-vector-move")
        files = [build.source, *build.linking, "-o", build.library]
        yield [Step([*self.command, *flags, *build.compiling, *files])]


class Zig(Compiler):
    """Clang, from the `ziglang` package. It builds any runtime library before it links to it."""

    def __str__(self) -> str:
        return "Zig"

    def recipes(self, build: Build) -> Iterator[list[Step]]:
        compiled = f"{build.library}.o"
        flag, _, cpu = self.system.cpu.partition("=")
        system = self.system._replace(cpu=cpu and f"{flag}={cpu.replace('-', '_')}")  # its spelling
        cxx = [*self.command, "c++", *system.flags, "-g0", "-fvisibility=hidden"]
        cxx += build.compiling
        files = ["-c", build.source, "-o", compiled]
        if not build.linking:
            # Windows' C library has no `sincos`, and no type that is longer than a double.
            own = ["-fno-builtin-sin", "-fno-builtin-cos", "-mlong-double-64"]
            flags = WITHOUT_RUNTIME + (own if system.name == "win32" and system.is_x86 else [])
            yield [Step([*cxx, *flags, *files]), self._link_to_c_alone(compiled, build.library)]
        link = [*cxx, "-w", "-shared", compiled, *build.linking, "-o", build.library]
        yield [Step([*cxx, "-w", *files]), Step(link, builds_runtime=True)]

    def _link_to_c_alone(self, compiled: str, library: str) -> Step:
        """To the system's own C library, so `log` and the like are those that NumPy calls."""
        if self.system.name == "win32":
            folder = Path(os.environ.get("SYSTEMROOT", ""), "System32")
            flags = ["-lldmingw", "-dll", "-noentry", "-nodefaultlib", f"-out:{library}"]
            flags += ["-alternatename:___chkstk_ms=__chkstk"]
            flags += ["-alternatename:__imp__setjmp=__imp___intrinsic_setjmp"]
            files = [compiled, str(folder / "ucrtbase.dll"), str(folder / "ntdll.dll")]
            return Step([*self.command, "lld-link", *flags, *files])
        flags = ["-shared", "-rtlib=none", "-O3"]  # unoptimised, it would build a sanitiser
        flags += ["-Wl,-z,defs"] if self.system.name == "linux" else []
        return Step([*self.command, "cc", *flags, compiled, "-o", library])


def installed() -> tuple[Compiler, ...]:
    """In the order in which they are tried."""
    if os.environ.get("PERCEPTLAB_TARGET") == "numpy":
        return ()
    return _installed(*(os.environ.get(name, "") for name in ("CXX", "CXXFLAGS", "PATH")))


@cache
def _installed(chosen: str, flags: str, path: str) -> tuple[Compiler, ...]:
    asked = [flag for flag in CPU_FLAG.findall(flags) if flag not in CONDAS_DEFAULTS]
    system = HERE._replace(cpu=["", *CPU_FLAG.findall(chosen), *asked][-1])
    commands = [words_of(chosen)] if chosen.strip() else [["g++"], ["clang++"]]
    found = ((shutil.which(name, path=path), options) for name, *options in commands)
    own = [Compiler((program, *options), system) for program, options in found if program]
    package = find_spec("ziglang")
    program = package and package.origin and shutil.which("zig", path=Path(package.origin).parent)
    zig = [Zig((program,), system)] if program else []
    # Elsewhere `g++` is often a stub that opens a dialogue, or a leftover of some other program.
    return (*own, *zig) if chosen or HERE.name == "linux" else (*zig, *own)


def words_of(command: str, system: System = HERE) -> list[str]:
    if Path(command).is_file():  # its spaces need no quotes
        return [command]
    try:
        return shlex.split(command.replace("\\", "\\\\") if system.name == "win32" else command)
    except ValueError:  # an open quote
        return [command]
