"""The circuit of wholes, and its front end."""

import gzip
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scipy.ndimage import gaussian_filter

from perceptlab.circuits import V1, CircuitError, Learner, Manipulation
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import (
    Participant,
    Protocol,
    Test,
    Train,
    TrialList,
    load_participant,
    run,
)
from perceptlab.protocols.paradigms.benchmarks import shape
from perceptlab.stimuli import Stimulus, gabor, text, with_noise

RNG = np.random.default_rng(3)
BOTH = pytest.mark.parametrize("attend", ["dimensions", "places"])
BITS = np.array([*product((0, 1), repeat=4)])
BAR = np.pad(np.ones((2, 6), bool), [(3, 3), (1, 1)])
FOUR = np.array([np.block([*map(list, np.array([BAR, BAR.T])[b.reshape(2, 2)])]) for b in BITS])
SHAPES = [shape(f"{number:03b}", ("form", "size", "fill"), 16) for number in range(8)]
ONE_PIXEL = np.array([FOUR[0]] * 4)
ONE_PIXEL[[1, 2, 3], [0, 0, 15], [0, 15, 15]] = True
GABORS = [with_noise(gabor(16, 20 * (-1) ** n, 6, 4), 0.05, RNG).pixels for n in range(60)]
TABLES = {  # the pictures, their categories, and how often each is shown in a pass
    "xor": (FOUR[::4], [0, 1, 1, 0], 1),
    "parity": (FOUR, BITS.sum(axis=1) % 2, 1),
    "a rare exception": (FOUR, [0] * 15 + [1], [5] * 15 + [1]),
    "arbitrary": (RNG.random((60, 16, 16)) < 0.3, RNG.integers(4, size=60), 1),
    "one pixel": (ONE_PIXEL, [0, 1, 2, 3], 1),
    "nested": (np.tri(4, 256, 0).repeat(60, 1)[:, :256].reshape(4, 16, 16), [0, 1, 0, 1], 1),
    "brightness": (np.linspace(0, 1, 4)[:, None, None] * np.ones((16, 16)), [0, 1, 2, 3], 1),
    "tilts": (
        np.array([gabor(16, t, 6, 4, contrast=0.5).pixels for t in range(0, 60, 10)]),
        [0, 1] * 3,
        1,
    ),
    "gabors": (np.array(GABORS), [0, 1] * 30, 1),
}


def wholes(**values):
    """All of one size, so that they share their builds."""
    return Wholes(size=16, wholes=64, outputs=4, **values)


def person(**values):
    return Participant(wholes(choice="ratio", **values), categories="ABCD")


def accuracy(name, passes=30, manipulation=None, **values):
    images, labels, often = TABLES[name]
    rng, one_pass = np.random.default_rng(0), np.arange(len(images)).repeat(often)
    order = np.concatenate([rng.permutation(one_pass) for _ in range(passes)])
    learner = Learner(wholes(**values), {}).begin(rng, manipulation)
    learner.train(images, order, np.eye(4)[labels])
    assert manipulation or not learner.fault()
    return (learner.test(images)["choice"].values == labels).mean(), learner.weights


def outs(participant, stimuli):
    return np.array([trial["out"] for trial in participant.probe(stimuli)])


@BOTH
@pytest.mark.parametrize("name", TABLES)
def test_its_defaults_learn_any_consistent_table(name, attend):
    assert accuracy(name, attend=attend)[0] == 1


@pytest.mark.parametrize("cut", ["feedforward", "memory", "output"])
def test_it_needs_its_parts_and_wholes(cut):
    assert accuracy("parity", manipulation=Manipulation(cut=cut), attend="places")[0] <= 0.7


def test_narrowing_separates_pictures_that_are_much_alike():
    values = {"attend": "places", "sensitivity": 0.5}
    assert accuracy("parity", separation=0, **values)[0] < accuracy("parity", **values)[0] == 1


def test_it_recruits_what_it_needs_and_attends_to_the_places_that_matter():
    weights = accuracy("xor", passes=4, attend="places", pooling=0)[1]
    assert weights["known_wholes"].sum() == 4
    assert weights["known_units"].reshape(4, -1).sum(axis=1).tolist() == [2, 2, 1, 1]
    assert weights["attention_fields"][:2].min() > weights["attention_fields"][2:].max()
    assert np.ptp(accuracy("xor", attend="places", attention_rate=0)[1]["attention_fields"]) == 0


