"""A circuit as a model of responses."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import get_args

import numpy as np

from perceptlab.circuits import Array, Classifier
from perceptlab.circuits.arrays import Weights
from perceptlab.circuits.baselines import Baseline
from perceptlab.circuits.neighbours import neighbours_of
from perceptlab.circuits.parameters import Parameters, noting_what_is_read, unknown
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.machine import Machine, machine_for
from perceptlab.circuits.running.state import Progress, Snapshot
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import generator_for, seed_words
from perceptlab.protocols.design.settings import require_effect
from perceptlab.protocols.fitting.model import (
    BIAS,
    BIAS_RANGE,
    CHOOSING,
    JUDGING,
    OF_RULES,
    Model,
    Values,
    biases,
    is_of_choice,
    of_the_eye,
)
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.people import Person
from perceptlab.protocols.fitting.ranges import Range, Span

FOLLOW_THE_TABLE = "size", "outputs", "channels"


def choice_for(circuit: Classifier, named: Mapping[str, object]) -> str:
    """The most active output gives no likelihood, so another rule takes its place."""
    if "temperature" in named:
        return "softmax"
    if "gamma" in named or "baseline" in named:
        return "ratio"
    return circuit.graded_choice if circuit.choice == "most-active" else circuit.choice


def free_ranges(circuit: Classifier, options: FitOptions) -> dict[str, Range]:
    """The ranges of the parameters that are asked for, or else of the usual ones."""
    flat, eye = circuit.flattened(), of_the_eye(circuit.size)
    asked, fixed = options.free, options.settings
    usual: dict[str, Span] = {**eye, **circuit.free}
    usual |= {"output.rate": (0, 1)} if "output.rate" in flat else {}
    usual |= {name: CHOOSING[name] for name in OF_RULES[circuit.choice]}
    usual |= biases(list(circuit.bias))
    require_effect(circuit, asked)
    closed = fixed.keys() | circuit.ignored().keys()
    if not circuit.fits_its_eye:
        closed |= eye.keys() - options.truth.keys()
    ranges = {}
    for name, given in (asked or {n: span for n, span in usual.items() if n not in closed}).items():
        if name not in flat:
            raise ProtocolError(unknown("parameter", name, flat))
        kinds = _types(circuit, name)
        if name in FOLLOW_THE_TABLE or not kinds & {int, float}:
            raise ProtocolError(f"{name} cannot be fitted: it is no number, or fixes the input.")
        if name in fixed:
            raise ProtocolError(f"{name} is both set and free. Choose one.")
        known = {name: BIAS_RANGE} if name.startswith(BIAS) else usual | CHOOSING | JUDGING
        span = known.get(name) if given is None else given
        if span is None:
            raise ProtocolError(f"{name} has no usual range. Give one: --free {name}=LOW:HIGH.")
        ranges[name] = Range.of(name, span, is_whole=float not in kinds)
        for end in (0, 1):
            circuit.changed({name: ranges[name].value(end)}).check_rules()
    return ranges


def _types(owner: Parameters, name: str) -> set[object]:
    field, dot, rest = name.partition(".")
    if not dot:
        declared = type(owner).model_fields[field].annotation
        return {declared, *get_args(declared)}
    part = getattr(owner, field)
    return {type(part[rest])} if isinstance(part, dict) else _types(part, rest)


class CircuitModel(Model):
    """`person` is any of those who will be replayed, and shows what the circuit depends on."""

    name = "circuit"

    def __init__(
        self, circuit: Classifier, ranges: dict[str, Range], seed: int, person: Person
    ) -> None:
        self.circuit, self.ranges, self.seed = circuit, ranges, seed
        self.neighbours = [*neighbours_of(circuit)]
        flat = circuit.flattened()
        self.first_guess = {
            name: span.nearest(flat[name]) if isinstance(flat[name], Real) else span.low
            for name, span in ranges.items()
        }
        middle = circuit.changed(self.values(np.full((1, len(ranges)), 0.5))[0])
        machine = machine_for(middle, seed_words(seed, 0))
        with noting_what_is_read() as read:
            self._before_trials(middle, machine, person, 0)
        shaping = machine.shaping
        self.rebuilding = [n for n, span in ranges.items() if n in shaping and not span.is_whole]
        fields = {field for owner, field in read if owner == id(middle)}
        self.slow = [n for n in ranges if n in shaping or {n.split(".")[0], "__dict__"} & fields]
        one, other = (self._run([middle], person, sample) for sample in (0, 1))
        has_weights = bool(middle.initial_weights(np.random.default_rng(0)))
        self.varies = has_weights or not np.array_equal(one, other, equal_nan=True)
        is_usual = type(circuit).probabilities is Classifier.probabilities
        # A reward, for one, lets the choice rule act on the outputs of later trials.
        if is_usual and not machine.wiring.rewarded and self._ignores_choice(middle, person, one):
            self.chooser = circuit

    def _ignores_choice(self, circuit: Classifier, person: Person, outputs: Array) -> bool:
        """Whether the circuit gives the same `outputs` with other values of its choice rule."""
        (low,) = self.values(np.full((1, len(self.ranges)), 0.25))
        otherwise = circuit.changed({name: low[name] for name in filter(is_of_choice, self.ranges)})
        return np.array_equal(outputs, self._run([otherwise], person, 0), equal_nan=True)

    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        circuits = [self.circuit.changed(values) for values in points]
        runs = np.stack([self._run(circuits, person, n) for n in range(self.samples)], axis=1)
        if self.chooser:
            return runs
        return np.array([own.probabilities(out) for own, out in zip(circuits, runs, strict=True)])

    def _before_trials(
        self, circuit: Classifier, machine: Machine, person: Person, sample: int
    ) -> tuple[Weights, Batch, Progress]:
        """The first weights, the trials, and their random numbers."""
        rng = generator_for(self.seed, person.name, sample)
        weights = machine.completed(circuit.initial_weights(rng))
        has_features = isinstance(circuit, Baseline) and circuit.features
        shown = person.features if has_features else person.images
        if circuit.studies and person.learn.any():
            taught = shown[np.unique(person.order[person.learn])]
            weights = machine.completed(circuit.studied(weights, taught))
        batch = Batch(shown, person.order, person.learn, person.teachers)
        if not circuit.is_noisy and not isinstance(circuit, Baseline):
            inputs = circuit.encode(circuit.seen(person.images, lambda: rng))
            inputs = inputs.reshape(len(person.images), circuit.glimpses, -1)
            batch = batch._replace(images=inputs, is_encoded=True)
        return weights, batch, Progress(int(rng.integers(2**63)))

    def _run(self, circuits: Sequence[Classifier], person: Person, sample: int) -> Array:
        """All values get the same random numbers, and all people the same few wirings."""
        machine = machine_for(circuits[0], seed_words(self.seed, sample))
        if circuits[1:] and (machine.shaping & self.ranges.keys()).difference(self.slow):
            # With these values, the build looks at more parameters than it did at first.
            return np.concatenate([self._run([own], person, sample) for own in circuits])
        weights, batch, progress = self._before_trials(circuits[0], machine, person, sample)
        starts = [Snapshot(circuit, weights, progress) for circuit in circuits]
        return np.array(machine.replay(starts, batch))
