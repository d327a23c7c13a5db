"""Rules on spikes, voltage, sums and reward, each against the behaviour that it is known for."""

import brian2
import numpy as np
import pytest
from brian2 import Hz, ms, second

from perceptlab.circuits import (
    InhibitorySTDP,
    Learner,
    PairSTDP,
    Perceptual,
    RewardSTDP,
    Rule,
    SoftSTDP,
    SpikeRule,
    Spiking,
    SymmetricSTDP,
    SynapticScaling,
    Transmission,
    VoltageSTDP,
)
from perceptlab.circuits.engine import simulator_for
from perceptlab.circuits.scope import fresh_brian2
from perceptlab.protocols import Participant, Train, TrialList
from perceptlab.stimuli import text

CELL = "a : 1\nsmoothed : 1\ndspike_trace/dt = -spike_trace / (20 * ms) : 1"


def after_spikes(rule, inputs, outputs, first=0.5, duration=300, **values):
    """Weights onto one cell. `inputs` has the spike times (ms) of each source."""
    with fresh_brian2(1e-3):
        groups = []
        for trains in (inputs, [outputs]):
            due = np.zeros((duration, len(trains)))
            for cell, times in enumerate(trains):
                due[list(times), cell] = 1
            how = {"threshold": "due(t, i) > 0", "reset": "spike_trace = 1", "method": "exact"}
            names = {"due": brian2.TimedArray(due, ms)}
            groups.append(brian2.NeuronGroup(len(trains), CELL, namespace=names, **how))
        synapses = rule.synapses(*groups, Transmission(on_pre="a_post += w"), "input")
        synapses.w = first
        synapses.set_states(values)
        simulator_for(brian2.Network(groups, synapses)).run(duration * ms)
        return np.array(synapses.w)


def test_voltage_decides_whether_an_input_loses():
    rest, low, high = (
        after_spikes(VoltageSTDP(), [[100]], [], smoothed_post=v)[0] for v in (0, 0.4, 0.8)
    )
    assert high < low < rest == 0.5
    hyperpolarised, depolarised = (
        after_spikes(VoltageSTDP(), [[100]], [105], smoothed_post=v)[0] for v in (0, 0.8)
    )
    assert depolarised > hyperpolarised == 0.5


@pytest.mark.parametrize("target", [5, 20])
def test_inhibitory_plasticity_brings_a_cell_to_its_target_rate(target):
    with fresh_brian2(1e-3, 0):
        pool = brian2.NeuronGroup(100, "a : 1", threshold="rand() < 20 * Hz * dt")
        model = "dv/dt = (3 - g - v) / (20 * ms) : 1\ndg/dt = -g / (10 * ms) : 1\na : 1"
        cell = brian2.NeuronGroup(1, model, threshold="v > 1", reset="v = 0", method="euler")
        inhibiting = Transmission(on_pre="g_post += 0.2 * w")
        synapses = InhibitorySTDP(target=target).synapses(pool, cell, inhibiting, "input")
        spikes = brian2.SpikeMonitor(cell)
        simulator_for(brian2.Network(pool, cell, synapses, spikes)).run(100 * second)
        assert (spikes.t < 1 * second).sum() > 50
        assert (spikes.t > 50 * second).sum() / 50 == pytest.approx(target, rel=0.2)


def test_scaling_reaches_its_sum_and_keeps_the_ratios():
    first = np.array([0.1, 0.2, 0.4])
    scaled = after_spikes(SynapticScaling(target=1.4, tau=200), [[]] * 3, [], first, 3000)
    np.testing.assert_allclose(scaled, 2 * first, rtol=1e-3)


def test_soft_stdp_seeks_the_trace_of_its_input():
    outputs = range(20, 3000, 20)
    inputs = [np.subtract(outputs, 10), []]
    learned = after_spikes(SoftSTDP(rate=0.1), inputs, outputs, duration=3000)
    np.testing.assert_allclose(learned, [np.exp(-0.5) / 0.8, 0], atol=1e-3)


def test_symmetric_stdp_ignores_the_order():
    before, later, lone = after_spikes(SymmetricSTDP(fading=0), [[197], [203], [20]], [200])
    assert before == pytest.approx(later) and before > 0.5 > lone


