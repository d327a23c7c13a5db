"""A batch of trials, turned into tables and calls of the engine that can be made again."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Protocol

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.engine import Simulator
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.course import Course
from perceptlab.circuits.running.responses import Responses, columns_of
from perceptlab.circuits.running.reward import give_reward
from perceptlab.circuits.running.routines import KINDS, TAUGHT, TEST, UNTAUGHT, Routines
from perceptlab.circuits.running.state import Progress
from perceptlab.circuits.wiring import Wiring

NO_RECORD = np.dtype([])


class Host(Protocol):
    """What trials need of the `Machine` that they run on."""

    wiring: Wiring
    circuit: Circuit
    progress: Progress

    @property
    def simulator(self) -> Simulator: ...

    def calibration(self) -> dict[str, float]: ...

    def routines(self, batch: Batch, answers: bool, signals: tuple[str, ...] = ()) -> Routines: ...


class PreparedBatch:
    """Calling it runs trials of this form on some stimuli, from the state that the machine holds.

    Each trial is some passes through its stimulus: a test that gives the answer, and then a lesson.
    The engine takes all passes in one call, unless a test must settle or a reward depends on it.
    Such a batch holds a single trial, or tests alone.
    """

    def __init__(self, machine: Host, batch: Batch, draws_choices: bool = True) -> None:
        circuit, wiring, movie = machine.circuit, machine.wiring, batch.movie
        course = Course(movie.durations if movie else (), batch.pulses)
        self.learns = bool(batch.learn.any())
        self._is_rewarded = self.learns and bool(wiring.rewarded)
        self._answers = batch.answer or batch.is_continuous or self._is_rewarded
        self._can_wait = _can_wait(circuit, wiring)
        self._is_drawn = (
            draws_choices and isinstance(circuit, Classifier) and circuit.draws_its_choice
        )
        self._teachers = _teachers(batch, wiring, circuit.glimpses)
        self._told = self._teachers.copy()  # a reward may change it
        stimulus, pictures = wiring.stimulus.array, len(course.durations) + 1
        self._stimuli = np.empty((pictures * len(self._told), stimulus.size), stimulus.dtype)

        plain = machine.routines(batch, self._answers)
        answering = plain.setting.answering if self._answers else None
        kinds, rows = _passes(batch, self._teachers, circuit.glimpses, answering)
        is_test = kinds == TEST
        is_answer = _is_among(kinds, (TEST, *plain.setting.answering))
        self._is_diagnosed = plain.setting.is_diagnosed
        self._answered, self._taught = rows[is_answer], rows[~is_answer & plain.taps_lessons]
        self._records = np.empty(len(self._answered), plain.test_record)
        self._lessons = np.empty(len(self._taught), plain.lesson_record)
        tables = [self._stimuli, self._told, self._records, self._lessons]
        if course.pulses:
            plain.check_pulses(set(kinds.tolist()), course)

        recorded, is_recorded = plain, _recorded_passes(batch, rows, is_test)
        if batch.signals:
            recorded = machine.routines(batch, self._answers, batch.signals)
            self.recorder = partial(recorded.recording, kinds[is_recorded].tolist(), course)
        self._calibrations = [r.calibration for r in (plain, recorded) if r.calibration]

        def engine_call(passes: Array | slice) -> Callable[[], None]:
            numbers = (kinds + len(KINDS) * is_recorded)[passes]
            is_used = np.bincount(numbers) > 0
            steps = [
                (plain, recorded)[number // len(KINDS)].steps(number % len(KINDS), course)
                for number in np.flatnonzero(is_used).tolist()
            ]
            order, fed = (np.cumsum(is_used) - 1)[numbers], rows[passes]
            if course != Course():
                order, fed = _step_by_step(steps, order, fed, circuit.glimpses)
            routines = [routine for routine, _ in chain(*steps)]
            return machine.simulator.prepared(routines, order, tables, fed)

        self._before_answer: list[Callable[[], None]] = []
        self._after_answer: Callable[[], None] | None = None
        if wiring.settles:
            for number, at in enumerate(np.flatnonzero(is_test)):
                settle = (recorded if is_recorded[at] else plain).settle
                into = self._records[number : number + 1]
                self._before_answer.append(partial(settle, course, self._stimuli[rows[at]], into))
        else:
            self._before_answer.append(engine_call(is_test if self._is_rewarded else slice(None)))
        if self.learns and (wiring.settles or self._is_rewarded):
            self._after_answer = engine_call(~is_test)

    def __call__(self, machine: Host, stimuli: Array) -> Responses:
        self._stimuli[:] = stimuli
        if self._answers:
            for arrays in self._calibrations:
                for name, value in machine.calibration().items():
                    arrays[name][0] = value
        for step in self._before_answer:
            step()
        responses = self._responses(machine.circuit, machine.progress)
        if self._is_rewarded:
            choosing = machine.progress.choosing
            self._told[:] = give_reward(machine.wiring, responses, self._teachers[0], choosing)
        if self._after_answer:
            self._after_answer()
        if self._is_diagnosed:
            self._diagnose(machine.circuit, machine.progress)
        return responses

    def _responses(self, circuit: Circuit, progress: Progress) -> Responses:
        if not self._answers:
            return Responses(circuit, NO_RECORD, b"", 0, {}, is_read_out=True)
        records = self._records
        if not self._can_wait:
            read = circuit.decide(circuit.read_out(columns_of(records)), progress.choosing)
            return Responses(circuit, NO_RECORD, b"", 0, read, is_read_out=True)
        decided = {}
        if self._is_drawn:
            assert isinstance(circuit, Classifier)
            decided["choice"] = Labelled(
                (), circuit.drawn_choices(records["out"], progress.choosing)
            )
        return Responses(circuit, records.dtype, records.tobytes(), len(records), decided, False)

    def _diagnose(self, circuit: Circuit, progress: Progress) -> None:
        for rows, records in ((self._answered, self._records), (self._taught, self._lessons)):
            columns, stimuli = columns_of(records), self._stimuli[rows]
            for number in np.flatnonzero(stimuli.any(axis=1)):
                raw = {name: values[number] for name, values in columns.items()}
                progress.diagnoses[circuit.diagnose(raw, stimuli[number])] += 1


def _can_wait(circuit: Circuit, wiring: Wiring) -> bool:
    """Whether the choice is known from `out` alone, so that reading out the rest can wait."""
    is_usual = isinstance(circuit, Classifier) and circuit.answers_as_usual
    return is_usual and "out" in wiring.responses and not wiring.rewarded


def _teachers(batch: Batch, wiring: Wiring, glimpses: int) -> Array:
    """The values of the circuit's teacher, with a row for each glimpse."""
    teacher = wiring.teacher.array if wiring.teacher else np.zeros(0)
    told = np.zeros((len(batch.images) * glimpses, teacher.size), teacher.dtype)
    if batch.teachers is not None and batch.teachers.any():
        if batch.teachers.shape != (len(batch.images), teacher.size):
            raise CircuitError(f"This circuit has {teacher.size} outputs to be taught.")
        told[:] = batch.teachers.repeat(glimpses, axis=0)
    return told


