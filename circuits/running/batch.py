"""Trials that are run together. A single trial is a batch of one."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np

from perceptlab.circuits.arrays import Array


class Batch(NamedTuple):
    """In each trial the circuit first answers, if `answer` is true, and then perhaps learns."""

    images: Array  # (image, row, col), and a last axis for colour
    order: Array  # the image of each trial
    learn: Array  # for each trial, whether it changes the weights
    teachers: Array | None = None  # (image, output); with a row of zeros, no output learns
    answer: bool = True
    signals: tuple[str, ...] = ()  # to record in a single trial: its lesson, or else its test
    is_encoded: bool = False  # whether the images are (image, glimpse, input) from `encode`

    def part(self, start: int, stop: int) -> Self:
        """Some of the trials, in a row."""
        part = self._replace(order=self.order[start:stop], learn=self.learn[start:stop])
        return part.spelled_out() if len(part.order) < len(part.images) else part

    def spelled_out(self) -> Self:
        """The same trials, each with an image of its own."""
        return self._replace(
            images=self.images[self.order],
            order=np.arange(len(self.order)),
            teachers=None if self.teachers is None else self.teachers[self.order],
        )

    def form(self) -> Hashable:
        """Equal for two batches that differ at most in the pixels of their images."""
        images, order, learn, teachers, answer, signals, _ = self
        taught = None if teachers is None else teachers.tobytes()
        return len(images), order.tobytes(), learn.tobytes(), taught, answer, signals
