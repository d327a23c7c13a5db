"""Both circuits against the independent NumPy loops."""

from functools import reduce

import numpy as np
import pytest
from brian2 import ms

import reference
from perceptlab.circuits import Attractor, Learner, Perceptual
from perceptlab.circuits.extensions import Bipolar, Hopfield, Storkey
from perceptlab.stimuli import paper_set, read_folder, text

EXACT = {"rtol": 0, "atol": 1e-9}


def pixels(stimuli):
    return np.array([each.pixels for each in stimuli])


@pytest.mark.parametrize("reading", reference.READINGS)
def test_unsupervised_learning(reading, target):
    images, rng = pixels(read_folder(paper_set("infant") / "pretraining")), np.random.default_rng(1)
    circuit = Perceptual().under(reading)
    weights = circuit.initial_weights(rng)
    # Under `literal`, units end up nearly tied, and rounding may then pick another winner.
    trials = 150 if reading == "literal" else {"compiled": 5000, "numpy": 1000}[target]
    order = rng.integers(len(images), size=trials)
    learner = Learner(circuit, weights)
    learner.train(images, order)
    model = reference.PerceptualReference(weights["w_feedforward"], reading=reading)
    for shown in order:
        model.learn(reference.fragments(images[shown], 5))

    assert model.h.any()
    np.testing.assert_allclose(learner.weights["w_feedforward"], model.w, **EXACT)
    np.testing.assert_allclose(learner.weights["w_horizontal"], model.h, **EXACT)
    winners = [model.winners(reference.fragments(image, 5)) for image in images]
    np.testing.assert_array_equal(learner.test(images)["active"].values, winners)


@pytest.mark.parametrize("reading", reference.READINGS)
def test_supervised_learning(reading, target):
    images, rng = pixels(read_folder(paper_set("categories"))[:4]), np.random.default_rng(2)
    circuit = Perceptual(size=16, field=8, units=4, outputs=2).under(reading)
    weights, teachers = circuit.initial_weights(rng), np.eye(2)[[0, 0, 1, 1]]
    order = rng.integers(4, size=200)
    learner = Learner(circuit, weights)
    learner.train(images, order, teachers)
    model = reference.PerceptualReference(weights["w_feedforward"], 2, reading)
    for shown in order:
        model.learn(reference.fragments(images[shown], 8), teachers[shown])

    for name, expected in (("feedforward", model.w), ("horizontal", model.h), ("output", model.v)):
        np.testing.assert_allclose(learner.weights[f"w_{name}"], expected, **EXACT)
    outputs = [model.outputs(reference.fragments(image, 8)) for image in images]
    np.testing.assert_allclose(learner.test(images)["out"].values, outputs, **EXACT)


def test_outputs_rest_without_a_teacher():
    circuit, rng = Perceptual(size=16, field=8, units=4, outputs=2), np.random.default_rng(3)
    learner = Learner(circuit, circuit.initial_weights(rng))
    learner.train(rng.random((3, 16, 16)) < 0.2, np.arange(3))
    assert learner.weights["w_horizontal"].any()
    assert not learner.weights["w_output"].any()


@pytest.mark.parametrize("theta", [30, None])
def test_concept_learning_and_recall(theta, target):
    images, rng = pixels(text(colour + "马") for colour in "白黑红黄灰棕"), np.random.default_rng(4)
    circuit = Attractor(theta=theta)
    weights, order = circuit.initial_weights(rng), rng.integers(6, size=150)
    learner, w = Learner(circuit, weights), weights["w_recurrent"]
    learner.train(images, order)
    for shown in order:
        w = reference.attractor_learn(w, images[shown])
    np.testing.assert_allclose(learner.weights["w_recurrent"], w, **EXACT)

    cues = images & (rng.random(images.shape) < np.linspace(0.2, 1, 6)[:, None, None])
    threshold = theta or 0.6 * w.sum(axis=1).max()
    expected = np.array([reference.attractor_recall(w, cue, threshold)[0] for cue in cues])
    assert 0 < expected.any(axis=(1, 2)).sum() < len(cues)
    np.testing.assert_array_equal(learner.test(cues)["recalled"].values, expected)


@pytest.mark.parametrize("updating", ["together", "one-at-a-time"])
def test_recall_with_arbitrary_weights(updating, target):
    rng, cycles = np.random.default_rng(5), 0
    circuit = Attractor(rows=2, cols=4, theta=0.9, updating=updating)
    for _ in range(40):
        w = np.triu(rng.random((8, 8)) < 0.2, 1) * 1.0
        learner = Learner(circuit, {"w_recurrent": w + w.T})
        cue = rng.random((2, 4)) < 0.3
        state, cycled = reference.attractor_recall(w + w.T, cue, 0.9, updating != "together")
        responses = learner.test(cue[None])
        np.testing.assert_array_equal(responses["recalled"].values[0], state)
        assert responses["cycled"].values[0] == cycled
        cycles += cycled
    assert (cycles > 0) == (updating == "together")


def test_nothing_is_recalled_without_weights():
    responses = Learner(Attractor(rows=2, cols=4), {}).test(np.ones((1, 2, 4), bool))
    assert not responses["recalled"].values.any()


@pytest.mark.parametrize("rule", [Hopfield(), Storkey()], ids=lambda each: each.kind())
def test_the_bipolar_attractor(rule, target):
    """With 35 neurons a weight's step is inexact, and Hopfield's inputs often tie."""
    rng, circuit = np.random.default_rng(2), Bipolar(rows=5, cols=7, recurrent=rule)
    samples, cues = rng.random((2, 40, 5, 7)) < 0.4
    learner = Learner(circuit, {})
    learner.train(samples, np.arange(12))
    learn = getattr(reference, f"{rule.kind()}_learn")
    w = reduce(learn, samples[:12], np.zeros((35, 35), int))
    scaled = w / 35 if rule.kind() == "hopfield" else w
    np.testing.assert_allclose(learner.weights["w_recurrent"], scaled, **EXACT)
    responses = learner.test(cues)
    recalled, cycled = zip(*(reference.bipolar_recall(w, cue) for cue in cues), strict=True)
    np.testing.assert_array_equal(responses["recalled"].values, recalled)
    np.testing.assert_array_equal(responses["cycled"].values, cycled)


class Turning(Hopfield):
    equation, every = "dw = -1.5 * w", 1 * ms


def test_a_bipolar_cue_feels_weights_that_change_as_it_settles(target):
    rng = np.random.default_rng(3)
    w, cues = rng.normal(size=(12, 12)) * (1 - np.eye(12)), rng.random((10, 3, 4)) < 0.5
    w += w.T
    learner = Learner(Bipolar(rows=3, cols=4, recurrent=Turning()), {"w_recurrent": w})
    expected = [reference.bipolar_recall(w, cue, lambda w: -0.5 * w)[0] for cue in cues]
    np.testing.assert_array_equal(learner.test(cues)["recalled"].values, expected)
