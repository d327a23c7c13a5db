"""Tests and lessons, as the actions that the engine carries out."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, combinations, starmap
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
from perceptlab.circuits.pulses import Pulse
from perceptlab.circuits.running.build import Build
from perceptlab.circuits.running.course import Course, Timeline, feedback_of
from perceptlab.circuits.running.recording import Recording, take
from perceptlab.circuits.wiring import Period, Port

STIMULI, TEACHERS, ANSWERS, LESSONS = range(4)  # the tables that a batch feeds from and taps into
KINDS = TEST, UNTAUGHT, TAUGHT = range(3)  # of pass through a stimulus
SWITCHES = {TEST: "", UNTAUGHT: "untaught", TAUGHT: "taught"}
FRAMES = 6  # of a settling cue; the last is always the final state
MOST_STEPS = 200  # a state that has not recurred by then counts as cycling
MOST_REMEMBERED = 1024  # routines, and timelines
Frame = TypeVar("Frame")


class Setting(NamedTuple):
    """All that makes one kind of trial differ from another on the same objects, but its course."""

    cut: str | None  # the projection that neither transmits nor learns
    is_noisy: bool
    is_continuous: bool
    calibrated: tuple[str, ...]  # shared variables that are set before each test
    answering: tuple[int, ...]  # the kinds of lesson that give their trial's answer
    is_diagnosed: bool  # whether the circuit judges the activity in each pass
    monitors: tuple[tuple[str, BrianObject], ...] = ()  # by the variable that each records


class Piece(NamedTuple):
    """A part of a pass: a method of `Routines` that lists its actions, and the arguments."""

    actions: Callable[..., list[Action]]
    arguments: tuple[Hashable, ...] = ()
    frame: int = 0  # of a movie: the one that its actions feed


class Routines:
    """A test starts from rest and leaves no trace, so a response never changes what is learned.

    In a continuous session it goes on from the trial before, and a lesson that does not itself give
    the answer follows it as feedback, on the same clock.
    """

    def __init__(self, build: Build, simulator: Simulator, setting: Setting) -> None:
        self._build, self._wiring, self._simulator = build, build.wiring, simulator
        self.setting = setting
        self.taps_lessons = setting.is_diagnosed and not setting.is_continuous
        self.calibration = {name: np.zeros(1) for name in setting.calibrated}
        self._settled: dict[str, Array] = {}
        wiring = build.wiring
        if wiring.settling and (wiring.settles or any(p.filmed for p in wiring.testing)):
            state = wiring.settling.array
            self._settled["film"] = np.zeros((FRAMES, state.size), state.dtype)
            self._settled |= {"steps": np.zeros((), int), "cycled": np.zeros((), bool)}
        self.test_record = _record_of(build.responses | self._settled)
        self.lesson_record = _record_of(build.responses)
        remembered = lru_cache(MOST_REMEMBERED)
        self.steps, self._timeline = remembered(self._steps), remembered(self._new_timeline)
        self._routine, self._running = remembered(self._new_routine), remembered(self._find_running)
        self._changes = remembered(partial(Pulse.changes, wiring=wiring))
        self._in_steps = remembered(self._prepare_to_settle)

    def _steps(self, kind: int, course: Course) -> list[tuple[object, int]]:
        """The engine's routines for a kind of pass, each with the frame that it must be fed.

        A pass is one routine, which is quickest to run. But one with a course of its own is put
        together from small ones that other courses have too, which is quickest to prepare.
        """
        periods = chain(*self._periods(kind, course))
        pieces = Piece(self._opening, (kind,)), *periods, Piece(self._closing, (kind,))
        if course == Course():
            return [(self._routine(*pieces), 0)]
        return [(self._routine(piece._replace(frame=0)), piece.frame) for piece in pieces]

    def _new_routine(self, *pieces: Piece) -> object:
        return self._simulator.routine([a for make, given, _ in pieces for a in make(*given)])

    def _new_timeline(self, kind: int, course: Course) -> Timeline:
        wiring, start = self._wiring, 0
        planned = wiring.planned_testing if kind == TEST else wiring.planned_training
        if self._is_feedback(kind):
            planned, start = feedback_of(wiring), self._timeline(TEST, course).end
        self._build.check_course(course)
        return Timeline(wiring, planned, course, start)

    def _is_feedback(self, kind: int) -> bool:
        return self.setting.is_continuous and kind not in (TEST, *self.setting.answering)

    def _periods(self, kind: int, course: Course) -> Iterator[list[Piece]]:
        """For each period of a kind of pass, what sets its switches, runs it and films it."""
        timeline, setting = self._timeline(kind, course), self.setting
        filmed = [at for at, period in enumerate(timeline.periods) if period.filmed]
        is_filmed = kind == TEST and self._settled and not self._wiring.settles
        added = {SWITCHES[kind], "noisy" if setting.is_noisy else ""}
        dropped = {
            "resetting" if setting.is_continuous else "",
            "starting" if self._is_feedback(kind) else "",
        }
        for number, period in enumerate(timeline.periods):
            on = " ".join(sorted(added.union(period.switches) - dropped))
            values = tuple((name, float(value)) for name, value in period.values.items())
            pieces = [Piece(self._switching, (on, values))]
            for seconds, frame, pulses in timeline.stretches(number):
                pieces += [Piece(self._feeding, (), frame)] if course.durations else []
                pieces.append(Piece(self._stretch, (on, seconds, pulses)))
            for place, at in enumerate(_framed(filmed) if is_filmed else ()):
                pieces += [Piece(self._filming, (place,))] if at == number else []
            yield pieces

    def _switching(self, on: str, values: tuple[tuple[str, float], ...]) -> list[Action]:
        settings = self._wiring.values(Period(None, on, dict(values)))
        return [_filling(value_of(variable), value) for variable, value in settings]

    def _feeding(self) -> list[Action]:
        return [Feed(self._wiring.stimulus.array, STIMULI)]

    def _find_running(self, on: str) -> list[BrianObject]:
        wiring, cut = self._wiring, self.setting.cut
        stopped = {part.id for part in within(wiring[cut])} if cut else ()
        running = [part for part in wiring.running(Period(None, on)) if part.id not in stopped]
        return running + [monitor for _, monitor in self.setting.monitors]

    def _stretch(self, on: str, seconds: float, pulses: tuple[Pulse, ...]) -> list[Action]:
        changes = [change for pulse in pulses for change in self._changes(pulse)]
        backups = _backups(array for array, _ in changes)
        run = Run(seconds, self._running(on))
        return [*backups, *starmap(_filling, changes), run, *_restoring(backups)]

    def _filming(self, place: int) -> list[Action]:
        assert self._wiring.settling
        return [Copy(self._settled["film"][place], self._wiring.settling.array)]

    def _opening(self, kind: int) -> list[Action]:
        wiring, moments, actions = self._wiring, self._build.moments, list[Action]()
        if kind == TEST and not self.setting.is_continuous:
            actions += [Move.SUSPEND, Move.REWIND]
        elif moments is not None and not self._is_feedback(kind):
            actions.append(Restart([value_of(variable) for variable in moments]))
        if kind == TEST:
            actions += self._learned_backups
        if kind in (TEST, *self.setting.answering):
            actions += self._before_an_answer()
        if wiring.teacher and kind != TEST:
            actions.append(Feed(wiring.teacher.array, TEACHERS))
        elif wiring.teacher and self.setting.is_continuous:
            actions.append(_filling(wiring.teacher.array, 0))
        return actions + self._feeding()

    def _before_an_answer(self) -> list[Action]:
        wiring, actions = self._wiring, list[Action]()
        for name, value in self.calibration.items():
            actions += [Copy(value_of(variable), value) for variable in wiring.holders(name)]
        if self.setting.is_continuous:  # a monitor would go on counting
            learned = [port.variable for port in wiring.learned.values()]
            for port in wiring.responses.values():
                if isinstance(port.group, EventMonitor) and port.variable not in learned:
                    actions.append(_filling(port.array, 0))
        return actions

    def _closing(self, kind: int) -> list[Action]:
        responses = self._build.responses
        if kind == TEST:
            resuming = [] if self.setting.is_continuous else [Move.RESUME]
            taps = _taps((responses | self._settled).values(), ANSWERS)
            return [*taps, *_restoring(self._learned_backups), *resuming]
        if kind in self.setting.answering:
            return _taps(responses.values(), ANSWERS)
        return _taps(responses.values(), LESSONS) if self.taps_lessons else []

    @cached_property
    def _learned_backups(self) -> list[Copy]:
        """Suspending saves all but the learned variables, which few tests can change."""
        wiring, noisy = self._wiring, " noisy" * self.setting.is_noisy
        running = [part for period in wiring.testing for part in self._running(period.on + noisy)]
        return _backups(p.array for p in wiring.learned.values() if _may_change(running, p))

    def check_pulses(self, kinds: Iterable[int], course: Course) -> None:
        """Raise a `CircuitError` if a pulse would have no effect in these kinds of pass."""
        step_ms = 1000 * float(self._wiring.clock.dt_)
        end = max((self._timeline(kind, course).end for kind in kinds), default=math.inf)
        for pulse in course.pulses:
            if pulse.steps(step_ms).start >= end:
                raise CircuitError(
                    f"A pulse starts at {pulse.start:g} ms, and its trial is over after "
                    f"{end * step_ms:g} ms."
                )
        for one, other in combinations(course.pulses, 2):
            if one.contends_with(other, self._wiring, step_ms):
                raise CircuitError(
                    f"Two pulses drive the same cells at once: {one}, and {other}. Give each "
                    "stretch of time one pulse, with the whole drive."
                )

    def recording(self, kinds: Sequence[int], course: Course, now: float) -> Recording:
        """What the monitors took in these passes of one trial. It was `now` before that trial."""
        is_rewound = kinds[0] == TEST and not self.setting.is_continuous
        start = 0 if is_rewound or self._build.moments is not None else now
        steps = self._timeline(kinds[-1], course).end
        return take(self._wiring, dict(self.setting.monitors), start, steps)

    def _prepare_to_settle(self, course: Course) -> tuple[Array, Array, list[Callable[[], None]]]:
        """A test's stimulus and answer, and calls for its opening, its periods and its closing."""
        stimulus, answer = self._wiring.stimulus.array[None].copy(), np.empty(1, self.test_record)
        opening, closing = ([Piece(part, (TEST,))] for part in (self._opening, self._closing))
        steps = starmap(self._routine, (opening, *self._periods(TEST, course), closing))
        tables = [stimulus, stimulus, answer]
        return stimulus, answer, [self._simulator.prepared([step], None, tables) for step in steps]

    def settle(self, course: Course, stimulus: Array, into: Array) -> None:
        """A test whose periods may go on until the state recurs. Its answer goes `into` a row."""
        assert self._wiring.settling
        given, answer, (opening, *periods, closing) = self._in_steps(course)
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


def _backups(arrays: Iterable[Array]) -> list[Copy]:
    return [Copy(np.empty_like(array), array) for array in arrays]


def _restoring(backups: list[Copy]) -> list[Copy]:
    return [Copy(array, backup) for backup, array in backups]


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
