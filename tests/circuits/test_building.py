"""The built-in circuits against stock Brian2, and what is shared between builds."""

import subprocess
import sys

import brian2
import numpy as np
import pytest

from perceptlab.circuits import (
    Attractor,
    Learner,
    Manipulation,
    PairSTDP,
    Perceptual,
    Rate,
    Rule,
    Spiking,
    Wiring,
)
from perceptlab.circuits.checks import differs_from_brian2
from perceptlab.circuits.engine import find_compiler
from perceptlab.circuits.engine.builds import LIBRARY
from perceptlab.circuits.extensions import (
    Assemblies,
    Bipolar,
    PartsToConcepts,
    PixelsToConcepts,
    Recruiting,
    Search,
    Storkey,
)
from perceptlab.circuits.running.machine import machine_for
from perceptlab.circuits.scope import fresh_brian2

CATEGORIES = {"size": 16, "field": 8, "units": 4, "outputs": 2}
CIRCUITS = [
    *(Perceptual(**CATEGORIES).under(dynamics=each) for each in (None, Rate(), Spiking())),
    Perceptual(size=10, units=4, feedforward=PairSTDP()).under(dynamics=Spiking()),
    *(Attractor(rows=10, cols=10).under(dynamics=each) for each in (None, Rate(), Spiking())),
    Search(**CATEGORIES),
    Assemblies(mature=1),
    Bipolar(recurrent=Storkey()),
    Recruiting(size=10, shared=True),
    PartsToConcepts(size=8, field=4, stride=2, units=32, outputs=10),
    PixelsToConcepts(size=8, outputs=10),
]
each_circuit = pytest.mark.parametrize(
    "circuit", CIRCUITS, ids=lambda c: f"{c.kind()}-{c.dynamics.kind()}"
)
needs_compiler = pytest.mark.skipif(not find_compiler(), reason="no C++ compiler")


@each_circuit
def test_learning_is_as_in_stock_brian2(circuit):
    assert differs_from_brian2(circuit) is None


@needs_compiler
@each_circuit
def test_lesioned_tests_are_the_same_without_a_compiler(circuit, monkeypatch):
    images, ends = np.random.default_rng(0).random((2, *circuit.shape)) < 0.3, []
    teachers = np.eye(2, getattr(circuit, "outputs", 0))
    for target in ("compiled", "numpy"):
        monkeypatch.setenv("PERCEPTLAB_TARGET", target)
        rng = np.random.default_rng(1)
        learner = Learner(circuit, circuit.initial_weights(rng))
        learner.begin(rng, Manipulation(noise=0.05 * ("pixels" not in circuit.kind()), silence=0.1))
        learner.train(images, np.array([0, 1]))
        responses = learner.present(images, np.array([1]), np.array([True]), teachers)
        ends.append(learner.weights | {name: each.values for name, each in responses.items()})
        assert bool(learner.machine.simulator.notice) == (target == "numpy")
    for name, compiled in ends[0].items():
        np.testing.assert_allclose(compiled, ends[1][name], rtol=0, atol=1e-9, err_msg=name)


def test_a_recording_is_what_a_state_monitor_sees():
    circuit = Perceptual(**CATEGORIES).under(dynamics=Rate())
    image = np.eye(16, dtype=bool)
    learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
    recording = learner.record(image, ["units.r", "units.current"])
    with fresh_brian2():
        objects = circuit.to_brian2()
        monitor = brian2.StateMonitor(objects["units"], ["r", "current"], True, clock=objects.clock)
        network = brian2.Network(*objects, monitor)
        objects["retina"].x = circuit.encode(image[None])[0]
        for period in objects.testing:
            network.run(objects.enter(period), namespace={})
    np.testing.assert_allclose(recording["time"].values, monitor.t / brian2.ms)
    np.testing.assert_allclose(recording["units_r"].values, monitor.r.T, atol=1e-6)
    np.testing.assert_allclose(recording["units_current"].values, monitor.current.T, atol=1e-5)


