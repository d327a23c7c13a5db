"""Pasted rules and cells keep their meaning in a circuit, or are refused with the cause."""

from pathlib import Path

import numpy as np
import pytest
from brian2 import ms, mV, nS

from perceptlab.circuits import (
    Attractor,
    CircuitError,
    Connections,
    Cortical,
    Learner,
    Perceptual,
    Rate,
    SpikeRule,
    Spiking,
    checks,
)
from perceptlab.circuits.catalogue import by_name, defined_in
from perceptlab.circuits.pasting import adaptation
from perceptlab.circuits.pasting.replay import RuleReplay, cell_difference
from perceptlab.circuits.pasting.wording import rule_adaptations
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network

RULES = by_name(SpikeRule, defined_in(Path(__file__).with_name("pasted_rules.py")))
INK = np.ones((1, 5, 5), bool)


def rule(**attributes):
    return type("Own", (SpikeRule,), {"__module__": __name__, **attributes})()


def circuit_of(rule, dynamics=None, **settings):
    plain = Perceptual(size=5, units=2, feedforward=rule, **settings)
    return plain.under(dynamics=dynamics or Spiking())


def trained(circuit, trials=3):
    learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
    learner.train(INK, np.zeros(trials, int))
    return learner


def replayed(rule):
    return RuleReplay(checks.adaptation_of(rule, Spiking())).difference()


@pytest.mark.parametrize("name", RULES)
def test_a_published_kind_of_rule_does_what_its_text_does_in_stock_brian2(name):
    assert replayed(RULES[name]()) is None


@pytest.mark.parametrize(
    ("name", "method", "wrong", "what"),
    [
        ("depressing", "sent", lambda self, line: "w", "what was transmitted"),
        ("balancing", "_closing", lambda self, *_: ["w = clip(w, 0, 1)"], "what was transmitted"),
        ("calcium", "around", lambda self, step: f"{step}\nw = clip(w, 0.5, 1)", "differ in"),
    ],
)
def test_the_replay_finds_a_wrong_adaptation(monkeypatch, name, method, wrong, what):
    monkeypatch.setattr(adaptation.Adaptation, method, wrong)
    assert what in replayed(RULES[name]())


def test_the_replay_finds_a_dropped_line(monkeypatch):
    own = rule(on_post="rise_post += 0.01 * w; w += 0.1")
    adapted = checks.adaptation_of(own, Spiking(threshold_step=0.01))
    assert RuleReplay(adapted).difference() is None
    monkeypatch.setattr(adaptation.Adaptation, "_writing", lambda *_: "")
    assert "rise_post" in RuleReplay(adapted).difference()


def test_a_rule_may_read_what_brian2_itself_keeps_of_the_cells():
    on_pre = "g += w / N_pre; w -= 0.1 * int(not_refractory_post) * exp((lastspike_post - t) / ms)"
    assert replayed(rule(on_pre=on_pre)) is None


def test_a_moment_that_could_not_follow_the_clock_is_refused():
    stamping = rule(traces="last : 1", on_pre="last = t / ms", on_post="w += exp(last - t / ms)")
    with pytest.raises(CircuitError, match="Declare `last` in seconds"):
        trained(circuit_of(stamping))


def test_check_says_what_was_adapted():
    said = " ".join(rule_adaptations(checks.adaptation_of(RULES["voltage"](), Spiking())))
    for fact in ("`g_ampa_post += w_ampa * g_max`", "50. nS", "-70 mV at rest", "response window"):
        assert fact in said
    assert "kept between" not in said


def test_depression_weakens_what_reaches_the_cell_as_theory_says():
    def drive(use):
        learner = trained(circuit_of(RULES["depressing"](use=use)), 0)
        return learner.record(INK[0], ["units.drive.mean"])["units_drive_mean"].values[-150:].mean()

    def steady(use):
        return use / (1 + use * 200 * 0.2)  # at 200 Hz, and recovering in 0.2 s

    assert drive(0.5) / drive(0.05) == pytest.approx(steady(0.5) / steady(0.05), rel=0.1)


