"""The parts that each level of dynamics supplies to a circuit."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from brian2 import BrianObject, NeuronGroup, Quantity
from brian2.core.variables import VariableView

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters
from perceptlab.circuits.parts import Transmission
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.wiring import Period

Names = Mapping[str, Any]
ON_DEMAND = {
    "smoothed": ["smoothed_post"],
    "voltage": ["v_post", "depolarisation_post"],
    "trace": ["spike_trace_pre", "spike_trace_post"],
}


class Timing(NamedTuple):
    step: Quantity
    training: tuple[Period, ...]
    testing: tuple[Period, ...]


class Assembly(NamedTuple):
    """The attractor's cells, and their variables that take a cue and show it settling."""

    objects: list[BrianObject]
    units: NeuronGroup
    stimulus: VariableView
    state: VariableView


class Dynamics(Parameters):
    """What a circuit's cells are like, and how a trial unfolds in time.

    A circuit asks its dynamics for named Brian2 groups, each of which contains its own
    interneurons, and for the `Transmission` between them. So one circuit runs with binary units,
    rates or spikes. To change only the cell, subclass `Rate` or `Spiking` instead.

    Every group has an activity `a` from 0 to 1, and a retina takes the stimulus as `x`. A layer
    also has `response`, `alive` (0 if silenced), and the shared variables `inhibition` and `noise`.

    Attributes
    ----------
    level
        The key under which protocols keep their presets for it, such as "spiking".
    is_graded
        Whether responses are rates, and only interneurons inhibit.
    answers_as_it_learns
        Whether a learning trial also gives the answer that a test just before it would give.
    has_spikes
        Whether its cells spike, so that a `SpikeRule` can act.
    usual_signals
        What is recorded unless other signals are asked for.
    active_above
        The `response` above which a unit counts as active.
    runaway_above
        The `response` that no healthy attractor holds.
    presets
        For each kind of circuit, the settings that it needs in place of the papers'.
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
    def cluster_timing(self) -> Timing:
        """The time step of competing clusters, and the periods of a learning and a test trial."""

    @abstractmethod
    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        """The time step of an assembly of `size` cells, and the periods of its trials.

        With `one_at_a_time`, its cells are updated in turn.
        """

    @abstractmethod
    def retina(self, size: int, name: str = "retina") -> NeuronGroup:
        """Make a group of `size` cells, one for each pixel, which take the stimulus as `x`."""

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
        """Make a group of units that compete within clusters. Each unit knows its `cluster`.

        Parameters
        ----------
        name
            The name of the Brian2 group.
        clusters, size
            The number of clusters, and of units in each.
        contexts
            The inputs that bias the competition, each with the expression for its strength.
        model
            Further equations of a unit.
        namespace
            The constants of `contexts` and `model`.
        needs
            The optional variables that the projections onto the layer ask for: any of "smoothed",
            "voltage", "trace" and "conductances".
        """

    @abstractmethod
    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        """Make one cell for each of `size` categories.

        Each has a `teacher`, and the `miss` that the delta rule reads. The other parameters are
        as in `layer`.
        """

    @abstractmethod
    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        """Make the attractor's `size` cells, whose threshold is the shared variable `theta`.

        With `one_at_a_time`, they are updated in turn. `name` and `needs` are as in `layer`.
        """

    @abstractmethod
    def driving(self) -> Transmission:
        """How a retina or a layer acts on the next layer, or on outputs."""

    @abstractmethod
    def biasing(self, context: str) -> Transmission:
        """How a layer acts on the input called `context`, one of a layer's `contexts`."""

    @abstractmethod
    def recurring(self) -> Transmission:
        """How the cells of an assembly act on each other."""

    def pass_through(self, *objects: BrianObject) -> None:
        """Name the groups and synapses that a stimulus passes, in order.

        Discrete dynamics then run them within one time step. In continuous time this does nothing.
        """

    def admit(self, rule: Rule, projection: str) -> None:
        """Raise a `CircuitError` if the rule cannot serve that projection under these dynamics."""
        if rule.needs_spikes and not self.has_spikes:
            raise CircuitError(
                f"The rule {rule.kind()} acts on spikes, and {self.kind()} dynamics have none. "
                "Use spiking dynamics, or a rule over activities."
            )
        if self.is_graded and not rule.is_pasted and (rule.low is None or rule.low < 0):
            raise CircuitError(
                f"The {projection} rule lets weights turn negative, but under {self.kind()} "
                f"dynamics only interneurons inhibit (Dale's law). Set {projection}.low to 0."
            )

    def _cells(
        self, name: str, size: int, model: str, names: Names | None = None, **how: Any
    ) -> NeuronGroup:
        """A group that sees the parameters."""
        cells = NeuronGroup(size, model, name=name, **{"method": "euler"} | how)
        of_circuit = Constants(self, hidden=self._of_cell)
        cells.namespace = Constants(of_circuit, names or {}, self, hidden=cells.variables)
        return self._intact(cells)

    @property
    def _of_cell(self) -> set[str]:
        """The parameters that belong to a pasted cell. They give way to the circuit's names."""
        return set()

    def _intact(self, cells: NeuronGroup) -> NeuronGroup:
        """The cells, with no lesion yet made."""
        taken = (type(self).model_fields.keys() - self._of_cell) & {*cells.variables, "eta"}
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
    needs = {"conductances" for _, connections in projections if connections.receptors}
    for first, connections in projections:
        for rule in (first, connections.homeostasis):
            if isinstance(rule, Rule):
                needs |= {need for need, names in ON_DEMAND.items() if rule.reads(*names)}
    return needs
