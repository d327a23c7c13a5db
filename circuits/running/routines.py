"""Tests and lessons, as the actions that the engine carries out."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, starmap
from typing import NamedTuple, TypeVar

import numpy as np
from brian2 import BrianObject, EventMonitor, NetworkOperation
from brian2.groups.group import CodeRunner

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.loops import writes
from perceptlab.circuits.engine.simulator import (
    Action,
    Copy,
    Feed,
    Move,
    Restart,
    Run,
    Simulator,
    Tap,
    value_of,
)
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import within
from perceptlab.circuits.running.build import Build
from perceptlab.circuits.running.course import Course, Timeline, feedback_of
from perceptlab.circuits.running.recording import Recording, take
from perceptlab.circuits.wiring import Port

STIMULI, TEACHERS, ANSWERS, LESSONS = range(4)  # the tables that a batch feeds from and taps into
KINDS = TEST, UNTAUGHT, TAUGHT = range(
    3
)  # the routines, and so the kinds of pass through a stimulus
SWITCHES = {UNTAUGHT: "untaught", TAUGHT: "taught"}
FRAMES = 6  # of a settling cue; the last is always the final state
MOST_STEPS = 200  # a state that has not recurred by then counts as cycling
Frame = TypeVar("Frame")


class Setting(NamedTuple):
    """All that makes one kind of trial differ from another on the same objects."""

    cut: str | None  # the projection that neither transmits nor learns
    is_noisy: bool
    calibrated: tuple[str, ...]  # shared variables that are set before each test
    answering: tuple[int, ...]  # the kinds of lesson that give their trial's answer
    is_diagnosed: bool  # whether the circuit judges the activity in each pass
    course: Course
    monitors: tuple[tuple[str, BrianObject], ...] = ()  # by the variable that each records


class Routines:
    """A test starts from rest and leaves no trace, so a response never changes what is learned.

    In a continuous session it goes on from the trial before, and a lesson that does not itself give
    the answer follows it as feedback, on the same clock.
    """

    def __init__(self, build: Build, simulator: Simulator, setting: Setting) -> None:
        wiring, course = build.wiring, setting.course
        self._build, self._wiring, self._simulator = build, wiring, simulator
        self.setting, self.taps_lessons = setting, setting.is_diagnosed and not course.is_continuous
        self.calibration = {name: np.zeros(1) for name in setting.calibrated}
        self._settled: dict[str, Array] = {}
        if wiring.settling and (wiring.settles or any(p.filmed for p in wiring.testing)):
            state = wiring.settling.array
            self._settled["film"] = np.zeros((FRAMES, state.size), state.dtype)
            self._settled |= {"steps": np.zeros((), int), "cycled": np.zeros((), bool)}
        self.test_record = _record_of(build.responses | self._settled)
        self.lesson_record = _record_of(build.responses)
        stimulus = wiring.stimulus.array
        self._frames = np.zeros((len(course.durations) + 1, stimulus.size), stimulus.dtype)
        self._feed = Feed(self._frames.ravel() if course.durations else stimulus, STIMULI)
        self._changes = {pulse: pulse.changes(wiring) for pulse in course.pulses}
        self._timelines: dict[int, Timeline] = {}
        self._made: dict[int, object] = {}

    def routine(self, kind: int) -> object:
        """The engine's routine for a kind of pass."""
        if kind not in self._made:
            actions = self._test() if kind == TEST else self._lesson(kind)
            self._made[kind] = self._simulator.routine(actions)
        return self._made[kind]

    def timeline(self, kind: int) -> Timeline:
        """The periods of a kind of pass."""
        if kind not in self._timelines:
            wiring, course = self._wiring, self.setting.course
            planned = wiring.planned_testing if kind == TEST else wiring.planned_training
            if self._is_feedback(kind):
                timeline = Timeline(wiring, feedback_of(wiring), course, self.timeline(TEST).end)
            else:
                timeline = Timeline(wiring, planned, course)
            self._timelines[kind] = timeline
        return self._timelines[kind]

    def check_pulses(self, kinds: Sequence[int]) -> None:
        """Raise a `CircuitError` if a pulse comes after all these kinds of pass are over."""
        step_ms = 1000 * float(self._wiring.clock.dt_)
        end = max((self.timeline(kind).end for kind in kinds), default=math.inf)
        for pulse in self.setting.course.pulses:
            if pulse.steps(step_ms).start >= end:
                raise CircuitError(
                    f"A pulse starts at {pulse.start:g} ms, and its trial is over after "
                    f"{end * step_ms:g} ms."
                )

    def recording(self, kinds: Sequence[int], now: float) -> Recording:
        """What the monitors took in these passes of one trial. It was `now` before that trial."""
        is_rewound = kinds[0] == TEST and not self.setting.course.is_continuous
        start = 0 if is_rewound or self._build.moments is not None else now
        return take(self._wiring, dict(self.setting.monitors), start, self.timeline(kinds[-1]).end)

    def _is_feedback(self, kind: int) -> bool:
        return self.setting.course.is_continuous and kind not in (TEST, *self.setting.answering)

    def _periods(self, kind: int) -> Iterator[list[Action]]:
        """For each period of a kind of pass, what sets its switches and runs it."""
        wiring, setting, timeline = self._wiring, self.setting, self.timeline(kind)
        stopped = {part.id for part in within(wiring[setting.cut])} if setting.cut else ()
        for number, period in enumerate(timeline.periods):
            period = period.switched("noisy", True) if setting.is_noisy else period
            period = period.switched(SWITCHES[kind], True) if kind != TEST else period
            running = [part for part in wiring.running(period) if part.id not in stopped]
            running += [monitor for _, monitor in setting.monitors]
            actions: list[Action] = [
                _filling(value_of(variable), value) for variable, value in wiring.values(period)
            ]
            for seconds, frame, pulses in timeline.stretches(number):
                if setting.course.durations:
                    actions.append(Copy(wiring.stimulus.array, self._frames[frame]))
                changes = [change for pulse in pulses for change in self._changes[pulse]]
                actions += _undoing(
                    [array for array, _ in changes],
                    [*starmap(_filling, changes), Run(seconds, running)],
                )
            yield actions

    def _start(self) -> list[Action]:
        """What starts a trial that goes on from the one before."""
        moments = self._build.moments
        return [] if moments is None else [Restart([value_of(variable) for variable in moments])]

    def _before_an_answer(self) -> list[Action]:
        wiring, actions = self._wiring, list[Action]()
        for name, value in self.calibration.items():
            actions += [Copy(value_of(variable), value) for variable in wiring.holders(name)]
        if self.setting.course.is_continuous:  # a monitor would go on counting
            learned = [port.variable for port in wiring.learned.values()]
            for port in wiring.responses.values():
                if isinstance(port.group, EventMonitor) and port.variable not in learned:
                    actions.append(_filling(port.array, 0))
        return actions

    def _around_a_test(self, periods: list[list[Action]]) -> tuple[list[Action], list[Action]]:
        wiring = self._wiring
        runs = [action for period in periods for action in period if isinstance(action, Run)]
        running = {part.id: part for run in runs for part in run.active}.values()
        # Suspending saves all but the learned variables, which few tests can change.
        plastic = [port.array for port in wiring.learned.values() if _may_change(running, port)]
        backups = [Copy(np.empty_like(array), array) for array in plastic]
        opening = [*self._before_an_answer(), self._feed]
        taps = _taps((self._build.responses | self._settled).values(), ANSWERS)
        closing = [*taps, *(Copy(array, backup) for backup, array in backups)]
        if not self.setting.course.is_continuous:
            return [Move.SUSPEND, *backups, Move.REWIND, *opening], [*closing, Move.RESUME]
        untold = [_filling(wiring.teacher.array, 0)] if wiring.teacher else []
        return [*self._start(), *backups, *untold, *opening], closing

    def _test(self) -> list[Action]:
        wiring, periods = self._wiring, list(self._periods(TEST))
        actions, closing = self._around_a_test(periods)
        filmed = [at for at, period in enumerate(self.timeline(TEST).periods) if period.filmed]
        for number, period in enumerate(periods):
            actions += period
            if wiring.settling and number in filmed:
                frames = zip(self._settled["film"], _framed(filmed), strict=True)
                actions += [Copy(to, wiring.settling.array) for to, at in frames if at == number]
        return actions + closing

    def _lesson(self, kind: int) -> list[Action]:
        wiring, answers = self._wiring, kind in self.setting.answering
        actions = [] if self._is_feedback(kind) else self._start()
        actions += [*self._before_an_answer(), self._feed] if answers else [self._feed]
        if wiring.teacher:
            actions.append(Feed(wiring.teacher.array, TEACHERS))
        actions += chain(*self._periods(kind))
        if answers or self.taps_lessons:
            actions += _taps(self._build.responses.values(), ANSWERS if answers else LESSONS)
        return actions

    @cached_property
    def _in_steps(self) -> tuple[Array, Array, list[Callable[[], None]]]:
        """A test's stimulus and answer, and calls for its opening, its periods and its closing."""
        stimulus, answer = self._wiring.stimulus.array[None].copy(), np.empty(1, self.test_record)
        simulator, tables = self._simulator, [stimulus, stimulus, answer]
        periods = list(self._periods(TEST))
        opening, closing = self._around_a_test(periods)
        steps = map(simulator.routine, (opening, *periods, closing))
        return stimulus, answer, [simulator.prepared([step], None, tables) for step in steps]

    def settle(self, stimulus: Array, into: Array) -> None:
        """A test whose periods may go on until the state recurs. Its answer goes `into` a row."""
        assert self._wiring.settling
        given, answer, (opening, *periods, closing) = self._in_steps
        state, film = self._wiring.settling.array, []
        given[0] = stimulus
        opening()
        for period, run in zip(self._wiring.testing, periods, strict=True):
            seen = [state.tobytes()]
            for _ in range(MOST_STEPS if period.until_stable else 1):
                run()
                seen.append(state.tobytes())
                if seen[-1] in seen[:-1]:
                    break
            if period.filmed or period.until_stable:
                film += seen[1:]
            if period.until_stable:
                self._settled["steps"][...] = len(seen) - 2
                self._settled["cycled"][...] = seen[-1] != seen[-2]
        self._settled["film"].flat[:] = np.frombuffer(b"".join(_framed(film)), state.dtype)
        closing()
        into[:] = answer


