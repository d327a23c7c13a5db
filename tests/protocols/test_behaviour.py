"""Choices, response times, looking and adaptive designs."""

import pickle
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from perceptlab.circuits import (
    Attractor,
    CircuitError,
    Classifier,
    Delta,
    Perceptual,
    Rate,
    Spiking,
    Wiring,
)
from perceptlab.circuits.choice import probabilities
from perceptlab.circuits.extensions import Bipolar, Wholes
from perceptlab.circuits.timing import diffusion_time
from perceptlab.protocols import (
    Adaptive,
    Correct,
    Gaze,
    Groups,
    Habituate,
    Participant,
    Preference,
    Protocol,
    ProtocolError,
    Results,
    Staircase,
    Test,
    Track,
    Train,
    TrialList,
    balanced_orders,
    run,
)
from perceptlab.stimuli import Stimulus, gabor, paper_set, read_folder, read_image, text

INPUTS = Path(__file__).parents[1] / "stimuli" / "inputs"
SHAPES, LABELS = read_folder(paper_set("categories"))[:4], ["x", "x", "y", "y"]
CIRCLE, PACMAN = (read_image(paper_set("infant") / f"{n}.pbm") for n in ("circle", "pacman"))
LEARNER = Perceptual(size=16, field=8, units=4, output=Delta())
LEVELS = pytest.mark.parametrize("dynamics", [None, Rate(), Spiking()], ids=str)
QUIETLY = {"jobs": 1, "quiet": True}


def learner(dynamics=None, index=0, **settings):
    circuit = LEARNER.under(dynamics=dynamics).changed(settings)
    return Participant(circuit, index=index, categories=["x", "y"])


class Mirror(Classifier):
    """Its first output is the first pixel that it sees, and its second a half."""

    def build(self):
        from brian2 import NeuronGroup

        retina = NeuronGroup(self.size**2, "x : 1\nteacher : 1\nout : 1")
        retina.run_regularly("out = x * int(i == 0) + 0.5 * int(i == 1)")
        pair = retina[:2]
        responses = {"seen": retina.x, "out": pair.out}
        return Wiring([retina], stimulus=retina.x, teacher=pair.teacher, responses=responses)


def test_the_choice_rules():
    out = np.array([[0.8, 0.2, -1], [0, 0, 0]])
    np.testing.assert_allclose(probabilities(out, lapse=0.3), [[0.8, 0.1, 0.1], [1 / 3] * 3])
    np.testing.assert_allclose(
        probabilities(out, "ratio", gamma=2)[0], [16 / 17, 1 / 17, 0], atol=1e-9
    )
    np.testing.assert_allclose(
        probabilities(out, "ratio", baseline=1), [[0.45, 0.3, 0.25], [1 / 3] * 3]
    )
    softly = probabilities(out, "softmax", temperature=0.5)[0]
    assert softly[0] / softly[1] == pytest.approx(np.exp(1.2))
    assert probabilities(out, "softmax", temperature=1e-9)[0, 0] == 1


def test_answers_follow_their_probabilities_in_a_batch_or_one_by_one():
    circuit = Mirror(size=2, choice="softmax", lapse=0.2, retinal_noise=0.05)
    shown = Stimulus("grey", [[0.6, 0], [0, 0]])
    listed = Participant(circuit, categories="xy").run(
        TrialList("presented", [shown], repeats=4000)
    )
    trials, single = listed.trials("presented"), Participant(circuit, categories="xy")
    expected = np.mean([trial.probabilities["x"] for trial in trials])
    assert np.mean([trial.choice == "x" for trial in trials]) == pytest.approx(expected, abs=0.02)
    assert np.std([trial["seen"][0] for trial in trials]) == pytest.approx(0.05, abs=0.003)
    for trial in trials[:40]:
        single.probe([shown])
        again = single.present(shown)
        assert (again.choice, again.probabilities) == (trial.choice, trial.probabilities)


