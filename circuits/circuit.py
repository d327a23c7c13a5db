"""What every circuit provides: its Brian2 objects, and the meaning of inputs and responses."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import brian2
import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.choice import ChoiceRule, most_active, probabilities, sampled
from perceptlab.circuits.comparing import internal_response, judged, relative_difference
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.engine.simulator import Seed
from perceptlab.circuits.layout import layouts_of, require_same_synapses
from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.plasticity import BOUNDS, Rule
from perceptlab.circuits.retina import in_channels, through_the_eye
from perceptlab.circuits.scope import BRIAN2_DT, building, fresh_brian2, never_in_a_users_network
from perceptlab.circuits.timing import diffusion_time, first_decision, of_the_winner
from perceptlab.circuits.wiring import Wiring

DEFAULT_READING = "completed"
Chance = Callable[[], np.random.Generator]  # makes the generator only if it is needed
Fault = Literal["silent", "runaway"]


def _discrete() -> Dynamics:
    # Imported late, since it takes its cells from the papers' circuits, which are subclasses.
    from perceptlab.circuits.dynamics.discrete import Discrete

    return Discrete()


class Circuit(Parameters):
    """A model: its parameters, and a method `build` that makes its Brian2 objects.

    A circuit holds no weights and never changes; `changed` gives a copy with other values, and a
    `Participant` gives it a life. To write one, subclass `Classifier`, `Clusters` or `PixelMemory`.
    Its annotated fields are its parameters, which equations can name and `--set` can change.

    Parameters
    ----------
    dynamics
        How its cells behave, such as `Spiking()`. The default is `Discrete()`, as in the papers.
        `under` sets it together with the values that it needs.
    same_criterion, same_noise
        In `Participant.compare`, the difference from 0 to 1 at which "same" and "different" are
        equally likely, and the scale of the logistic noise on that difference.
    """

    readings: ClassVar[Mapping[str, Mapping[str, Any]]] = {DEFAULT_READING: {}}
    family: ClassVar[str] = ""  # the name under which dynamics know the circuit
    choices: ClassVar[tuple[str, ...]] = ()  # what the paper leaves open, for the report
    tolerated_runaway: ClassVar[float] = 0  # the share of a phase's trials
    levels: ClassVar[tuple[str, ...]] = ("discrete", "rate", "spiking")
    default_dt: ClassVar[float] = BRIAN2_DT  # of `defaultclock`, where the class was written
    # A promise that a lesson gives the responses of a test before it, which need not then run.
    answers_as_it_learns: ClassVar[bool] = False
    keeps_its_size: ClassVar[bool] = False  # on a trial table, where others take the table's
    studies: ClassVar[bool] = False  # whether `studied` gets the pictures before they are taught

    dynamics: Dynamics = Field(default_factory=_discrete)
    same_criterion: float = Field(default=0.2, ge=0, description="compare: the most called same")
    same_noise: float = Field(default=0.1, gt=0, description="compare: noise of the difference")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "build" in vars(cls):
            cls.default_dt = brian2.defaultclock.dt_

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

    @abstractmethod
    def build(self) -> Wiring:
        """Make the Brian2 objects. If it draws random numbers, it runs for each participant."""

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Those that do not start as `build` left them. Drawn here, they need no new build."""
        return {}

    @property
    def synapse_count(self) -> int:
        """If it is known without building anything, a circuit too large is refused at once."""
        return 0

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

    def labelled(self, categories: Sequence[str]) -> Self:
        """The same, once it is known which category each output stands for."""
        return self

    def sized_for(self, pictures: int, lessons: int) -> Self:
        """The same, with room to learn so many different `pictures` in so many `lessons`."""
        return self

    def shortage(self, weights: Weights) -> str | None:
        """What a participant with these `weights` has run out of. They are then not scored."""
        return None

    def studied(self, weights: Weights, images: Array) -> Weights:
        """The weights after a look at `images` that are about to be taught, without their labels.

        It is called only if the class sets `studies`. If nothing is new, it returns `weights`.
        """
        return weights

    @classmethod
    def as_stored(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """The `settings` of a result file, with the values that an earlier release implied."""
        return settings

    @property
    def is_noisy(self) -> bool:
        """Whether `seen` differs from trial to trial."""
        return False

    def seen(self, images: Array, rng: Chance) -> Array:
        """The images as they leave the retina, before `encode`."""
        if images.dtype != bool and (images.ndim > 3 or (images % 1).any()):
            raise CircuitError(
                f"The {self.kind()} circuit takes black and white only. Use --ink dark for image "
                "files, or compare the pixels with a threshold."
            )
        return images

    def decide(self, responses: dict[str, Labelled], rng: Chance) -> dict[str, Labelled]:
        """Whatever is left to chance after `read_out`."""
        return responses

    def familiarity(self, image: Array, responses: Mapping[str, Array], weights: Weights) -> float:
        """From 0 to 1: how well a response represents the image. Looking depends on it."""
        if "recalled" not in responses:
            raise CircuitError(f"The {self.kind()} circuit needs a method `familiarity` to look.")
        either = np.logical_or(responses["recalled"], image).sum()
        return float(np.logical_and(responses["recalled"], image).sum() / either) if either else 1.0

    def difference(self, images: Array, responses: Mapping[str, Array]) -> Array:
        """From 0 to 1: how different the two pictures of each pair seem.

        `images` and `responses` have a row for each trial, and a pair is two trials in a row. By
        default it is the share of the internal response that the two do not have in common.
        """
        return relative_difference(internal_response(responses))

    def same_or_different(self, images: Array, responses: Mapping[str, Array]) -> Array:
        """The probabilities of these two answers, for each pair of trials as in `difference`."""
        return judged(self.difference(images, responses), self.same_criterion, self.same_noise)

    def encode(self, images: Array) -> Array:
        """One row of input per glimpse of each image."""
        return images.reshape(len(images), -1).astype(float)

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        """Name the axes of the `raw` responses, each of which has one row per trial."""
        return {name: Labelled((f"{name}_cell",), values) for name, values in raw.items()}

    def calibration(self, weights: Weights) -> dict[str, float]:
        """Values of shared variables that follow from the weights, set before each test."""
        return {}

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        """What is wrong with the activity in one trial of continuous dynamics, if anything."""
        return None

    def presets(self, reading: str) -> dict[str, Any]:
        """What a reading and the dynamics set, where nobody else does."""
        if reading not in self.readings:
            raise CircuitError(
                unknown(f"reading of the {self.kind()} circuit", reading, self.readings)
            )
        tuned: dict[str, object] = {}
        for projection, rule in self._rules().items():
            tuned |= {f"{projection}.{k}": v for k, v in rule.tuned.get(projection, {}).items()}
            if rule.is_pasted:  # a second rule beside it must not bring bounds of ours
                tuned |= {f"{projection}_synapses.homeostasis.{end}": None for end in BOUNDS}
        return {**tuned, **self.readings[reading], **self.dynamics.presets.get(self.family, {})}

    def under(self, reading: str = DEFAULT_READING, dynamics: Dynamics | None = None) -> Self:
        """The circuit with the presets of a reading and of its dynamics. Values that you gave stay.

        Parameters
        ----------
        reading
            How the paper's gaps are filled: "completed", or for `Perceptual` "literal" or "gated".
        dynamics
            Other dynamics, such as `Spiking()`.
        """
        circuit = self.changed({"dynamics": dynamics}) if dynamics else self
        for rules_first in (True, False):  # which values are open depends on the rules
            presets = circuit.presets(reading).items()
            chosen = {k: v for k, v in presets if isinstance(v, Rule) == rules_first}
            circuit = circuit.changed({k: v for k, v in chosen.items() if circuit.is_open(k)})
        return circuit

    def ignored(self) -> Mapping[str, str]:
        """The parameters that have no effect beside the others' values, each with the reason."""
        return {}

    def _rules(self) -> dict[str, Rule]:
        return {projection: rule for projection, rule in self if isinstance(rule, Rule)}

    def check_rules(self) -> None:
        """Raise a `CircuitError` if a learning rule cannot run under the dynamics."""
        for projection, rule in self._rules().items():
            self.dynamics.admit(rule, projection)

    def to_brian2(self, seed: Seed = 0, weights: Weights | None = None) -> Wiring:
        """The circuit's objects on the current Brian2 device, to add to a `Network` of one's own.

        Parameters
        ----------
        seed
            Fixes the initial weights and any random wiring. That of a participant is
            `participant.seed_for("wiring")`.
        weights
            Weights to start from instead, such as `participant.history["learning"].weights`.
        """
        self.check_rules()
        # Another device might not show its synapses.
        with fresh_brian2(self.default_dt, seed), never_in_a_users_network():
            twin = self.build()
        layouts = layouts_of(twin)
        require_same_synapses(twin, layouts, weights or {})
        with building(self.default_dt, seed):
            wiring = self.build()
        # The standalone device overlooks the synapses that a group contains.
        getattr(brian2.get_device(), "synapses", set()).update(
            part for part in wiring.everything if isinstance(part, brian2.Synapses)
        )
        weights = weights or self.initial_weights(np.random.default_rng(seed))
        for name in weights.keys() & layouts.keys():
            wiring.learned[name].variable.set_value(layouts[name].flattened(weights[name]))
        built = {name: layouts[name].view(port.array) for name, port in twin.learned.items()}
        for name, value in self.calibration(built | weights).items():
            for variable in wiring.holders(name):
                variable.set_value(value)
        wiring.enter(wiring.testing[0])
        return wiring


class Classifier(Circuit):
    """A circuit with a square retina and one output for each category.

    Its `Wiring` needs a `teacher`, and a response "out" with a value for each output. This class
    adds what lies before and after the network: the eye, and the choice of an answer with its time.

    Parameters
    ----------
    size
        The side of the retina, in pixels.
    outputs, channels
        The numbers of categories and of colour channels. Both follow from the experiment.
    blur, centring, retinal_noise
        The eye: a Gaussian's deviation in pixels, the share of the way that gaze moves to the
        centre of the ink, and the deviation of each pixel's noise, where full ink is 1.
    choice
        How the outputs become an answer: "most-active", "softmax" or "ratio".
    temperature
        Under "softmax", the odds of an answer are `exp(out / temperature)`.
    gamma, baseline
        Under "ratio", they are `(out + baseline) ** gamma`.
    lapse, bias
        The share of answers that are guesses, and a factor on the odds of each category by its
        label.
    non_decision
        The seconds that are added to every response time.
    drift, bound
        Under discrete dynamics, the time to decide is that of evidence which grows by `drift` times
        the best output's lead per second, until it reaches `bound`.
    """

    free: ClassVar[Mapping[str, tuple[float, float]]] = {}  # its own parameters that `fit` fits
    forms: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # settings of which `fit` tries each value
    graded_choice: ClassVar[ChoiceRule] = "softmax"  # which `fit` puts in the place of most-active

    size: int = Field(default=15, ge=1, description="side of the square retina, in pixels")
    outputs: int = Field(default=0, ge=0, description="follows the number of categories")
    channels: int = Field(default=1, ge=1, le=3, description="3 for colour; follows the stimuli")
    blur: float = Field(default=0.0, ge=0, description="deviation of the retina's blur, in pixels")
    centring: float = Field(default=0.0, ge=0, le=1, description="how far gaze follows the ink")
    retinal_noise: float = Field(default=0.0, ge=0, description="deviation of each pixel's noise")
    choice: ChoiceRule = Field(default="most-active", description="or softmax, or ratio")
    temperature: float = Field(default=0.1, gt=0, description="softmax: more is more random")
    gamma: float = Field(default=1.0, ge=0, description="ratio: the power of each output")
    baseline: float = Field(default=0.0, ge=0, description="ratio: added to each output")
    lapse: float = Field(default=0.0, ge=0, le=1, description="share of answers that are guesses")
    bias: dict[str, PositiveFloat] = Field(default={}, description="by category: its odds' factor")
    non_decision: float = Field(default=0.3, ge=0, description="seconds added to a response time")
    drift: float = Field(default=5.0, gt=0, description="discrete response time: gain on the lead")
    bound: float = Field(default=1.0, gt=0, description="discrete response time: evidence needed")

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        return self if 0 < categories == self.outputs else self.changed({"outputs": categories})

    def labelled(self, categories: Sequence[str]) -> Self:
        strange = self.bias.keys() - set(categories)
        if strange:
            raise CircuitError(unknown("category of a bias,", min(strange), categories))
        in_order = {label: self.bias.get(label, 1.0) for label in categories}
        return self.changed({"bias": in_order}) if self.bias else self

    def ignored(self) -> Mapping[str, str]:
        needs = {"temperature": "softmax", "gamma": "ratio", "baseline": "ratio"}
        if self.choice == "most-active":
            needs |= {f"bias.{label}": "softmax" for label in self.bias}
        return {
            name: f"choice is {self.choice}. Set choice={rule} too"
            for name, rule in needs.items()
            if rule != self.choice
        }

    @property
    def is_noisy(self) -> bool:
        return self.retinal_noise > 0

    def projected(self, images: Array) -> Array:
        """The images on the retina, before its noise."""
        return through_the_eye(in_channels(images, self.channels), self.blur, self.centring)

    def seen(self, images: Array, rng: Chance) -> Array:
        images = self.projected(images)
        return rng().normal(images, self.retinal_noise).clip(0, 1) if self.is_noisy else images

    def encode(self, images: Array) -> Array:
        return super().encode(in_channels(images, self.channels))

    @property
    def fits_its_eye(self) -> bool:
        """Whether `fit` fits `blur` and `centring` without being asked to."""
        return True

    @property
    def answers_as_usual(self) -> bool:
        """Whether `out` is read out as it is, and nothing else decides the choice."""
        kind = type(self)
        return kind.read_out is Classifier.read_out and kind.decide is Classifier.decide

    @property
    def draws_its_choice(self) -> bool:
        """Whether an answer is left to chance."""
        return bool(self.lapse) or self.choice != "most-active"

    def probabilities(self, out: Array) -> Array:
        """Of each answer, from the outputs along the last axis."""
        values = self.temperature, self.gamma, self.baseline, self.lapse
        return probabilities(out, self.choice, *values, self.bias.values())

    def drawn_choices(self, out: Array, rng: Chance) -> Array:
        """One answer for each row of `out`, drawn with the generator that `rng` gives."""
        return sampled(self.probabilities(out), rng()).astype(np.int16)

    def read_layers(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        """As `read_out`, for the `raw` responses of the layers below the outputs."""
        return super().read_out(raw)

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        responses = self.read_layers({name: raw[name] for name in raw if name != "decided"})
        if "out" in raw:
            out = raw["out"]
            if "decided" in raw:
                deciding = first_decision(of_the_winner(raw["decided"], out))
            else:
                deciding = diffusion_time(out, self.drift, self.bound)
            responses["out"] = Labelled(("output",), out)
            responses["probabilities"] = Labelled(("output",), self.probabilities(out))
            responses["choice"] = Labelled((), most_active(out).astype(np.int16))
            own = raw.get("response_time")  # a circuit's own is taken as it is
            seconds = self.non_decision + deciding if own is None else first_decision(own)
            responses["response_time"] = Labelled((), seconds)
        return responses

    def decide(self, responses: dict[str, Labelled], rng: Chance) -> dict[str, Labelled]:
        if "out" in responses and self.draws_its_choice:
            responses["choice"] = Labelled((), self.drawn_choices(responses["out"].values, rng))
        return responses
