"""The parts that each level of dynamics supplies to a circuit."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from brian2 import NeuronGroup, Quantity

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters
from perceptlab.circuits.parts import Transmission
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.wiring import Period

Names = Mapping[str, Any]


class Timing(NamedTuple):
    step: Quantity
    training: tuple[Period, ...]
    testing: tuple[Period, ...]


class Assembly(NamedTuple):
    """The attractor's cells, and their variables that take a cue and show it settling."""

    objects: list[Any]
    units: NeuronGroup
    stimulus: Any
    state: Any


class Dynamics(Parameters):
    """Makes named Brian2 groups, each of which contains its own interneurons.

    Every group has an activity `a` in 0..1, and a retina takes the stimulus as `x`. A layer also
    has `response`, `alive` (0 if silenced), and the shared variables `inhibition` and `noise`.
    """

    level: ClassVar[str]  # the key of protocols' presets
    is_graded: ClassVar[bool] = True  # responses are rates, and only interneurons inhibit
    answers_as_it_learns: ClassVar[bool] = False  # as in `Circuit`
    has_spikes: ClassVar[bool] = False
    usual_signals: ClassVar[tuple[str, ...]] = ()  # recorded unless others are asked for
    active_above: ClassVar[float] = 0.5  # the `response` above which a unit counts as active
    runaway_above: ClassVar[float] = math.inf  # no healthy attractor holds a greater `response`
    # For each kind of circuit, the settings that this level needs in place of the papers'.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @abstractmethod
    def cluster_timing(self) -> Timing: ...

    @abstractmethod
    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing: ...

    @abstractmethod
    def retina(self, size: int, name: str = "retina") -> NeuronGroup: ...

    @abstractmethod
    def layer(
        self,
        name: str,
        clusters: int,
        size: int,
        contexts: Mapping[str, str] | None = None,
        model: str = "",
        namespace: Names | None = None,
        needs: set[str] | None = None,
    ) -> NeuronGroup:
        """Clusters of `size` competing units, each of which knows its `cluster`.

        `contexts` names the inputs that bias the competition, each with the expression for its
        strength. `model` holds further equations, and `namespace` the constants of both.
        `needs` is what `needs_of` gives for the projections that end here.
        """

    @abstractmethod
    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        """One cell per category, with a `teacher` and the `miss` that the delta rule needs."""

    @abstractmethod
    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        """They have the shared variable `theta`, their threshold."""

    @abstractmethod
    def driving(self) -> Transmission:
        """From a retina or layer to the next layer, or to outputs."""

    @abstractmethod
    def biasing(self, context: str) -> Transmission:
        """From a layer to one of a layer's `contexts`."""

    @abstractmethod
    def recurring(self) -> Transmission:
        """Within an assembly."""

    def pass_through(self, *objects: Any) -> None:
        """Names the path of a stimulus. In continuous time it takes its own time over it."""

    def test_repeats(self, circuit: str) -> int:
        """How often a test is repeated; the response is the median."""
        return 1

    def admit(self, rule: Rule, projection: str) -> None:
        """Refuse a rule that does not fit."""
        if rule.needs_spikes and not self.has_spikes:
            raise CircuitError(
                f"The rule {rule.kind()} acts on spikes, and {self.kind()} dynamics have none. "
                "Use spiking dynamics, or a rule over activities."
            )
        if self.is_graded and (rule.low is None or rule.low < 0):
            raise CircuitError(
                f"The {projection} rule lets weights turn negative, but under {self.kind()} "
                f"dynamics only interneurons inhibit (Dale's law). Set {projection}.low to 0."
            )

    def _cells(
        self, name: str, size: int, model: str, names: Names | None = None, **how: Any
    ) -> NeuronGroup:
        """A group that sees the parameters."""
        how = {"method": "euler", "namespace": Constants(self, names or {})} | how
        return self._intact(NeuronGroup(size, model, name=name, **how))

    def _intact(self, cells: NeuronGroup) -> NeuronGroup:
        """The cells, with no lesion yet made."""
        taken = type(self).model_fields.keys() & {*cells.variables, "eta"}
        if taken:
            raise CircuitError(f"The circuit already has a parameter {min(taken)!r}. Rename yours.")
        for name in {"alive", "inhibition", "theta"} & cells.variables.keys():
            setattr(cells, name, 1)
        return cells


def inhibitory_name(layer: str) -> str:
    """The name of the synapses that inhibit a layer."""
    return {"units": "inhibitory", "outputs": "output_inhibitory"}.get(layer, f"{layer}_inhibitory")


def bias_of(contexts: Mapping[str, str] | None) -> str:
    return " + ".join(f"{gain} * {name}" for name, gain in (contexts or {}).items()) or "0"


def needs_of(*projections: tuple[Rule, Connections]) -> set[str]:
    """What these projections ask of cells. Some variables take time, and come only on demand."""
    rules: list[Any] = [
        each for rule, wired in projections for each in (rule, wired.homeostasis) if each
    ]
    needs = {
        "smoothed": any(each.reads("smoothed_post") for each in rules),
        "voltage": any(each.reads("v_post", "depolarisation_post") for each in rules),
        "trace": any(each.reads("spike_trace_pre", "spike_trace_post") for each in rules),
        "conductances": any(wired.receptors for _, wired in projections),
    }
    return {name for name, is_needed in needs.items() if is_needed}
