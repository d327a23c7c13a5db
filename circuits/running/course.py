"""The course of a trial in time: its periods, cut where a frame or a pulse begins or ends."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, dropwhile, pairwise
from typing import NamedTuple

from brian2 import Quantity

from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.pulses import Pulse
from perceptlab.circuits.wiring import Period, Wiring


class Course(NamedTuple):
    """How a trial departs from the circuit's own timing. By default it does not."""

    durations: tuple[float, ...] = ()  # of a movie's frames, in ms
    pulses: tuple[Pulse, ...] = ()


class Stretch(NamedTuple):
    """A part of a period in which nothing changes."""

    seconds: float
    frame: int  # of the movie, and one past its last for the blank before and after it
    pulses: tuple[Pulse, ...]


class Timeline:
    """The periods of one pass through a stimulus, which begins at the time step `start`."""

    def __init__(
        self, wiring: Wiring, planned: Sequence[Period], course: Course, start: int = 0
    ) -> None:
        self._wiring, self._course, self._step_ms = wiring, course, 1000 * float(wiring.clock.dt_)
        self._frame_edges: list[int] = []
        periods = self._around_the_movie(planned, start) if course.durations else planned
        self.periods = wiring.timed(periods)
        self._seconds = [period.seconds for period in self.periods]
        ends = accumulate(self._seconds, initial=0)
        self._edges = [start + round(1000 * end / self._step_ms) for end in ends]
        self.end = self._edges[-1]

    def _around_the_movie(self, planned: Sequence[Period], start: int) -> list[Period]:
        """The last period that shows the stimulus ends with the movie.

        If it is one of several, it is never shortened, since it is then a response window.
        """
        wiring, periods = self._wiring, list(planned)
        showing = [at for at, period in enumerate(periods) if wiring.shows(period)]
        if not showing:
            raise CircuitError("A movie needs a period with the switch `showing`, in each trial.")
        ends = [round(end / self._step_ms) for end in accumulate(self._course.durations, initial=0)]
        if len(set(ends)) < len(ends):
            raise CircuitError(
                f"A frame of {min(self._course.durations):g} ms is shorter than the circuit's "
                f"time step of {self._step_ms:g} ms. Show it for longer."
            )
        first, last = showing[0], showing[-1]
        onset = start + wiring.steps(periods[:first])
        self._frame_edges = [onset + end for end in ends]
        steps = ends[-1] - wiring.steps(periods[first:last])
        if first == last or steps > wiring.steps([periods[last]]):
            periods[last] = _lasting(periods[last], steps * wiring.clock.dt)
        return periods

    def stretches(self, number: int) -> Iterator[Stretch]:
        """Those of the period with this number."""
        start, stop = self._edges[number : number + 2]
        windows = {pulse: pulse.steps(self._step_ms) for pulse in self._course.pulses}
        edges = {*self._frame_edges, *(e for w in windows.values() for e in (w.start, w.stop))}
        cuts = sorted(edge for edge in edges if start < edge < stop)
        left = self._seconds[number]
        for begins, ends in pairwise([start, *cuts, stop]):
            seconds = left if ends == stop else (ends - begins) * self._step_ms / 1000
            left -= seconds
            passed = bisect_right(self._frame_edges, begins)
            frame = passed - 1 if passed else len(self._course.durations)
            yield Stretch(seconds, frame, tuple(p for p, w in windows.items() if begins in w))


def feedback_of(wiring: Wiring) -> list[Period]:
    """The periods of a lesson that follows its answer without a gap."""

    def is_gap(period: Period) -> bool:
        return not wiring.shows(period) and "learning" not in period.switches

    return list(dropwhile(is_gap, wiring.planned_training))


def _lasting(period: Period, duration: Quantity) -> Period:
    """The period with another duration. `counting` stays one over that."""
    values = dict(period.values)
    if "counting" in values:
        values["counting"] *= period.duration / duration
    return replace(period, duration=duration, values=values)
