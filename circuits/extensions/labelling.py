"""An attractor with label neurons, over learned parts or over raw pixels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from perceptlab.circuits.blueprint import (
    LEARNING,
    TAUGHT,
    Array,
    Blueprint,
    Epoch,
    Population,
    Projection,
    Step,
    variables,
)
from perceptlab.circuits.circuit import Circuit, Labelled, Weights
from perceptlab.circuits.dynamics.discrete import BEATS
from perceptlab.circuits.extensions.recruiting import Recruiting
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.rules import Delta

HIDDEN = 0.5  # the input for a covered pixel: no evidence either way


class Labelling(Circuit):
    """Makes an attractor of `units` and one neuron per category. It learns only with a teacher."""

    levels = ("discrete",)

    outputs: int = Field(default=0, ge=0, description="follows the number of categories")
    drop: float = Field(
        default=0.3, ge=0, lt=1, description="share of active units hidden in learning"
    )
    label_drop: float = Field(default=0.5, ge=0, lt=1, description="how often the label is hidden")
    steps: int = Field(default=3, ge=1, le=1000, description="updates before the answer is read")
    occluder: int = Field(
        default=6, ge=2, description="solid ink this wide hides what is behind it"
    )
    recurrent: Rule = Delta()

    def with_attractor(self, neurons: Blueprint) -> Blueprint:
        """`units` must have its activity `a` by order 60; it gets `expected`, in 0..1, by 64."""
        if not self.outputs:
            raise CircuitError(f"The {self.kind()} circuit needs categories to learn.")
        adapt = Step("adapt", "bias += bias_rate * miss", 70, gate=TAUGHT)
        predict = "\nexpected = 1 / (1 + exp(-clip(potential, -50, 50)))\nmiss = a - expected"
        labels = Population(
            "outputs",
            self.outputs,
            variables("a teacher cue drive bias net expected miss rivals response"),
            (
                Step("cue", "cue = a", 61),
                Step("teach", "a = teacher\ncue = a * int(rand() >= label_drop)", 62, gate=TAUGHT),
                Step("predict", "net = drive + bias\npotential = net" + predict, 64),
                Step("choose", "a = int(rivals < 1)\nresponse = a", 66, gate="free"),
                adapt,
            ),
            learned={"bias": 0},
        )
        choice = Projection("choice", "outputs", "outputs", (Step("rivals", BEATS, 65, "sum"),))
        rate = self.recurrent.numbers().get("rate", 0)
        wired = neurons.amended(
            "units",
            variables("cue lateral descending bias expected miss"),
            Step("cue", "cue = a", 61),
            Step("damage", "cue *= int(rand() >= drop)", 62, gate=TAUGHT),
            Step("predict", "potential = lateral + descending + bias" + predict, 64),
            adapt,
            bias=0,
        ).extended(labels, choice, bias_rate=rate, **self.numbers("drop label_drop"))
        for name, source, target, into, axes in (
            ("recurrent", "units", "units", "lateral", ("post", "pre")),
            ("output", "units", "outputs", "drive", ("output", "pre")),
            ("descending", "outputs", "units", "descending", ("post", "output")),
        ):
            acts, where = (
                (Step(into, "w * cue_pre", 63, "sum"),),
                "i != j" if source == target else None,
            )
            wired = wired.extended(
                self.recurrent.projection(
                    wired,
                    name,
                    source,
                    target,
                    acts,
                    only_where=where,
                    axes=axes,
                    gate=TAUGHT,
                    sends="cue",
                )
            )
        return replace(
            wired,
            testing=(Epoch(self.steps, ("free",)),),
            teacher="outputs.teacher",
            readouts=(*wired.readouts, "outputs.response"),
        )

    def uncovered(self, images: Array) -> Array:
        from scipy.ndimage import binary_opening

        solid = binary_opening(images, np.ones((1, self.occluder, self.occluder), bool))
        return np.where(solid, HIDDEN, images)


class PartsToConcepts(Labelling, Recruiting):
    """The clusters' winners feed the attractor, and what it expects biases their competition."""

    feedback: float = Field(
        default=2, ge=0, description="strength of the attractor's input to the units"
    )

    def wire(self) -> Blueprint:
        expect = Step("expect", "context = feedback * expected", 30, gate="free")
        parts = Recruiting.wire(self).amended("units", "", expect)
        return self.with_attractor(parts).extended(feedback=self.feedback)

    def encode(self, images: Array) -> Array:
        return Recruiting.encode(self, self.uncovered(images))


class PixelsToConcepts(Labelling):
    """The same attractor on raw pixels. Visible pixels stay clamped, which serves it best."""

    size: int = Field(default=20, ge=1, description="side of the square retina, in pixels")
    recurrent: Rule = Delta(rate=0.03)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def synapse_count(self) -> int:
        return (self.size**2 + self.outputs) ** 2

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        return self.changed({"outputs": categories})

    def wire(self) -> Blueprint:
        see = Step("see", f"a = alive * int(x == 1 or (x == {HIDDEN} and expected > 0.5))", 60)
        units = Population(
            "units", self.size**2, variables("x a alive"), (see,), initial={"alive": 1}
        )
        training = (Epoch(gates=(LEARNING,)),)
        return self.with_attractor(Blueprint((units,), (), training, (), "units.x", ()))

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        return {}

    def encode(self, images: Array) -> Array:
        return super().encode(self.uncovered(images))

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        return {"out": Labelled(("output",), raw["outputs.response"])}