@BOTH
def test_a_picture_recruits_one_whole(attend):
    assert accuracy("arbitrary", passes=3, blur=2, attend=attend)[1]["known_wholes"].sum() == 60


@pytest.mark.parametrize("feature", range(3))
def test_it_finds_form_size_and_fill_and_attends_to_the_one_that_matters(feature):
    labels = ["AB"[bit] for bit in BITS[:8, feature + 1]]
    trials = person().run(Train("learning", SHAPES, categories=labels, cycles=2)).probe(SHAPES)
    matches = np.abs(np.array([trial["position"] for trial in trials]).T @ (2 * BITS[:8, 1:] - 1))
    assert (matches > 7).sum(axis=0).tolist() == [1, 1, 1] and not matches[3:].any()
    assert trials[0]["attention"].argmax() == matches[:, feature].argmax()


def test_single_trials_find_the_dimensions_as_the_pictures_come():
    order = np.random.default_rng(0).integers(8, size=60)
    stimuli, labels = [SHAPES[at] for at in order], ["AB"[at % 2] for at in order]
    listed = person().run(TrialList("learning", stimuli, categories=labels))
    prepared, unprepared = person(), person()
    prepared.study(stimuli)
    for stimulus, label in zip(stimuli, labels, strict=True):
        prepared.present(stimulus, label), unprepared.present(stimulus, label)
    np.testing.assert_array_equal(outs(prepared, SHAPES), outs(listed, SHAPES))
    np.testing.assert_allclose(outs(unprepared, SHAPES), outs(listed, SHAPES), atol=0.1)
    np.testing.assert_allclose(unprepared.weights("feedforward"), listed.weights("feedforward"))


def test_what_it_has_learned_outlasts_new_dimensions():
    filled, labels = SHAPES[::2], list("AABB")
    learner = person().run(Train("first", filled, categories=labels, cycles=10))
    learner.run(Train("second", SHAPES, cycles=1))
    assert np.count_nonzero(learner.weights("even_dimensions")) == 3
    assert outs(learner, SHAPES).argmax(axis=1).tolist() == [0] * 4 + [1] * 4


@BOTH
def test_it_relearns_a_reversal(attend):
    learner = person(attend=attend).run(Train("first", SHAPES, categories="AAAABBBB", cycles=8))
    learner.run(TrialList("reversed", SHAPES * 8, categories="BBBBAAAA" * 8))
    right = [trial.probabilities[trial.category] for trial in learner.trials("reversed")]
    assert np.mean(right[:8]) < 0.3 and np.mean(right[-8:]) > 0.7


@BOTH
def test_each_showing_counts(attend):
    learner, leads = person(attend=attend, rate=0, attention_rate=0), []
    for _ in range(5):
        leads.append(learner.present(SHAPES[0], "A").probabilities["A"])
    assert (np.diff(leads) > 0.01).all()


@pytest.mark.parametrize("attention_rate", [1, 10, 100])
def test_a_nudge_does_not_grow(attention_rate):
    rng, images = np.random.default_rng(0), np.array([stimulus.pixels for stimulus in SHAPES])
    trials = images, rng.integers(8, size=256), np.ones(256, bool), np.eye(4)[[0, 0, 0, 1] * 2]
    one, other = (
        Learner(wholes(attention_rate=attention_rate, sensitivity=value), {}).present(*trials)
        for value in (2, 2 + 1e-9)
    )
    assert 0 < np.abs(one["out"].values - other["out"].values).max() < 1e-8


@BOTH
def test_looks_shorten_and_recover(attend):
    infant = person(attend=attend)
    times = [infant.look(SHAPES[0]) for _ in range(12)]
    assert np.mean(times[-3:]) < times[0] / 2
    assert infant.look(SHAPES[7], learn=False) > 2 * infant.look(SHAPES[0], learn=False)


@BOTH
def test_it_compares_pictures_before_any_training(attend):
    observer = person(attend=attend)
    assert observer.compare(SHAPES[0], SHAPES[0])["difference"] == 0
    assert observer.compare(SHAPES[0], SHAPES[5]).probabilities["different"] > 0.7