@pytest.mark.parametrize("choice", ["most-active", "softmax"])
@pytest.mark.parametrize("kind", [Perceptual, Wholes])
def test_shortcuts_give_the_answers_of_a_test_before_each_lesson(kind, choice, target):
    class Plain(kind):
        """It makes no promise, so each of its trials is a test and then a lesson."""

    rng, values = np.random.default_rng(0), {"size": 4, "field": 2, "units": 3, "choice": choice}
    shown = [Stimulus("s", each) for each in rng.random((5, 4, 4)) < 0.4] * 6
    labels, learn = ["x", "y", None, "y", "x"] * 6, rng.random(30) < 0.7
    phase = TrialList("presented", shown, categories=labels, learn=learn)
    expected = Participant(Plain(**values), categories="xy").run(phase).trials("presented")
    listed = Participant(kind(**values), categories="xy").run(phase).trials("presented")
    single, other, stepped = *(Participant(kind(**values), n, categories="xy") for n in (0, 1)), []
    single.study(shown)
    for number, trial in enumerate(zip(shown, labels, learn, strict=True)):
        stepped.append(single.present(*trial))
        other.present(*trial)  # which takes turns with it on the same objects
        assert number % 7 or stepped[-1].choice == expected[number].choice
    for trials in (listed, stepped, pickle.loads(pickle.dumps(stepped))):
        assert [each.choice for each in trials] == [each.choice for each in expected]
        np.testing.assert_equal(
            [dict(t.responses) for t in trials], [dict(t.responses) for t in expected]
        )
    assert len({each.choice for each in expected}) > 1


@pytest.mark.parametrize("choice", ["most-active", "softmax"])
def test_single_trials_keep_their_order_around_tracks_and_probes(choice):
    shown = [Stimulus("s", each) for each in np.random.default_rng(0).random((3, 4, 4)) < 0.4] * 12
    labels, circuit = list("xyx" * 12), Wholes(size=4, field=2, choice=choice)

    def one_by_one(participant):
        participant.study(shown)
        for number, trial in enumerate(zip(shown, labels, strict=True)):
            participant.present(*trial)
            if number % 5 == 0:
                participant.probe(shown[:2])

    track = Track("first", lambda participant: participant.probe(shown[:1])[0]["out"][0], every=7)
    phases = (
        TrialList("trials", shown, categories=labels),
        Adaptive("trials", one_by_one, labels="xy", track=[track]),
    )
    listed, single = (Participant(circuit, categories="xy").run(p).trials("trials") for p in phases)
    np.testing.assert_equal(*([dict(t.responses) for t in each] for each in (listed, single)))


def test_a_bias_follows_its_label_and_not_its_place():
    circuit = Mirror(size=15, choice="softmax", temperature=1e9, bias={"y": 3})
    for categories in ("xy", "yx"):
        trial = Participant(circuit, categories=categories).present(CIRCLE)
        assert trial.probabilities == pytest.approx({"x": 0.25, "y": 0.75})
    with pytest.raises(CircuitError, match="Unknown category of a bias, 'y'"):
        Participant(circuit, categories="ab")


