"""An attractor with label neurons, over learned parts or over raw pixels."""

from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from brian2 import BrianObject, NeuronGroup, Synapses, defaultclock
from brian2.core.variables import VariableView
from pydantic import Field

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.circuit import Classifier
from perceptlab.circuits.dynamics.discrete import STEP
from perceptlab.circuits.extensions.recruiting import Recruiting
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import Transmission, declared, in_order, only_while
from perceptlab.circuits.perceptual import add_rivalry
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.rules import Delta
from perceptlab.circuits.wiring import Period, Wiring

HIDDEN = 0.5  # the input for a covered pixel: no evidence either way
PREDICT = "\nexpected = 1 / (1 + exp(-clip(potential, -50, 50)))\nmiss = a - expected"
AXES = {"descending": ("post", "output")}


def _summing(into: str) -> Transmission:
    return Transmission(f"{into}_post = w * cue_pre : 1 (summed)")


class LabelAttractor(NamedTuple):
    outputs: NeuronGroup
    synapses: list[Synapses]
    steps: list[BrianObject]  # for `in_order`, after the units have their activity
    learned: list[VariableView]


class Labelling(Classifier):
    """A base for circuits that make an attractor of some units and one neuron per category.

    It is ours, and learns only with a teacher. Each neuron learns to be predicted by a damaged copy
    of the others, so a test can fill in the label, and parts that are hidden.

    Parameters
    ----------
    drop, label_drop
        In learning, the share of the active units that are hidden, and how often the label is.
    steps
        The updates in a test, before the answer is read.
    occluder
        The width in pixels from which solid ink counts as hiding what is behind it.
    recurrent
        The learning rule of all the attractor's synapses.
    """

    levels = ("discrete",)
    unit_model: ClassVar[str] = declared("cue lateral descending bias expected miss")

    drop: float = Field(
        default=0.3, ge=0, lt=1, description="share of active units hidden in learning"
    )
    label_drop: float = Field(default=0.5, ge=0, lt=1, description="how often the label is hidden")
    steps: int = Field(default=3, ge=1, le=1000, description="updates before the answer is read")
    occluder: int = Field(
        default=6, ge=2, description="solid ink this wide hides what is behind it"
    )
    recurrent: Rule = Delta()

    def label_attractor(self, units: NeuronGroup) -> LabelAttractor:
        """The units need `unit_model` and an activity `a`. They get `expected`, in 0..1."""
        if not self.outputs:
            raise CircuitError(f"The {self.kind()} circuit needs categories to learn.")
        model = declared("a teacher cue drive bias net expected miss rivals response")
        outputs = NeuronGroup(self.outputs, model, name="outputs")
        join = partial(self.recurrent.synapses, only_while="taught", sends="cue")
        synapses = [
            join(units, units, _summing("lateral"), "recurrent", only_where="i != j"),
            join(units, outputs, _summing("drive"), "output"),
            join(outputs, units, _summing("descending"), "descending"),
        ]
        teach = "a = teacher\ncue = a * int(rand() >= label_drop)"
        steps = [
            outputs.run_regularly("cue = a"),
            units.run_regularly("cue = a"),
            only_while("taught", outputs.run_regularly(teach)),
            only_while("taught", units.run_regularly("cue *= int(rand() >= drop)")),
            *synapses,
            units.run_regularly("potential = lateral + descending + bias" + PREDICT),
            outputs.run_regularly("net = drive + bias\npotential = net" + PREDICT),
            add_rivalry(outputs, 1, "choice"),
            only_while("free", outputs.run_regularly("a = int(rivals < 1)\nresponse = a")),
        ]
        rate = "rate" if "rate" in type(self.recurrent).model_fields else "0"
        for cells in (units, outputs):
            cells.namespace = self.recurrent.constants | (cells.namespace or {})
            only_while("taught", cells.run_regularly(f"bias += {rate} * miss", when="end"))
        return LabelAttractor(outputs, synapses, steps, [units.bias, outputs.bias])

    @property
    def recall(self) -> list[Period]:
        """The periods of a test, for `Wiring(testing=)`."""
        return [Period(self.steps * STEP, "free")]

    def uncovered(self, images: Array) -> Array:
        """The `images`, with a neutral grey wherever an occluder lies."""
        from scipy.ndimage import binary_opening

        square = np.ones((1, self.occluder, self.occluder, *images.shape[3:]), bool)
        solid = binary_opening(images, square)  # in all channels, if there are several
        return np.where(solid, HIDDEN, images)


class PartsToConcepts(Labelling, Recruiting):
    """An attractor with labels, on top of learned parts.

    This circuit is ours. The winners of `Recruiting` clusters feed the attractor of `Labelling`,
    and what that expects biases their competition.

    Parameters
    ----------
    feedback
        The strength of the attractor's input to the units.
    """

    builds_from_parameters = True

    feedback: float = Field(
        default=2, ge=0, description="strength of the attractor's input to the units"
    )

    def build(self) -> Wiring:
        retina, feedforward, units = self.parts(self.unit_model)
        expect = only_while("free", units.run_regularly("context = feedback * expected"))
        outputs, synapses, steps, learned = self.label_attractor(units)
        in_order(retina, feedforward, expect, units, *steps)
        return Wiring(
            [retina, feedforward, units, outputs, *synapses],
            stimulus=retina.x,
            teacher=outputs.teacher,
            responses={"units": units.response, "out": outputs.response},
            learned=[units.wins, *learned],
            testing=self.recall,
            axes=self.weight_axes | AXES,
        )

    def encode(self, images: Array) -> Array:
        return Recruiting.encode(self, self.uncovered(images))


class PixelsToConcepts(Labelling):
    """An attractor with labels, on raw pixels.

    It is the control for `PartsToConcepts`. Visible pixels stay clamped, which serves it best.

    Parameters
    ----------
    size
        The side of the retina, in pixels.
    recurrent
        The learning rule of all its synapses.
    """

    builds_from_parameters = True

    size: int = Field(default=20, ge=1, description="side of the square retina, in pixels")
    recurrent: Rule = Delta(rate=0.03)

    @property
    def synapse_count(self) -> int:
        return (self.size**2 + self.outputs) ** 2

    def build(self) -> Wiring:
        if self.channels > 1:
            raise CircuitError(
                "Its neurons stand for black or white pixels, so it takes no colour."
            )
        defaultclock.dt = STEP
        units = NeuronGroup(self.size**2, declared("x a alive") + self.unit_model, name="units")
        units.alive = 1
        units.run_regularly(f"a = alive * int(x == 1 or (x == {HIDDEN} and expected > 0.5))")
        outputs, synapses, steps, learned = self.label_attractor(units)
        in_order(units, *steps)
        return Wiring(
            [units, outputs, *synapses],
            stimulus=units.x,
            teacher=outputs.teacher,
            responses={"out": outputs.response},
            learned=learned,
            testing=self.recall,
            axes=AXES,
        )

    def encode(self, images: Array) -> Array:
        return super().encode(self.uncovered(images))