def test_a_summed_current_reaches_the_cell():
    learner = trained(circuit_of(RULES["flowing"]()), 0)
    drive = learner.record(INK[0], ["units.drive.mean"])["units_drive_mean"].values
    assert drive.max() > 3 * drive[-1] > 0


def test_only_the_rules_own_bounds_hold():
    def greatest(**given):
        return trained(circuit_of(RULES["balancing"](**given))).weights["w_feedforward"].max()

    assert greatest() > 2 and greatest(high=1.5) == 1.5
    cortical = circuit_of(RULES["balancing"](), Cortical())
    assert cortical.feedforward_synapses.homeostasis.high is None
    horizontal = Perceptual(horizontal=RULES["balancing"]()).under(dynamics=Spiking()).horizontal
    assert horizontal.low is horizontal.high is None


def test_two_rules_add_variables_to_one_cell_and_learn_only_in_lessons():
    wired = Connections(delay=1, delay_spread=2, ampa=0.1, nmda=0.1)
    both = dict(horizontal=RULES["calcium"](), feedforward_synapses=wired)
    circuit = circuit_of(RULES["nearest"](), output=RULES["voltage"](), outputs=2, **both)
    learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
    before = learner.weights
    learner.train(INK, np.zeros(3, int), np.array([[True, False]]))
    after = learner.weights
    assert after["feedforward_post_theta_units"].max() > 0.2
    assert all((before[name] != after[name]).any() for name in ("w_feedforward", "w_output"))
    learner.train(INK, np.zeros(3, int))  # without a category, the outputs do not learn
    assert np.array_equal(learner.weights["w_output"], after["w_output"])


def test_a_continuous_weight_moves_only_in_the_lesson_and_never_onto_its_own_cell():
    growing = rule(traces="dw/dt = 1 / second : 1 (clock-driven)", initial=dict(w=0.25))
    circuit = Attractor(rows=5, cols=5, recurrent=growing).under(dynamics=Spiking())
    weights = trained(circuit, 2).weights["w_recurrent"]
    np.testing.assert_allclose(weights, (0.25 + 2 * 0.05) * (1 - np.eye(25)))


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        (dict(on_post="rise_post += 0.01 * w"), r"`rise_post \+= 0.01 \* w`, but neither"),
        (dict(on_post="w += gain"), "has `gain`"),
        (dict(traces="s : 1", on_pre="g += s", on_post="s += 1"), "Name its weight"),
        (dict(traces="w : siemens", on_post="w += nS"), "Set `full_weight`"),
        (dict(on_pre="g_ampa += w; g_nmda += w"), "transmits = 'g_ampa'"),
        (dict(traces="q : volt", on_pre="g += w * q"), "Set `full_effect`"),
        (dict(traces="d : 1 (linked)", on_post="w += d"), "third group"),
        (dict(on_post="w += 1; v_post += 1*mV"), "none in volts"),
        (dict(on_pre="w += 1", delay=dict(late=1 * ms)), "Unknown pathway"),
        (dict(on_pre="w + 1"), "sets nothing"),
    ],
)
def test_what_cannot_have_its_effect_is_refused(attributes, reason):
    with pytest.raises(CircuitError, match=reason):
        checks.adaptation_of(rule(**attributes), Spiking())


def test_an_argument_that_we_do_not_take_is_named(tmp_path):
    file = tmp_path / "own.py"
    file.write_text("from perceptlab.circuits import *\nclass Own(SpikeRule):\n  model = 'w : 1'")
    with pytest.raises(CircuitError, match=r"sets `model`, which means nothing"):
        defined_in(file)
    with pytest.raises(CircuitError, match=r"Own sets `on_event`, which means nothing"):
        rule(on_event="burst")


def test_check_says_that_an_event_driven_weight_does_not_wait_for_the_lesson():
    fading = rule(traces="dw/dt = -w / second : 1 (event-driven)", on_post="w += 0.01")
    assert "all through" in " ".join(rule_adaptations(checks.adaptation_of(fading, Spiking())))