def test_pairing_only_counts_once_it_is_rewarded():
    rule = RewardSTDP(rate=0.001)
    marked = {r: after_spikes(rule, [[100], []], [105], reward=r) - 0.5 for r in (-1, 0, 1)}
    assert marked[1][0] == pytest.approx(-marked[-1][0]) and marked[1][0] > 0
    assert not marked[0].any() and marked[1][1] == 0


def test_stdp_from_a_brian2_script_works_as_written():
    class Pasted(SpikeRule):
        traces = """w : 1
            dApre/dt = -Apre / taupre : 1 (event-driven)
            dApost/dt = -Apost / taupost : 1 (event-driven)"""
        on_pre = """ge += w
            Apre += dApre
            w = clip(w + Apost, 0, gmax)"""
        on_post = "Apost += dApost; w = clip(w + Apre, 0, gmax)"
        namespace = dict(taupre=20 * ms, taupost=20 * ms, gmax=0.01, dApre=1e-4, dApost=-1.05e-4)
        full_weight = 0.01

    spikes = [[90], [110], [40, 160]], [100]
    np.testing.assert_allclose(after_spikes(Pasted(), *spikes), after_spikes(PairSTDP(), *spikes))


class Reinforced(Rule):
    equation = "dw = rate * reward * a_pre * a_post"
    rate: float = 0.1
    low: float | None = None


LETTERS, NAMES = [text(each) for each in "马牛羊"], ["horse", "ox", "sheep"]


def test_the_reward_follows_the_choice_that_was_made():
    circuit = Perceptual(size=16, field=8, output=Reinforced(), lapse=0.5)
    participant, outcomes = Participant(circuit, categories=NAMES), set()
    for letter, name in list(zip(LETTERS, NAMES, strict=True)) * 4:
        before = participant.weights("output")
        trial = participant.present(letter, name)
        change = np.sign((participant.weights("output") - before).sum(axis=1))
        assert list(change) == [(each == trial.choice) * (2 * trial.correct - 1) for each in NAMES]
        outcomes.add(trial.correct)
    assert outcomes == {True, False}


def test_categories_are_learned_from_reward_alone():
    def correct(rate):
        circuit = Perceptual(size=16, field=8, output=Reinforced(rate=rate))
        phases = [Train("first", LETTERS, categories=NAMES, cycles=30)]
        phases += [TrialList("then", LETTERS * 10, categories=NAMES * 10)]
        trials = Participant(circuit, categories=NAMES).run(*phases).trials("then")
        return np.mean([each.correct for each in trials])

    assert correct(0.1) == 1 and correct(0) < 0.7


def test_a_rule_may_run_all_the_time():
    class Counting(SpikeRule):
        on_pre = "dw = 1e-4"

    def counted(always):
        circuit = Perceptual(size=5, feedforward=Counting(always=always)).under(dynamics=Spiking())
        learner = Learner(circuit, {})
        learner.train(np.ones((1, 5, 5), bool), np.zeros(5, int))
        return learner.weights["w_feedforward"].mean() / 1e-4 / 5 / (200 * Hz)

    assert counted(False) / ms == pytest.approx(100, rel=0.1)  # the lesson
    assert counted(True) / ms == pytest.approx(200, rel=0.1)  # all the while that it is shown


def test_an_adaptive_threshold_quiets_a_busy_cell_and_outlasts_the_phase():
    def rate(step):
        circuit = Perceptual(size=5, units=1).under(dynamics=Spiking(threshold_step=step))
        learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
        learner.train(image := np.ones((1, 5, 5), bool), np.zeros(40, int))
        return learner.begin(np.random.default_rng(0)).test(image)["activity"].values.item()

    assert 0 < rate(0.02) < 0.8 * rate(0)


def test_tuned_defaults_give_way_to_the_users_values():
    tuned = PairSTDP.tuned["feedforward"]
    rule = Perceptual(feedforward=PairSTDP(offset=0.5)).under(dynamics=Spiking()).feedforward
    assert (rule.offset, rule.potentiation) == (0.5, tuned["potentiation"])
    assert rule.potentiation != PairSTDP().potentiation
