"""Trials that come one at a time, where reading each out would take longer than simulating it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled
from perceptlab.circuits.choice import most_active_of_one
from perceptlab.circuits.circuit import Classifier
from perceptlab.circuits.learner import Learner, Responses, answered
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.trials import columns_of

MOST_REMEMBERED = 1000  # encoded stimuli


class Waiting(Mapping[str, Labelled]):
    """The responses of some trials in a row. They are read out together, when first needed."""

    def __init__(self, record: Any, read_out: Callable[[dict[str, Array]], Responses]) -> None:
        self.raw, self._record, self._read_out = list[bytes](), record, read_out
        self.is_open = True

    @cached_property
    def responses(self) -> Responses:
        self.is_open = False
        return self._read_out(columns_of(np.frombuffer(b"".join(self.raw), self._record)))

    def __getitem__(self, name: str) -> Labelled:
        return self.responses[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.responses)

    def __len__(self) -> int:
        return len(self.responses)


class Answer(Mapping[str, Array]):
    """Those of one trial. `choice` is known ahead, unless it is None."""

    __slots__ = "_row", "batch", "choice"

    def __init__(self, batch: Waiting, choice: int | None) -> None:
        self.batch, self._row, self.choice = batch, len(batch.raw) - 1, choice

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


class Stepper(Learner):
    def begin(self, rng: np.random.Generator, manipulation: Manipulation | None = None) -> Self:
        self._waiting: Waiting | None = None
        self._planned: Any = None, None
        self._encoded: dict[tuple[int, int], tuple[Any, ...]] = {}
        return super().begin(rng, manipulation)

    def step(self, pixels: Array, teacher: Array, learn: bool) -> Answer | None:
        """As `present` with one image, or None if the trial needs more than the engine.

        Both arrays are known by their identity, and must never change.
        """
        shared = self._started()
        if self._planned[0] is not shared.simulator:
            self._planned, self._encoded = (shared.simulator, self._plan()), {}
        if not self._planned[1]:
            return None
        single, inputs, taught, out = self._planned[1]
        if not (given := self._encoded.get(key := (id(pixels), id(teacher)))):
            row, told = self._tables(pixels[None], teacher[None])
            if len(self._encoded) > MOST_REMEMBERED:
                self._encoded.clear()
            lesson = single.calls[1 + bool(told.any())]
            given = self._encoded[key] = row.tobytes(), told.tobytes(), lesson, pixels, teacher
        inputs[:], taught[:] = given[:2]
        if learn:
            self._will_learn()
        (given[2] if learn else single.calls[0])()
        self._failure = self._failure or shared.failure() or ""
        if self._waiting is None or not self._waiting.is_open:
            reading = partial(answered, self.circuit, self._chance.choosing)
            self._waiting = Waiting(single.answer.dtype, reading)
        self._waiting.raw.append(single.answer.tobytes())
        is_known = out is not None and not self._failure
        return Answer(self._waiting, most_active_of_one(out.tolist()) if is_known else None)

    def _plan(self) -> tuple[Any, ...] | None:
        circuit, wiring, trials = self.circuit, self.built.wiring, self._trials(True)
        is_simple = circuit.glimpses == circuit.dynamics.test_repeats(circuit.family) == 1
        needs_more = wiring.settling or wiring.rewarded or trials.calibration or circuit.is_noisy
        if needs_more or trials.setting.diagnosed or not (is_simple and wiring.responses):
            return None
        single = trials.single
        given = (each.view(np.uint8).ravel().data for each in single[:2])
        is_known = isinstance(circuit, Classifier) and circuit.takes_the_most_active
        out = single.answer["out"].ravel() if is_known and "out" in wiring.responses else None
        return single, *given, out

    def _answered(self, raw: dict[str, Array]) -> Responses:
        if self._waiting is not None:
            len(self._waiting)  # earlier trials are the first to draw their choices
        return super()._answered(raw)
