"""One evaluation of the likelihood, against a tuned loop: `python tests/benchmarks/fitting.py`."""

import time

import numba
import numpy as np

from perceptlab.protocols import dot_patterns
from perceptlab.protocols.fitting.circuit_model import CircuitModel
from perceptlab.protocols.fitting.model import Predictor
from perceptlab.protocols.fitting.people import Person

PEOPLE, REPEATS = 10, 7
VALUES = {"rate": 0.01, "attention_rate": 0.1}


@numba.njit(fastmath=True)
def wholes_loop(inputs, learn, teachers, units, most, values):
    """It visits only the parts and wholes that have been recruited."""
    trials, fields, pixels = inputs.shape
    tolerance, sensitivity, rate, imprint, pace, separation = values
    gain, labels, unattended = np.full(most, sensitivity), np.zeros(most, np.int64), np.zeros(most)
    parts, used = np.zeros((fields, units, pixels)), np.zeros(fields, np.int64)
    memory, stored = np.zeros((fields, units, most)), np.zeros((fields, most))
    output, out = np.zeros((teachers.shape[1], most)), np.zeros(teachers.shape)
    attention, mismatch, known = np.full(fields, 1 / fields), np.zeros((fields, most)), 0
    code, energy, left = np.zeros((fields, units)), np.zeros(fields), np.zeros(pixels)
    active, apart, blame = np.zeros(most), np.zeros(most), np.zeros(most)
    for t in range(trials):
        code[:] = energy[:] = active[:] = apart[:] = blame[:] = unattended[:] = 0
        for f in range(fields):
            x, count, row = inputs[t, f], used[f], mismatch[f]
            for p in range(pixels):
                left[p] = x[p]
            for u in range(count):
                part, drive = parts[f, u], 0.0
                for p in range(pixels):
                    drive += part[p] * x[p]
                for p in range(pixels):
                    left[p] -= drive * part[p]
                code[f, u] = drive
            unexplained = 0.0
            for p in range(pixels):
                unexplained += left[p] ** 2
            if count < units and unexplained > tolerance**2:
                code[f, count] = np.sqrt(unexplained)
                if learn[t]:
                    parts[f, count], used[f] = left / code[f, count], count + 1
                count += 1
            for k in range(known):
                row[k] = stored[f, k]
            for u in range(count):
                a, weights = code[f, u], memory[f, u]
                energy[f] += a * a
                for k in range(known if a else 0):
                    row[k] -= 2 * a * weights[k]
            own, share = energy[f], attention[f]
            for k in range(known):
                row[k] = np.sqrt(fields * max(row[k] + own, 0.0))
                active[k] += share * row[k]
                unattended[k] += row[k]
                apart[k] += row[k] > tolerance * fields**0.5
        crowd, fits = 0.0, False
        for k in range(known):
            active[k] = np.exp(-gain[k] * active[k])
            crowd += active[k] ** 2
            fits |= apart[k] == 0
        is_taught = learn[t] and teachers[t].any()
        for j in range(len(output)):
            total, weights = 0.0, output[j]
            for k in range(known):
                total += weights[k] * active[k]
            out[t, j] = total
            step = (max(1 - total, 0.0) if teachers[t, j] else -max(total, 0.0)) / max(
                rate * crowd, 1.0
            )
            for k in range(known if is_taught else 0):
                blame[k] += weights[k] * step * active[k] * gain[k]
                weights[k] += rate * step * active[k]
        if is_taught:
            for f in range(fields):
                pull, row = 0.0, mismatch[f]
                for k in range(known):
                    pull += blame[k] * row[k]
                attention[f] = max(attention[f] - pace * pull / fields, 1e-6)
            attention /= attention.sum()
            label = teachers[t].argmax()
            for k in range(known):
                if labels[k] != label and apart[k]:
                    gain[k] = max(gain[k], separation * fields / unattended[k])
            if known < most and not fits:
                labels[known] = label
                memory[:, :, known], stored[:, known] = code, energy
                output[:, known] = imprint * teachers[t]
                known += 1
    return out


def looped(circuit, inputs, learn, teachers, loop=wholes_loop):
    names = "tolerance sensitivity rate imprint attention_rate separation"
    fields = inputs.reshape(len(inputs), circuit.retina.fields, -1)
    values = tuple(float(getattr(circuit, name)) for name in names.split())
    return loop(fields, learn, teachers, circuit.units, circuit.wholes, values)


def dot_learner(seed):
    phases = dot_patterns.training, dot_patterns.transfer
    taught, tested = (make(dot_patterns.LEVELS, 25, np.random.default_rng(seed)) for make in phases)
    labels = np.array([dot_patterns.CATEGORIES.index(each.name[0]) for each in taught + tested])
    images, order = np.array([each.pixels for each in taught + tested]), np.arange(len(labels))
    return Person(
        str(seed), images, None, np.eye(3)[labels], order, order < len(taught), labels, None
    )


def main():
    people = [dot_learner(seed) for seed in range(PEOPLE)]
    circuit = dot_patterns.protocol.circuit.changed({"outputs": 3, **VALUES})

    def product():
        return Predictor(CircuitModel(circuit, {}, 0), people).losses([VALUES]).sum()

    def retina():
        return [circuit.encode(circuit.seen(each.images, None)) for each in people]

    def tuned():
        loss = 0
        for each, inputs in zip(people, retina(), strict=True):
            shares = circuit.probabilities(looped(circuit, inputs, each.learn, each.teachers))
            loss -= np.log(each.of_responses(shares)).sum()
        return loss

    def timed(work):
        start = time.process_time()
        work()
        return 1000 * (time.process_time() - start) / PEOPLE

    np.testing.assert_allclose(product(), tuned(), rtol=1e-6)
    times = [[timed(work) for work in (product, tuned, retina)] for _ in range(REPEATS)]
    ours, theirs, shared = np.min(times, axis=0)
    print(f"CPU ms per person: {ours:.1f}, against {theirs:.1f} for Numba ({ours / theirs:.2f}x).")
    print(
        f"Without the retina's {shared:.1f} ms in both: {(ours - shared) / (theirs - shared):.2f}x."
    )


if __name__ == "__main__":
    main()