@pytest.mark.usefixtures("no_figures")
def test_it_is_sized_from_the_protocol_and_running_out_is_reported(tmp_path):
    stimuli = [Stimulus(str(n), RNG.random((16, 16)) < 0.3) for n in range(600)]
    labels = RNG.choice(list("ABCD"), 600).tolist()
    phases = [Train("learning", stimuli, categories=labels, cycles=1), Test("test", stimuli[:1])]
    protocol = Protocol("many", Wholes(size=16))
    protocol.condition("roomy", phases)
    protocol.condition("cramped", phases, settings={"wholes": 64})
    with closing(run(protocol, tmp_path, participants=1, jobs=1, quiet=True)) as results:
        assert results["roomy"]["known_wholes"][0, -1].sum() == 600
        assert not results["roomy"]["fault"].item()
        assert "ran out of wholes" in results["cramped"]["fault"].item()
    with pytest.raises(CircuitError, match="room for 512 pictures"):
        Participant(Wholes(size=16), categories="ABCD").run(*phases)


@BOTH
@pytest.mark.usefixtures("no_figures")
def test_a_subject_depends_on_their_own_rows_alone(attend, tmp_path):
    for number, glyph in enumerate("马牛羊鸟红蓝绿黄白黑一二三四五六七八九十"):
        Image.fromarray(~text(glyph).pixels).save(tmp_path / f"{number}.png")

    def first_subject(name, *others):
        rows = [("one", "ab"[n > 3], f"{n}.png", "AB"[n % 2], int(n < 8)) for n in range(10)]
        columns = ["subject", "phase", "stimulus", "category", "learn"]
        pd.DataFrame([*rows, *others], columns=columns).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
        options = {"settings": {"attend": attend}, "jobs": 1, "quiet": True}
        run(tmp_path / f"{name}.csv", tmp_path / name, **options).close()
        return pd.read_csv(tmp_path / name / "trials.csv").query("subject == 'one'")["out_A"]

    alone = first_subject("alone")
    beside = first_subject("beside", *[("two", "c", f"{n}.png", "A", 1) for n in range(10, 20)])
    assert len(alone) == 10 and np.ptp(alone) > 0.01
    np.testing.assert_allclose(alone, beside, rtol=1e-5)


def test_a_participant_of_version_2_answers_as_they_did(tmp_path):
    """Version 0.2 taught them six random pictures, and tested those and two more."""
    path = tmp_path / "main.nc"
    path.write_bytes(gzip.decompress((Path(__file__).parent / "wholes-0.2.nc.gz").read_bytes()))
    kept, stored = load_participant(path), xr.load_dataset(path)
    stimuli = [Stimulus("", stored["image"].values[at]) for at in stored["shown"].values[0, -8:]]
    np.testing.assert_allclose(outs(kept, stimuli), stored["out"][0], atol=1e-6)
    shares = [[*trial.probabilities.values()] for trial in kept.probe(stimuli)]
    np.testing.assert_allclose(shares, stored["probabilities"][0], atol=1e-6)
    kept.run(Train("more", stimuli[6:], categories="AB", cycles=10))
    assert outs(kept, stimuli[6:]).argmax(axis=1).tolist() == [0, 1] and not kept.fault


