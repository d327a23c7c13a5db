"""What the baselines share: their input, their memory, and the two ways to run them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, NoReturn

import numpy as np
from brian2 import NeuronGroup, Synapses
from pydantic import Field, PositiveInt

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.circuit import Chance, Classifier
from perceptlab.circuits.engine.simulator import Seed
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import connect_blocks, declared
from perceptlab.circuits.retina import in_channels
from perceptlab.circuits.wiring import Wiring

Values = Mapping[str, float]  # of some parameters, in the place of the model's own
Raw = dict[str, Array]
OF_THE_EYE = "blur", "centring", "retinal_noise"


class Baseline(Classifier):
    """A standard model, which compares a stimulus with what it has stored.

    Its equations are not Brian2's. Its `Wiring` only names and sizes what it learns, so that it is
    saved, copied and drawn as a circuit's weights are.

    Parameters
    ----------
    input
        What it gets of a stimulus: "pixels" or "features". By default a protocol gives it features
        if all its stimuli have them.
    features
        The features that it gets, each with its number of values. A protocol fills this in.
    sensitivity
        How steeply similarity falls with distance, per unit of a feature.
    """

    levels = ("discrete",)
    learns: ClassVar[tuple[str, ...]]  # which of the weights in `blank` it has

    input: Literal["pixels", "features"] | None = Field(
        default=None, description="pixels or features; none takes features where there are any"
    )
    features: dict[str, PositiveInt] = Field(default={}, description="follows the stimuli")
    sensitivity: float = Field(default=4.9, ge=0, description="similarity's fall with distance")

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many stimuli or prototypes it can store."""

    @abstractmethod
    def trials(
        self, weights: Weights, codes: Array, order: Array, lessons: Array, points: Sequence[Values]
    ) -> tuple[Raw, Weights]:
        """Go through `codes[order]` from some `weights`, once for each of the `points`.

        `lessons` is (trial, category), with a 1 for what each trial teaches. Returns responses by
        name, such as "out" as (point, trial, category), and the last point's final weights.
        """

    def replay(self, codes: Array, order: Array, lessons: Array, points: Sequence[Values]) -> Array:
        """A new participant's outputs as (point, trial, category), without building anything.

        Parameters
        ----------
        codes
            The stimuli as (item, dimension, value): features, or what `coded` makes of pictures.
        order
            The item of each trial.
        lessons
            An array of (trial, category), with a 1 for what each trial teaches.
        points
            Sets of values for its parameters. Distances are worked out once for them all.
        """
        _, dimensions, values = codes.shape
        blank = self.blank(dimensions, values, lessons.shape[1], max(len(codes), lessons.shape[1]))
        return self.trials(blank, np.asarray(codes, np.float32), order, lessons, points)[0]["out"]

    def blank(self, dimensions: int, values: int, outputs: int, slots: int) -> Weights:
        """The weights before any lesson, for so many `dimensions`, `values`, `outputs`, `slots`."""
        return {
            "w_memory": np.zeros((slots, dimensions * values)),
            "known_slots": np.zeros(slots),
            "w_output": np.zeros((outputs, slots)),
            "attention_dimensions": np.full(dimensions, 1 / dimensions),
        }

    def codes_of(self, shown: Array, rng: Chance) -> Array:
        """The codes of what is `shown`: features or pictures. `rng` gives the retina's noise."""
        if self.features:
            return np.asarray(shown, np.float32)
        if shown.shape[1:3] != self.shape:
            raise CircuitError(f"A stimulus of shape {shown.shape[1:3]} must be {self.shape}.")
        return self.coded(self.seen(shown, rng))

    @property
    def is_noisy(self) -> bool:
        return super().is_noisy and not self.features

    def coded(self, images: Array) -> Array:
        """The `images` as (image, dimension, value). A sharp drawing has a length of about 1."""
        inputs = in_channels(images, self.channels).astype(float)
        ink = inputs.reshape(len(images), -1).sum(axis=1)
        cut = self.cut_into_dimensions(inputs)
        codes = cut * np.sqrt(cut.shape[1] / (1 + ink))[:, None, None]
        # Far from any ink a blur leaves numbers so small that single precision would crawl.
        return np.where(codes > 1e-12, codes, 0).astype(np.float32, order="C")

    def cut_into_dimensions(self, images: Array) -> Array:
        """The `images` as (image, dimension, value). Here the whole picture is one dimension."""
        return images.reshape(len(images), 1, -1)

    def mismatches_of_pairs(self, shown: Array) -> Array:
        """As (pair, dimension), where a pair is two rows of what is `shown`."""
        codes = shown if self.features else self.coded(self.projected(shown))
        return np.asarray(np.linalg.norm(codes[::2] - codes[1::2], axis=2), np.float32)

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        if self.outputs:
            return super().read_out(raw)
        return {"similarity": Labelled((), raw["out"][:, 0])}  # to all that it has learned from

    def ignored(self) -> Mapping[str, str]:
        unseen = dict.fromkeys(OF_THE_EYE, "it gets features. Set input=pixels too")
        return {**super().ignored(), **(unseen if self.features else {})}

    def build(self) -> Wiring:
        if self.features:
            count, values = len(self.features), max(self.features.values())
        else:
            _, count, values = self.coded(np.zeros((1, *self.shape))).shape
        retina = NeuronGroup(self.size**2 * self.channels, declared("x"), name="retina")
        inputs = NeuronGroup(count * values, "", name="inputs")
        dimensions = NeuronGroup(count, declared("attention"), name="dimensions")
        slots = NeuronGroup(self.slots, declared("known"), name="slots")
        outputs = NeuronGroup(self.outputs or 1, declared("out teacher"), name="outputs")
        memory = connect_blocks(Synapses(inputs, slots, "w : 1", name="memory"), 1)
        output = connect_blocks(Synapses(slots, outputs, "w : 1", name="output"), 1)
        dimensions.attention = 1 / count
        variables = memory.w, slots.known, output.w, dimensions.attention
        named = dict(zip(self.blank(1, 1, 1, 1), variables, strict=True))
        return Wiring(
            [retina, inputs, dimensions, slots, outputs, memory, output],
            stimulus=retina.x,
            teacher=outputs.teacher if self.outputs else None,
            responses={"out" if self.outputs else "similarity": outputs.out},
            learned=[named[name] for name in self.learns],
            axes={"memory": ("slots", "input"), "output": ("output", "slots")},
        )

    def to_brian2(self, seed: Seed = 0, weights: Weights | None = None) -> NoReturn:
        raise CircuitError(f"The {self.kind()} model is a baseline, and has no Brian2 network.")
