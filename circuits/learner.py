"""One circuit with one set of weights, which can be shown stimuli."""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, Self

import numpy as np

from perceptlab.circuits import recording
from perceptlab.circuits.arrays import Array, Labelled, Weights, joined
from perceptlab.circuits.built import BuiltCircuit, built
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.engine.simulator import Draws, SeededDraws
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.reward import give_reward
from perceptlab.circuits.trials import TEACHERS, Setting, Trials, framed, lesson_kinds

BATCH = 50_000  # trials, between which Ctrl+C is heard
MOST_PIXELS = 10_000_000  # that are encoded at once
ONLY = np.zeros(1, int)  # the order of a single trial
Responses = dict[str, Labelled]


@cache
def _passes(glimpses: int, tests: int) -> tuple[Array, Array]:
    """The glimpse of each pass through a trial, and whether it is one that learns."""
    passes = np.concatenate([np.arange(glimpses).repeat(tests), np.arange(glimpses)])
    return passes, np.arange(len(passes)) >= glimpses * tests


class _Chance:
    """Random numbers outside the network. Each use has a stream, so batches change nothing."""

    def __init__(self, seed: Any) -> None:
        self._seed, self._streams = seed, dict[int, np.random.Generator]()

    def _stream(self, number: int) -> np.random.Generator:
        if number not in self._streams:
            self._streams[number] = np.random.default_rng([self._seed, number])
        return self._streams[number]

    def seeing(self) -> np.random.Generator:
        return self._stream(2)

    def choosing(self) -> np.random.Generator:
        return self._stream(3)


