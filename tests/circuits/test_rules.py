"""Each textbook rule against the behaviour that it is known for."""

import brian2
import numpy as np
import pytest

from perceptlab.circuits import (
    BCM,
    CircuitError,
    Covariance,
    Hebb,
    Learner,
    Oja,
    PairSTDP,
    Perceptual,
    Rate,
    Spiking,
    Transmission,
    TripletSTDP,
    in_order,
)
from perceptlab.circuits.engine import simulator_for
from perceptlab.circuits.scope import fresh_brian2


def driven(rule, inputs, target, transmission=None, first=0.3, **events):
    """The weights onto one neuron after one step per row of `inputs` (and of `target`)."""
    with fresh_brian2(1e-3):
        groups = []
        for name, given in (("source", inputs), ("cell", target)):
            size = inputs.shape[1] if name == "source" else 1
            groups.append(brian2.NeuronGroup(size, "x : 1\na : 1", name=name, **events))
            if given is not None:
                table = brian2.TimedArray(given.reshape(-1, size) * 1.0, brian2.ms, name=f"{name}s")
                groups[-1].namespace = {"table": table}
            groups[-1].run_regularly("a = x" if given is None else "a = table(t, i)")
        synapses = rule.synapses(*groups, transmission or Transmission(), "input")
        synapses.w = first
        in_order(groups[0], synapses, groups[1])
        simulator_for(brian2.Network(groups, synapses)).run(len(inputs) * brian2.ms)
        return np.array(synapses.w)


LINEAR = Transmission("x_post = w * a_pre : 1 (summed)")


def test_oja_finds_the_first_principal_component():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(20_000, 4)) @ rng.normal(size=(4, 4)) / 3
    component = np.linalg.eigh(np.cov(inputs.T))[1][:, -1]
    w = driven(Oja(rate=0.002, low=None, high=None), inputs, None, LINEAR)
    assert abs(w @ component) == pytest.approx(1, abs=0.02)
    assert np.linalg.norm(w) == pytest.approx(1, abs=0.02)


def test_bcm_becomes_selective():
    patterns, rng = np.eye(4) * 0.8 + 0.1, np.random.default_rng(1)
    inputs, first = patterns[rng.integers(4, size=60_000)], np.array([0.3, 0.32, 0.29, 0.31])
    w = driven(BCM(rate=0.005, window=50, low=None, high=None), inputs, None, LINEAR, first)
    *others, best = np.sort(patterns @ w)
    assert best == pytest.approx(1, abs=0.2)  # the target, over a pattern's frequency
    assert np.abs(others).max() < 0.05


def test_covariance_follows_the_sign_of_the_covariance():
    rng = np.random.default_rng(2)
    target, other = rng.random((2, 4000)) < 0.5
    inputs = np.column_stack([target, ~target, other, np.ones(4000)])
    w = driven(Covariance(rate=0.001, low=None, high=None), inputs, target, first=0)
    np.testing.assert_allclose(w, [1, -1, 0, 0], atol=0.1)


def paired(rule, lags, period=1000, pairs=1):
    """The change of one synapse per lag (ms by which the output follows the input)."""
    inputs, target = np.zeros((200 + period * pairs, len(lags))), np.zeros(200 + period * pairs)
    for time in 100 + period * np.arange(pairs):
        target[time], inputs[time - np.array(lags), range(len(lags))] = 1, 1
    return driven(rule, inputs, target, first=0.5, threshold="a > 0") - 0.5


def test_pair_stdp_gives_its_window(target):
    lags = np.array([-40, -10, 10, 40])
    window = np.where(lags > 0, 0.01, -0.0105) * np.exp(-np.abs(lags) / 20)
    np.testing.assert_allclose(paired(PairSTDP(), lags), window, rtol=1e-9)


def test_spikes_in_one_step_count_as_input_first(target):
    assert paired(PairSTDP(), [0]) == pytest.approx([0.01])


def test_triplet_stdp_depends_on_the_pairing_rate():
    slow, fast = (paired(TripletSTDP(), [-10, 10], period, 20) for period in (1000, 20))
    assert slow[0] < -0.05 and abs(slow[1]) < 1e-3
    assert (fast > 0.05).all()


@pytest.mark.parametrize(
    ("circuit", "reason"),
    [
        (Perceptual(horizontal=PairSTDP()), "acts on spikes"),
        (Perceptual(feedforward=TripletSTDP()).under(dynamics=Rate()), "acts on spikes"),
        (Perceptual(horizontal=Hebb(low=-1)).under(dynamics=Spiking()), "Dale's law"),
    ],
)
def test_a_rule_that_does_not_fit_is_refused(circuit, reason):
    with pytest.raises(CircuitError, match=reason):
        Learner(circuit, {})


def test_printing_a_rule_shows_its_equation():
    assert "rate=0.2" in str(Oja(rate=0.2)) and Oja.equation in str(Oja())


def test_a_subclass_does_not_inherit_the_promise_to_stay_pruned():
    class Rebound(Hebb):
        equation = "dw = rate * (a_post - 0.5)"

    silent, target = np.zeros((3, 1)), np.array([0.0, 1, 1])
    assert Hebb.prunes and driven(Rebound(), silent, target, first=0) == pytest.approx([0.05])