def test_the_retina_blurs():
    seen = Participant(Mirror(size=15, blur=1.5), categories="xy").present(CIRCLE)["seen"]
    expected = ndimage.gaussian_filter(CIRCLE.pixels * 1.0, 1.5, mode="nearest")
    np.testing.assert_allclose(seen, expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("share", [0.3, 1])
def test_gaze_follows_the_ink(share):
    pixels = np.zeros((15, 15), bool)
    pixels[2:5, 9] = pixels[4, 9:13] = True
    learner = Participant(Mirror(size=15, centring=share), categories="xy")
    shift = share * (7 - np.array(ndimage.center_of_mass(pixels)))
    expected = ndimage.shift(pixels * 1.0, shift, order=1)
    seen = learner.present(Stimulus("corner", pixels))["seen"]
    np.testing.assert_allclose(seen, expected.ravel(), atol=1e-4)
    assert not learner.present(Stimulus("blank", pixels < 0))["seen"].any()


def test_tones_are_never_dropped_silently():
    with pytest.raises(CircuitError, match="channels=3"):
        learner().present(Stimulus("red", np.ones((16, 16, 3)) * [0, 1, 1]))
    with pytest.raises(CircuitError, match="black and white"):
        Participant(Attractor(rows=8, cols=8)).present(gabor(8))


def test_the_accumulator_gives_the_mean_time_of_a_random_walk():
    rng, step = np.random.default_rng(0), 1e-3
    walks = rng.normal(5 * 0.3 * step, step**0.5, (1500, 4000)).cumsum(axis=1)
    walked = (np.abs(walks) >= 1).argmax(axis=1).mean() * step
    assert diffusion_time(np.array([0.1, 0.7, 0.4]), 5, 1) == pytest.approx(walked, rel=0.07)


@LEVELS
def test_answers_come_faster_with_practice(dynamics):
    participant = learner(dynamics, **{"output.rate": 0.05})
    participant.run(Train("parts", SHAPES, cycles=15))
    for name, cycles in (("little", 3), ("much", 40)):
        participant.run(Train(name, SHAPES, categories=LABELS, cycles=cycles))
    early, late = (
        [t.response_time for t in participant.probe(SHAPES, n)] for n in ("little", "much")
    )
    assert 0.3 < np.mean(late) < np.nanmean(early)


@given(
    st.lists(st.booleans(), max_size=30), st.integers(1, 5), st.integers(0, 3), st.integers(1, 4)
)
def test_a_criterion_never_skips_the_trial_that_meets_it(right, n, spare, every):
    def is_met(answers):
        enough = len(answers) >= n + spare and len(answers) % every == 0
        return enough and sum(answers[-n - spare :]) >= n

    soonest = next(ahead for ahead in range(20) if is_met(right + [True] * ahead))
    assert Correct(n, of=n + spare, every=every).still_needed(right) == soonest


@LEVELS
def test_training_stops_at_its_criterion(dynamics):
    participant = learner(dynamics).run(Train("it", SHAPES, categories=LABELS, until=Correct(6)))
    right = "".join(str(int(trial.correct)) for trial in participant.trials("it"))
    assert right.index("111111") == len(right) - 6 and not participant.capped("it")


@LEVELS
def test_looking_falls_with_repetition_and_recovers(dynamics):
    infant = Participant(Perceptual().under(dynamics=dynamics)).run(Habituate("it", [CIRCLE]))
    times = [look.time for look in infant.looks("it")]
    assert sum(times[-3:]) <= sum(times[:3]) / 2 and not infant.capped("it")
    assert infant.look(CIRCLE.moved(5, 5)) > 2 * np.mean(times[-3:])


def test_the_attractor_habituates_too():
    infant = Participant(Attractor(rows=16, cols=16))
    first, *_, last = (infant.look(text("马")) for _ in range(5))
    assert last < first / 2 and infant.look(text("牛")) > 2 * last


def test_preference_needs_experience_and_looks_vary_between_participants():
    test = Preference("test", [CIRCLE, PACMAN], gaze=Gaze(novel=3), learn=False)
    naive = [Participant(Perceptual(), index=index).run(test) for index in range(20)]
    assert np.mean([each.preference("test", CIRCLE) for each in naive]) == pytest.approx(
        0.5, abs=0.04
    )
    assert len({len(each.looks("test")) for each in naive}) > 2
    assert sum(look.time for look in naive[0].looks("test")) == 20
    used = Participant(Perceptual()).run(Train("circles", [CIRCLE], cycles=20), test)
    assert used.preference("test", PACMAN) > 0.55


def bright_or_dark(level, label, rng):
    return Stimulus(label, [[0.5 + level * (1 if label == "x" else -1), 0], [0, 0]])


@pytest.mark.parametrize("down", [2, 3])
def test_a_staircase_finds_a_known_threshold(down):
    staircase = Staircase("it", bright_or_dark, "xy", start=0.4, down=down, most=1500, step=1.06)
    observer = Participant(Mirror(size=2, retinal_noise=0.05), categories="xy").run(staircase)
    assert observer.threshold("it") == pytest.approx(
        0.05 * stats.norm.ppf(0.5 ** (1 / down)), rel=0.12
    )


def test_a_staircase_without_enough_reversals_is_capped():
    staircase = Staircase("it", bright_or_dark, "xy", start=0.4, reversals=8, most=30)
    flawless = Participant(Mirror(size=2), categories="xy").run(staircase)
    assert flawless.capped("it") and np.isnan(flawless.threshold("it"))


def test_a_phase_changes_the_rules_only_while_it_lasts():
    still = {"feedforward.rate": 0.0, "feedforward.loser_rate": 0.0}
    phases = Train("still", SHAPES, cycles=2, rules=still), Train("usual", SHAPES, cycles=2)
    participant = learner().run(*phases)
    initial, after, end = (participant.weights("feedforward", n) for n in participant.history)
    assert np.array_equal(initial, after) and not np.array_equal(after, end)


def test_a_phase_can_bound_a_rule_that_has_no_bounds():
    size, bounds = SHAPES[0].shape[0], {"recurrent.low": -0.001, "recurrent.high": 0.002}
    phases = Train("free", SHAPES, cycles=3), Train("bounded", SHAPES, cycles=1, rules=bounds)
    participant = Participant(Bipolar(rows=size, cols=size)).run(*phases)
    free, bounded = (participant.weights("recurrent", each.name) for each in phases)
    assert free.max() > 0.002 and (bounded.min(), bounded.max()) == (-0.001, 0.002)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_orders_are_balanced(count):
    orders = balanced_orders({name: Test(name, SHAPES) for name in "abcd"[:count]}).schedules
    names = [[phase.name for phase in each] for each in orders.values()]
    places = Counter(each for order in names for each in enumerate(order))
    pairs = Counter(each for order in names for each in pairwise(order))
    assert len(places) == count**2 and len(pairs) == count * (count - 1)
    assert len(set(places.values())) == len(set(pairs.values())) == 1


def mixed_study():
    def make(level, label, rng):
        return gabor(16, 45 * (label == "x"), contrast=level)

    total = Track("total", lambda participant: participant.weights("output").sum(), every=4)
    blocks = {
        "learn": Train(
            "learn", SHAPES, categories=LABELS, cycles=3, until=Correct(6), track=[total]
        ),
        "look": Habituate("look", SHAPES[:1]),
    }
    protocol = Protocol("mixed", LEARNER.changed({"lapse": 0.3, "retinal_noise": 0.02}))
    stairs = Staircase("stairs", make, "xy", most=40, reversals=6)
    protocol.condition("main", balanced_orders(blocks, after=[stairs]))
    return protocol


def test_designs_reach_the_tables_and_resume_exactly(tmp_path):
    options = QUIETLY | {"settings": {"output.rate": stats.uniform(0.2, 0.3)}}
    whole = run(mixed_study(), tmp_path / "whole", participants=6, **options)
    for count in (1, 6):
        run(mixed_study(), tmp_path / "parts", participants=count, **options).close()
    assert xr.load_dataset(whole.files["main"]).equals(xr.load_dataset(tmp_path / "parts/main.nc"))

    people, trials = whole.participants, whole.trials
    assert list(people["group"]) == ["learn, look", "look, learn"] * 3
    assert people["output.rate"].between(0.2, 0.5).all() and people["output.rate"].is_unique
    assert list(trials.groupby("participant")["phase"].first()) == ["learn", "look"] * 3
    measures = whole.measures.pivot(index="participant", columns="measure", values="value")
    learning = trials.query("phase == 'learn'").groupby("participant")
    assert list(measures["learn: trials"]) == list(learning.size())
    assert list(measures["learn: reached the cap"]) == [
        g["correct"][-6:].sum() < 6 for _, g in learning
    ]
    capped = people["capped"].fillna("").str.contains("learn")
    assert list(capped) == list(measures["learn: reached the cap"]) and capped.any()
    assert list(measures["look: looks"]) == list(
        trials.groupby("participant")["looking_time"].count()
    )
    assert trials.query("phase == 'stairs'")[["level", "response_time"]].notna().all(axis=None)
    assert trials["p_correct"].dropna().between(0.149, 0.851).all()
    page = whole.report.read_text("utf-8")
    assert 'alt="looking"' in page and 'alt="thresholds"' in page and "is missing" not in page


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Train("it", SHAPES, until=Correct(3)), "needs categories"),
        (lambda: Correct(0), "from 1 up"),
        (lambda: Correct(9, of=8), "9 of 8"),
        (lambda: Preference("it", SHAPES), "two stimuli"),
        (lambda: Habituate("it", SHAPES, criterion=50), "criterion"),
        (lambda: Staircase("it", bright_or_dark, "xy", step=0.1), "step above 1"),
        (lambda: learner().run(Test("it", SHAPES, rules={"eta": 0})), "rules only"),
        (lambda: Groups([]), "by name"),
    ],
)
def test_bad_designs_are_explained(make, message):
    with pytest.raises(ProtocolError, match=message):
        make()


