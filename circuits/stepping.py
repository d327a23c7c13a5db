"""Trials that come a few at a time, where a batch would take longer than simulating them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.choice import most_active_of_one, sampled
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.learner import Learner, Responses
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.trials import Single, columns_of

FEW, MOST_REMEMBERED = 24, 1000  # trials; encoded stimuli
MOST_PIXELS = 4096  # of a stimulus in a batch, which is known by its bytes


class Waiting(Mapping[str, Labelled]):
    """The responses of some trials in a row. They are read out together, when first needed."""

    def __init__(self, record: Any, circuit: Circuit) -> None:
        self.raw, self._record, self._circuit = list[bytes](), record, circuit
        self.drawn: list[int] = []  # the choices, if they are left to chance
        self.is_open = True

    @cached_property
    def columns(self) -> dict[str, Array]:
        self.is_open = False
        return columns_of(np.frombuffer(b"".join(self.raw), self._record))

    @cached_property
    def responses(self) -> Responses:
        drawn = {"choice": Labelled((), np.array(self.drawn, np.int16))} if self.drawn else {}
        return self._circuit.read_out(self.columns) | drawn

    def __getitem__(self, name: str) -> Labelled:
        if name == "out":
            return Labelled(("output",), self.columns[name])
        return self.responses[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.responses)

    def __len__(self) -> int:
        return len(self.responses)


class Answer(Mapping[str, Array]):
    """Those of one trial. `choice` is known ahead, unless it is None."""

    __slots__ = "_row", "batch", "choice"

    def __init__(self, batch: Mapping[str, Labelled], row: int, choice: int | None = None) -> None:
        self.batch, self._row, self.choice = batch, row, choice

    def __getitem__(self, name: str) -> Array:
        return self.batch[name].values[self._row]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        return iter(self.batch)

    def __len__(self) -> int:
        return len(self.batch)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))


class _Plan(NamedTuple):
    single: Single
    inputs: memoryview
    taught: memoryview
    out: Array | None  # if it alone decides the choice, so that reading out can wait
    lessons_answer: bool
    encoded: dict[Any, tuple[bytes, bytes, Callable[[], None]]]  # with the call for its lesson


class Stepper(Learner):
    def begin(self, rng: np.random.Generator, manipulation: Manipulation | None = None) -> Self:
        self._waiting: Waiting | None = None
        self._planned: tuple[Any, _Plan | None] = None, None
        return super().begin(rng, manipulation)

    def step(self, pixels: Array, teacher: Array, learn: bool) -> Answer | None:
        """As `present` with one image, or None if the trial needs more than the engine."""
        if not (plan := self._plan()) or plan.out is None:
            return None
        (raw,) = self._carry_out(plan, pixels[None], teacher[None], ((0, learn),))
        if self._waiting is None or not self._waiting.is_open:
            self._waiting = Waiting(plan.single.answer.dtype, self.circuit)
        self._waiting.raw.append(raw)
        circuit: Any = self.circuit
        choice: int | None
        if circuit.draws_its_choice:
            choice = int(sampled(circuit.probabilities(plan.out), self._chance.choosing()))
            self._waiting.drawn.append(choice)
        else:
            choice = None if self._failure else most_active_of_one(plan.out.tolist())
        return Answer(self._waiting, len(self._waiting.raw) - 1, choice)

    def present(
        self,
        images: Array,
        order: Array,
        learn: Array,
        teachers: Array | None = None,
        answer: bool = True,
    ) -> Mapping[str, Labelled]:
        is_small = 0 < len(order) <= FEW >= len(images) and images[0].size <= MOST_PIXELS
        if not (is_small and (plan := self._plan()) and (answer or plan.lessons_answer)):
            return super().present(images, order, learn, teachers, answer)
        batch = Waiting(plan.single.answer.dtype, self.circuit)
        trials = zip(order.tolist(), learn.tolist(), strict=True)
        batch.raw = self._carry_out(plan, images, teachers, trials)
        can_wait = plan.out is not None and not getattr(self.circuit, "draws_its_choice", True)
        return (batch if can_wait else self._answered(batch.columns)) if answer else {}

    def close_batch(self) -> None:
        """Later steps are not to be read out with the earlier ones."""
        self._waiting = None

    def _carry_out(
        self, plan: _Plan, images: Array, teachers: Array | None, trials: Iterable[tuple[int, bool]]
    ) -> list[bytes]:
        raw, single, kind = [], plan.single, (images.shape[1:], images.dtype)
        for row, learns in trials:
            if not (given := plan.encoded.get(_key(kind, images, teachers, row))):
                self._encode(plan, images, teachers)
                given = plan.encoded[_key(kind, images, teachers, row)]
            plan.inputs[:], plan.taught[:], lesson = given
            if learns:
                self._will_learn()
            (lesson if learns else single.calls[0])()
            raw.append(single.answer.tobytes())
        self._note_failure()
        return raw

    def _encode(self, plan: _Plan, images: Array, teachers: Array | None) -> None:
        if len(plan.encoded) > MOST_REMEMBERED:
            plan.encoded.clear()
        for row, (inputs, told) in enumerate(zip(*self._tables(images, teachers), strict=True)):
            key = _key((images.shape[1:], images.dtype), images, teachers, row)
            lesson = plan.single.calls[1 + bool(told.any())]
            plan.encoded[key] = inputs.tobytes(), told.tobytes(), lesson

    def _plan(self) -> _Plan | None:
        simulator = self._started().simulator
        if self._planned[0] is not simulator:
            self._planned = simulator, self._new_plan()
        return self._planned[1]

    def _new_plan(self) -> _Plan | None:
        circuit, wiring = self.circuit, self.built.wiring
        is_simple = circuit.glimpses == circuit.dynamics.test_repeats(circuit.family) == 1
        if wiring.settling or wiring.rewarded or circuit.is_noisy or not is_simple:
            return None
        if (
            (trials := self._trials(True)).calibration
            or trials.setting.diagnosed
            or not wiring.responses
        ):
            return None
        single = trials.single
        inputs, taught = (each.view(np.uint8).ravel().data for each in single[:2])
        is_known = isinstance(circuit, Classifier) and circuit.answers_as_usual
        out = single.answer["out"].ravel() if is_known and "out" in wiring.responses else None
        return _Plan(single, inputs, taught, out, trials.setting.lessons_answer, {})


def _key(kind: Any, images: Array, teachers: Array | None, row: int) -> Any:
    return kind, images[row].tobytes(), None if teachers is None else teachers[row].tobytes()