def _passes(
    batch: Batch, teachers: Array, glimpses: int, answering: tuple[int, ...] | None
) -> tuple[Array, Array]:
    """The kind of each pass, and its row in the tables.

    A trial tests each glimpse, unless its lesson is `answering`. With None, it needs no answer.
    """
    rows = batch.order[:, None] * glimpses + np.arange(glimpses)
    lessons = np.where(teachers.any(axis=1), TAUGHT, UNTAUGHT)[rows]
    if answering is None:
        return lessons[batch.learn].ravel(), rows[batch.learn].ravel()
    learns = batch.learn[:, None]
    is_tested = ~(learns & _is_among(lessons, answering))
    kinds = np.concatenate([np.full_like(lessons, TEST), lessons], axis=1)
    takes_place = np.concatenate([is_tested, learns.repeat(glimpses, axis=1)], axis=1)
    return kinds[takes_place], np.concatenate([rows, rows], axis=1)[takes_place]


def _is_among(kinds: Array, chosen: tuple[int, ...]) -> Array:
    """As `numpy.isin`, which takes longer than many discrete trials."""
    return np.asarray(np.array([kind in chosen for kind in KINDS])[kinds])


def _step_by_step(
    steps: list[list[tuple[object, int]]], order: Array, rows: Array, glimpses: int
) -> tuple[Array, Array]:
    """For passes that take the `steps[order]`, each step's place among all steps, and its row."""
    lengths, frames = np.array([*map(len, steps)], int), [frame for _, frame in chain(*steps)]
    counts = lengths[order]
    shifts = np.cumsum(lengths)[order] - np.cumsum(counts)
    places = np.arange(counts.sum()) + shifts.repeat(counts)
    return places, rows.repeat(counts) + glimpses * np.array(frames, int)[places]


def _recorded_passes(batch: Batch, rows: Array, is_test: Array) -> Array:
    """The pass that gives the first glimpse's answer, with any feedback. Or else its lesson."""
    is_recorded = np.zeros(len(rows), bool)
    if batch.signals and batch.is_continuous:
        is_recorded[rows == rows[0]] = True
    elif batch.signals:
        is_recorded[0 if batch.answer else is_test.argmin()] = True
    return is_recorded
