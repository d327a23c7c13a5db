"""The outputs over a fixed sequence of trials, as fast as they can be had."""

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.learner import MOST_PIXELS, Learner
from perceptlab.circuits.trials import RESPONSES, Setting, Trials, lesson_kinds

TAPPING_LESSONS = Setting(cut=None, noisy=False, calibrated=(), diagnosed=True)


class Replay(Learner):
    def outputs(self, images: Array, order: Array, learn: Array, teachers: Array) -> Array:
        """The `out` of `present`."""
        circuit = self.circuit
        is_plain = not circuit.is_noisy and images.size <= MOST_PIXELS
        # A subclass may well break its parent's promise.
        if not (is_plain and vars(type(circuit)).get("answers_as_it_learns")):
            return self.present(images, order, learn, teachers)["out"].values
        given, shared = self._tables(images, teachers), self._started()
        if TAPPING_LESSONS not in shared.routines:
            shared.routines[TAPPING_LESSONS] = Trials(shared, TAPPING_LESSONS)
        trials, lessons = shared.routines[TAPPING_LESSONS], int(learn.sum())
        tables = [*given, *trials.tables(len(order) - lessons, lessons)]
        kinds = learn * lesson_kinds(teachers)[order]
        self._weights = shared.loaded = None
        shared.simulator.perform(trials.routines, kinds, tables, order)
        self._failure = shared.failure() or ""
        at = RESPONSES + 2 * list(shared.wiring.responses).index("out")
        out = np.empty((len(order), teachers.shape[1]))
        out[~learn], out[learn] = tables[at : at + 2]
        return out
