"""The claims come out as specified, failures and controls included, and can be replayed."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import reference
from perceptlab.protocols import orientation, run
from perceptlab.protocols.cohorts.loading import EXTENSIONS, PAPERS, load_protocol

pytestmark = pytest.mark.usefixtures("no_figures")
CELLS = Path(__file__).parents[1] / "circuits" / "cells.py"
RECALL = "recalls-sample recalls-partial recalls-novel rejects-negative"


def passed(protocol, folder, participants=5, **options):
    options = {
        "participants": participants,
        "seed": 77,
        "jobs": 1,
        "keep": 1,
        "quiet": True,
    } | options
    claims = run(protocol, folder, **options).claims
    assert (claims["n"] == participants).all()
    return (claims.set_index(["condition", "claim"])["passed"] / participants).sort_index()


def check(shares, condition, holding="", failing=""):
    assert shares[condition][holding.split()].ge(0.8).all(), shares[condition]
    assert shares[condition][failing.split()].le(0.2).all(), shares[condition]


def test_infant_and_its_controls(tmp_path):
    shares = passed("infant", tmp_path)
    flips = "pacman-after arc-survives preference-flips"
    check(
        shares,
        "pacman",
        f"specialisation circle-first two-lines {flips}",
        "continuity-stored context-decides",
    )
    check(shares, "no-pacman", "circle-first", flips)
    check(shares, "no-pretraining", "", "specialisation circle-first")
    check(shares, "no-horizontal", "pacman-after")


def test_infant_under_the_other_readings(tmp_path):
    gated = passed(
        "infant", tmp_path / "gated", reading="gated", conditions=["pacman", "no-horizontal"]
    )
    assert gated["pacman"].eq(1).all()
    check(gated, "no-horizontal", "", "context-decides")
    literal = passed("infant", tmp_path / "literal", 10, reading="literal", conditions="pacman")
    check(literal, "pacman", "preference-flips", "specialisation two-lines arc-survives")


@pytest.mark.parametrize("reading", ["completed", "gated"])
def test_categories(reading, tmp_path):
    shares = passed("categories", tmp_path, reading=reading).unstack()
    assert len(shares) == 4 and shares.drop(columns="learned-fast").eq(1).all(axis=None)
    assert shares["learned-fast"].eq(reading == "gated").all()


def test_horse(tmp_path):
    shares = passed("horse", tmp_path, 10)
    check(shares, "main", f"pruned concept-block stable {RECALL}", "strong-weights")
    check(shares, "24-samples", "strong-weights residuals-vanish")


FROZEN = {"recurrent.rate": 0, "recurrent.decay": 0}
UNTRAINED_INFANT = {"pretraining.cycles": 0, "familiarisation.cycles": 0}
# Without learning, or with a broken circuit: protocol, condition, settings, and what must fail.
CONTROLS = [
    ("infant", "pacman", UNTRAINED_INFANT, "all"),
    ("infant", "pacman", {"cut": "feedforward", "pretraining.cycles": 20}, "all"),
    ("categories", "ab-cd", {"learning.cycles": 0}, "all"),
    ("categories", "ab-cd-4x4", {"learning.cycles": 0}, "all"),
    ("categories", "ab-cd", {"silence": 1}, "all"),
    ("horse", "24-samples", FROZEN, "all"),
    ("horse", "24-samples", {"recurrent.decay": 1}, "all"),
    ("horse", "main", {"theta": 60}, RECALL),
    ("horse", "main", {"theta": 5}, "rejects-negative"),
    ("three", "main", {"learning.draws": 0}, "all"),
    ("addition", "main", {"recurrent.decay": 1}, "all"),
    ("transfer", "main", UNTRAINED_INFANT, "all"),
    ("part-whole", "main", {"criterion": 9}, "all"),
    ("many-concepts", "sequential", {"learning.cycles": 0}, "all"),
    ("habituation", "pacman", {"horizontal.rate": 0, "pretraining.cycles": 20}, "all"),
    ("orientation", "main", {"output.rate": 0}, "all"),
    ("parts-to-concepts", "main", {"concepts.cycles": 0}, "all"),
]


@pytest.mark.parametrize(("protocol", "condition", "settings", "failing"), CONTROLS, ids=str)
def test_claims_can_fail(protocol, condition, settings, failing, tmp_path):
    shares = passed(protocol, tmp_path, 2, conditions=condition, settings=settings)[condition]
    everything = load_protocol(protocol).claims
    assert not shares[list(everything) if failing == "all" else failing.split()].any(), shares


def test_every_protocol_has_a_control_for_all_its_claims():
    controlled = {protocol for protocol, *_, failing in CONTROLS if failing == "all"}
    assert controlled == {name for name in (*PAPERS, *EXTENSIONS) if load_protocol(name).claims}


@pytest.mark.parametrize("protocol", ["three", "addition"])
def test_number_concepts(protocol, tmp_path):
    check(passed(protocol, tmp_path, 2), "main", RECALL)


@pytest.mark.parametrize("dynamics", ["rate", "spiking", "cortical"])
def test_the_papers_results_survive_biological_dynamics(dynamics, tmp_path):
    infant = passed(
        "infant", tmp_path / "infant", dynamics=dynamics, conditions=["pacman", "no-pacman"]
    )
    check(infant, "pacman", "pacman-after")
    check(infant, "no-pacman", "circle-first", "pacman-after")
    categories = passed(
        "categories", tmp_path / "categories", 2, dynamics=dynamics, conditions="ac-bd"
    )
    check(categories, "ac-bd", "diagnostic-detector categories-learned")
    check(passed("three", tmp_path / "three", 2, dynamics=dynamics), "main", RECALL)


@pytest.mark.parametrize(
    "cell", ["adex", "izhikevich", "hodgkin-huxley", f"{CELLS}:quadratic"], ids=lambda c: c[-14:]
)
def test_they_survive_in_published_cells(cell, tmp_path):
    few = {"participants": 1, "dynamics": cell}
    check(passed("three", tmp_path / "three", **few), "main", RECALL)
    shares = passed("categories", tmp_path / "categories", conditions="ab-cd", **few)
    check(shares, "ab-cd", "diagnostic-detector")


def test_a_faulty_participant_is_not_scored(tmp_path, capsys):
    settings = {"recall.inhibition": 0}
    claims = run(
        "three", tmp_path, participants=2, jobs=1, dynamics="spiking", settings=settings
    ).claims
    assert (claims["n"] == 0).all() and (claims["verdict"] == "not scored").all()
    assert "runaway" in capsys.readouterr().out and "runaway" in (
        tmp_path / "report.html"
    ).read_text("utf-8")


def test_transfer(tmp_path):
    shares = passed("transfer", tmp_path, 3)
    for condition in ("main", "overlapping"):
        check(shares, condition, "circle-first pacman-after")
    for condition in ("no-pacman", "unshared", "overlapping-no-pacman"):
        check(shares, condition, "circle-first", "pacman-after")
    with xr.open_dataset(tmp_path / "main.nc") as data:
        learned = data["image"].values[data["shown"].values[0, data["learning"].values]]
        critical = data["image"].sel(stimulus="pacman").values[5:10, 5:10]
        assert not (learned[:, 5:10, 5:10] == critical).all(axis=(1, 2)).any()


def test_habituation(tmp_path):
    shares = passed("habituation", tmp_path)
    check(shares, "pacman", "habituates recovers prefers-circle", "prefers-pacman")
    check(shares, "no-pacman", "habituates recovers prefers-pacman", "prefers-circle")
    check(shares, "no-binding", "", "habituates recovers")
    check(shares, "untrained", "", "prefers-circle prefers-pacman")


def test_orientation(tmp_path):
    shares = passed("orientation", tmp_path, conditions=["main", "same-place", "no-practice"])
    check(shares, "main", "improves gain-lost")
    check(shares, "same-place", "improves", "gain-lost")
    check(shares, "no-practice", "", "improves gain-lost")


def test_the_ideal_observer_is_right_as_often_as_a_staircase_seeks():
    display, rng = orientation.Display(8, 8, 10, 0.075), np.random.default_rng(0)
    template = display.patch(1, 10).pixels - display.patch(1, -10).pixels
    shown = (display.trial(0, display.ideal_threshold, "left", rng) for _ in range(3000))
    right = [np.vdot(each.pixels - 0.5, template) > 0 for each in shown]
    assert np.mean(right) == pytest.approx(0.794, abs=0.02)


def test_part_whole(tmp_path):
    shares = passed("part-whole", tmp_path)
    for condition in ("main", "ac-bd"):
        check(shares, condition, "diagnostic-faster equal-before")
    for condition in ("untrained", "no-feedback"):
        check(shares, condition, "equal-before", "diagnostic-faster")


def test_a_result_file_holds_all_that_a_replay_needs(tmp_path):
    with closing(
        run("categories", tmp_path, participants=3, keep=2, jobs=1, quiet=True, conditions="ac-bd")
    ):
        data = xr.load_dataset(tmp_path / "ac-bd.nc")
    assert data["w_feedforward"].dims == ("kept", "snapshot", "field", "unit", "pixel")
    assert data["w_output"].shape == (2, 3, 2, 16) and data["teacher"].shape == (3, 204, 2)
    eta = json.loads(data.attrs["parameters"])["eta"]
    model = reference.PerceptualReference(data["w_feedforward"].values[1, 0], 2, eta=eta)
    for trial in np.flatnonzero(data["learning"]):
        image = data["image"].values[data["shown"].values[1, trial]]
        model.learn(reference.fragments(image, 8), data["teacher"].values[1, trial])
    for name, expected in (("feedforward", model.w), ("horizontal", model.h), ("output", model.v)):
        np.testing.assert_allclose(data[f"w_{name}"][1, -1], expected, rtol=0, atol=1e-9)
