"""The circuit of parts and chunks."""

from itertools import product

import numpy as np
import pytest

from perceptlab.circuits import Manipulation
from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols import Participant, Test, Train, TrialList
from perceptlab.stimuli import Stimulus, blank, text


def featured(bits):
    """In each field, a level bar for 0 and an upright one for 1."""
    bar, fields = np.pad(np.ones((2, 6)), [(3, 3), (1, 1)]), np.zeros((4, 8, 8))
    fields[: len(bits)] = [bar.T if bit == "1" else bar for bit in bits]
    return Stimulus(bits, np.block([[*fields[:2]], [*fields[2:]]]) > 0)


SMALL = Chunks(size=16)
LABELS = [*"01234567"]  # for all tables, so that they share one build
BITS = ["".join(bits) for bits in product("01", repeat=3)]
BARS = [featured(bits) for bits in BITS]
FAINT = [Stimulus(bar.name, 0.1 * bar.pixels) for bar in BARS]
DOTS = [Stimulus(str(at), np.arange(256).reshape(16, 16) == at) for at in (51, 59, 179, 187)]
TABLES = {
    "xor": (BARS[::2], "0110"),
    "parity": (BARS, [str(bits.count("1") % 2) for bits in BITS]),
    "eight characters": ([*map(text, "马牛羊鸟鱼虫犬猫")], LABELS),
    "letters that are much alike": ([*map(text, "EFPRBOQC")], LABELS),
    "faint": (FAINT, LABELS),
    "a dot in four places": (DOTS, "0123"),
}


def taught(name, circuit=SMALL, **how):
    stimuli, labels = TABLES[name]
    training = Train("learning", stimuli, categories=[*labels], cycles=30, **how)
    return Participant(circuit, categories=LABELS).run(training)


def accuracy(participant, name, **how):
    stimuli, labels = TABLES[name]
    participant.run(Test("test", stimuli, categories=[*labels], **how))
    return np.mean([trial.correct for trial in participant.trials("test")])


@pytest.mark.parametrize("name", TABLES)
def test_its_defaults_learn_a_table(name):
    assert accuracy(taught(name), name) == 1


def test_xor_needs_chunks_that_can_change():
    assert accuracy(taught("xor", SMALL.changed({"frozen": True})), "xor") < 1
    assert accuracy(taught("xor"), "xor", manipulation=Manipulation(silence=1)) == 0


def test_freezing_keeps_the_features_that_there_are():
    participant = taught("xor").changed({"frozen": True})
    participant.run(Train("reversal", BARS[::2], categories=[*"1001"], cycles=30))
    before, after = (
        SMALL.features(participant.history[n].weights) for n in ("learning", "reversal")
    )
    assert len(before) >= 3
    assert all((old.picture == new.picture).all() for old, new in zip(before, after, strict=False))
    assert [trial.choice for trial in participant.probe(BARS[::2])] == [*"1001"]


def test_a_feature_is_what_its_lessons_had_in_common():
    participant = Participant(SMALL, categories=LABELS)
    participant.present(blank(16), "1")
    for bits in ("00", "01", "00", "01"):
        participant.present(featured(bits), "0")
    (feature,) = SMALL.features(participant.learner.weights)
    assert (feature.made, feature.wins) == (2, 4)
    assert (feature.picture == featured("0").pixels).all()


def test_a_lesson_answers_as_a_test_before_it_would():
    participant = Participant(SMALL, categories=LABELS)
    for letter, label in [*zip("EFPR", LABELS, strict=False)] * 5:
        (probe,) = participant.probe([text(letter)])
        assert (participant.present(text(letter), label)["out"] == probe["out"]).all()
    assert probe["out"].any()


def test_it_compares_chunks_once_it_has_them():
    one, moved, other = BARS[0], BARS[0].moved(right=1), BARS[-1]
    novice, expert = Participant(SMALL, categories=LABELS), taught("faint")
    for participant in (novice, expert):
        assert participant.compare(one, one).choice == "same"
        assert participant.compare(one, other).probabilities["different"] > 0.95
    assert expert.compare(one, moved)["difference"] < novice.compare(one, moved)["difference"] / 2


def test_stock_brian2_learns_the_same(monkeypatch):
    circuit = Chunks(size=14, slack=1, parts=6, chunks=4, span=2)
    stimuli = [Stimulus(letter, text(letter).pixels[1:-1, 1:-1]) for letter in "EFEFHE"]
    lessons, weights = TrialList("learning", stimuli, categories=[*"ababba"]), []
    for target in ("compiled", "numpy"):
        monkeypatch.setenv("PERCEPTLAB_TARGET", target)
        weights.append(Participant(circuit, categories="ab").run(lessons).learner.weights)
    assert weights[0]["w_output"].any()
    for name, values in weights[0].items():
        assert np.allclose(values, weights[1][name]), name


def test_the_values_that_a_fit_frees_take_effect_in_one_build():
    usual = taught("xor")
    for name, (low, _) in Chunks.free.items():
        other = taught("xor", SMALL.changed({name: low}))
        assert other.learner.machine is usual.learner.machine
        assert not np.allclose(other.weights("output"), usual.weights("output"))
