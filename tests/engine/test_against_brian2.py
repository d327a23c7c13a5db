"""The engine against stock Brian2's `Network.run`."""

import os

import brian2
import numpy as np
import pytest
from brian2 import ms

from engine import networks
from perceptlab.circuits.engine import (
    CompiledSimulator,
    RuntimeSimulator,
    find_compiler,
    simulator_for,
)
from perceptlab.circuits.engine.simulator import Restart, Run, own_arrays, value_of
from perceptlab.circuits.scope import fresh_brian2

needs_compiler = pytest.mark.skipif(not find_compiler(), reason="no C++ compiler")


def outcome(make, engine=None, between=lambda objects: None):
    with fresh_brian2(), np.errstate(all="ignore"):
        brian2.seed(1)
        network = brian2.Network(objects := make())
        run = (
            engine(network, {}, ()).run if engine else lambda time: network.run(time, namespace={})
        )
        run(12.35 * ms)
        between(objects)
        run(20 * ms)
    arrays = ((o.name, v) for o in network.sorted_objects for v in own_arrays(o))
    found = {
        f"{name}.{v.name}": np.array(v.get_value()) for name, v in arrays if "space" not in v.name
    }
    return found | {"t": network.t_}


def assert_same(ours, stock):
    assert ours.keys() == stock.keys()
    for name, values in stock.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-8, atol=1e-12, err_msg=name)


@needs_compiler
@pytest.mark.parametrize("make", networks.FEATURES, ids=lambda make: make.__name__)
def test_compiled(make):
    assert_same(outcome(make, CompiledSimulator), outcome(make))


@needs_compiler
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_NETWORKS", 3))))
def test_random_networks_whose_constants_change_between_runs(seed):
    def change(objects):
        objects[0].gain, objects[1].level = "1 + 0.1 * i", 0.7

    make = networks.at_random(seed)
    assert_same(outcome(make, CompiledSimulator, change), outcome(make, None, change))


@pytest.mark.parametrize("make", [networks.several_clocks, networks.inputs])
def test_without_generating_code_again(make):
    assert_same(outcome(make, RuntimeSimulator), outcome(make))


ENGINES = [pytest.param(CompiledSimulator, marks=needs_compiler), RuntimeSimulator]


@pytest.mark.skipif(not hasattr(brian2.NeuronGroup, "run_at"), reason="an older Brian2")
@pytest.mark.parametrize("engine", ENGINES)
def test_run_at(engine):
    make = networks.at_listed_times
    assert_same(outcome(make, engine), outcome(make))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_restart_sets_the_time_back_and_breaks_nothing_off(engine):
    def after_three_trials(restarts):
        with fresh_brian2():
            source, target, synapses, *_ = networks.plastic({"p": 0.5})()
            source.run_regularly("drive += 0.1", dt=7 * ms)
            listed = brian2.SpikeGeneratorGroup(1, [0], [2] * ms)
            heard = brian2.SpikeMonitor(listed)
            simulator = engine(brian2.Network(source, target, synapses, listed, heard), {}, ())
            stamps = source.lastspike, target.lastspike, synapses.lastupdate
            restart = [Restart([value_of(stamp.variable) for stamp in stamps])] * restarts
            trial = simulator.routine([*restart, Run(0.01, simulator.objects)])
            simulator.perform([trial], np.zeros(3, int))
        return np.r_[source.drive[:], target.v[:], synapses.w[:]], [*heard.t_], simulator.now[0]

    (state, times, now), (unbroken, once, _) = map(after_three_trials, (True, False))
    np.testing.assert_allclose(state, unbroken, rtol=1e-9)
    np.testing.assert_allclose([*times, *once, now], [0.002] * 4 + [0.01])


@needs_compiler
def test_changes_between_two_runs_count():
    def change(objects):
        objects[2].delay, objects[0].drive, objects[3].active = 1 * ms, 3, False

    def retune(objects):
        objects[0].namespace["tau"] = 2 * ms

    for make, between in (
        (networks.plastic({}, "0 * ms"), change),
        (networks.integrated_by("rk2"), retune),
    ):
        assert_same(outcome(make, CompiledSimulator, between), outcome(make, None, between))


def python_operation():
    group = networks.cells()
    return group, brian2.NetworkOperation(
        lambda: setattr(group, "drive", group.v[:].max() + 1), dt=ms
    )


def python_function():
    shape = brian2.check_units(x=1, result=1)(lambda x: np.tanh(x))
    return (
        brian2.NeuronGroup(2, "dv/dt = shape(1 + v) / ms : 1", "euler", namespace={"shape": shape}),
    )


def compartments():
    model = "Im = -v * siemens / meter**2 : amp / meter**2"
    neuron = brian2.SpatialNeuron(
        brian2.Cylinder(n=5, diameter=brian2.um, length=99 * brian2.um), model, method="euler"
    )
    neuron.v[0] = 50 * brian2.mV
    return (neuron,)


@needs_compiler
@pytest.mark.parametrize("make", [python_operation, python_function, compartments])
def test_what_cannot_be_compiled_runs_on_the_runtime_and_says_so(make):
    made = []
    ours = outcome(make, lambda *given: made.append(simulator_for(*given)) or made[0])
    assert "numpy target runs instead" in made[0].notice
    assert_same(ours, outcome(make))


def test_code_that_brian2_refuses_is_refused():
    cells = brian2.NeuronGroup(1, "dv/dt = (rand() - rand()) / second : 1")
    with pytest.raises(brian2.BrianObjectException):
        simulator_for(brian2.Network(cells))
