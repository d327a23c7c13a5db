"""Only what perceptlab wrote is replaced, and damage is found and mended."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from perceptlab.protocols import (
    ProtocolError,
    Results,
    load_participant,
    rebuild_report,
    run,
    sweep,
)
from perceptlab.protocols.cohorts import conducting
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.stimuli import paper_set, read_folder

HERE = Path(__file__).parent
QUICK = {"participants": 2, "jobs": 1, "quiet": True, "settings": {"pretraining.cycles": 20}}
BOTH = QUICK | {"conditions": ["pacman", "no-pacman"]}
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.parametrize(
    "name",
    ["trials.csv", "measures.csv", "report.html", "pacman.nc", "figures/percepts.svg", "figures"],
)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_file_in_the_way_is_named_and_left(name, after_a_run, tmp_path):
    if after_a_run:
        run("infant", tmp_path, **BOTH)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    for options in ({}, {"force": True}, {"force": True, "seed": 1}):
        with pytest.raises(ProtocolError, match=name.split("/")[-1]):
            run("infant", tmp_path, **BOTH | options)
    assert (tmp_path / name).read_text() == "mine"


def test_an_edited_table_survives_report_and_sweep(tmp_path):
    sweep("infant", {"eta": [0.1]}, tmp_path, **BOTH)
    for table in (tmp_path / "eta=0.1" / "trials.csv", tmp_path / "claims.csv"):
        table.write_text(edited := table.read_text("utf-8") + "my note", "utf-8")
        with pytest.raises(ProtocolError, match=f"{table.name} has changed"):
            rebuild_report(tmp_path)
        with pytest.raises(ProtocolError, match=f"{table.name} has changed"):
            sweep("infant", {"eta": [0.1]}, tmp_path, force=True, **BOTH)
        assert table.read_text("utf-8") == edited
        table.unlink()


def test_copies_and_other_files_are_ignored_and_kept(tmp_path):
    (tmp_path / "measures.csv").write_text("mine")
    options = {"jobs": 1, "quiet": True}
    run("three", tmp_path, participants=1, **options)
    shutil.copy(tmp_path / "main.nc", tmp_path / "main_old.nc")
    assert set(run("three", tmp_path, participants=2, **options).claims["n"]) == {2}
    run("three", tmp_path, participants=1, seed=1, force=True, **options)
    assert xr.load_dataset(tmp_path / "main_old.nc").seed == 0
    assert (tmp_path / "measures.csv").read_text() == "mine"


def cut_short(content):
    return content[: len(content) // 2]


def zero_a_page(content):
    middle = len(content) // 2
    assert any(content[middle : middle + 4096])
    return content[:middle] + bytes(4096) + content[middle + 4096 :]


@pytest.mark.parametrize("damage", [cut_short, zero_a_page, lambda _: b""])
def test_a_damaged_result_is_named_and_alone_redone(damage, tmp_path):
    run("infant", tmp_path, **BOTH)
    sound, damaged = tmp_path / "pacman.nc", tmp_path / "no-pacman.nc"
    whole, written = xr.load_dataset(damaged), sound.stat().st_mtime_ns
    damaged.write_bytes(damage(damaged.read_bytes()))
    for reader in (rebuild_report, Results):
        with pytest.raises(ProtocolError, match=r"no-pacman\.nc: damaged"):
            reader(tmp_path)
    with pytest.raises(ProtocolError, match=r"damaged|not a perceptlab"):
        load_participant(damaged)
    assert set(run("infant", tmp_path, **BOTH).claims["condition"]) == {"pacman", "no-pacman"}
    xr.testing.assert_identical(xr.load_dataset(damaged), whole)
    assert sound.stat().st_mtime_ns == written


@pytest.mark.parametrize("damage", [cut_short, zero_a_page, lambda _: b""])
def test_a_damaged_participant_is_alone_redone(damage, tmp_path, monkeypatch, computed):
    options = QUICK | {"participants": 4, "conditions": "pacman"}
    whole = xr.load_dataset(run("infant", tmp_path / "whole", **options).files["pacman"])
    with monkeypatch.context() as stopped, pytest.raises(ZeroDivisionError):
        stopped.setattr(conducting, "_finish", lambda _: 1 / 0)
        run("infant", tmp_path / "out", **options)
    entry = tmp_path / "out" / ".partial" / "pacman" / "1.npz"
    entry.write_bytes(damage(entry.read_bytes()))
    computed.clear()
    resumed = run("infant", tmp_path / "out", **options)
    xr.testing.assert_identical(xr.load_dataset(resumed.files["pacman"]), whole)
    assert computed == [3, 1]  # a spot check, and the damaged one


@pytest.mark.parametrize("name", ["collection.json", ".written.jsonl", "eta=0.1/.written.jsonl"])
def test_a_sweep_mends_its_emptied_records(name, tmp_path):
    claims = sweep("infant", {"eta": [0.1]}, tmp_path, **BOTH).claims
    (tmp_path / name).write_bytes(b"")
    assert sweep("infant", {"eta": [0.1]}, tmp_path, **BOTH).claims.equals(claims)


def test_a_stored_file_of_format_1_opens_whole(tmp_path):
    shutil.copytree(HERE / "format-1", tmp_path, dirs_exist_ok=True)
    assert list(rebuild_report(tmp_path, quiet=True).claims["passed"]) == [1, 0, 1, 1, 1]
    patterns = read_folder(paper_set("categories"))[:4]
    probed = [trial["out"] for trial in load_participant(tmp_path / "ab-cd.nc").probe(patterns)]
    stored = xr.load_dataset(tmp_path / "ab-cd.nc")["out"][0]
    np.testing.assert_allclose(probed, stored, rtol=0, atol=1e-9)


def test_a_folder_of_format_1_rebuilds_its_report_and_spares_the_users_files(tmp_path):
    shutil.copytree(HERE / "format-1-sweep", tmp_path, dirs_exist_ok=True)
    point = tmp_path / "eta=0.1"
    tables = {path: path.read_bytes() for path in tmp_path.rglob("*.csv")}
    (point / "trials.csv").write_text("mine")
    with pytest.raises(ProtocolError, match=r"trials\.csv was not written"):
        rebuild_report(tmp_path, quiet=True)
    (point / "trials.csv").rename(point / "mine.csv")
    rebuild_report(tmp_path, quiet=True)
    assert (tmp_path / "claims.csv").read_bytes() == tables[tmp_path / "claims.csv"]
    stored = tables[point / "trials.csv"].decode().splitlines()
    rebuilt = Results(point).trials[stored[0].split(",")]
    assert rebuilt["winners"].tolist() == [row.split(",")[-2] for row in stored[1:]]
    assert Results(point).recordings()[0]["units_a"].any()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks(code, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "builds"))
    with (
        holding(tmp_path / "out"),
        pytest.raises(ProtocolError, match=r"delete .*\.(running|lock)"),
    ):
        run("infant", tmp_path / "out", **BOTH)
    assert len(run("infant", tmp_path / "out", **BOTH)) == 2
