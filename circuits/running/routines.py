"""Tests and lessons, as the actions that the engine carries out."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from brian2 import BrianObject, NetworkOperation
from brian2.groups.group import CodeRunner

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.loops import writes
from perceptlab.circuits.engine.simulator import (
    Action,
    Copy,
    Feed,
    Move,
    Run,
    Simulator,
    Tap,
    value_of,
)
from perceptlab.circuits.parts import within
from perceptlab.circuits.wiring import Period, Port, Wiring

STIMULI, TEACHERS, ANSWERS, LESSONS = range(4)  # the tables that a batch feeds from and taps into
TEST, UNTAUGHT, TAUGHT = range(3)  # the routines, and so the kinds of pass through a stimulus
FRAMES = 6  # of a settling cue; the last is always the final state
MOST_STEPS = 200  # a state that has not recurred by then counts as cycling
Frame = TypeVar("Frame")


class Setting(NamedTuple):
    """All that makes one kind of trial differ from another on the same objects."""

    cut: str | None  # the projection that neither transmits nor learns
    is_noisy: bool
    calibrated: tuple[str, ...]  # shared variables that are set before each test
    lessons_into: int | None  # the table that gets the responses of lessons, if any does
    monitors: tuple[BrianObject, ...] = ()


class Routines:
    """A test starts from rest and leaves no trace, so a response never changes what is learned."""

    def __init__(self, wiring: Wiring, simulator: Simulator, setting: Setting) -> None:
        self._wiring, self._simulator, self._setting = wiring, simulator, setting
        self.calibration = {name: np.zeros(1) for name in setting.calibrated}
        self._responses = {name: port.array for name, port in wiring.responses.items()}
        self._settled: dict[str, Array] = {}
        if wiring.settling and (wiring.settles or any(p.filmed for p in wiring.testing)):
            state = wiring.settling.array
            self._settled["film"] = np.zeros((FRAMES, state.size), state.dtype)
            self._settled |= {"steps": np.zeros((), int), "cycled": np.zeros((), bool)}
        self.test_record = _record_of(self._responses | self._settled)
        self.lesson_record = _record_of(self._responses)

        periods = [self._period(period) for period in wiring.testing]
        self._periods = [[*switches, run] for switches, run in periods]
        running = [part for _, run in periods for part in run.active]
        self._opening, self._closing = self._around_a_test(running)
        passes = self._test(), self._lesson("untaught"), self._lesson("taught")
        self.by_kind = [simulator.routine(actions) for actions in passes]

    def _period(self, period: Period) -> tuple[list[Action], Run]:
        """What sets the period's switches, and what runs it."""
        wiring, setting = self._wiring, self._setting
        if setting.is_noisy:
            period = period.switched("noisy", True)
        stopped = {part.id for part in within(wiring[setting.cut])} if setting.cut else ()
        running = [part for part in wiring.running(period) if part.id not in stopped]
        switches: list[Action] = [
            Copy(value_of(variable), np.full(1, value, variable.dtype))
            for variable, value in wiring.values(period)
        ]
        return switches, Run(period.seconds, [*running, *setting.monitors])

    def _around_a_test(self, running: list[BrianObject]) -> tuple[list[Action], list[Action]]:
        wiring = self._wiring
        # Suspending saves all but the learned variables, which few tests can change.
        plastic = [port.array for port in wiring.learned.values() if _may_change(running, port)]
        backups = [Copy(np.empty_like(array), array) for array in plastic]
        opening: list[Action] = [Move.SUSPEND, *backups, Move.REWIND]
        for name, value in self.calibration.items():
            opening += [Copy(value_of(variable), value) for variable in wiring.holders(name)]
        opening.append(Feed(wiring.stimulus.array, STIMULI))
        taps = _taps((self._responses | self._settled).values(), ANSWERS)
        return opening, [*taps, *(Copy(array, backup) for backup, array in backups), Move.RESUME]

    def _test(self) -> list[Action]:
        wiring, actions = self._wiring, self._opening.copy()
        filmed = [number for number, period in enumerate(wiring.testing) if period.filmed]
        for number, period in enumerate(self._periods):
            actions += period
            if wiring.settling and number in filmed:
                frames = zip(self._settled["film"], _framed(filmed), strict=True)
                actions += [Copy(to, wiring.settling.array) for to, at in frames if at == number]
        return actions + self._closing

    def _lesson(self, taught: str) -> list[Action]:
        wiring = self._wiring
        actions: list[Action] = [Feed(wiring.stimulus.array, STIMULI)]
        if wiring.teacher:
            actions.append(Feed(wiring.teacher.array, TEACHERS))
        for period in wiring.training:
            switches, run = self._period(period.switched(taught, True))
            actions += [*switches, run]
        if self._setting.lessons_into is not None:
            actions += _taps(self._responses.values(), self._setting.lessons_into)
        return actions

    @cached_property
    def _in_steps(self) -> tuple[Array, Array, list[Callable[[], None]]]:
        """A test's stimulus and answer, and calls for its opening, its periods and its closing."""
        stimulus, answer = self._wiring.stimulus.array[None].copy(), np.empty(1, self.test_record)
        simulator, tables = self._simulator, [stimulus, stimulus, answer]
        steps = map(simulator.routine, (self._opening, *self._periods, self._closing))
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
