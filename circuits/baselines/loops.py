"""The inner loops of the baselines. Importing Numba is slow, so import this only to run them.

No sum here depends on how many trials are run together, so neither does any result.
"""

import numpy as np
from numba import njit

from perceptlab.circuits.arrays import Array


@njit(cache=True, nogil=True)
def mismatches(codes: Array, stored: Array) -> Array:
    """Euclidean distances as (item, dimension, slot). `stored` is (dimension, value, slot)."""
    items, dimensions, values = codes.shape
    table = np.zeros((items, dimensions, stored.shape[2]), np.float32)
    for dimension in range(dimensions):
        for item in range(items):
            squares = table[item, dimension]
            for value in range(values):
                own, others = codes[item, dimension, value], stored[dimension, value]
                for slot in range(len(squares)):
                    squares[slot] += (own - others[slot]) ** 2
            for slot in range(len(squares)):
                squares[slot] = np.sqrt(squares[slot])
    return table


@njit(cache=True, nogil=True)
def remember(
    alike: Array, order: Array, slots: Array, lessons: Array, strengths: Array, forgetting: float
) -> Array:
    """The exemplar model's outputs before each lesson. `strengths` learn in place."""
    out = np.zeros(lessons.shape)
    for trial, item in enumerate(order):
        for category in range(lessons.shape[1]):
            total = 0.0
            for slot in range(alike.shape[1]):
                total += strengths[category, slot] * alike[item, slot]
            out[trial, category] = total
        if lessons[trial].any():
            if forgetting:
                strengths *= 1 - forgetting
            strengths[:, slots[item]] += lessons[trial]
    return out


@njit(cache=True, nogil=True, fastmath={"reassoc"})  # so that its sums are vectorised
def alcove(
    table: Array,
    order: Array,
    lessons: Array,
    weights: Array,
    attention: Array,
    sensitivity: float,
    rate: float,
    attention_rate: float,
) -> tuple[Array, Array]:
    """ALCOVE's outputs and attention before each lesson. The two given arrays learn in place."""
    out, (_, dimensions, nodes) = np.zeros(lessons.shape), table.shape
    active, blame, attended = np.empty(nodes), np.empty(nodes), np.empty((len(order), dimensions))
    for trial, item in enumerate(order):
        active[:] = 0
        for dimension in range(dimensions):
            attended[trial, dimension] = attention[dimension]
            for node in range(nodes):
                active[node] += attention[dimension] * table[item, dimension, node]
        for node in range(nodes):
            active[node] = np.exp(-sensitivity * active[node])
        teaches, blame[:] = lessons[trial].any(), 0
        for category in range(lessons.shape[1]):
            total = 0.0
            for node in range(nodes):
                total += weights[category, node] * active[node]
            out[trial, category] = total
            if teaches:
                target = 2 * lessons[trial, category] - 1
                error = target * max(1 - target * total, 0)  # going beyond the target is no error
                for node in range(nodes):
                    blame[node] += error * weights[category, node] * active[node]
                    weights[category, node] += rate * error * active[node]
        for dimension in range(dimensions if teaches and attention_rate else 0):
            pull = 0.0
            for node in range(nodes):
                pull += blame[node] * table[item, dimension, node]
            step = attention_rate / dimensions * sensitivity * pull
            attention[dimension] = max(attention[dimension] - step, 0)
    return out, attended
