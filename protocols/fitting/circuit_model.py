"""A circuit as a model of responses."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any, get_args

import numpy as np

from perceptlab.circuits import Array, Classifier, Learner
from perceptlab.circuits.neighbours import neighbours_of
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.retina import through_the_eye
from perceptlab.circuits.running.sharing import definition_of, unchanging
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import generator_for, seed_words
from perceptlab.protocols.fitting.model import (
    BIAS,
    BIAS_RANGE,
    CHOOSING,
    Model,
    Tuned,
    Values,
    biases,
)
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import Range

OF_RULES = {
    "ratio": ("gamma", "baseline"),
    "softmax": ("temperature", "lapse"),
    "most-active": ("lapse",),
}
Eye = tuple[tuple[str, float], ...]  # the values of the retina, if it is used
EYES = 3  # that a slope needs: at the point, and a step away in each of the two values
FOLLOW_THE_TABLE = "size", "outputs", "channels"


def of_the_eye(size: int) -> dict[str, tuple[float, float]]:
    return {"blur": (0, size / 5), "centring": (0, 1)}


def eye_of(values: Mapping[str, Any]) -> Eye:
    return tuple((name, values[name]) for name in of_the_eye(0) if name in values)


@lru_cache(maxsize=EYES)
def projected(person: Person, eye: Eye) -> Array:
    return through_the_eye(person.images, **dict(eye))


def choice_for(circuit: Classifier, named: Mapping[str, Any]) -> str:
    """The most active output gives no likelihood, so another rule takes its place."""
    if "temperature" in named:
        return "softmax"
    if "gamma" in named or "baseline" in named:
        return "ratio"
    return circuit.graded_choice if circuit.choice == "most-active" else circuit.choice


def free_ranges(
    circuit: Classifier, asked: Mapping[str, Any], fixed: Mapping[str, Any]
) -> dict[str, Range]:
    flat = circuit.flattened()
    usual: dict[str, Any] = {**of_the_eye(circuit.size), **circuit.free}
    usual |= {"output.rate": (0, 1)} if "output.rate" in flat else {}
    usual |= {name: CHOOSING[name] for name in OF_RULES[circuit.choice]}
    usual |= biases(list(circuit.bias))
    ranges = {}
    for name, given in (asked or {n: span for n, span in usual.items() if n not in fixed}).items():
        if name not in flat:
            raise ProtocolError(unknown("parameter", name, flat))
        kinds = _types(circuit, name)
        if name in FOLLOW_THE_TABLE or not kinds & {int, float}:
            raise ProtocolError(f"{name} cannot be fitted: it is no number, or fixes the input.")
        if name in fixed:
            raise ProtocolError(f"{name} is both set and free. Choose one.")
        if name in circuit.ignored():
            raise ProtocolError(f"{name} has no effect while {circuit.ignored()[name]}.")
        known = {name: BIAS_RANGE} if name.startswith(BIAS) else usual | CHOOSING
        if (span := known.get(name) if given is None else given) is None:
            raise ProtocolError(f"{name} has no usual range. Give one: --free {name}=LOW:HIGH.")
        ranges[name] = Range.of(name, span, is_whole=float not in kinds)
        for end in (0, 1):
            circuit.changed({name: ranges[name].value(end)}).check_rules()
    return ranges


def _types(circuit: Any, name: str) -> set[Any]:
    *path, last = name.split(".")
    for part in path:
        circuit = getattr(circuit, part)
    if isinstance(circuit, dict):
        return {type(circuit[last])}
    declared = type(circuit).model_fields[last].annotation
    return {declared, *get_args(declared)}


class CircuitModel(Model):
    name = "circuit"

    def __init__(self, circuit: Classifier, ranges: dict[str, Range], seed: int) -> None:
        self.circuit, self.ranges, self.seed = circuit, ranges, seed
        self.neighbours = [*neighbours_of(circuit)]
        flat = circuit.flattened()
        self.first_guess = {
            n: flat[n] if isinstance(flat[n], Real) else r.low for n, r in ranges.items()
        }
        if definition_of(circuit) is None:
            self.choosing = frozenset()  # its equations may use any name

    def varies(self, person: Person) -> bool:
        """Whether it draws initial weights, or two runs differ for another reason."""
        circuit = self.circuit.changed(self.values(np.full(len(self.ranges), 0.5)))
        one, other = (self._replayed(circuit, person, sample) for sample in (0, 1))
        has_weights = bool(circuit.initial_weights(np.random.default_rng(0)))
        return has_weights or not np.array_equal(one, other, equal_nan=True)

    def tuned(self, values: Values) -> Tuned:
        circuit, eye = self.circuit.changed(values), Eye()
        if (
            definition_of(circuit) is not None
        ):  # most steps of the search can share the retina's work
            eye = eye_of(dict(circuit))
            circuit = circuit.changed({name: 0 for name, _ in eye})
        return Tuned(partial(self._outputs, circuit, eye), circuit.probabilities)

    def _outputs(self, circuit: Classifier, eye: Eye, person: Person) -> Array:
        if any(value for _, value in eye):
            person = replace(person, images=projected(person, eye))
        return np.array([self._replayed(circuit, person, each) for each in range(self.samples)])

    def _replayed(self, circuit: Classifier, person: Person, sample: int) -> Array:
        """All values get the same random numbers, and all people the same few wirings."""
        rng = generator_for(self.seed, person.name, sample)
        with unchanging(self):
            learner = Learner(circuit, circuit.initial_weights(rng), seed_words(self.seed, sample))
            trials = person.images, person.order, person.learn, person.teachers
            return learner.begin(rng).present(*trials)["out"].values
