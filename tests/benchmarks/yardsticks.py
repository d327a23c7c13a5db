"""The same work done three other ways: plain NumPy, tuned Numba and stock Brian2 standalone.

Each function replays one participant's learning trials and returns (seconds, final weights).
"""

import tempfile
import time
from contextlib import contextmanager

import brian2
import numba
import numpy as np

import reference
from perceptlab.circuits.engine import find_compiler
from perceptlab.circuits.running.machine import machine_for

REPEATS = 5
USUAL_FLAGS = "-ffast-math", "-fno-finite-math-only"  # of stock Brian2


def timed(work, clock=time.process_time):
    start = clock()
    result = work()
    return clock() - start, result


def in_turns(*sides):
    """The shortest time that each side reports. They take turns, since a computer's pace varies."""
    return np.min([[side() for side in sides] for _ in range(REPEATS)], axis=0)


def numpy_infant(w, images, order):
    model, fragments = reference.PerceptualReference(w), [reference.fragments(i, 5) for i in images]
    seconds, _ = timed(lambda: [model.learn(fragments[shown]) for shown in order])
    return seconds, [model.w, model.h]


def numpy_horse(w, images, order):
    def learn(w=w):
        for shown in order:
            w = reference.attractor_learn(w, images[shown])
        return [w]

    return timed(learn)


@numba.njit(fastmath={"nnan", "nsz"})
def _infant(w, fragments, order):
    """`w` is (field, pixel, unit). Silent pixels and rows of zero weights are skipped."""
    h, alive = np.zeros((72, 72)), np.zeros(72, np.bool_)
    drive, context, rate = np.empty(72), np.empty(72), np.empty(8)
    winner = np.empty(9, np.int64)
    for shown in order:
        x = fragments[shown]
        drive[:], context[:], winner[:] = 0, 0, -1
        for field in range(9):
            for pixel in range(25):
                if x[field, pixel]:
                    winner[field] = 0
                    for unit in range(8):
                        drive[8 * field + unit] += w[field, pixel, unit]
        for pre in range(72):
            if alive[pre] and drive[pre]:
                for post in range(72):
                    context[post] += h[pre, post] * drive[pre]
        for field in range(9):
            rate[:] = 0.001
            if winner[field] == 0:
                best = -1.0
                for unit in range(8 * field, 8 * field + 8):
                    if drive[unit] + 0.1 * context[unit] > best:
                        best, winner[field] = drive[unit] + 0.1 * context[unit], unit
                rate[winner[field] % 8] = 0.1
            for pixel in range(25):
                for unit in range(8):
                    w[field, pixel, unit] += rate[unit] * (x[field, pixel] - w[field, pixel, unit])
        for pre in winner:
            for post in winner:
                if pre >= 0 and post >= 0 and pre != post:
                    h[pre, post] += 0.05
                    alive[pre] = True
        for pre in range(72):
            if alive[pre]:
                left = 0
                for post in range(72):
                    h[pre, post] = min(1.0, max(0.0, h[pre, post] - 0.009))
                    left += h[pre, post] > 0
                alive[pre] = left > 0
    return h


def numba_infant(w, images, order):
    fragments = np.array([reference.fragments(image, 5) for image in images])
    w = w.swapaxes(1, 2).copy()
    _infant(w.copy(), fragments, order[:1].copy())
    seconds, h = timed(lambda: _infant(w, fragments, order))
    return seconds, [w.swapaxes(1, 2), h.T]


@numba.njit(fastmath={"nnan", "nsz"})
def _horse(w, samples, order):
    """Runs of 32 weights are skipped once all of them are zero."""
    runs = w.reshape(len(w), -1, 32)
    alive = np.ones(runs.shape[:2], np.bool_)
    for shown in order:
        x = samples[shown].reshape(-1, 32)
        for row in range(len(w)):
            own = samples[shown, row]
            for run in range(len(x)):
                if alive[row, run]:
                    left = 0
                    for col in range(32):
                        old = runs[row, run, col]
                        change = ((3 * own - 1) * x[run, col] - own) * 0.25 * old - 0.05
                        runs[row, run, col] = new = min(1.0, max(0.0, old + change))
                        left += new > 0
                    alive[row, run] = left > 0
    return [w]


def numba_horse(w, images, order):
    samples, w = images.reshape(len(images), -1) * 1.0, w.copy()
    _horse(w.copy(), samples, order[:1].copy())
    return timed(lambda: _horse(w, samples, order))


@contextmanager
def standalone(*flags):
    """Stock Brian2's fastest device. Yields a function that times what has been run, once more.

    Brian2 counts the CPU time of its loop alone.
    """

    def seconds():
        if brian2.device.has_been_run:
            brian2.device.run(with_output=False)
        else:
            brian2.device.build(folder, with_output=False)
        return brian2.device._last_run_time

    brian2.set_device("cpp_standalone", build_on_run=False)
    brian2.device.reinit()
    brian2.device.activate(build_on_run=False)
    cpu = find_compiler().system.cpu or "-march=native"
    brian2.prefs.codegen.cpp.extra_compile_args_gcc = ["-w", "-O3", cpu, *flags]
    brian2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
    with tempfile.TemporaryDirectory() as folder:
        yield seconds
    brian2.set_device("runtime")


def showing(circuit, weights, images, order, each):
    """The circuit in the longest period of a lesson, with a new image after `each`."""
    objects = circuit.to_brian2(weights=weights)
    lessons = (period for period in objects.training if "learning" in period.on)
    objects.enter(max(lessons, key=lambda period: period.duration))
    names = {
        "shown": brian2.TimedArray(order * 1.0, dt=each),
        "pixels": brian2.TimedArray(circuit.encode(images), dt=brian2.second),
    }
    clock = {"clock": objects.clock} if each == objects.clock.dt else {"dt": each}
    objects.stimulus.group.run_regularly("x = pixels(shown(t) * second, i)", **clock)
    return objects, brian2.Network(*objects), names


def stock_brian2(circuit, weights, images, order):
    """The product's own equations through Brian2's own templates. Start-up is not counted."""
    layouts = machine_for(circuit).layouts
    with standalone("-ffp-contract=off") as seconds:
        objects, network, names = showing(circuit, weights, images, order, brian2.ms)
        network.run(len(order) * brian2.ms, namespace=names)
        taken, ports = in_turns(seconds)[0], objects.learned.items()
        return taken, [layouts[name].view(np.array(port.group.w[:])) for name, port in ports]
