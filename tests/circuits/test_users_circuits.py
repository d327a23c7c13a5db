"""What holds for the built-in circuits holds however a user writes theirs."""

import numpy as np
import pytest
from brian2 import NeuronGroup, SpikeMonitor, Synapses, defaultclock, linked_var, ms

from perceptlab.circuits import (
    Classifier,
    Delta,
    Learner,
    Manipulation,
    Perceptual,
    Period,
    Rule,
    Wiring,
    connect_blocks,
    in_order,
    only_while,
)
from perceptlab.circuits.extensions import Search
from perceptlab.circuits.running.machine import machine_for

IMAGES, TEACHERS = np.eye(4, dtype=bool)[:2].reshape(2, 2, 2), np.eye(2)
ORDER = np.array([0, 1] * 3)


class Plain(Classifier):
    size: int = 2
    outputs: int = 2
    flag: str = ""
    route: str = ""

    def build(self):
        defaultclock.dt = 1 * ms
        retina = NeuronGroup(4, f"x : 1 {self.flag}")
        model = f"bias : 1\ndrive : 1\nout : 1\nteacher : 1 {self.flag}\nalive : 1 {self.flag}"
        cells = NeuronGroup(2, model)
        cells.alive = 1
        synapses = Synapses(retina, cells, "w : 1\ndrive_post = w * x_pre : 1 (summed)")
        connect_blocks(synapses, 1)
        answering = cells.run_regularly("out = alive * (drive + 9 * teacher)")
        only_while("learning", synapses.run_regularly("w += x_pre * teacher_post", when="end"))
        in_order(synapses, answering)
        return Wiring(
            [retina, cells, synapses, *self.meddlers(cells, synapses)],
            stimulus=retina.x,
            teacher=cells.teacher,
            responses={"out": cells.out},
            learned=[synapses.w, cells.bias],
        )

    def meddlers(self, cells, synapses):
        """Objects that change a learned variable all the time, under another name."""
        if not self.route:
            return []
        if self.route in ("link", "reset"):
            reset = "u += 1" if self.route == "reset" else None
            other = NeuronGroup(2, "u : 1 (linked)", threshold="True", reset=reset)
            other.u = linked_var(cells, "bias")
            return [other] if reset else [other, other.run_regularly("u += 1")]
        other = NeuronGroup(8, "", threshold="True")
        code = {"on_pre": "w_post += 1"}
        if self.route == "sum":
            code = {"model": "w_post = 7 : 1 (summed)"}
        onto = Synapses(other, synapses, **code)
        onto.connect(j="i")
        return [other, onto]


@pytest.mark.parametrize("flag", ["", "(constant)"])
def test_constant_inputs_return_to_rest(flag, target):
    learner = Learner(Plain(flag=flag), {})
    learner.train(IMAGES, ORDER, TEACHERS)
    np.testing.assert_array_equal(learner.test(IMAGES)["out"].values, 3 * np.eye(2))
    learner.begin(np.random.default_rng(0), Manipulation(silence=1))
    assert not learner.test(IMAGES)["out"].values.any()
    learner.begin(np.random.default_rng(0))
    np.testing.assert_array_equal(learner.test(IMAGES)["out"].values, 3 * np.eye(2))


@pytest.mark.parametrize("route", ["link", "reset", "spike", "sum"])
def test_tests_leave_no_trace_by_any_route(route, target):
    def total(weights):
        return sum(values.sum() for values in weights.values())

    tested, spared = (Learner(Plain(route=route), {}) for _ in range(2))
    tested.test(IMAGES)
    for learner in (tested, spared):
        learner.train(IMAGES, ORDER[:1])
    assert total(tested.weights) == total(spared.weights) > 0


def test_a_monitor_that_is_learned_does_not_count_tests():
    class Counting(Classifier):
        size: int = 2

        def build(self):
            cells = NeuronGroup(4, "x : 1", threshold="x > 0")
            spikes = SpikeMonitor(cells, record=False)
            return Wiring([cells, spikes], stimulus=cells.x, responses={}, learned=[spikes.count])

    learner = Learner(Counting(), {})
    learner.present(IMAGES, ORDER, np.ones(6, bool))
    assert learner.weights["count_spikes"].tolist() == [3, 3, 0, 0]


def test_a_switch_may_have_learning_in_its_name():
    cells = NeuronGroup(1, "x : 1\nslow_learning : 1 (shared)\nlearning_rate : 1 (shared)")
    training = [Period(on="slow_learning learning learning_rate")]
    wiring = Wiring([cells], stimulus=cells.x, responses={}, training=training)
    assert wiring.testing[0].switches == ["slow_learning", "learning_rate"]


@pytest.mark.parametrize("projection", ["feedforward", "horizontal", "output"])
def test_the_search_circuit_is_wired_as_asked(projection):
    whole = Search(size=8, field=4, outputs=2)
    sparse = whole.changed({f"{projection}_synapses.density": 0.1})
    counts = [len(machine_for(circuit).wiring[projection]) for circuit in (sparse, whole)]
    assert 0 < counts[0] < 0.25 * counts[1]


def test_outputs_that_learn_by_the_delta_rule_feed_back_in_a_search():
    def latency(feedback):
        circuit = Search(size=2, field=2, outputs=2, output=Delta(), spread=0, feedback=feedback)
        learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
        learner.train(IMAGES, ORDER, TEACHERS)
        return learner.test(IMAGES)["latency"].values.min(axis=(1, 2))

    assert (latency(0.5) < latency(0)).all()


class Renamed(Perceptual):
    pass


class Fading(Rule):
    equation = "dw = -fading * w"
    namespace = {"fading": 0.5}


def test_a_subclass_without_code_shares_its_build():
    assert machine_for(Renamed(eta=0.3)) is machine_for(Renamed(eta=0.4))
    assert machine_for(Renamed()).answers_as_it_learns


GAIN = 1


class ReadsAGlobal(Perceptual):
    def additions(self, retina, units):
        extra = NeuronGroup(1, "v : 1", name="extra")
        extra.v = GAIN
        return [extra]


def test_a_build_is_not_shared_once_what_it_read_has_changed(monkeypatch):
    assert machine_for(ReadsAGlobal()).wiring["extra"].v[0] == 1
    monkeypatch.setitem(globals(), "GAIN", 2)
    assert machine_for(ReadsAGlobal()).wiring["extra"].v[0] == 2
    first = machine_for(Perceptual(feedforward=Fading()))
    assert machine_for(Perceptual(feedforward=Fading(), eta=0.2)) is first
    monkeypatch.setitem(Fading.namespace, "fading", 0.1)
    assert machine_for(Perceptual(feedforward=Fading())) is not first