@pytest.mark.parametrize(("base", "state"), [(Spiking, "v"), (Rate, "r")])
def test_a_cell_may_not_share_a_parameter_with_the_circuit(base, state):
    class Own(base):
        neuron = f"d{state}/dt = (gain * current - {state}) / (10*ms) : 1"
        gain: float = 2

    with fresh_brian2(), pytest.raises(CircuitError, match="reads `gain`"):
        Own().assembly(2)


def test_a_rate_cells_parameter_leaves_the_circuits_constant_of_that_name_alone():
    class Sigmoid(Rate):
        neuron = "dr/dt = (tanh(steepness * current) - r) / (10*ms) : 1"
        steepness: float = 0.3

    with fresh_brian2(), never_in_a_users_network():
        units = Sigmoid().assembly(2).units
    assert (units.namespace["steepness"], units.namespace["steepness_cell"]) == (5, 0.3)
    assert "steepness_cell" in units.equations["r"].identifiers


def test_a_parameter_may_have_the_name_of_an_attribute():
    class Own(SpikeRule):
        on_pre = "g_post += w * weight * nS; w += 0.01"
        weight: float = 0.5

    adapted = checks.adaptation_of(Own(weight=0.25), Spiking())
    assert adapted.full_effect == 1 * nS and RuleReplay(adapted).difference() is None


class Moving(Spiking):
    """Platkiewicz and Brette (2011): a threshold follows the noisy voltage. The names are ours."""

    neuron = """
        dv/dt = (-55*mV - v + 8*mV * noise + drive) / (tau_input * ms) : volt
        dtheta/dt = (-55*mV + a * clip(v + 63*mV, 0*mV, inf*mV) - theta) / recovery : volt
        dnoise/dt = -noise / (5*ms) + sqrt(2 / (5*ms)) * xi : 1
        drive : volt (constant)"""
    threshold, reset, refractory, input = "v > theta", "v = gain", 5 * ms, "drive"
    namespace = dict(recovery=5 * ms, gain=-70 * mV)
    initial = dict(v=-70 * mV, theta=-55 * mV)
    a: float = 0.83
    tau_input: float = 5


def test_a_noisy_cell_with_a_moving_threshold_and_our_names_runs():
    found = Moving().response()
    assert found.problem is None and cell_difference(Moving()) is None
    assert found.capacitance == pytest.approx(5e-3, rel=0.1)  # its time constant, in seconds
    circuit = Perceptual(size=5, units=4).under(dynamics=Moving().changed({"a": 0.83}))
    assert trained(circuit).fault() is None
    units = circuit.to_brian2()["units"]
    assert units.namespace["tau_input"] == 25 * ms and units.namespace["gain_cell"] == -70 * mV


def test_the_replay_finds_a_cell_that_was_changed(monkeypatch):
    renamed = type(Moving().cell).renamed
    monkeypatch.setattr(
        type(Moving().cell), "renamed", lambda cell, names: renamed(cell, names | {"xi": "(0*xi)"})
    )
    assert "differ in" in cell_difference(Moving())


def test_a_line_to_a_cells_own_variable_is_not_taken_for_transmission():
    own = rule(on_pre="theta_post += w * mV")
    with pytest.raises(CircuitError, match="may pass a spike on"):
        checks.adaptation_of(own, Moving())
    adapted = checks.adaptation_of(rule(on_pre="theta_post += w * mV; g += w"), Moving())
    assert list(map(str, adapted.transmitted)) == ["g += w"]
    assert RuleReplay(adapted).difference() is None


def test_as_in_brian2_a_rule_sees_the_voltage_before_the_reset():
    learner = trained(circuit_of(rule(on_post="w = v_post")))
    assert learner.weights["w_feedforward"].max() > 1


def test_a_rate_cell_may_have_a_theta_of_its_own():
    class Sliding(Rate):
        neuron = """dr/dt = (clip(current - theta, 0, 1) - r) / (10*ms) : 1
            dtheta/dt = (r - theta) / second : 1"""

    for plain in (Perceptual(size=5), Attractor(rows=2, cols=2)):
        with fresh_brian2(), never_in_a_users_network():
            assert not plain.under(dynamics=Sliding()).build()["units"].theta_cell[:].any()