def looped(circuit, mismatch, detail, ink, order, labels):
    """The equations of the manual. `mismatch` is (picture, whole, dimension or place)."""
    count, parts = mismatch.shape[1:]
    w, attention, out = np.zeros((4, count)), np.full(parts, 1 / parts), []
    narrowed, label = np.zeros(count), np.zeros((4, count))
    is_known = np.full(count, circuit.attend == "dimensions")
    for picture in order:
        gate = 1 - circuit.salience + circuit.salience * ink[picture]
        gate /= attention @ gate
        distance, even = mismatch[picture] @ (attention * gate), mismatch[picture].mean(axis=1)
        apart = detail[picture] + 1e-12
        if circuit.attend == "places":
            gain = np.maximum(narrowed, circuit.sensitivity)
            a, narrowest = is_known * np.exp(-gain * distance), circuit.separation / apart
        else:
            gain = circuit.sensitivity
            a = np.exp(-gain * distance - narrowed * apart)
            narrowest = (circuit.separation - gain * even) / apart
        support, teacher = 1 + (w @ a).clip(0), np.eye(4)[labels[picture]]
        out.append(support / support.sum())
        miss = teacher - support**4.6 / (support**4.6).sum()
        shift = -circuit.attention_rate * gate * (miss / support @ w * a * gain @ mismatch[picture])
        attention += circuit.attention_decay * (1 / parts - attention)
        attention *= np.exp(shift / np.sqrt(1 + shift @ shift / 1.35**2))
        attention /= attention.sum()
        misleads = (-miss).clip(0) @ label * a * is_known[picture] * (np.arange(count) != picture)
        narrowed += np.minimum(0.3 * misleads / apart, (narrowest - narrowed).clip(0))
        credit = a * np.exp(-6.4 * distance)
        step = circuit.rate * miss * (4 + max((w @ a).sum(), 0)) / max(a @ credit, 1)
        w += np.outer(step, credit)
        w[:, picture] += circuit.imprint * teacher
        label[:, picture], is_known[picture] = teacher, True
    return np.array(out)


@BOTH
def test_against_an_independent_loop(attend):
    rng = np.random.default_rng(1)
    circuit = wholes(attend=attend, sensitivity=0.7, rate=0.3, blur=0.5)
    images, order = rng.random((12, 16, 16)) < 0.3, rng.permutation(np.arange(60) % 12)
    labels, learner = rng.integers(4, size=12), Learner(circuit, {})
    out = learner.present(images, order, np.ones(60, bool), np.eye(4)[labels])["out"].values
    inputs = circuit.encode(circuit.projected(images))
    if attend == "places":
        fields = 2 * inputs.reshape(12, 4, -1)
        mismatch = np.linalg.norm(fields[:, None] - fields, axis=3)
        detail, ink = mismatch.mean(axis=2), np.linalg.norm(fields, axis=2)
    else:
        positions = learner.test(images)["position"].values
        positions = positions[:, positions.any(axis=0)]
        mismatch, ink = np.abs(positions[:, None] - positions), np.ones(positions.shape)
        detail = np.sqrt(((inputs[:, None] - inputs) ** 2).mean(axis=2))
    np.testing.assert_allclose(
        out, looped(circuit, mismatch, detail, ink, order, labels), atol=1e-5
    )
    assert np.ptp(out) > 0.3


def test_textures_are_told_apart_on_new_patches():
    grains = [(0.5, 0.5), (1.5, 1.5), (0.5, 2)] * 40
    patches = np.array([gaussian_filter(RNG.normal(size=(16, 16)), grain) for grain in grains])
    patches = (0.5 + 0.15 * patches / patches.std(axis=(1, 2), keepdims=True)).clip(0, 1)
    learner, labels = Learner(wholes(), {}), np.arange(120) % 3
    learner.train(patches, np.arange(60), np.eye(4)[labels])
    assert (learner.test(patches[60:])["choice"].values == labels[60:]).mean() >= 0.9


def test_the_front_end_is_tuned_to_tilt_period_colour_and_region():
    rows, cols = np.indices((32, 32))
    waves = [np.sin(2 * np.pi * along / period) for along, period in ((cols, 3), (rows, 12))]
    assert V1().respond(0.5 + np.array(waves) / 2)[:, :18].argmax(axis=1).tolist() == [0, 15]
    red = np.zeros((1, 64, 64, 3))
    red[:, :30, 34:, 0] = 1
    by_region = V1().respond(red).reshape(5, 23)
    assert by_region[0, 18:].argmax() == 0 and by_region[1:, 18].argmax() == 1
    assert np.ptp(V1().respond(np.ones((1, 16, 16)))[0, :18]) < 1e-6  # plain ink has no edges


def test_fields_follow_the_size():
    assert [Wholes(size=size).retina.field for size in (15, 16, 25, 32, 50)] == [5, 8, 5, 8, 10]
    assert Wholes(size=16, field=4).front_end.regions == 4
    with pytest.raises(CircuitError, match="do not tile"):
        Wholes(size=16, field=5)
