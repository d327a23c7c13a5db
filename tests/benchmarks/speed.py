"""Against other implementations, and at scale: `python tests/benchmarks/speed.py [SECTION...]`.

On x86 every side is limited to AVX2. With `CXXFLAGS=-march=native` none is.
"""

import os
import platform
import sys
import tempfile
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

if platform.machine() in ("x86_64", "AMD64") and "CXXFLAGS" not in os.environ:
    os.environ["CXXFLAGS"] = "-march=x86-64-v3"
    os.environ |= {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}

import brian2
import numpy as np
from brian2 import ms

sys.path.insert(0, str(Path(__file__).parents[1]))

import yardsticks
from interfaces import FOLDERS, one_more
from other_networks import OTHERS
from standard_networks import NETWORKS
from yardsticks import REPEATS, USUAL_FLAGS, in_turns, timed

from perceptlab.circuits import Learner, Perceptual
from perceptlab.circuits.engine import find_compiler, simulator_for
from perceptlab.circuits.engine.alignment import align
from perceptlab.circuits.engine.simulator import Run, SeededDraws
from perceptlab.circuits.running.machine import machine_for
from perceptlab.circuits.scope import fresh_brian2
from perceptlab.protocols import load_participant, run
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import plan
from perceptlab.stimuli.stimulus import pixels_of


def cohort(protocol, participants, jobs=1, **options):
    """Seconds for a whole run, from the plan to the report, and its results."""
    options |= {"participants": participants, "jobs": jobs, "quiet": True}
    return timed(lambda: run(protocol, next(FOLDERS), **options), time.perf_counter)


def learning_time(circuit, weights, images, order):
    def once():
        learner = Learner(circuit, weights)
        learner.test(images[:1])  # as in the other loops, the weights are in place beforehand
        return timed(lambda: learner.train(images, order))[0]

    return min(once() for _ in range(REPEATS))


def _built(circuit, compiler):
    """With nothing cached. Gives the seconds that took, and a function that times the trials."""

    def seconds():
        with patch.dict(os.environ, CXX=compiler):
            learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
            taken = timed(lambda: learner.train(*circuit.trials()))[0]
        seconds.spikes = sum(v.sum() for name, v in learner.weights.items() if "fired" in name)
        return taken

    with patch.dict(os.environ, CXX=compiler, PERCEPTLAB_CACHE=tempfile.mkdtemp(dir=".")):
        assert str(find_compiler()).endswith(compiler), f"{compiler} is not installed"
        machine = machine_for(circuit)
        return timed(lambda: machine.simulator, lambda: sum(os.times()[:4]))[0], seconds


def standard(networks=NETWORKS):
    """Other people's networks as users' circuits, against stock Brian2 with its usual flags."""
    for network in networks:
        circuit = network()
        builds, ours = zip(*(_built(circuit, name) for name in ("g++", "Zig")), strict=True)
        images, order = circuit.trials()
        with yardsticks.standalone(*USUAL_FLAGS) as seconds:
            wiring = circuit.to_brian2()
            each, names = wiring.enter(wiring.training[0]), {}
            if len(order) > 1:
                names["pixels"] = brian2.TimedArray(circuit.encode(images[order]), dt=each)
                wiring.stimulus.group.run_regularly("x = pixels(t, i)", dt=each)
            brian2.Network(*wiring).run(len(order) * each, namespace=names)
            stock, gcc, zig = in_turns(seconds, *ours)
            spikes = wiring["cells"].fired[:].sum()
        # The random numbers differ, so the spikes can only be about as many.
        assert ours[0].spikes == ours[1].spikes and abs(ours[0].spikes / spikes - 1) < 0.2
        print(
            f"{network.__name__}: stock {stock:.3f} s; GCC {gcc:.3f} ({stock / gcc:.1f}x); "
            f"Zig {zig:.3f} ({stock / zig:.1f}x); built in {builds[0]:.1f} and {builds[1]:.1f} s; "
            f"{ours[0].spikes:.0f} spikes against {spikes:.0f}",
            flush=True,
        )


def others():
    standard(OTHERS)


