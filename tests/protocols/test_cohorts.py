"""Results depend on the seed alone, and nothing is lost or mixed."""

import errno
import os
import shutil
import signal
import time
from contextlib import closing

import h5py
import numpy as np
import psutil
import pytest
import xarray as xr

from perceptlab.circuits import BCM, Perceptual, Rule
from perceptlab.protocols import (
    Protocol,
    ProtocolError,
    Record,
    Test,
    Train,
    load_participant,
    rebuild_report,
    run,
)
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.stimuli import noisy, paper_set, read_folder

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"conditions": ["pacman"], "settings": {"pretraining.cycles": 50}, "quiet": True, "jobs": 1}
LINES = read_folder(paper_set("infant") / "pretraining")


def load(folder, condition="pacman"):
    return xr.load_dataset(folder / f"{condition}.nc")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_results_do_not_depend_on_jobs_cohort_or_other_conditions(tmp_path):
    run("infant", tmp_path / "a", participants=3, **QUICK | {"conditions": ["no-pacman"]})
    run("infant", tmp_path / "b", participants=5, **QUICK | {"jobs": 2, "conditions": []})
    run("infant", tmp_path / "c", participants=3, seed=1, **QUICK | {"conditions": ["no-pacman"]})
    a, b, c = (load(tmp_path / name, "no-pacman") for name in "abc")
    xr.testing.assert_equal(a, b.isel(participant=slice(3), kept=slice(3)))
    assert (a["w_feedforward"][:, 0] != c["w_feedforward"][:, 0]).all()
    assert (a["w_feedforward"][0, 0] != a["w_feedforward"][1, 0]).all()


def test_without_a_compiler_it_says_so_once_and_gives_the_same(tmp_path, monkeypatch, capsys):
    run("infant", tmp_path / "compiled", participants=2, **QUICK)
    monkeypatch.setattr("perceptlab.circuits.engine.builds.installed", tuple)
    run("infant", tmp_path / "plain", participants=2, **QUICK | {"quiet": False})
    assert capsys.readouterr().err.count("No C++ compiler") == 1
    xr.testing.assert_allclose(
        load(tmp_path / "compiled"), load(tmp_path / "plain"), rtol=0, atol=1e-9
    )


def own_draws():
    protocol = Protocol("own", Perceptual())
    phases = [
        Train(
            "learning",
            lambda rng: [noisy(each, 0.02, rng) for each in LINES],
            draws=12,
            record=Record(),
        ),
        Test("test", LINES),
    ]
    protocol.condition("pacman", phases)
    return protocol


def test_more_participants_extend_a_run(tmp_path, computed):
    options = {"jobs": 1, "quiet": True, "keep": 3}
    whole = run(own_draws(), tmp_path / "whole", participants=4, **options)
    run(own_draws(), tmp_path / "grown", participants=2, **options)
    computed.clear()
    grown = run(own_draws(), tmp_path / "grown", participants=4, **options)
    assert computed == [1, 2, 3]  # one saved participant is checked
    xr.testing.assert_identical(load(grown.folder), load(whole.folder))
    xr.testing.assert_identical(grown.recordings()[0], whole.recordings()[0])
    assert grown.recordings(participant=3) == []


