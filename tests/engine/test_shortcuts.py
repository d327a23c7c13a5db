"""The engine's faster ways give the bits of Brian2's `numpy` target."""

import brian2
import numpy as np
import pytest

from perceptlab.circuits import Attractor, Learner, Oja, Perceptual, Rule
from perceptlab.circuits.engine import CompiledSimulator, find_compiler
from perceptlab.circuits.engine.simulator import SeededDraws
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


def test_the_functions_in_differential_equations_are_within_a_few_bits_of_numpys():
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], 6000) * 10 ** rng.uniform(-4, [3, 7, 0.5] * 2000)
    x = np.r_[x, 0, 1, 1e-200, np.pi, np.pi / 2, 1 + 1e-12, 709, -700, np.inf, -np.inf, np.nan]
    calls = [f"{name}(x)" for name in ("exp", "expm1", "log", "sin", "cos", "tanh", "cosh")]
    calls += ["x**5", "x**-2", "abs(x)**0.5"]
    model = "".join(f"\ndy{n}/dt = {call} / second : 1" for n, call in enumerate(calls))
    with fresh_brian2(dt=1):
        cells = brian2.NeuronGroup(len(x), "x : 1" + model, method="euler")
        cells.x = x
        CompiledSimulator(brian2.Network(cells), {}).run(1 * brian2.second)
    for n, call in enumerate(calls):
        with np.errstate(all="ignore"):
            expected = eval(call, vars(np) | {"x": x})
        np.testing.assert_allclose(cells.state(f"y{n}")[:], expected, 1e-15, 1e-307, err_msg=call)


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
    assert np.count_nonzero(learner.weights["w_recurrent"]) == 160 * 159
    learner.train(cue, np.zeros(1, int))
    expected = (first["w_recurrent"] - 0.6).clip(0)
    np.testing.assert_array_equal(learner.weights["w_recurrent"], expected)
