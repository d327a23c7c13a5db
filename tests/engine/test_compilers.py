"""Which compiler is used, and what happens when one fails."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import brian2
import numpy as np
import pytest

from engine import networks
from engine.test_against_brian2 import needs_compiler, outcome
from perceptlab.circuits import CircuitError
from perceptlab.circuits.engine import CompiledSimulator, builds, compilers, notes, simulator_for
from perceptlab.circuits.engine.caching import cache_folder
from perceptlab.circuits.engine.compilers import Build, Compiler, System, Zig, words_of
from perceptlab.circuits.scope import fresh_brian2

needs_zig = pytest.mark.skipif(not find_spec("ziglang"), reason="no ziglang")
linux = pytest.mark.skipif(sys.platform != "linux", reason="the fakes are scripts, tried first")
SOURCE = builds.TRIVIAL + "// another source\n"
FAULTS = {
    "a stub": "echo 'no developer tools were found' >&2; exit 1",
    "a silent stub": "exit 0",
    "rejects a flag": "echo 'error: unknown argument' >&2; exit 1",
    "does not load": 'for last; do :; done; echo other-cpu > "$last"',
}


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """An empty cache. Calling it forgets all that is not on the disk."""

    def forget():
        monkeypatch.setattr(builds, "_broken", {})
        monkeypatch.setattr(notes, "_said", set())
        compilers._installed.cache_clear()

    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "a cache 马"))
    for name in ("CXX", "PERCEPTLAB_TARGET", "ZIG_GLOBAL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    forget()
    yield forget
    compilers._installed.cache_clear()


@pytest.fixture
def fake(new_process, tmp_path, monkeypatch):
    """Makes a script the only `g++`, and returns a function that counts its calls."""

    def install(script):
        program, log = tmp_path / "g++", tmp_path / "calls"
        program.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\necho >> '{log}'\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        return lambda: len(log.read_text())

    return install


@linux
@needs_zig
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_compiler_gives_way_for_good(fault, fake, new_process, capsys):
    calls = fake(FAULTS[fault])
    assert builds.load_library(SOURCE, []).destroy(0) == 7
    assert capsys.readouterr().err.count("so Zig compiles instead") == 1
    tried = calls()
    new_process()
    assert builds.load_library(SOURCE.replace("7", "8"), []).destroy(0) == 8
    assert calls() == tried and not capsys.readouterr().err


@linux
def test_with_none_that_works_numpy_runs_and_the_notice_names_the_extra(fake, monkeypatch):
    calls = fake(FAULTS["rejects a flag"])
    monkeypatch.setitem(sys.modules, "ziglang", None)
    tried = []
    for size in (1, 2):
        with fresh_brian2():
            notice = simulator_for(brian2.Network(brian2.NeuronGroup(size, "v : 1"))).notice
        assert "unknown argument" in notice and "[compiler]" in notice
        tried.append(calls())
    assert tried[0] == tried[1]


@needs_zig
def test_an_error_in_the_code_is_not_blamed_on_the_compiler(new_process):
    first = builds.find_compiler()
    with pytest.raises(builds.NotCompilableError, match="a bug in perceptlab") as raised:
        builds.load_library("int f() { return misspelt; }", [])
    (log,) = cache_folder().glob("*/errors.txt")
    assert str(log) in str(raised.value) and "misspelt" not in str(raised.value)
    assert "error" in log.read_text("utf-8")
    assert builds.find_compiler() == first
    assert not list(cache_folder().glob(f"*/{builds.GAVE_WAY}"))


@needs_compiler
def test_an_error_in_a_users_own_cpp_stops_the_run():
    @brian2.implementation("cpp", "double soft(double x) { return misspelt; }")
    @brian2.check_units(x=1, result=1)
    def soft(x):
        return x

    with fresh_brian2(), pytest.raises(CircuitError, match=r"(?s)your own C\+\+.*misspelt"):
        cells = brian2.NeuronGroup(1, "dv/dt = soft(v) / ms : 1", "euler", namespace={"soft": soft})
        simulator_for(brian2.Network(cells))


@linux
@pytest.mark.skipif(not shutil.which("g++", path="/usr/bin"), reason="no g++")
def test_workers_that_start_together_build_once(fake):
    calls = fake('exec g++ "$@"')
    with ThreadPoolExecutor(4) as pool:
        libraries = list(pool.map(lambda _: builds.load_library(SOURCE, []), range(4)))
    assert [each.destroy(0) for each in libraries] == [7] * 4 and calls() == 1


@linux
@pytest.mark.skipif(not shutil.which("g++", path="/usr/bin"), reason="no g++")
def test_the_long_build_of_zigs_runtime_is_announced_once(fake, new_process, monkeypatch, capsys):
    # Like Zig, it can link exceptions only with the runtime.
    fake("""shift; for word; do shift; case $word in
        -fvisibility-global*|-Werror=*|-rtlib*) ;; *) set -- "$@" "$word";; esac; done
        exec g++ "$@" """)
    monkeypatch.setattr(builds, "installed", lambda: (Zig((shutil.which("g++"),)),))
    for number, notes_expected in enumerate((1, 0)):
        new_process()
        assert builds.load_library(f"{SOURCE} void f() {{ throw {number}; }}", []).destroy(0) == 7
        assert capsys.readouterr().err.count("takes a minute") == notes_expected


@linux
@needs_zig
@pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
@pytest.mark.parametrize("make", [networks.inputs, networks.a_function_in_cpp])
def test_zig_gives_the_same_bits_without_building_its_runtime(make, new_process, monkeypatch):
    theirs = outcome(make, CompiledSimulator)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert isinstance(builds.find_compiler(), Zig)
    monkeypatch.setattr(builds, "say", pytest.fail)
    np.testing.assert_equal(outcome(make, CompiledSimulator), theirs)


@needs_zig
def test_zigs_code_for_apple_silicon_links(tmp_path, monkeypatch):
    made = []
    outcome(networks.inputs, lambda *given: made.append(CompiledSimulator(*given)) or made[0])
    (tmp_path / "a.cpp").write_text(made[0]._made.source, "utf-8")
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(tmp_path))
    (command,) = {each.command for each in compilers.installed() if isinstance(each, Zig)}
    quickest, _ = Zig(command, System("darwin", False)).recipes(Build("a.cpp", "a.dylib"))
    for step in quickest:
        subprocess.run([*step.command, "-target", "aarch64-macos"], cwd=tmp_path, check=True)


def test_flags_suit_the_system():
    def command(program, *system):
        ((step,),) = Compiler((program,), System(*system)).recipes(Build("a.cpp", "a"))
        return " ".join(step.command)

    assert "native" not in command("clang++", "darwin", False)
    assert "-fPIC" not in command("clang++", "win32", True)
    assert "-static" in command("g++", "win32", True)


def test_cxx_keeps_backslashes_and_spaces(tmp_path):
    chosen = r'"C:\Program Files\LLVM\clang++" -IC:\own'
    assert words_of(chosen, System("win32", True)) == [
        r"C:\Program Files\LLVM\clang++",
        r"-IC:\own",
    ]
    (program := tmp_path / "my compiler").touch()
    assert words_of(str(program)) == [str(program)]
