"""The circuit of parts and wholes."""

from itertools import product

import numpy as np
import pytest
from benchmarks.fitting import looped, wholes_loop

from perceptlab.circuits import CircuitError, Learner, Manipulation
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols.paradigms.benchmarks import featured
from perceptlab.stimuli import gabor, with_noise

RNG = np.random.default_rng(3)
FOUR = np.array([featured("".join(each), 16).pixels for each in product("01", repeat=4)])
BITS = np.array([*product((0, 1), repeat=4)])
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


def accuracy(name, passes=30, manipulation=None, **values):
    images, labels, often = TABLES[name]
    rng, one_pass = np.random.default_rng(0), np.arange(len(images)).repeat(often)
    order = np.concatenate([rng.permutation(one_pass) for _ in range(passes)])
    learner = Learner(Wholes(size=16, wholes=64, outputs=4, **values), {}).begin(rng, manipulation)
    learner.train(images, order, np.eye(4)[labels])
    assert not learner.fault()
    return (learner.test(images)["choice"].values == labels).mean(), learner.weights


@pytest.mark.parametrize("name", TABLES)
def test_its_defaults_learn_any_consistent_table(name):
    assert accuracy(name)[0] == 1


@pytest.mark.parametrize("cut", ["feedforward", "memory", "output"])
def test_it_needs_its_parts_and_wholes(cut):
    assert accuracy("parity", manipulation=Manipulation(cut=cut))[0] <= 0.7


def test_narrowing_separates_pictures_that_are_much_alike():
    assert accuracy("tilts", passes=8, separation=0)[0] < accuracy("tilts", passes=8)[0] == 1


def test_it_recruits_what_it_needs_and_attends_to_what_matters():
    weights = accuracy("xor")[1]
    assert weights["known_wholes"].sum() == 4
    assert weights["known_units"].reshape(4, -1).sum(axis=1).tolist() == [2, 2, 1, 1]
    assert weights["attention_fields"][:2].min() > 2 * weights["attention_fields"][2:].max()
    assert np.ptp(accuracy("xor", attention_rate=0)[1]["attention_fields"]) == 0


def test_a_picture_recruits_one_whole_though_parts_come_later():
    assert accuracy("arbitrary", passes=3, blur=2)[1]["known_wholes"].sum() == 60


def test_against_an_independent_loop(target):
    rng = np.random.default_rng(1)
    circuit = Wholes(size=6, field=3, units=5, wholes=7, outputs=3, blur=0.5, rate=0.9)
    circuit = circuit.changed({"sensitivity": 1.5, "separation": 1})
    images, order = rng.random((12, 6, 6)) < 0.3, rng.integers(12, size=30)
    learn, teachers = rng.random(30) < 0.8, np.eye(4)[rng.integers(4, size=12), :3].copy()
    inputs = circuit.encode(circuit.seen(images, None))[order]
    expected = looped(circuit, inputs, learn, teachers[order], wholes_loop.py_func)
    given = images, order, learn, teachers
    tested = Learner(circuit, {}).present(*given)["out"].values
    np.testing.assert_allclose(tested, expected, atol=1e-5)
    assert np.ptp(expected) > 0.3


def test_fields_follow_the_size():
    assert [Wholes(size=size).retina.field for size in (15, 16, 25, 32, 50)] == [5, 8, 5, 8, 10]
    with pytest.raises(CircuitError, match="do not tile"):
        Wholes(size=16, field=5)