@pytest.mark.usefixtures("no_figures")
def test_each_subject_gets_a_participant_and_their_own_trials(perceptlab):
    assert perceptlab("run", INPUTS / "two-subjects.csv", "--jobs", 1, "--out", "out").status == 0
    trials = Results("out").trials
    assert list(trials["participant"]) == [0, 0, 0, 1, 1]
    assert list(trials["subject"] + trials["stimulus"].str[-1]) == [
        "s1a",
        "s1b",
        "s1a",
        "s2b",
        "s2a",
    ]
    assert list(trials["response"]) == ["right", "right", "left", "left", "left"]


@pytest.mark.usefixtures("no_figures")
def test_people_may_differ_in_their_phases(perceptlab):
    shutil.copytree(INPUTS, "images"), Path("data").mkdir()
    Path("data/a.csv").write_text("cue,img,key,phase\nB,images/A.png,x,one\nB,images/C.png,y,two\n")
    Path("data/b.csv").write_text("img,key,phase,learn\nimages/C.png,y,two,no\n")
    ran = perceptlab("run", "data", "--column", "category=key", "--jobs", 1, "--out", "out")
    assert "'img' as the stimulus" in ran.err and "as the stimulus" in Results(
        "out"
    ).report.read_text("utf-8")
    rows = Results("out").trials[["subject", "phase", "category", "learn"]].to_numpy().tolist()
    assert rows == [["a", "one", "x", 1], ["a", "two", "y", 1], ["b", "two", "y", 0]]


