"""A trial is the primitive, participants may differ, and a user's circuit gets all the rest."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from perceptlab.circuits import Attractor, Delta, Discrete, Perceptual, Rate, Spiking
from perceptlab.protocols import (
    Adaptive,
    Participant,
    Protocol,
    Results,
    Test,
    Track,
    Train,
    TrialList,
    load_participant,
    run,
)
from perceptlab.stimuli import paper_set, read_folder, text

pytestmark = pytest.mark.usefixtures("no_figures")
PATTERNS, LABELS = read_folder(paper_set("categories"))[:4], list("xxyy")
CIRCUIT = Perceptual(size=16, field=8, units=4, output=Delta())
QUICK = {"jobs": 1, "quiet": True}


@pytest.mark.parametrize("dynamics", [Discrete(), Rate(), Spiking()], ids=lambda d: d.kind())
@pytest.mark.parametrize("circuit", [CIRCUIT, Attractor()], ids=lambda c: c.kind())
def test_a_fixed_schedule_is_its_trials_one_by_one(circuit, dynamics):
    stimuli, labels = (
        (PATTERNS, LABELS) if circuit is CIRCUIT else ([text("白马"), text("黑马")], [None] * 2)
    )
    looped, listed, trained = (
        Participant(
            circuit.under(dynamics=dynamics), 3, categories="xy" * (circuit is CIRCUIT)
        ).run(phase)
        for phase in (
            Adaptive(
                "it", lambda p: [p.present(*each) for each in zip(stimuli, labels, strict=True)]
            ),
            TrialList("it", stimuli, categories=labels),
            Train("it", stimuli, categories=labels, cycles=1, shuffled=False),
        )
    )
    for name, weights in looped.history["it"].weights.items():
        assert np.array_equal(weights, listed.weights(name)) and np.array_equal(
            weights, trained.weights(name)
        )
    for one, other in zip(looped.trials("it"), listed.trials("it"), strict=True):
        assert all(np.array_equal(one[name], other[name], equal_nan=True) for name in one.responses)


def test_the_response_comes_before_the_learning():
    learner = Participant(CIRCUIT, categories=["x", "y"])
    before, first = learner.weights("output"), learner.present(PATTERNS[0], "y")
    assert (first.choice, first.correct, first.probabilities) == (None, False, {"x": 0.5, "y": 0.5})
    learned = learner.weights("output")
    second = learner.present(PATTERNS[0], learn=False)
    assert (second.choice, second.correct) == ("y", None) and not before.any()
    assert np.array_equal(learner.weights("output"), learned) and learned.any()
    assert len(learner.run(Test("test", PATTERNS)).trials("presented")) == 2


def ragged():
    def more_and_more(participant):
        for trial in range(2 + 3 * participant.index):
            participant.present(
                PATTERNS[trial % 4], LABELS[trial % 4], learn=trial != participant.index
            )

    protocol = Protocol("ragged", CIRCUIT)
    track = Track("total", lambda p: p.weights("output").sum(), every=3)
    phases = [Adaptive("own", more_and_more, labels=["x", "y"], most=7, track=[track])]
    protocol.condition("main", [*phases, Test("test", lambda rng: PATTERNS[: rng.integers(1, 5)])])
    protocol.measure("eta")(lambda participant: participant.circuit.eta)
    return protocol


def test_participants_may_differ_in_trials_stimuli_and_parameters(tmp_path):
    options = QUICK | {"settings": {"eta": stats.uniform(0.1, 0.2)}}
    whole = run(ragged(), tmp_path / "whole", participants=3, **options)
    run(ragged(), tmp_path / "grown", participants=2, **options)
    grown = run(
        ragged(),
        tmp_path / "grown",
        participants=3,
        **options | {"settings": {"eta": "uniform(0.1, 0.2)"}},
    )
    data = xr.load_dataset(whole.files["main"])
    xr.testing.assert_identical(data, xr.load_dataset(grown.files["main"]))

    assert list(data["trial_count"].sel(snapshot="own")) == [2, 5, 7]
    assert list(data["capped"].sel(snapshot="own")) == [False, False, True]
    assert "1 of 3 participants reached the cap" in whole.report.read_text("utf-8")
    assert list(whole.trials.groupby("participant").size()) == list(
        data["trial_count"].sum("snapshot")
    )
    assert list(whole.trials.query("phase == 'own' and learn == 0")["trial"]) == [0, 1, 2]
    assert list(data["total_trial"]) == [0, 2, 3, 5, 6, 7] and data["total"][0].count() == 2
    etas = whole.measures["value"][:3]
    assert etas.between(0.1, 0.3).all() and etas.is_unique
    assert (
        load_participant(whole.files["main"], 2).circuit.eta
        == data["drawn"][2, 0]
        == pytest.approx(etas[2])
    )


@pytest.fixture
def example(perceptlab):
    """The files of the page on circuits."""
    page = (Path(__file__).parents[2] / "docs" / "circuits.md").read_text("utf-8")
    for name, code in re.findall(r"```python title=(\S+)\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(code, "utf-8")
    return lambda *more: perceptlab(
        "run", "letters.py", "--circuit", "readout.py", "--out", "out", *more
    )


def test_a_users_circuit_is_kept_extended_and_the_same_in_workers(example, tmp_path):
    assert example("--participants", 3, "--jobs", 2).status == 0
    Path("out").rename("workers")
    assert (
        example("--participants", 2, "--jobs", 1).status
        == example("--participants", 3, "--jobs", 1).status
        == 0
    )
    data = xr.load_dataset("out/main.nc")
    xr.testing.assert_identical(data, xr.load_dataset("workers/main.nc"))
    assert (
        data.dynamics == "own"
        and len(set(data["w_synapses"][:, 0].count("synapses_synapse").values)) > 1
    )
    kept = load_participant("out/main.nc", 1, using=[runpy.run_path("readout.py")["Readout"]])
    assert [trial.choice for trial in kept.probe([text("马"), text("牛")])] == ["horse", "ox"]
    assert Results("out").recordings()[0].sizes["cells_spike"] > 0


def test_a_users_circuit_can_be_silenced_and_new_values_need_no_build(
    example, tmp_path, monkeypatch
):
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "builds"))
    few = "--participants", 2, "--jobs", 1, "--force"
    assert example(*few, "--set", "test.silence=1").status == 0
    assert not xr.load_dataset("out/main.nc")["out"].any()
    assert example(*few).status == 0
    builds = set(tmp_path.glob("builds/*"))
    assert example(*few, "--set", "rate=0.03", "--seed", 9).status == 0
    assert set(tmp_path.glob("builds/*")) == builds
    assert "own dynamics" in example(*few, "--dynamics", "spiking").err


def test_a_python_operation_runs_and_says_so_once(example):
    source = (
        Path("readout.py").read_text("utf-8").replace("[retina, cells,", "[halve, retina, cells,")
    )
    operation = (
        "        halve = NetworkOperation(lambda: setattr(synapses, 'w', 0.5), dt=50 * ms)\n"
    )
    Path("readout.py").write_text(
        source.replace("        return Wiring", operation + "        return Wiring")
    )
    ran = example("--participants", 2, "--jobs", 1, "--set", "learning.cycles=1")
    assert ran.status == 0 and ran.err.count("numpy target runs instead") == 1
    assert xr.load_dataset("out/main.nc")["w_synapses"][0, -1].median() > 0.3
