"""A trial, as the actions that the engine carries out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.built import BuiltCircuit
from perceptlab.circuits.engine.loops import writes
from perceptlab.circuits.engine.simulator import Action, Copy, Feed, Move, Run, Tap, value_of
from perceptlab.circuits.parts import within
from perceptlab.circuits.wiring import Period

# The tables of a batch. Each response has two more: one for tests, and one for learning trials.
STIMULI, TEACHERS, FILM, RESPONSES = range(4)
FRAMES = 6  # of a settling cue; the last is always the final state
MOST_STEPS = 200  # a state that has not recurred by then counts as cycling


class Setting(NamedTuple):
    """All that makes one kind of trial differ from another on the same objects."""

    cut: str | None
    noisy: bool
    calibrated: tuple[str, ...]
    diagnosed: bool
    recorded: tuple[str, ...] = ()
    lessons_answer: bool = False  # their responses then join those of the tests


class Single(NamedTuple):
    stimulus: Array
    teacher: Array
    answer: Array  # a record of the responses
    calls: list[Callable[[], None]]  # a test; with an untaught lesson; with a taught one
    open_test: Callable[[], None]
    close_test: Callable[[], None]


class Trials:
    """A test starts from rest and leaves no trace, so a response never changes what is learned."""

    def __init__(self, built: BuiltCircuit, setting: Setting) -> None:
        self._built, self._wiring, self.setting = built, built.wiring, setting
        self.calibration = {name: np.zeros(1) for name in setting.calibrated}
        wiring, routine = self._wiring, built.simulator.routine
        periods = [self._period(each) for each in wiring.testing]
        opening, closing = self._around_a_test(periods)
        self._ends = routine(opening), routine(closing)
        self._periods = [built.simulator.prepared([routine(each)]) for each in periods]
        self.frames = sum(each.filmed for each in wiring.testing) if wiring.settling else 0
        test = opening.copy()
        for period, actions in zip(wiring.testing, periods, strict=True):
            film = [Tap(wiring.settling.array, FILM)] if wiring.settling and period.filmed else []
            test += [*actions, *film]
        learning = (self._learning(taught) for taught in ("untaught", "taught"))
        self.routines = [routine(each) for each in (test + closing, *learning)]

    def _period(self, period: Period, *on: str) -> list[Action]:
        cut, noisy, recorded = self.setting.cut, self.setting.noisy, self.setting.recorded
        active, values = self._wiring.during(period, on + ("noisy",) * noisy)
        stopped = {each.id for each in within(self._wiring[cut])} if cut else ()
        active = [each for each in active if each.id not in stopped]
        active += [self._built.monitors[name] for name in recorded]
        switches = [Copy(value_of(each), np.full(1, value, each.dtype)) for each, value in values]
        return [*switches, Run(float(period.duration or 0), active)]

    def _taps(self, first: int) -> list[Action]:
        ports = enumerate(self._wiring.responses.values())
        return [Tap(port.array, first + 2 * number) for number, port in ports]

    def _around_a_test(self, periods: Sequence[list[Action]]) -> tuple[list[Action], list[Action]]:
        wiring = self._wiring
        running = [each for actions in periods for each in actions[-1].active]  # type: ignore[union-attr]
        plastic = [  # as under STDP that no switch turns off
            (port.array, port.array.copy())
            for port in wiring.learned.values()
            if any(_may_change(each, port) for each in running)
        ]
        opening: list[Action] = [Move.SUSPEND, *(Copy(b, a) for a, b in plastic), Move.REWIND]
        for name, value in self.calibration.items():
            opening += [Copy(each, value) for each in self._built.holders(name)]
        opening.append(Feed(wiring.stimulus.array, STIMULI))
        return opening, [*self._taps(RESPONSES), *(Copy(*each) for each in plastic), Move.RESUME]

    def _learning(self, taught: str) -> list[Action]:
        wiring = self._wiring
        actions: list[Action] = [Feed(wiring.stimulus.array, STIMULI)]
        actions += [Feed(wiring.teacher.array, TEACHERS)] if wiring.teacher else []
        actions += [each for period in wiring.training for each in self._period(period, taught)]
        if self.setting.lessons_answer:
            return actions + self._taps(RESPONSES)
        return actions + self._taps(RESPONSES + 1) * self.setting.diagnosed

    def tables(self, tests: int, lessons: int) -> list[Array]:
        """Room for what so many tests and learning trials tap, from `FILM` on."""
        settling = self._wiring.settling.array if self._wiring.settling else np.zeros(0)
        counts = tests, lessons * self.setting.diagnosed
        arrays = (port.array for port in self._wiring.responses.values())
        responses = [np.empty((count, a.size), a.dtype) for a in arrays for count in counts]
        return [np.empty((tests * self.frames, settling.size), settling.dtype), *responses]

    @cached_property
    def single(self) -> Single:
        """The engine's calls for one trial, with tables that stay where they are."""
        wiring, ports = self._wiring, self._wiring.responses.items()
        given = [
            port.array[None].copy() if port else np.zeros((1, 0))
            for port in (wiring.stimulus, wiring.teacher)
        ]
        film, *tapped = self.tables(1, 0)
        answer = np.zeros(
            1, np.dtype([(n, p.array.dtype, p.array.size) for n, p in ports], align=True)
        )
        tapped[::2] = [answer[name] for name, _ in ports]
        tables, prepared = [*given, film, *tapped], self._built.simulator.prepared
        test = [] if self.setting.lessons_answer else [0]
        calls = [
            prepared(self.routines, np.array(kinds), tables, np.zeros(len(kinds), int))
            for kinds in ([0], [*test, 1], [*test, 2])
        ]
        opening, closing = (prepared([each], None, tables) for each in self._ends)
        return Single(given[0], given[1], answer, calls, opening, closing)

    def settle(self, stimuli: Array) -> dict[str, Array]:
        """Tests that go on until the state recurs: their responses, films, steps and cycling."""
        assert self._wiring.settling
        single, state = self.single, self._wiring.settling.array
        answers, films = np.empty(len(stimuli), single.answer.dtype), []
        steps, cycled = np.zeros(len(stimuli), int), np.zeros(len(stimuli), bool)
        for number, stimulus in enumerate(stimuli):
            single.stimulus[0], film = stimulus, []
            single.open_test()
            for period, go_on in zip(self._wiring.testing, self._periods, strict=True):
                seen, now = [], state.tobytes()
                for _ in range(MOST_STEPS if period.until_stable else 1):
                    seen.append(now)
                    go_on()
                    if (now := state.tobytes()) in seen:
                        break
                film += [*seen[1:], now] * (period.filmed or period.until_stable)
                if period.until_stable:
                    steps[number], cycled[number] = len(seen) - 1, now != seen[-1]
            single.close_test()
            answers[number] = single.answer[0]
            films += framed(film)
        frames = np.frombuffer(b"".join(films), state.dtype).reshape(len(stimuli), FRAMES, -1)
        return columns_of(answers) | {"film": frames, "steps": steps, "cycled": cycled}


def columns_of(answers: Any) -> dict[str, Array]:
    return {name: answers[name].reshape(len(answers), -1).copy() for name in answers.dtype.names}


def lesson_kinds(teachers: Array) -> Array:
    """For each row, the place in `Trials.routines` of its lesson. A test is at 0."""
    return np.where(teachers.any(axis=1), 2, 1)


def framed(film: Sequence[Any]) -> list[Any]:
    return [*film[: FRAMES - 1], *[film[-1]] * FRAMES][:FRAMES]


def _may_change(runner: Any, port: Any) -> bool:
    if not hasattr(runner, "abstract_code"):
        return hasattr(runner, "function")  # a `network_operation` may do anything
    return writes(runner, port.variable)
