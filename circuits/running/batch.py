"""Trials that are run together. A single trial is a batch of one."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.pulses import Pulse


class Footage(NamedTuple):
    """The frames of a movie."""

    frames: Array  # (frame, row, col), and a last axis for colour
    durations: tuple[float, ...]  # in ms


class Batch(NamedTuple):
    """In each trial the circuit first answers, if `answer` is true, and then perhaps learns."""

    images: Array  # (image, row, col), and a last axis for colour
    order: Array  # the image of each trial
    learn: Array  # for each trial, whether it changes the weights
    teachers: Array | None = None  # (image, output); with a row of zeros, no output learns
    answer: bool = True
    signals: tuple[str, ...] = ()  # to record in a single trial: its answer, or else its lesson
    is_encoded: bool = False  # whether the images are (image, glimpse, input) from `encode`
    movies: tuple[Footage | None, ...] = ()  # for each image, what is shown in its place
    pulses: tuple[Pulse, ...] = ()  # in every trial
    is_continuous: bool = False  # whether each trial is one pass, and nothing returns to rest

    @property
    def movie(self) -> Footage | None:
        """That of the first trial. A batch with movies runs a trial at a time."""
        return self.movies[self.order[0]] if self.movies and len(self.order) else None

    def part(self, start: int, stop: int) -> Self:
        """Some of the trials, in a row."""
        part = self._replace(order=self.order[start:stop], learn=self.learn[start:stop])
        if len(part.order) >= len(part.images):
            return part
        # NumPy sums a lone image in another order, and a cut must not change the last bit.
        shown = part.order.repeat(2) if len(part.order) == 1 else part.order
        return part._replace(order=shown).spelled_out()._replace(order=np.arange(len(part.order)))

    def spelled_out(self) -> Self:
        """The same trials, each with an image of its own."""
        return self._replace(
            images=self.images[self.order],
            order=np.arange(len(self.order)),
            teachers=None if self.teachers is None else self.teachers[self.order],
            movies=self.movies and tuple(self.movies[at] for at in self.order),
        )

    def form(self) -> Hashable:
        """Equal for two batches that differ at most in the pixels of their images."""
        images, order, learn, teachers, answer, signals, _, movies, pulses, is_continuous = self
        taught = None if teachers is None else teachers.tobytes()
        movie = self.movie if movies else None
        timing: Hashable = movie and movie.durations, pulses, is_continuous
        return len(images), order.tobytes(), learn.tobytes(), taught, answer, signals, timing