def _record_of(arrays: dict[str, Array]) -> np.dtype[np.void]:
    """The type of what tapping these arrays, one after the other, writes."""
    return np.dtype([(name, array.dtype, array.shape) for name, array in arrays.items()])


def _filling(array: Array, value: float) -> Copy:
    return Copy(array, np.full_like(array, value))


def _undoing(arrays: list[Array], actions: list[Action]) -> list[Action]:
    """The actions, after which the arrays are as they were."""
    backups = [Copy(np.empty_like(array), array) for array in arrays]
    return [*backups, *actions, *(Copy(array, backup) for backup, array in backups)]


def _taps(arrays: Iterable[Array], table: int) -> list[Action]:
    return [Tap(array, table) for array in arrays]


def _framed(film: Sequence[Frame]) -> list[Frame]:
    """The first frames, and then the last one until there are enough."""
    first = film[: FRAMES - 1]
    return [*first, *[film[-1]] * (FRAMES - len(first))]


def _may_change(running: Iterable[BrianObject], port: Port) -> bool:
    return any(
        isinstance(part, NetworkOperation)  # which may do anything
        or (isinstance(part, CodeRunner) and writes(part, port.variable))
        or (isinstance(part, CodeRunner) and part.id == port.group.id)  # a monitor
        for part in running
    )