def test_colours_are_learned_and_stored(tmp_path):
    results = run(INPUTS / "colours.csv", tmp_path, participants=2, **QUIETLY)
    assert results.trials.query("trial >= 20")["correct"].mean() > 0.9
    red = results.first["image"].sel(stimulus="red", row=8, col=8).values
    np.testing.assert_allclose(red, [0.22, 1, 1], atol=0.02)
    assert "is missing" not in results.report.read_text("utf-8")
    assert (
        run(INPUTS / "colours.csv", tmp_path, participants=3, **QUIETLY).first.sizes["channel"] == 3
    )


def test_a_scripts_images_are_one_set(tmp_path):
    protocol = Protocol("set", LEARNER, stimuli=INPUTS)
    protocol.condition(
        "main", lambda setup: [Test("it", [setup.image("red"), setup.image("blue")])]
    )
    red, blue = run(protocol, tmp_path, participants=1, **QUIETLY).first["image"].values
    assert red[8, 8, 0] < 0.3 < blue[8, 8, 0]


def test_a_drawing_is_one_stimulus_whether_or_not_colours_are_shown_beside_it(tmp_path):
    drawing = Stimulus("same", np.eye(15))
    colour = Stimulus("same", np.eye(15)[..., None] * [1, 0, 0])

    def shown(rng):
        return [drawing, colour if rng.random() < 0.5 else drawing]

    protocol = Protocol("mixed", Perceptual(channels=3))
    protocol.condition("main", [Test("test", shown)])
    data = run(protocol, tmp_path, participants=8, **QUIETLY).first
    assert data.sizes["stimulus"] == 2
