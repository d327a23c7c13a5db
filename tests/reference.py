"""Both models as plain NumPy loops, written from the equations and sharing no code with them."""

import numpy as np

INF = np.inf
READINGS = {
    "literal": {"blank_wins": True, "h_bounds": (-INF, INF), "v_low": -INF, "gated": False},
    "completed": {"blank_wins": False, "h_bounds": (0, 1), "v_low": -1, "gated": False},
    "gated": {"blank_wins": False, "h_bounds": (0, 1), "v_low": -1, "gated": True},
}


def fragments(image, field):
    side = len(image) // field
    return image.reshape(side, field, side, field).swapaxes(1, 2).reshape(side**2, -1) * 1.0


class PerceptualReference:
    def __init__(self, w, outputs=0, reading="completed", eta=0.1):
        self.fields, self.units, _ = w.shape
        count = self.fields * self.units
        self.w, self.h, self.v = w.copy(), np.zeros((count, count)), np.zeros((outputs, count))
        cluster = np.arange(count) // self.units
        self.between = cluster[:, None] != cluster
        self.eta = eta
        vars(self).update(READINGS[reading])

    def winners(self, x):
        a = np.einsum("dij,dj->di", self.w, x)
        b = a + self.eta * (self.h @ a.ravel()).reshape(a.shape)
        y = np.zeros_like(a)
        y[np.arange(self.fields), b.argmax(axis=1)] = 1 if self.blank_wins else x.any(axis=1)
        return y

    def outputs(self, x):
        return 1 / (1 + np.exp(-self.v @ self.winners(x).ravel()))

    def _hebb(self, post, pre, rate, decay):
        applies = np.maximum.outer(post, pre) if self.gated else 1
        return rate * np.outer(post, pre) - decay * applies

    def learn(self, x, teacher=None):
        y = self.winners(x)
        self.w += np.where(y, 0.1, 0.001)[:, :, None] * (x[:, None] - self.w)
        y = y.ravel()
        self.h = np.clip(self.h + self._hebb(y, y, 0.05, 0.009), *self.h_bounds) * self.between
        if teacher is not None:
            self.v = np.maximum(self.v + self._hebb(teacher, y, 0.1, 0.04), self.v_low)


def attractor_learn(w, sample):
    v = sample.ravel()
    sign = np.logical_and.outer(v, v) * 1.0 - np.logical_xor.outer(v, v)
    return np.clip(w + sign * 0.25 * w - 0.05, 0, 1)


def attractor_recall(w, cue, theta, one_at_a_time=False):
    """The last state, and whether it is part of a cycle."""
    v, seen = cue.ravel().copy(), []
    while v.tobytes() not in seen:
        seen.append(v.tobytes())
        if one_at_a_time:
            for neuron in range(len(v)):
                v[neuron] = w[neuron] @ v >= theta
        else:
            v = w @ v >= theta
    return v.reshape(cue.shape), v.tobytes() != seen[-1]


def hopfield_learn(w, sample):
    """In whole numbers, and so without the factor 1 / N."""
    signs = np.where(sample.ravel(), 1, -1)
    return w + np.outer(signs, signs) - np.eye(len(signs), dtype=int)


def storkey_learn(w, sample):
    signs = np.where(sample.ravel(), 1, -1)
    field = (w @ signs)[:, None] - w * signs  # at i, from all but i and j
    change = np.outer(signs, signs) - signs[:, None] * field.T - field * signs
    return (w + change / len(signs)) * (1 - np.eye(len(signs)))


def bipolar_recall(w, cue, between_steps=lambda w: w):
    v, seen = cue.ravel(), []
    while v.tobytes() not in seen:
        seen.append(v.tobytes())
        w = between_steps(w)
        v = w @ np.where(v, 1, -1) > 0
    return v.reshape(cue.shape), v.tobytes() != seen[-1]