def test_values_need_no_new_objects_and_sizes_do():
    changed = Perceptual(eta=0.7).under("literal").changed({"horizontal.gated": True})
    assert machine_for(changed) is machine_for(Perceptual()) is not machine_for(Perceptual(units=9))
    assert machine_for(Assemblies(focus=0.5)) is not machine_for(
        Assemblies()
    )  # `build` itself uses it


def test_learners_that_take_turns_do_not_disturb_each_other():
    circuits = [Perceptual(size=10, units=4, eta=eta).under(dynamics=Spiking()) for eta in (0, 5)]
    images, first = np.random.default_rng(0).random((3, 10, 10)) < 0.3, np.random.default_rng

    def learners():
        return [Learner(each, each.initial_weights(first(1))) for each in circuits]

    alone, together = learners(), learners()
    for learner in alone:
        learner.train(images, np.arange(3))
    for trial in range(3):
        for learner in together:
            learner.train(images, np.array([trial]))
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_array_equal(one.weights["w_feedforward"], other.weights["w_feedforward"])
    assert (alone[0].weights["w_feedforward"] != alone[1].weights["w_feedforward"]).any()


class Explosive(Rule):
    equation = "dw = total * w * 1e100"
    total: float = 1  # also a variable of the cells, which must not shadow it
    high: float | None = None


class Overflowing(Spiking):
    neuron = "dvm/dt = (current + vm**3 - 9) / ms : 1\nv = vm : 1"
    threshold, reset = "vm > 1", "vm = 0"


@pytest.mark.parametrize(
    ("circuit", "variable"),
    [
        (Perceptual(size=10, units=4, feedforward=Explosive()), "feedforward.w"),
        (Perceptual(size=10, units=4).under(dynamics=Overflowing()), "units.vm"),
    ],
)
def test_an_overflow_is_named(circuit, variable, target):
    learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
    learner.train(np.zeros((1, 10, 10), bool), np.zeros(1 if "vm" in variable else 5, int))
    assert f"numerical failure, {variable}" in learner.fault()


def test_an_infinite_weight_behind_a_silent_input_is_a_runaway():
    weights = Perceptual().initial_weights(np.random.default_rng(0))
    weights["w_feedforward"][0, 0, 0] = np.inf
    (learner := Learner(Perceptual(), weights)).test(np.zeros((1, 15, 15), bool))
    assert "runaway" in learner.fault()


SCRIPT = """
import numpy
numpy.random.seed(1); expected = numpy.random.rand(); numpy.random.seed(1)
from perceptlab.circuits import Attractor, Learner, Manipulation
import brian2
learner = Learner(Attractor(rows=2, cols=4), {"w_recurrent": numpy.ones((8, 8))})
learner.begin(numpy.random.default_rng(), Manipulation(noise=1e-9))
print(learner.test(numpy.ones((1, 2, 4), bool))["recalled"].values.sum())
assert numpy.random.rand() == expected and brian2.defaultclock.dt == 0.1 * brian2.ms
"""


def together(count):
    command = [sys.executable, "-c", SCRIPT]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(count)]
    assert [(run.communicate()[0], run.returncode) for run in runs] == [("8\n", 0)] * count


@needs_compiler
def test_runs_share_the_cache_and_mend_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "a cache 马"))
    together(2)
    (library,) = tmp_path.glob(f"*/*/{LIBRARY}")
    made = library.stat().st_mtime_ns
    together(1)
    assert library.stat().st_mtime_ns == made
    library.write_bytes(library.read_bytes()[:1000])
    together(1)
    assert library.stat().st_size > 1000


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_whatever_cxx_names_it_runs_and_leaves_global_state_alone(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    together(1)


def test_a_port_may_be_a_subgroup_without_a_name():
    cells = brian2.NeuronGroup(5, "v : 1", name="cells")
    cells.v = "i"
    wiring = Wiring([cells], stimulus=cells[:2].v, responses={"out": cells[3:].v})
    assert list(wiring.responses["out"].array) == [3, 4] and wiring.stimulus.array.size == 2
