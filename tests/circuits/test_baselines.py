"""The baselines against their equations, and as the circuits of participants."""

import copy
import pickle

import numpy as np
import pytest

from perceptlab.circuits import CircuitError
from perceptlab.circuits.baselines import Alcove, Exemplar, Prototype, models
from perceptlab.protocols import Participant, ProtocolError, TrialList, load_participant, run
from perceptlab.stimuli import Stimulus, StimulusError

RNG = np.random.default_rng(0)
POINTS, FEATURES = RNG.random((6, 3)).astype(np.float32), dict.fromkeys("abc", 1)
STIMULI = [
    Stimulus(str(n), RNG.random((15, 15)) < 0.3, dict(zip("abc", point, strict=True)))
    for n, point in enumerate(POINTS)
]
ORDER, LEARN = np.r_[0:6, RNG.integers(6, size=34)], np.r_[[True] * 6, RNG.random(34) < 0.8]
LESSONS = np.eye(2)[ORDER % 2] * LEARN[:, None]
KINDS = Prototype, Exemplar, Alcove


def similarity(one, other, power):
    distance = (np.array([3, 1, 1]) / 5 @ np.abs(one - other) ** 1.5) ** (1 / 1.5)
    return np.exp(-((2 * distance) ** power))


def exemplar():
    for trial, item in enumerate(ORDER):
        earlier = np.flatnonzero(LEARN[:trial])[::-1]
        alike = [similarity(POINTS[item], POINTS[ORDER[at]], 2) for at in earlier]
        yield alike * 0.9 ** np.arange(len(earlier)) @ LESSONS[earlier]


def prototype():
    for trial, item in enumerate(ORDER):
        taught = [POINTS[ORDER[:trial][own > 0]] for own in LESSONS[:trial].T]
        yield [similarity(POINTS[item], own.mean(axis=0), 1) if len(own) else 0 for own in taught]


def alcove():
    attention, weights = np.full(3, 1 / 3), np.zeros((2, 6))
    for item, lesson in zip(ORDER, LESSONS, strict=True):
        apart = np.abs(POINTS - POINTS[item])
        active = np.exp(-2 * apart @ attention)
        out = weights @ active
        yield out
        if lesson.any():
            error = np.where(lesson, np.maximum(1, out), np.minimum(-1, out)) - out
            attention = np.maximum(attention - 0.2 * 2 * (error @ weights * active) @ apart, 0)
            weights = weights + 0.3 * np.outer(error, active)


@pytest.mark.parametrize("most", [2**24, 60])
@pytest.mark.parametrize(
    ("kind", "values", "reference"),
    [
        (Prototype, {"metric": 1.5, "weight.a": 3}, prototype),
        (Exemplar, {"metric": 1.5, "weight.a": 3, "power": 2, "forgetting": 0.1}, exemplar),
        (Alcove, {"rate": 0.3, "attention_rate": 0.6}, alcove),
    ],
)
def test_against_their_equations(kind, values, reference, most, monkeypatch):
    monkeypatch.setattr(models, "MOST_MISMATCHES", most)
    values, expected = values | {"sensitivity": 2}, np.array(list(reference()))
    usual, own = kind(features=FEATURES).replay(POINTS[..., None], ORDER, LESSONS, [{}, values])
    assert np.allclose(own, expected, atol=1e-5) and not np.allclose(usual, expected, atol=1e-2)
    participant = Participant(kind(features=FEATURES).changed(values), categories="01")
    participant.run(trial_list())
    assert np.allclose([t["out"] for t in participant.trials("list")], expected, atol=1e-5)


def trial_list():
    shown = [STIMULI[at] for at in ORDER]
    return TrialList("list", shown, categories=[str(at % 2) for at in ORDER], learn=LEARN.tolist())


@pytest.mark.parametrize("features", [{}, FEATURES])
@pytest.mark.parametrize("kind", KINDS)
def test_a_participant_is_copied_pickled_and_compares(kind, features):
    original = Participant(kind(features=features), categories="01").run(trial_list())
    copies = copy.copy(original), pickle.loads(pickle.dumps(original))
    before = original.probe(STIMULI[:1])[0].probabilities["0"]
    for other in copies:
        for _ in range(20):
            other.present(STIMULI[0], "1")
    after = {other.probe(STIMULI[:1])[0].probabilities["0"] for other in copies}
    assert len(after) == 1 and after.pop() < before
    assert original.probe(STIMULI[:1])[0].probabilities["0"] == before
    same, different = (original.compare(STIMULI[0], STIMULI[at]) for at in (0, 1))
    assert same["difference"] == 0 and different.probabilities["different"] > 0.5


@pytest.mark.parametrize("kind", [Prototype, Exemplar])
def test_single_trials_give_the_bits_of_a_batch(kind):
    whole, single = (Participant(kind(blur=1), categories="01") for _ in range(2))
    trials = zip(ORDER, LEARN, strict=True)
    outs = [single.present(STIMULI[at], str(at % 2), learn)["out"] for at, learn in trials]
    assert np.array_equal(outs, [t["out"] for t in whole.run(trial_list()).trials("list")])


def test_what_is_refused():
    with pytest.raises(CircuitError, match="room for 2 stimuli"):
        Participant(Exemplar(exemplars=2), categories="01").run(trial_list())
    with pytest.raises(ProtocolError, match="feature 'd'"):
        Participant(Exemplar(features={"d": 1}), categories="01").present(STIMULI[0], "0")
    with pytest.raises(StimulusError, match="must be a number"):
        STIMULI[0].with_features({"a": "red"})
    with pytest.raises(CircuitError, match="no Brian2 network"):
        Alcove().to_brian2()


def test_a_table_gives_its_features_and_a_kept_participant_opens(tmp_path):
    (tmp_path / "t.csv").write_text("size,colour,category\n1,red,A\n2,blue,B\n1,green,A\n")
    options = {"features": ["size", "colour"], "participants": 1, "jobs": 1, "quiet": True}
    results = run(tmp_path / "t.csv", tmp_path / "out", circuit="exemplar", **options)
    page = results.report.read_text("utf-8")
    assert "gets the features size, colour" in page and "Drawing failed" not in page
    kept = load_participant(results.files["main"])
    assert kept.circuit.features == {"size": 1, "colour": 3}
    assert list(kept.weights("output").sum(axis=1)) == [2, 1]