def participants():
    for name, condition, others in (
        ("infant", "pacman", (yardsticks.numpy_infant, yardsticks.numba_infant)),
        ("horse", "main", (yardsticks.numpy_horse, yardsticks.numba_horse)),
    ):
        with closing(cohort(name, 1, conditions=condition)[1]) as results:
            data = results[condition].load()
        kept = load_participant(results.files[condition])
        circuit, learned = kept.circuit, list(kept.learner.weights)
        first = {each: data[each][0, 0].values for each in learned}
        images, order = data["image"].values > 0, data["shown"][0].values[data["learning"].values]
        times = {}
        for label, replay in zip(
            ("NumPy loop", "Numba loop", "stock Brian2"), (*others, None), strict=True
        ):
            if replay:
                tries = [replay(first[learned[0]], images, order) for _ in range(REPEATS)]
            else:
                tries = [yardsticks.stock_brian2(circuit, first, images, order)]
            times[label] = min(seconds for seconds, _ in tries)
            for each, weights in zip(learned, tries[0][1], strict=True):
                np.testing.assert_allclose(weights, data[each][0, -1], rtol=0, atol=1e-9)
        times["perceptlab, learning alone"] = learning_time(circuit, first, images, order)
        times["perceptlab, end to end"] = one_more(name, 10, 110, conditions=condition)
        print(f"One more {name} participant (all agree to 1e-9):")
        for label, seconds in times.items():
            print(f"  {label:28}{1000 * seconds:8.1f} ms{times['NumPy loop'] / seconds:7.1f}x")


def _lessons_time(given, each):
    with fresh_brian2():
        objects, network, names = yardsticks.showing(*given, each)
        align(objects.everything)
        simulator = simulator_for(network, names)
    simulator.draws = (SeededDraws(0),) * 2
    lessons = simulator.routine([Run(float(len(given[-1]) * each), simulator.objects)])
    return timed(partial(simulator.perform, [lessons]))[0]


def ticks():
    """The same network and stimuli on both sides. Stock Brian2 also gets its usual fast-math."""
    for level, name, condition, trials in (
        *(("spiking", "infant", "pacman", 400), ("spiking", "horse", "main", 100)),
        *(("cortical", "infant", "pacman", 200), ("cortical", "horse", "main", 20)),
    ):
        planned = plan(load_protocol(name), Options(dynamics=level, conditions=condition))
        circuit, rng = planned[condition].circuit, np.random.default_rng(0)
        images = pixels_of(planned[condition].phases[0].draw(rng)[0])
        given = (
            circuit,
            circuit.initial_weights(rng),
            images,
            rng.integers(len(images), size=trials),
        )
        each = 250 * ms
        with yardsticks.standalone(*USUAL_FLAGS) as seconds:
            objects, network, names = yardsticks.showing(*given, each)
            network.run(trials * each, namespace=names)
            stock, ours = in_turns(seconds, partial(_lessons_time, given, each))
        per_tick = 1e6 * objects.clock.dt_ / float(trials * each)
        print(
            f"A tick of {level} {name}: {ours * per_tick:.2f} us, against "
            f"{stock * per_tick:.2f} for stock Brian2 ({stock / ours:.1f}x)"
        )


def cores():
    """Both cohorts are large enough that the second process has long been at work."""
    cohort("infant", 1, conditions="pacman")
    one, two = (
        cohort("infant", 800, jobs, conditions="pacman")[0]
        - cohort("infant", 200, jobs, conditions="pacman")[0]
        for jobs in (1, 2)
    )
    print(f"Two cores against one: {one / two:.2f}x")


def scaling():
    def best(participants, **settings):
        options = {"conditions": "pacman", "settings": settings}
        return min(cohort("infant", participants, **options)[0] for _ in range(REPEATS))

    def learning(circuit, trials):
        rng = np.random.default_rng(0)
        images, order = rng.random((10, *circuit.shape)) < 0.1, rng.integers(10, size=trials)
        return learning_time(circuit, circuit.initial_weights(rng), images, order)

    base, small, large = best(30), Perceptual(), Perceptual(units=28)
    print(f"Ten times the participants: {best(300) / base:.1f}x the time of a run")
    longer = best(30, **{"pretraining.cycles": 20_000})
    print(f"Ten times the trials: {longer / base:.1f}x the time of a run")
    longer = learning(small, 200_000) / learning(small, 20_000)
    print(f"Ten times the trials: {longer:.1f}x the learning time")
    growth, ratio = (
        large.synapse_count / small.synapse_count,
        learning(large, 20_000) / learning(small, 20_000),
    )
    print(f"{growth:.1f} times the synapses: {ratio:.1f}x the learning time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for section in (standard, others, participants, ticks, cores, scaling):
            if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
                section()
