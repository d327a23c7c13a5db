import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from perceptlab.circuits import Attractor, Learner, Manipulation, Perceptual
from perceptlab.circuits.retina import Retina

seeds, rates = st.integers(0, 2**32), st.floats(0, 1)


def pictures(*shape):
    return arrays(bool, (3, *shape))


def trained(circuit, images, seed, teachers=None):
    rng = np.random.default_rng(seed)
    learner = Learner(circuit, circuit.initial_weights(rng))
    learner.train(images, rng.integers(len(images), size=60), teachers)
    return learner


@given(pictures(15, 15), seeds, st.sampled_from(["literal", "completed", "gated"]), st.booleans())
def test_each_lit_cluster_has_one_winner(images, seed, reading, tied):
    circuit = Perceptual().under(reading).changed({"initial_low": 1} if tied else {})
    active = trained(circuit, images, seed).test(images)["active"].values
    lit = circuit.retina.fragments(images).any(axis=2)
    np.testing.assert_array_equal(active.sum(axis=2), lit | (reading == "literal"))


@given(pictures(16, 16), seeds, rates, rates, st.booleans())
def test_perceptual_weights_stay_bounded_and_symmetric(images, seed, rate, decay, gated):
    rules = {
        f"{p}.{n}": v
        for p in ("horizontal", "output")
        for n, v in (("rate", rate), ("decay", decay), ("gated", gated))
    }
    circuit = Perceptual(size=16, field=8, units=4, outputs=2).changed(rules)
    w, h, v = trained(circuit, images, seed, np.eye(2)[[0, 1, 1]]).weights.values()
    assert 0 <= w.min() <= w.max() <= 1 and 0 <= h.min() <= h.max() <= 1 and v.min() >= -1
    np.testing.assert_array_equal(h, h.T)
    assert not h[np.kron(np.eye(4), np.ones((4, 4))) > 0].any()


@given(pictures(2, 4), seeds, rates, st.floats(0, 0.1))
def test_attractor_weights_stay_bounded_and_symmetric(images, seed, rate, decay):
    circuit = Attractor(rows=2, cols=4).changed({"recurrent.rate": rate, "recurrent.decay": decay})
    w = trained(circuit, images, seed).weights["w_recurrent"]
    assert 0 <= w.min() <= w.max() <= 1 and not w.diagonal().any()
    np.testing.assert_array_equal(w, w.T)


@given(st.data(), seeds, st.sampled_from([Perceptual(), Attractor(rows=2, cols=4)]))
def test_tests_leave_the_weights_alone(data, seed, circuit):
    learner = trained(circuit, data.draw(pictures(*circuit.shape)), seed)
    before = learner.weights
    learner.begin(np.random.default_rng(seed), Manipulation(noise=0.5))
    learner.test(data.draw(pictures(*circuit.shape)))
    for name, weights in learner.weights.items():
        np.testing.assert_array_equal(weights, before[name])


@given(arrays(bool, (9, 9)), st.sampled_from([(3, 3), (5, 2), (9, 9), (4, 1)]))
def test_fragments_make_up_the_picture(image, fields):
    retina = Retina(9, *fields)
    np.testing.assert_array_equal(retina.picture(retina.fragments(image)), image)
