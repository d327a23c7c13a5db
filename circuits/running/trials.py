"""A batch of trials, turned into tables and calls of the engine that can be made again."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.engine import Simulator
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.responses import Responses, columns_of
from perceptlab.circuits.running.reward import give_reward
from perceptlab.circuits.running.routines import ANSWERS, LESSONS, TAUGHT, TEST, UNTAUGHT, Routines
from perceptlab.circuits.running.state import Progress
from perceptlab.circuits.wiring import Wiring

NO_RECORD = np.dtype([])


class Host(Protocol):
    """What trials need of the `Machine` that they run on."""

    wiring: Wiring
    circuit: Circuit
    progress: Progress
    uses_dynamics: bool

    @property
    def simulator(self) -> Simulator: ...

    @property
    def lessons_answer(self) -> bool: ...

    def calibration(self) -> dict[str, float]: ...

    def routines(self, lessons_into: int | None, signals: tuple[str, ...] = ()) -> Routines: ...


class PreparedBatch:
    """Calling it runs trials of this form on some stimuli, from the state that the machine holds.

    Each trial is some passes through its stimulus: tests that give the answer, and then a lesson.
    The engine takes all passes in one call, unless a test must settle or a reward depends on it.
    Such a batch holds a single trial, or tests alone.
    """

    def __init__(self, machine: Host, batch: Batch) -> None:
        circuit, wiring = machine.circuit, machine.wiring
        self.learns = bool(batch.learn.any())
        self._is_rewarded = self.learns and bool(wiring.rewarded)
        self._is_diagnosed = machine.uses_dynamics and circuit.dynamics.is_graded
        self._answers = batch.answer or self._is_rewarded
        self._repeats = circuit.dynamics.test_repeats(circuit.family)
        self._can_wait = _can_wait(circuit, wiring)
        self._is_drawn = isinstance(circuit, Classifier) and circuit.draws_its_choice
        self._teachers = _teachers(batch, wiring, circuit.glimpses)
        self._told = self._teachers.copy()  # a reward may change it
        stimulus = wiring.stimulus.array
        self._stimuli = np.empty((len(self._told), stimulus.size), stimulus.dtype)

        lessons_answer = self._answers and machine.lessons_answer
        tests = self._repeats if self._answers else 0
        kinds, rows = _passes(batch, self._teachers, circuit.glimpses, tests, lessons_answer)
        is_test = kinds == TEST
        self._tested, self._taught = rows[is_test], rows[~is_test]
        lessons_into = ANSWERS if lessons_answer else LESSONS if self._is_diagnosed else None
        plain = recorded = machine.routines(lessons_into)
        if batch.signals:
            recorded = machine.routines(lessons_into, batch.signals)
            kinds[is_test.argmin()] += len(
                plain.by_kind
            )  # the first lesson, or else the first test
        self._calibrations = [r.calibration for r in (plain, recorded) if r.calibration]

        self._records = np.empty(len(rows if lessons_answer else self._tested), plain.test_record)
        self._lessons = np.empty(
            len(self._taught) if self._is_diagnosed else 0, plain.lesson_record
        )
        tables = [self._stimuli, self._told, self._records, self._lessons]

        def engine_call(passes: Array | slice) -> Callable[[], None]:
            routines = plain.by_kind + recorded.by_kind
            return machine.simulator.prepared(routines, kinds[passes], tables, rows[passes])

        self._before_answer: list[Callable[[], None]] = []
        self._after_answer: Callable[[], None] | None = None
        if wiring.settles:
            for number, row in enumerate(self._tested):
                settle = (plain if number or self.learns else recorded).settle
                into = self._records[number : number + 1]
                self._before_answer.append(partial(settle, self._stimuli[row], into))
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
        if self._repeats > 1:
            records = _medians(records, self._repeats)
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
        for rows, records in ((self._tested, self._records), (self._taught, self._lessons)):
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
    batch: Batch, teachers: Array, glimpses: int, tests: int, lessons_answer: bool
) -> tuple[Array, Array]:
    """The kind of each pass, and its row in the tables. Each glimpse gets so many `tests`."""
    lesson_of_row = np.where(teachers.any(axis=1), TAUGHT, UNTAUGHT)
    if lessons_answer:
        return np.where(batch.learn, lesson_of_row[batch.order], TEST), batch.order
    glimpse = np.concatenate([np.arange(glimpses).repeat(tests), np.arange(glimpses)])
    is_lesson = np.arange(len(glimpse)) >= glimpses * tests
    rows = batch.order[:, None] * glimpses + glimpse
    kinds = np.where(is_lesson, lesson_of_row[rows], TEST)
    takes_place = batch.learn[:, None] | ~is_lesson
    return kinds[takes_place], rows[takes_place]


def _medians(records: Array, repeats: int) -> Array:
    """One record for each test that was repeated. A film is that of the first time."""
    columns = columns_of(records[::repeats])
    for name in columns.keys() - {"film", "steps", "cycled"}:
        columns[name] = np.median(records[name].reshape(-1, repeats, columns[name].shape[1]), 1)
    record = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    return np.array(list(zip(*columns.values(), strict=True)), record)
