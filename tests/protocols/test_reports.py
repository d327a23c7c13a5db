"""Whole runs with their figures."""

import re
import shutil

import pandas as pd
import pytest
from PIL import Image

from perceptlab.circuits import Perceptual
from perceptlab.protocols import Protocol, Test, Train, rebuild_report, run
from perceptlab.protocols.results.statistics import verdict, wilson
from perceptlab.stimuli import circle, line

COLUMNS = "protocol condition reading dynamics claim passed n ci_low ci_high verdict"


def figures_of(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "is missing" not in page and not re.search(r'(src|href)="(?!data:|#)', page)
    names = {path.stem for path in folder.glob("figures/*.png")}
    assert names == {path.stem for path in folder.glob("figures/*.svg")}
    for name in names:
        with Image.open(folder / "figures" / f"{name}.png") as image:
            assert image.convert("L").getextrema()[0] < 100 and f'alt="{name}"' in page
    return names


def test_replicate(perceptlab, tmp_path):
    ran = perceptlab(
        "replicate", "--participants", 2, "--keep", 1, "--jobs", 1, "--reading", "completed"
    )
    folder = tmp_path / "results" / "replication"
    claims = pd.read_csv(folder / "claims.csv")
    assert ran.status == 0 and list(claims) == COLUMNS.split()
    assert set(claims["protocol"]) == {"infant", "categories", "horse", "three", "addition"}
    assert "Does not reproduce" in ran.out and all(name in ran.out for name in claims["claim"])
    assert figures_of(folder / "infant-completed") >= {"percepts", "specialising", "measures"}
    assert figures_of(folder / "categories-completed") >= {"error", "detectors", "output-weights"}
    assert figures_of(folder / "horse") >= {"weights", "settling", "pruning", "basin", "encoding"}
    page = (folder / "report.html").read_text("utf-8")
    assert page.index("What does not reproduce") < page.index("Our choices") < page.index("<img")
    assert "@font-face" in page


def test_many_concepts(tmp_path):
    options = {
        "participants": 1,
        "seed": 77,
        "jobs": 1,
        "quiet": True,
        "settings": {"nouns": "春夏秋冬东南西北"},
    }
    claims = run(
        "many-concepts", tmp_path, conditions=["main", "sequential", "hopfield"], **options
    ).claims
    assert list(claims["passed"]) == [1, 1, 0]
    assert figures_of(tmp_path) >= {"capacity", "settling"}


def test_parts_to_concepts(tmp_path):
    options = {
        "participants": 2,
        "seed": 77,
        "jobs": 1,
        "quiet": True,
        "settings": {"glyphs": "春夏秋冬东南西北左右"},
    }
    results = run("parts-to-concepts", tmp_path, **options)
    assert list(results.claims["passed"]) == [2, 2, 0]
    means = results.measures.groupby(["measure", "condition"])["value"].mean()
    overlap = means["its percept's overlap with the whole"]
    assert overlap["main"] > overlap["no-feedback"] + 0.1
    assert means["accuracy on unseen samples"]["digits"] > 0.7
    assert "completion" in figures_of(tmp_path)


def test_spiking_runs_get_rasters_and_dynamics_stand_side_by_side(perceptlab, tmp_path):
    ran = perceptlab(
        "run",
        "three",
        "--dynamics",
        "discrete,spiking",
        "--participants",
        1,
        "--jobs",
        1,
        "--out",
        "both",
    )
    assert re.search(r"main +discrete +spiking", ran.out)
    assert "recordings" in figures_of(tmp_path / "both" / "dynamics=spiking")
    assert "departs from the papers" in (tmp_path / "both" / "report.html").read_text("utf-8")


HOSTILE = ["=1+1 <script>$x^$", '../_a"); 马 [/b]']


def test_names_stay_text_and_a_report_needs_only_the_saved_files(tmp_path, capsys):
    shapes = [
        circle((4.5, 4.5), 4).draw(HOSTILE[0], 16),
        line((0, 0), (15, 0)).draw(HOSTILE[1], 16),
    ]
    protocol = Protocol(HOSTILE[0], Perceptual(size=16, field=8, units=4))
    for name in HOSTILE:
        protocol.condition(
            name, [Train(name, shapes, categories=HOSTILE, cycles=5), Test("-t", shapes)]
        )
        protocol.claim(name, name)(lambda participant: True)
        protocol.measure(name)(lambda participant: participant.index)
        protocol.figure(name, name)(lambda results, figure: figure.gca().set_title(HOSTILE[0]))
    protocol.figure("broken", "")(lambda results, figure: 1 / 0)
    out = run(protocol, tmp_path / "deep" / "out 马", participants=2, jobs=1).folder

    assert all(name in capsys.readouterr().out for name in HOSTILE[1:])
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out 马"]
    page = (out / "report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "ZeroDivisionError" in page
    for table in out.glob("*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack()
        assert not cells.str.match(r"[=@]|[-+][a-z]").any(), table

    moved = shutil.move(out, tmp_path / "moved")
    tables = {table.name: table.read_bytes() for table in moved.glob("*.csv")}
    for name in (*tables, "report.html", "figures/stimuli.png"):
        (moved / name).unlink()
    rebuild_report(moved, quiet=True)
    assert tables == {table.name: table.read_bytes() for table in moved.glob("*.csv")}
    assert (moved / "report.html").read_text("utf-8").count("<img") == page.count("<img") == 4


def test_wilson_intervals_and_verdicts():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson(0, 30) == pytest.approx((0, 0.1135), abs=1e-4)
    cases = (8, 10, 0), (2, 10, 0), (5, 10, 0), (2, 2, 8), (0, 0, 3)
    assert [verdict(*case) for case in cases] == ["holds", "fails", "mixed", "mixed", "not scored"]