LONG = [
    "run",
    "infant",
    "--condition",
    "pacman",
    "--participants",
    "40",
    "--jobs",
    "2",
    "--out",
    "out",
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return load(
        run("infant", folder, conditions="pacman", participants=40, jobs=1, quiet=True).folder
    )


@pytest.mark.parametrize("stop", ["Ctrl+C", "kill", "full disk"])
def test_an_interrupted_run_resumes(stop, launch, perceptlab, tmp_path, unbroken):
    out, resource = tmp_path / "out", pytest.importorskip("resource")
    if stop == "full disk":
        # No file may grow beyond 500 kB: a participant fits, and the cohort does not.
        process = launch(
            *LONG, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000,) * 2)
        )
    else:
        process = launch(*LONG)
        while len(list(out.glob(".partial/pacman/[0-9]*"))) < 3:
            assert process.poll() is None, process.communicate()
            time.sleep(0.005)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT) if stop == "Ctrl+C" else process.kill()
    _, errors = process.communicate(timeout=120)
    assert process.returncode != 0 and "Traceback" not in errors, errors
    assert stop != "full disk" or os.strerror(errno.EFBIG) in errors
    if stop != "full disk":
        _, left = psutil.wait_procs(workers, timeout=5)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert not list(out.glob("[!.]*"))
    assert "unfinished" in perceptlab("report", out).err

    damaged = next(out.glob(".partial/pacman/[0-9]*"))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert perceptlab(*LONG).status == 0
    xr.testing.assert_identical(load(out), unbroken)
    assert [path.name for path in out.glob(".*")] == [".written.jsonl"]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"reading": "gated"},
        {"participants": 1},
        {"settings": {"pretraining.cycles": 51}},
        {"seed": 1, "conditions": ["no-pacman"]},
        {"protocol": "three", "conditions": [], "settings": {}},
        {"stimuli": "other"},
    ],
    ids=str,
)
def test_another_experiment_is_refused_until_forced(change, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(paper_set("infant"), "other")
    shutil.copy("other/circle.pbm", "other/familiarisation/pacman-1.pbm")
    first = {"protocol": "infant", "out": tmp_path / "out", "participants": 2, **QUICK}
    run(**first)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = contents(tmp_path / "out")
    with pytest.raises(ProtocolError, match="force=True"):
        run(**first | change)
    assert contents(tmp_path / "out") == before
    assert len(run(**first | change, force=True).files) == 1
    assert contents(tmp_path / "out") != before and (tmp_path / "out" / "notes.txt").exists()


def test_an_edited_claim_is_another_experiment_and_an_edited_figure_is_not(tmp_path):
    def attempt(bound, caption):
        protocol = own_draws()
        protocol.claim("c", "")(lambda participant: participant.index < bound)
        protocol.figure("f", caption)(lambda results, figure: None)
        return run(protocol, tmp_path, participants=2, jobs=1, quiet=True)

    attempt(1, "first")
    assert attempt(1, "second").descriptions["pacman"]["figures"][1]["caption"] == "second"
    with pytest.raises(ProtocolError, match="different experiment"):
        attempt(2, "second")


def test_a_run_can_grow_while_its_results_are_open(tmp_path):
    with closing(run("infant", tmp_path, participants=1, **QUICK)) as results:
        assert results.first.sizes["participant"] == 1
        with closing(run("infant", tmp_path, participants=2, **QUICK)) as grown:
            assert grown.first.sizes["participant"] == 2


def test_two_runs_cannot_share_a_folder(tmp_path):
    with holding(tmp_path), pytest.raises(ProtocolError, match="Another run"):
        run("infant", tmp_path, participants=1, **QUICK)


def test_a_newer_format_is_refused(tmp_path):
    run("infant", tmp_path, participants=1, **QUICK)
    with h5py.File(tmp_path / "pacman.nc", "r+") as file:
        file.attrs["format_version"] = 3
    for attempt in (
        lambda: rebuild_report(tmp_path),
        lambda: load_participant(tmp_path / "pacman.nc"),
        lambda: run("infant", tmp_path, participants=1, **QUICK),
    ):
        with pytest.raises(ProtocolError, match="newer"):
            attempt()


class Own(Rule):
    equation = "dw = 0.1 * a_post * (a_pre - w)"


@pytest.mark.parametrize(
    ("circuit", "dynamics"),
    [
        (Perceptual(), "discrete"),
        (Perceptual(), "spiking"),
        (Perceptual(feedforward=Own(), horizontal=BCM()), "discrete"),
    ],
    ids=["discrete", "spiking", "own rule and memory"],
)
def test_a_kept_participant_goes_on_exactly(circuit, dynamics, tmp_path):
    first, second, test = (
        Train("first", LINES, cycles=3),
        Train("second", LINES[:4], draws=9),
        Test("test", LINES),
    )
    protocol = Protocol("kept", circuit)
    protocol.condition("short", [first])
    protocol.condition("pacman", [first, second, test])
    run(protocol, tmp_path, participants=2, jobs=1, quiet=True, dynamics=dynamics)
    participant = load_participant(tmp_path / "short.nc", 1, using=[Own]).run(second, test)
    unbroken = load(tmp_path)
    for projection in ("feedforward", "horizontal"):
        np.testing.assert_array_equal(
            participant.weights(projection), unbroken[f"w_{projection}"][1, -1]
        )
    np.testing.assert_array_equal(
        [t["active"] for t in participant.trials("test")], unbroken["active"][1]
    )
    with pytest.raises(ProtocolError, match='keep="all"'):
        load_participant(tmp_path / "short.nc", 2, using=[Own])
