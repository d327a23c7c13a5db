import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

PERCEPTLAB = str(Path(sys.executable).with_name("perceptlab"))


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """One cache for all test processes, away from the user's own."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("PERCEPTLAB_CACHE", str(shared / "builds"))


@pytest.fixture(params=["compiled", "numpy"])
def target(request, monkeypatch):
    from perceptlab.circuits.engine import find_compiler

    monkeypatch.setenv("PERCEPTLAB_TARGET", request.param)
    if request.param == "compiled" and not find_compiler():
        pytest.skip("no C++ compiler")
    return request.param


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def perceptlab(tmp_path, monkeypatch):
    """The command line, in this process and in an empty folder."""
    from perceptlab.protocols.commands import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stop,
        ):
            main([str(each) for each in arguments])
        return Ran(stop.value.code, out.getvalue(), err.getvalue())

    return call


@pytest.fixture
def launch(tmp_path):
    """Starts the command line as a process group of its own."""
    started = []

    def start(*arguments, **how):
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path} | how
        command = [PERCEPTLAB, *map(str, arguments)]
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **how))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run's time, and has tests of its own."""
    monkeypatch.setattr("perceptlab.protocols.report.run_report.draw", lambda *_: None)


@pytest.fixture
def computed(monkeypatch):
    """The index of each participant, or part of a fit, that is computed in this process."""
    from perceptlab.protocols.cohorts import scheduler

    indices, perform = [], scheduler.perform
    monkeypatch.setattr(
        scheduler, "perform", lambda *task: indices.append(task[2]) or perform(*task)
    )
    return indices
