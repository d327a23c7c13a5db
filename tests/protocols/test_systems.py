"""What Windows does differently: open files, orphans and names."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import xarray as xr

from perceptlab.circuits.engine import notes
from perceptlab.protocols import ProtocolError, run
from perceptlab.protocols.cohorts.workers import workers_for
from perceptlab.protocols.results import sharing
from perceptlab.protocols.results.files import file_name

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"conditions": ["pacman"], "settings": {"pretraining.cycles": 5}, "quiet": True, "jobs": 1}
PARENT = """
import os, sys
from perceptlab.protocols.cohorts.workers import workers_for
with workers_for(None, 2, 2) as workers:
    print(os.getpid(), workers.executor.submit(os.getpid).result(), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def held(monkeypatch):
    """As on Windows, no file can take the name of a result file, or move one in this set."""
    paths, replace = set(), Path.replace

    def strictly(path, to):
        if path in paths or (path != to and to.suffix == ".nc" and to.exists()):
            raise PermissionError(path)
        return replace(path, to)

    monkeypatch.setattr(Path, "replace", strictly)
    monkeypatch.setattr(sharing, "IS_WINDOWS", True)
    monkeypatch.setattr(sharing, "PAUSES", ())
    return paths


@pytest.mark.parametrize("second", [{"participants": 3}, {"participants": 3, "force": True}])
def test_a_second_run_while_the_first_results_are_open(second, held, tmp_path):
    with closing(run("infant", tmp_path, participants=2, **QUICK)) as first:
        data, before = first["pacman"], xr.load_dataset(first.files["pacman"])
        assert data.copy(deep=True).equals(before)
        with closing(run("infant", tmp_path, **second, **QUICK)) as later:
            assert later["pacman"].sizes["participant"] == 3 and later.report.exists()
        assert data.equals(before)
    assert not list(tmp_path.glob(".*.old"))


@pytest.mark.parametrize("name", ["trials.csv", "pacman.nc"])
def test_a_file_that_another_program_holds_costs_nothing(name, held, tmp_path):
    run("infant", tmp_path, participants=1, **QUICK)
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*.*")}
    held.add(tmp_path / name)
    with pytest.raises(ProtocolError, match=f"{name} is open"):
        run("infant", tmp_path, participants=2, force=True, **QUICK)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("[!.]*.*")}


def test_workers_end_with_a_killed_parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as started:
        parent, worker = (psutil.Process(int(each)) for each in started.stdout.readline().split())
        parent.kill()
        for _ in range(600):
            if psutil.wait_procs([worker], 0.1)[0] or worker.status() == psutil.STATUS_ZOMBIE:
                return
        worker.kill()
        pytest.fail("The worker lives on.")


def test_the_parent_says_once_what_its_workers_say(monkeypatch, capsys):
    monkeypatch.setattr(notes, "_said", set())
    with workers_for(None, 2, 2) as workers:
        for note in ("slow", "slow", "done"):
            workers.executor.submit(notes.say, note).result()
    heard = ""
    for _ in range(600):
        if "done" in (heard := heard + capsys.readouterr().err):
            break
        time.sleep(0.1)
    assert heard.split() == ["slow", "done"]


@pytest.mark.parametrize("name", ["nul", "CON.1", "aux .x", "com1.nc", "conin$"])
def test_no_file_is_named_as_a_device(name):
    assert file_name(name).startswith("%") and file_name(f"a{name}") == f"a{name}"


@pytest.mark.skipif(os.name != "nt", reason="only there does Brian2 write as it is imported")
def test_first_imports_take_turns(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    command = [sys.executable, "-c", "import perceptlab.circuits"]
    runs = [subprocess.Popen(command) for _ in range(3)]
    assert [each.wait() for each in runs] == [0] * 3


HOST = """
import gc, signal, sys
before = gc.get_threshold(), sys.path[:], sys.dont_write_bytecode
from perceptlab.circuits import Perceptual
from perceptlab.protocols import Participant, Protocol, Test, run
from perceptlab.stimuli import Stimulus
import brian2
brian2.prefs.codegen.target = "numpy"

def own_run(_=None):
    press = brian2.NetworkOperation(lambda: signal.raise_signal(signal.SIGINT))
    network = brian2.Network(press)
    network.run(1 * brian2.second, namespace={})
    return network.t < 1 * brian2.ms

def is_stopped(work):
    try:
        work()
    except KeyboardInterrupt:
        return True

def presenting():
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    participant.present(ink)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    for _ in range(100_000):
        participant.present(ink)

assert own_run()
ink, circuit = Stimulus("ink", [[1] * 4] * 4), Perceptual(size=4, field=2, units=2)
participant = Participant(circuit)
assert is_stopped(presenting)
protocol = Protocol("host", circuit)
protocol.condition("main", [Test("test", [ink])])
protocol.measure("own")(own_run)
assert is_stopped(lambda: run(protocol, "out", participants=1, quiet=True))
assert own_run() and before == (gc.get_threshold(), sys.path, sys.dont_write_bytecode)
"""
IN_A_THREAD = """
import concurrent.futures, importlib, signal
before = signal.signal
with concurrent.futures.ThreadPoolExecutor() as threads:
    threads.submit(importlib.import_module, "perceptlab.circuits").result()
assert signal.signal is before
"""


@pytest.mark.skipif(os.name == "nt", reason="it presses Ctrl+C with a POSIX timer")
def test_ctrl_c_ends_a_users_own_run_cleanly_and_interrupts_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_TARGET", "numpy")
    subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, check=True)


def test_the_first_import_may_be_in_any_thread():
    subprocess.run([sys.executable, "-c", IN_A_THREAD], check=True)