class Learner:
    """`seed` fixes whatever the circuit's `build` draws. `signals` are those that it may record."""

    _draws: tuple[Draws, Draws]  # for learning, and for tests
    lesion: Any = 0  # the seed that chooses the units to be silenced

    def __init__(
        self, circuit: Circuit, weights: Weights, seed: Any = 0, signals: Sequence[str] = ()
    ) -> None:
        self.circuit, self.built = circuit, built(circuit, seed)
        self._wiring_seed = seed
        if signals:
            self.built.add_monitors(recording.variables_for(self.built.wiring, signals))
        self._weights: Weights | None = weights  # None while only the arrays have them
        self._is_whole = self.keeps_its_place = False  # the second, while live weights are in use
        self._probing: dict[int, SeededDraws] = {}
        self.begin(np.random.default_rng(0))

    def begin(self, rng: np.random.Generator, manipulation: Manipulation | None = None) -> Self:
        """Start a phase: all but the weights return to rest, so the weights are the whole past."""
        self._seed: Any = rng.integers(2**63)
        self._manipulation, self._chance = manipulation, _Chance(self._seed)
        self._state: Any = None
        self._is_at_rest, self._diagnoses, self._failure = True, Counter[str | None](), ""
        self._calibration: dict[str, float] | None = None
        return self

    def retune(self, circuit: Circuit) -> None:
        """Go on with the same weights under other values."""
        if circuit is not self.circuit:
            if not self.built.serves(circuit, self._wiring_seed):
                raise CircuitError("Only the numbers in a circuit's equations can change midway.")
            self.circuit = circuit
            self._moved_in().retune(circuit)

    def twin(self, weights: Weights) -> Self:
        """Another learner on the same objects, to be tested on the side."""
        other = copy(self)
        other._weights, other._is_whole = weights, True
        return other

    @property
    def weights(self) -> Weights:
        """As they are now. The arrays are read-only, and never change."""
        if self._weights is None or not self._is_whole:
            views, given = self._moved_in().views, self._weights or {}
            copies = {
                n: given[n]
                if n in given and self.built.layouts[n].places is None
                else v.copy(order="K")
                for n, v in views.items()
            }
            whole = copies | self.built.ends
            self._weights = {
                name: np.broadcast_to(each, each.shape) for name, each in whole.items()
            }
            self._is_whole, self.built.loaded = True, self._weights
        return self._weights

    @property
    def live_weights(self) -> Weights:
        """Not copied, and so good only until the next trial."""
        shared = self._moved_in()
        return {name: np.broadcast_to(v, v.shape) for name, v in shared.views.items()} | shared.ends

    def count_nonzero(self, name: str) -> int:
        """Among these weights as they are now."""
        shared = self._moved_in()
        return int(np.count_nonzero(shared.wiring.learned[name].array != 0))

    def probe(
        self, images: Array, seed: int, weights: Weights | None, manipulation: Manipulation | None
    ) -> Mapping[str, Labelled]:
        """A test with other random numbers, and perhaps other weights, that leaves no trace."""
        if manipulation != self._manipulation or not (weights is None or weights is self._weights):
            twin = self.twin(self.weights if weights is None else weights)
            twin.begin(np.random.default_rng(0), manipulation)
            responses = twin.probe(images, seed, None, manipulation)
            if self.keeps_its_place:
                self._moved_in()
            return responses
        self._started()
        own = self._draws, self._diagnoses, self._failure, self._chance
        self._chance = _Chance(seed)
        if seed not in self._probing:
            self._probing[seed] = SeededDraws([seed, 1])
        self._probing[seed].rewind()
        self._draws, self._diagnoses = (own[0][0], self._probing[seed]), Counter()
        try:
            return self.test(images)
        finally:
            self._draws, self._diagnoses, self._failure, self._chance = own

    def step_aside(self) -> None:
        self._weights = self.weights
        self._state = None if self._is_at_rest else self.built.simulator.checkpoint()

    def _moved_in(self) -> BuiltCircuit:
        shared = self.built
        if shared.occupant() is not self:
            shared.vacate()
            shared.retune(self.circuit)
            if self._weights is not None and self._weights is not shared.loaded:
                shared.load(self._weights)
                shared.loaded = self._weights
            if self._state:
                shared.simulator.restore(self._state)
            shared.occupant = weakref.ref(self)
        return shared

    def _started(self) -> BuiltCircuit:
        shared = self._moved_in()
        simulator = shared.simulator
        if self._is_at_rest:
            simulator.restore(shared.at_first)
            if self._manipulation:
                self._manipulation.apply(shared.wiring, self.lesion)
            simulator.mark()
            self._draws = SeededDraws(self._seed), SeededDraws([self._seed, 1])
            self._is_at_rest = False
            self._failure = shared.broken or ""
        simulator.draws = self._draws
        return shared

    def fault(self) -> str | None:
        """Why the trials since `begin` cannot be scored, if they cannot."""
        trials = self._diagnoses.total()
        if self._failure:
            return f"runaway to a numerical failure, {self._failure} became infinite or NaN"
        if self._diagnoses["runaway"] > self.circuit.tolerated_runaway * trials:
            return f"runaway activity in {self._diagnoses['runaway']} of {trials} trials"
        if 2 * self._diagnoses["silent"] > trials:
            return f"silent in {self._diagnoses['silent']} of {trials} trials"
        return None

    def train(self, images: Array, order: Array, teachers: Array | None = None) -> None:
        self.present(images, order, np.ones(len(order), bool), teachers, answer=False)

    def in_stretches(
        self, images: Array, order: Array, teachers: Array | None
    ) -> Callable[[slice], None] | None:
        """As `train`, a part of `order` at a time; None unless the parts can share their tables."""
        is_plain = self.circuit.glimpses == 1 and not self.built.wiring.rewarded
        if not is_plain or self._encodes_by_trial(images) or len(order) > BATCH:
            return None
        if (trials := self._trials(False)).setting.diagnosed:
            return None
        tables = [*self._tables(images, teachers), *trials.tables(0, 0)]
        kinds = lesson_kinds(tables[TEACHERS])[order]

        def train(part: slice) -> None:
            routines = self._trials(False).routines  # another learner may have moved in since
            self._will_learn()
            self.built.simulator.perform(routines, kinds[part], tables, order[part])
            self._note_failure()

        return train

    def test(self, images: Array) -> Mapping[str, Labelled]:
        return self.present(images, np.arange(len(images)), np.zeros(len(images), bool))

    def present(
        self,
        images: Array,
        order: Array,
        learn: Array,
        teachers: Array | None = None,
        answer: bool = True,
    ) -> Mapping[str, Labelled]:
        """For each of `images[order]`: respond if `answer`, and then learn where `learn` is true.

        `teachers` has a row per image. Where it is all zero, the outputs do not learn.
        """
        if self.built.wiring.rewarded and learn.any():
            trials = [
                self._rewarded(images[row], None if teachers is None else teachers[row], learns)[0]
                for row, learns in zip(order, learn, strict=True)
            ]
            return joined(trials) if answer else {}
        # A test that settles, or that depends on the weights, cannot be left to the engine alone.
        is_single = answer and learn.any() and (self.built.wiring.settles or self._calibrated())
        size = 1 if is_single else BATCH // self.circuit.glimpses + 1
        if by_trial := self._encodes_by_trial(images):
            size = min(size, MOST_PIXELS // images[0].size + 1)
        tables, batches = [] if by_trial else self._tables(images, teachers), []
        for at in range(0, len(order), size):
            rows = order[at : at + size]
            if by_trial:
                tables = self._tables(images[rows], None if teachers is None else teachers[rows])
                rows = np.arange(len(rows))
            batches.append(self._batch(tables, rows, learn[at : at + size], answer))
        if not (answer and batches):
            return {}
        if len(batches) == 1:
            return self._answered(batches[0])
        return self._answered({n: np.concatenate([b[n] for b in batches]) for n in batches[0]})

    def _encodes_by_trial(self, images: Array) -> bool:
        return self.circuit.is_noisy or images.size > MOST_PIXELS

    def _rewarded(
        self, image: Array, teacher: Array | None, learn: bool, recorded: Any = ()
    ) -> tuple[Responses, float]:
        """A trial's answer, on which what it then learns depends, and when that learning began."""
        tables = self._tables(image[None], None if teacher is None else teacher[None])
        responses = self._answered(self._batch(tables, ONLY, ONLY > 0, True))
        start = float(self.built.simulator.now[0])
        if learn:
            wiring, told = self.built.wiring, tables[1]
            told[:] = give_reward(wiring, responses, told[0], self._chance.choosing)
            self._batch(tables, ONLY, ONLY == 0, False, recorded)
        return responses, start

    def _answered(self, raw: dict[str, Array]) -> Responses:
        return self.circuit.decide(self.circuit.read_out(raw), self._chance.choosing)

    def record(
        self, image: Array, teacher: Array | None, learn: bool, answer: bool, signals: Sequence[str]
    ) -> tuple[Responses, recording.Recording]:
        """One trial, with a recording of its learning or else of its test."""
        shared = self.built
        shared.add_monitors(variables := recording.variables_for(shared.wiring, signals))
        for monitor in shared.monitors.values():
            recording.empty(monitor)
        if learn and shared.wiring.rewarded:
            responses, start = self._rewarded(image, teacher, True, tuple(variables))
        else:
            tables = self._tables(image[None], None if teacher is None else teacher[None])
            raw = self._batch(tables, ONLY, ONLY > 0, True) if learn and answer else {}
            start = float(self._started().simulator.now[0]) if learn else 0.0
            raw |= self._batch(tables, ONLY, np.array([learn]), not learn, tuple(variables))
            responses = self._answered(raw) if answer else {}
        periods = shared.wiring.training if learn else shared.wiring.testing
        steps = round(sum(float(each.duration or 0) for each in periods) / shared.wiring.clock.dt_)
        made = recording.take(
            shared.wiring, {v: shared.monitors[v] for v in variables}, start, steps
        )
        if "weights" in signals:
            units = shared.wiring.units
            made |= {
                name: recording.Trace(shared.axes[name], w, units.get(name, "1"))
                for name, w in self.weights.items()
            }
        return responses if answer else {}, made

    def _tables(self, images: Array, teachers: Array | None) -> list[Array]:
        if images.shape[1:3] != self.circuit.shape:
            raise CircuitError(
                f"A stimulus of shape {images.shape[1:3]} does not fit a circuit of shape "
                f"{self.circuit.shape}."
            )
        wiring, glimpses = self.built.wiring, self.circuit.glimpses
        seen = self.circuit.seen(images, self._chance.seeing)
        inputs = np.ascontiguousarray(self.circuit.encode(seen), wiring.stimulus.variable.dtype)
        taught = wiring.teacher.array if wiring.teacher else np.zeros(0)
        rows = np.zeros((len(inputs), taught.size), taught.dtype)
        if teachers is not None and teachers.any():
            if teachers.shape != (len(images), taught.size):
                raise CircuitError(f"This circuit has {taught.size} outputs to be taught.")
            rows[:] = teachers.repeat(glimpses, axis=0)
        return [inputs * wiring.ink if wiring.ink != 1 else inputs, rows]

    def _calibrated(self) -> dict[str, float]:
        if self._calibration is None:
            self._calibration = self.circuit.calibration(self._moved_in().views)
        return self._calibration

    def _trials(self, answer: bool, recorded: tuple[str, ...] = (), merges: bool = True) -> Trials:
        shared, done, circuit = self._started(), self._manipulation, self.circuit
        calibration = self._calibrated() if answer else {}
        is_diagnosed = shared.uses_dynamics and circuit.dynamics.is_graded
        lesion = (done.cut, done.noise > 0) if done else (None, False)
        merges = merges and answer and not done and shared.answers_as_it_learns
        setting = Setting(*lesion, tuple(calibration), is_diagnosed, recorded, merges)
        if setting not in shared.routines:
            shared.routines[setting] = Trials(shared, setting)
        trials: Trials = shared.routines[setting]
        for name, value in calibration.items():
            trials.calibration[name][0] = value
        return trials

    def _will_learn(self) -> None:
        self._weights = self.built.loaded = self.built.broken = self._calibration = None

    def _note_failure(self) -> None:
        self._failure = self._failure or self.built.failure() or ""

    def _batch(
        self, given: list[Array], order: Array, learn: Array, answer: bool, recorded: Any = ()
    ) -> dict[str, Array]:
        """The raw responses, a row per glimpse. Of a recorded trial, the first pass is recorded."""
        plain = self._trials(answer, (), not recorded)
        first = self._trials(answer, recorded, False) if recorded else plain
        shared, glimpses = self.built, self.circuit.glimpses
        repeats = self.circuit.dynamics.test_repeats(self.circuit.family) * answer
        if plain.setting.lessons_answer:
            kinds, rows = learn * lesson_kinds(given[1])[order], order
            tests, lessons = order, order[learn]
        else:
            passes, is_lesson = _passes(glimpses, repeats)
            is_shown, rows = learn[:, None] | ~is_lesson, order[:, None] * glimpses + passes
            kinds = is_lesson * lesson_kinds(given[1])[rows]
            kinds, rows = kinds[is_shown], rows[is_shown]
            tests, lessons = rows[kinds == 0], rows[kinds > 0]
        film, *tapped = tables = plain.tables(len(tests), len(lessons))
        names = list(shared.wiring.responses)
        answers, learning = (dict(zip(names, tapped[at::2], strict=True)) for at in (0, 1))
        if answer and shared.wiring.settles:
            apart = bool(recorded) and len(tests) > 1
            answers = first.settle(given[0][tests[:1] if apart else tests])
            for name, rest in plain.settle(given[0][tests[1:]]).items() if apart else ():
                answers[name] = np.concatenate([answers[name], rest])
            kinds, rows, first = kinds[len(tests) :], rows[len(tests) :], plain
        if len(lessons):
            self._will_learn()
        if len(kinds):
            kinds[0] += len(plain.routines)
            routines = plain.routines + first.routines
            shared.simulator.perform(routines, kinds, [*given, *tables], rows)
        self._note_failure()
        if plain.frames and answer and not shared.wiring.settles:
            frames = film.reshape(len(tests), plain.frames, -1)[:, framed(range(plain.frames))]
            steps = np.zeros(len(tests), int)
            answers |= {"film": frames, "steps": steps, "cycled": steps > 0}
        if plain.setting.diagnosed:
            for inputs, read in ((given[0][tests], answers), (given[0][lessons], learning)):
                for n in np.flatnonzero(inputs.any(axis=1)):
                    one = {name: values[n] for name, values in read.items()}
                    self._diagnoses[self.circuit.diagnose(one, inputs[n])] += 1
        if repeats > 1:
            answers = {
                n: np.median(v.reshape(-1, repeats, v.shape[1]), 1) if n in names else v[::repeats]
                for n, v in answers.items()
            }
        return answers if answer else {}
