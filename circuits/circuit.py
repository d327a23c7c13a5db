"""What every circuit provides: wiring, first weights, and the meaning of inputs and responses."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from perceptlab.circuits.blueprint import Array, Blueprint
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.dynamics.discrete import Discrete
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.plasticity import Rule

if TYPE_CHECKING:
    from perceptlab.circuits.engine.assembly import Brian2Objects

DEFAULT_READING = "completed"
Fault = Literal["silent", "runaway"]
Weights = dict[str, Array]  # by "w_projection"; each has the axes (block, post, pre) or (post, pre)


class Labelled(NamedTuple):
    axes: tuple[str, ...]
    values: Array


class Circuit(Parameters):
    readings: ClassVar[Mapping[str, Mapping[str, Any]]] = {DEFAULT_READING: {}}
    family: ClassVar[str] = ""  # the name under which dynamics know the circuit
    choices: ClassVar[tuple[str, ...]] = ()  # what the paper leaves open, for the report
    tolerated_runaway: ClassVar[float] = 0  # the share of a phase's trials
    levels: ClassVar[tuple[str, ...]] = ("discrete", "rate", "spiking")

    dynamics: Dynamics = Discrete()

    @model_validator(mode="after")
    def _level_is_known(self) -> Self:
        if self.dynamics.level not in self.levels:
            raise ValueError(
                f"The {self.kind()} circuit has no {self.dynamics.level} form. "
                f"It runs under: {', '.join(self.levels)}."
            )
        return self

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Rows and columns of a stimulus."""

    @property
    @abstractmethod
    def synapse_count(self) -> int:
        """Known without building anything, so that a circuit too large is refused at once."""

    @abstractmethod
    def wire(self) -> Blueprint: ...

    @abstractmethod
    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """The weights that do not start at zero."""

    @abstractmethod
    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        """Name the blueprint's readouts. Each array has one row per trial before its axes."""

    @property
    def image_size(self) -> int | tuple[int, int] | None:
        """The size that image files are fitted to, or None to leave them as they are."""
        return self.shape

    @property
    def glimpses(self) -> int:
        """How many presentations one stimulus takes."""
        return 1

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        """The circuit for an experiment with such stimuli and this many categories."""
        return self

    def encode(self, images: Array) -> Array:
        """One row of input per glimpse of each image."""
        return images.reshape(len(images), -1).astype(float)

    def calibration(self, weights: Weights) -> dict[str, float]:
        """Values that follow from the weights, set before each test."""
        return {}

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        """What is wrong with the activity in one trial of continuous dynamics, if anything."""
        return None

    @property
    def blueprint(self) -> Blueprint:
        return _wired(self)

    @property
    def weight_axes(self) -> dict[str, tuple[str, ...]]:
        return {name: each.axes for name, each in self.blueprint.learned.items()}

    def presets(self, reading: str) -> dict[str, Any]:
        """What a reading and the dynamics set, where nobody else does."""
        if reading not in self.readings:
            raise CircuitError(
                unknown(f"reading of the {self.kind()} circuit", reading, self.readings)
            )
        return {**self.readings[reading], **self.dynamics.presets.get(self.family, {})}

    def under(self, reading: str = DEFAULT_READING, dynamics: Dynamics | None = None) -> Self:
        """The circuit with the presets of a reading and of the dynamics."""
        circuit = self.changed({"dynamics": dynamics}) if dynamics else self
        presets = circuit.presets(reading)
        return circuit.changed({k: v for k, v in presets.items() if circuit.is_open(k)})

    def ignored(self) -> Mapping[str, str]:
        """The parameters that have no effect beside the others' values, each with the reason."""
        return {}

    def to_brian2(self, seed: int = 0, weights: Weights | None = None) -> "Brian2Objects":
        """Plain Brian2 objects, connected and initialised, to add to a `Network` of one's own."""
        from perceptlab.circuits.engine.assembly import Brian2Objects

        objects = Brian2Objects(self.blueprint)
        objects.connect()
        for variable, value in self.blueprint.first_values():
            objects.assign(variable, value)
        weights = weights or self.initial_weights(np.random.default_rng(seed))
        for name, each in self.blueprint.learned.items():
            flat = np.empty(math.prod(each.shape))
            each.view(flat)[:] = weights.get(name, each.first)
            objects.assign(each.variable, flat)
        objects.set_values(self.calibration(weights))
        objects.enter(self.blueprint.testing[0])
        return objects


@lru_cache(maxsize=64)
def _wired(circuit: Circuit) -> Blueprint:
    for name, rule in circuit:
        if isinstance(rule, Rule):
            circuit.dynamics.admit(rule, name)
    return circuit.wire()
