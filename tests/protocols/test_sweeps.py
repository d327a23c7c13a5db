import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from perceptlab.circuits import Oja
from perceptlab.protocols import ProtocolError, rebuild_report, sweep
from perceptlab.stimuli import paper_set

QUICK = {"conditions": "ab-cd", "participants": 2, "jobs": 1, "quiet": True}


def test_a_map_over_two_parameters(perceptlab, tmp_path):
    varied = "--vary", "output.rate=0.1,0.01", "--vary", "field=8,5"
    ran = perceptlab(
        "sweep",
        "categories",
        *varied,
        "--condition",
        "ab-cd",
        "--participants",
        2,
        "--jobs",
        1,
        "--out",
        ".",
    )
    claims = pd.read_csv(tmp_path / "claims.csv")
    assert ran.status == 1 and list(claims)[-2:] == ["output.rate", "field"]
    learned = claims[claims["claim"] == "categories-learned"].set_index("output.rate")["passed"]
    assert dict(learned) == {0.1: 2, 0.01: 0}
    assert claims[claims["field"] == 5]["verdict"].str.contains("do not tile").sum() == 2
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "do not tile" in ran.out and "do not tile" in page and 'alt="map-ab-cd"' in page
    first = [xr.load_dataset(path)["w_feedforward"][:, 0] for path in tmp_path.glob("*/ab-cd.nc")]
    xr.testing.assert_equal(*first)

    saved = (tmp_path / "claims.csv").read_bytes()
    (tmp_path / "claims.csv").unlink()
    rebuild_report(tmp_path, quiet=True)
    assert (tmp_path / "claims.csv").read_bytes() == saved


def test_only_what_is_new_is_computed(tmp_path, computed):
    sweep("categories", {"eta": [0, 0.1]}, tmp_path, **QUICK)
    claims = sweep(
        "categories", {"eta": [0, 0.1, 0.2]}, tmp_path, **QUICK | {"participants": 3}
    ).claims
    assert computed == [0, 1, 0, 1, 1, 1, 2, 2, 0, 1, 2] and (claims["n"] == 3).all()
    assert (tmp_path / "figures" / "curves.svg").exists()
    for vary, change in (({"eta": [0.3]}, {"seed": 1}), ({"units": [4]}, {})):
        with pytest.raises(ProtocolError, match="different experiment"):
            sweep("categories", vary, tmp_path, **QUICK | {"participants": 3} | change)
    sweep("categories", {"units": [4]}, tmp_path, force=True, **QUICK)
    assert [path.parent.name for path in tmp_path.glob("*/*.nc")] == ["units=4"]


def test_readings_and_rules_can_be_varied(tmp_path):
    vary = {"reading": ["completed", "gated"], "horizontal": ["hebb", Oja(rate=0.2), "pair-stdp"]}
    claims = sweep("categories", vary, tmp_path, **QUICK).claims
    fast = claims[claims["claim"] == "learned-fast"].set_index(["horizontal", "reading"])["passed"]
    assert dict(fast["hebb"]) == {"completed": 0, "gated": 2} and len(fast["oja(rate=0.2)"]) == 2
    assert claims["verdict"].str.contains("acts on spikes").sum() == 2


SCRIPT = """
from pathlib import Path
from neighbour import is_even
from perceptlab.circuits import Perceptual, Rule
from perceptlab.protocols import Protocol, Test, Train

class Slow(Rule):
    equation = "dw = rate * a_post * (a_pre - w)"
    rate: float = 0.05

def schedule(setup):
    return [Train("a", setup.folder(), cycles=1500), Test("b", setup.folder())]

pictures = Path(__file__).parent / "pictures"
protocol = Protocol("own", Perceptual(feedforward=Slow()), stimuli=pictures)
protocol.condition("main", schedule)

@protocol.claim("even", "The first winner is even. Cannot be scored at eta = 0.")
def even(participant):
    winner = participant.trials("b")[0]["active"].argmax()
    return 1 / participant.circuit.eta > 0 and is_even(winner)
"""


@pytest.fixture
def script(tmp_path):
    shutil.copytree(paper_set("infant") / "pretraining", tmp_path / "mine" / "pictures")
    (tmp_path / "mine" / "neighbour.py").write_text("def is_even(n):\n    return n % 2 == 0\n")
    (tmp_path / "mine" / "own.py").write_text(SCRIPT)
    return tmp_path / "mine" / "own.py"


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback, each with a build cache of its own."""
    from distributed import Client, LocalCluster

    with LocalCluster(
        n_workers=0,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as local:
        workers = []
        for name in "ab":
            (home := tmp_path / name).mkdir()
            options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
            command = [
                Path(sys.executable).with_name("dask"),
                "worker",
                local.scheduler_address,
                *options,
            ]
            environment = os.environ | {"PERCEPTLAB_CACHE": str(home / "builds")}
            workers.append(
                subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
            )
        with Client(local, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    script, cluster, perceptlab, tmp_path
):
    client, workers = cluster
    vary, options = {"eta": [0.1, 0, 0.2]}, {"participants": 30, "quiet": True}
    local = sweep(script, vary, tmp_path / "local", jobs=2, **options).claims
    assert local["verdict"].str.contains("ZeroDivisionError").sum() == 1

    def kill_one_midway():
        while not list(tmp_path.glob("remote/*/.partial/main/5.npz")):
            time.sleep(0.005)
        workers[0].kill()

    threading.Thread(target=kill_one_midway, daemon=True).start()
    remote = sweep(script, vary, tmp_path / "remote", client=client, **options).claims
    assert workers[0].poll() is not None and list(tmp_path.glob("b/builds/*/library.so"))
    pd.testing.assert_frame_equal(remote, local)
    for point in ("eta=0.1", "eta=0.2"):
        both = (
            xr.load_dataset(tmp_path / where / point / "main.nc") for where in ("local", "remote")
        )
        xr.testing.assert_identical(*both)

    address = client.scheduler.address
    assert (
        perceptlab(
            "sweep", script, "--vary", "eta=0.1", "--participants", 2, "--scheduler", address
        ).status
        == 0
    )
    assert logging.getLogger("tornado.application").isEnabledFor(logging.ERROR)


def test_a_scheduler_that_stops_gives_a_message_and_the_run_resumes(
    script, cluster, launch, tmp_path
):
    client, _ = cluster
    arguments = "run", script, "--participants", 150, "--out", "out"
    process = launch(*arguments, "--scheduler", client.scheduler.address)
    while not list(tmp_path.glob("out/.partial/main/5.npz")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    client.cluster.close()
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 2 and "to resume" in errors and "Traceback" not in errors, errors
    assert "WARNING" not in errors, errors
    assert launch(*arguments).wait() == 0
