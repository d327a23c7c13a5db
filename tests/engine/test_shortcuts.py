"""The engine's faster ways give the bits of Brian2's `numpy` target."""

from typing import ClassVar

import brian2
import numpy as np
import pytest

from perceptlab.circuits import Attractor, Learner, Oja, Perceptual, Rule, Transmission
from perceptlab.circuits.engine import CompiledSimulator, find_compiler
from perceptlab.circuits.engine.simulator import Copy, Run, SeededDraws, value_of
from perceptlab.circuits.extensions import Assemblies, Bipolar, Hopfield, Storkey
from perceptlab.circuits.scope import fresh_brian2

pytestmark = pytest.mark.skipif(not find_compiler(), reason="no C++ compiler")


class Sending(Rule):
    equation = "dw = 0.1 * a_pre * (a_post - w)"


def test_the_generator_is_numpys():
    sizes = 1, 7, 8, 9, 10, 64
    with fresh_brian2():
        groups = [brian2.NeuronGroup(size, "x : 1") for size in sizes]
        for order, group in enumerate(groups):
            group.run_regularly("x = rand()", order=order)
        simulator = CompiledSimulator(brian2.Network(groups), {})
        simulator.draws = (SeededDraws(5),) * 2
        simulator.run(2 * brian2.defaultclock.dt)
    expected = np.random.default_rng(5).random((2, sum(sizes)))[1]
    np.testing.assert_array_equal(np.concatenate([each.x[:] for each in groups]), expected)


@pytest.mark.parametrize(
    "circuit",
    [
        Perceptual(size=14, field=2, units=3),  # rows of three runs, and an odd number of them
        Attractor(rows=10, cols=26, theta=2),
        Attractor(rows=7, cols=11, theta=2),
        Attractor(rows=8, cols=20, theta=2),  # rows of five runs, across the words of their bits
        Attractor(rows=8, cols=10, theta=2, recurrent=Oja(high=0.7)),  # most start out of bounds
        Attractor(rows=8, cols=10, theta=2, recurrent=Sending(low=0.3)),
        Bipolar(rows=4, cols=20, recurrent=Hopfield(low=-0.1)),
        Assemblies(rows=3, cols=25, assemblies=160, eager=9, mature=2),
        Bipolar(rows=4, cols=21, recurrent=Storkey()),
        Assemblies(rows=3, cols=25, assemblies=75, eager=9, mature=2, focus=0),
    ],
    ids=lambda each: each.kind(),
)
def test_skipping_zeros_and_joining_rows(circuit, monkeypatch):
    rng = np.random.default_rng(0)
    images = (rng.random((4, *circuit.shape)) < 0.05) | (rng.random(circuit.shape) < 0.15)
    first, order = circuit.initial_weights(rng), rng.integers(4, size=60)

    def outcome():
        learner = Learner(circuit, first)
        learner.train(images, order)
        for name, weights in learner.weights.items():
            assert learner.count_nonzero(name) == np.count_nonzero(weights)
        return learner.weights | {name: each.values for name, each in learner.test(images).items()}

    compiled = outcome()
    monkeypatch.setenv("PERCEPTLAB_TARGET", "numpy")
    np.testing.assert_equal(compiled, outcome())
    assert all(np.any(each) for name, each in compiled.items() if name not in ("cycled", "steps"))


class Fading(Rule):
    equation, every, prunes = "dw = -0.6", 1 * brian2.ms, "for good"


def test_weights_that_a_test_prunes_and_puts_back_go_on_learning():
    circuit, cue = Attractor(rows=8, cols=20, recurrent=Fading(), theta=2), np.ones((1, 8, 20))
    first = circuit.initial_weights(np.random.default_rng(0))
    learner = Learner(circuit, first)
    learner.test(cue)
    assert learner.count_nonzero("w_recurrent") == 160 * 159
    learner.train(cue, np.zeros(1, int))
    expected = (first["w_recurrent"] - 0.6).clip(0)
    np.testing.assert_array_equal(learner.weights["w_recurrent"], expected)


class Remembering(Rule):
    equation = "dw = 0.01 * (a_pre - trace) * (a_post + t / second)\ndtrace = a_post / 9 - w / 7"
    memory: ClassVar = {"trace": 0.0}


class Drifting(Rule):
    equation, every = "dw = 0.01 * (a_pre + a_post - 0.5)", 1 * brian2.ms


LARGE = {"rows": 14, "cols": 26}


@pytest.mark.parametrize(
    "circuit",
    [
        Bipolar(**LARGE, recurrent=Hopfield(low=-0.01)),
        Bipolar(**LARGE, recurrent=Storkey()),
        Attractor(**LARGE, theta=30, recurrent=Remembering()),
        Attractor(**LARGE, theta=30, recurrent=Drifting()),  # also in tests, which put it back
    ],
    ids=lambda each: each.recurrent.kind(),
)
def test_updates_that_wait(circuit, monkeypatch):
    rng = np.random.default_rng(0)
    images = rng.random((4, *circuit.shape)) < 0.2
    first, order = circuit.initial_weights(rng), rng.integers(4, size=21)

    def outcome():
        learner = Learner(circuit, first)
        learner.train(images, order)  # two full rounds of waiting, and a part of one
        learned = learner.weights
        responses = learner.present(images, order[:4], np.array([True, False, True, True]))
        return learner, [learned, learner.weights, dict(responses)]

    learner, compiled = outcome()
    assert learner.built.simulator._made.late
    monkeypatch.setenv("PERCEPTLAB_TARGET", "numpy")
    np.testing.assert_equal(compiled, outcome()[1])


def test_a_monitor_and_a_copy_see_an_update_that_would_wait():
    with fresh_brian2():
        cells = brian2.NeuronGroup(364, "a : 1")
        cells.run_regularly("a = int((i + timestep(t, dt)) % 3 == 0)")
        synapses = Hopfield().synapses(cells, cells, Transmission(), "large")
        monitor = brian2.StateMonitor(synapses, "w", record=[1], dt=3 * brian2.defaultclock.dt)
        simulator = CompiledSimulator(brian2.Network(cells, synapses, monitor), {})
        w, copy = value_of(synapses.variables["w"]), np.zeros(364**2)
        steps = Run(12 * brian2.defaultclock.dt_, simulator.objects)
        simulator.perform([simulator.routine([steps, Copy(copy, w)])])
    assert simulator._made.late
    # In any three steps, two neighbours differ twice and agree once.
    np.testing.assert_allclose(np.append(monitor.w[0], copy[1]) * 364, [0, -1, -2, -3, -4])


class Exploding(Hopfield):
    equation = "dw = 1e200 * (w + a_pre + a_post)"


def test_an_update_that_waited_until_the_end_is_still_watched():
    learner = Learner(Bipolar(**LARGE, recurrent=Exploding()), {})
    learner.train(np.ones((1, 14, 26)), np.zeros(3, int))
    assert learner.built.simulator._made.late and "recurrent.w" in learner.fault()


class Counting(Hopfield):
    equation = "dw = 0.001 * (a_pre + a_post)\nlessons = 1"  # in Brian2, that is the target's


def test_an_update_that_writes_to_its_cells_does_not_wait():
    with fresh_brian2():
        cells = brian2.NeuronGroup(364, "a : 1\nlessons : 1")
        synapses = Counting().synapses(cells, cells, Transmission(), "large")
        CompiledSimulator(brian2.Network(cells, synapses), {}).run(brian2.defaultclock.dt)
    assert cells.lessons[:].all()
