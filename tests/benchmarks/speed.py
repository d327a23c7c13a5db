"""The speed benchmark: `python tests/benchmarks/speed.py [SECTION...]`, on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

import yardsticks
from yardsticks import timed

from perceptlab.circuits import Learner, Perceptual
from perceptlab.protocols import load_participant, run

SCRATCH = tempfile.TemporaryDirectory()
FOLDERS = (Path(SCRATCH.name, str(number)) for number in count())
PERCEPTLAB = str(Path(sys.executable).with_name("perceptlab"))
REPEATS = 3


def cohort(protocol, participants, jobs=1, **options):
    """Seconds for a whole run, from the plan to the report, and its results."""
    options |= {"participants": participants, "jobs": jobs, "quiet": True}
    return timed(lambda: run(protocol, next(FOLDERS), **options))


def one_more(protocol, few, many, **options):
    """The cost of one further participant: simulated, scored, saved and tabulated."""
    small, large = (
        min(cohort(protocol, n, **options)[0] for _ in range(REPEATS)) for n in (few, many)
    )
    return (large - small) / (many - few)


def command(*arguments, **environment):
    """Seconds, and the peak of the memory that the process and its children hold together."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(
        [PERCEPTLAB, *map(str, arguments)], env=os.environ | environment, **quiet
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
            process.wait(0.2)
        except (psutil.TimeoutExpired, psutil.NoSuchProcess):
            continue
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 1e6


def learning_time(circuit, weights, images, order):
    learners = (Learner(circuit, weights) for _ in range(REPEATS))
    return min(timed(lambda each=each: each.train(images, order))[0] for each in learners)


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
        times["perceptlab, end to end"] = one_more(name, 10, 210, conditions=condition)
        print(f"One more {name} participant (all agree to 1e-9):")
        for label, seconds in times.items():
            print(f"  {label:28}{1000 * seconds:8.1f} ms{times['NumPy loop'] / seconds:7.1f}x")


def cores():
    one, two = (one_more("infant", 10, 210, jobs=jobs, conditions="pacman") for jobs in (1, 2))
    print(f"Two cores against one: {one / two:.2f}x")


def commands():
    cache = str(next(FOLDERS))
    for state in ("cold", "warm"):
        seconds, peak = command(
            "replicate", "--jobs", 2, "--out", next(FOLDERS), PERCEPTLAB_CACHE=cache
        )
        print(f"replicate, {state}: {seconds:.0f} s, {peak:.0f} MB")
    tries = [
        timed(lambda: subprocess.run([PERCEPTLAB, "--help"], capture_output=True)) for _ in range(5)
    ]
    print(f"--help: {min(seconds for seconds, _ in tries):.2f} s")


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


def memory():
    for points in (10, 100):
        values = ",".join(f"{eta:.3f}" for eta in np.linspace(0, 0.5, points))
        sweep = "sweep", "categories", "--condition", "ab-cd", "--vary", f"eta={values}"
        seconds, peak = command(*sweep, "--participants", 100, "--jobs", 2, "--out", next(FOLDERS))
        print(f"A sweep of {100 * points:,} runs: {seconds:.0f} s, {peak:.0f} MB")


def dynamics():
    for level in ("rate", "spiking", "cortical"):
        for name, condition in (("infant", "pacman"), ("categories", "ab-cd"), ("horse", "main")):
            cohort(name, 1, dynamics=level, conditions=condition)
            few, many = (cohort(name, n, dynamics=level, conditions=condition)[0] for n in (1, 6))
            print(f"One more {level} {name} participant: {(many - few) / 5:.2f} s")


if __name__ == "__main__":
    sections = participants, cores, commands, scaling, memory, dynamics
    with SCRATCH:
        for section in sections:
            if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
                section()
