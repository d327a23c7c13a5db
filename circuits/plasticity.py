"""What a learning rule is, and how one becomes `Synapses`."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from brian2 import Equations, NeuronGroup, Quantity, Synapses
from pydantic import Field, model_validator

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.parameters import Parameters
from perceptlab.circuits.parts import Transmission
from perceptlab.circuits.pasting.adaptation import Site
from perceptlab.circuits.pasting.brian_code import BRIAN2_METHOD, Method
from perceptlab.circuits.pasting.projection import Projection
from perceptlab.circuits.pasting.rule_text import RuleText

Tuned = Mapping[str, Mapping[str, Any]]
BOUNDS = {"low": -math.inf, "high": math.inf}  # where there are none


class Rule(Parameters):
    """A learning rule that changes each weight once per trial, from the two cells' activities.

    To write one, subclass it and give its `equation`. Its annotated fields are its parameters,
    which the equation can name and `--set` can change.

    Parameters
    ----------
    low, high
        The weight becomes `clip(w + dw, low, high)`. `None` is no bound.

    Attributes
    ----------
    equation
        Brian2 code that sets `dw`. It can read the weight `w`, the activities `a_pre` and `a_post`
        (from 0 to 1), any other variable of the two cells, and `reward`.
    memory
        Further variables of each synapse, with their first values. They are saved with the
        weights. For one called `m`, the equation also sets `dm`.
    sums
        Expressions that are summed over all the synapses onto a cell, by name.
    namespace
        Constants, which may have units.
    every
        If this time is given, the equation runs so often, all through learning trials.
    tuned
        Other defaults of the parameters, by the name of the projection.
    prunes
        A promise that lets the engine skip zero weights while `low` is 0. A zero weight stays zero
        "for good", or "while silent", which is as long as `a_pre` is zero.

    Examples
    --------
    >>> class Instar(Rule):
    ...     equation = "dw = rate * a_post * (a_pre - w)"
    ...     rate: float = 0.1
    >>> print(Instar(rate=0.2))
    Instar(low=0.0, high=1.0, rate=0.2)
    dw = rate * a_post * (a_pre - w)
    """

    equation: ClassVar[str] = ""
    memory: ClassVar[Mapping[str, float]] = {}
    sums: ClassVar[Mapping[str, str]] = {}
    namespace: ClassVar[Mapping[str, Any]] = {}  # constants, which may have units
    every: ClassVar[Quantity | None] = None  # the equation then runs so often, and all the time
    # While `low` is 0, a zero weight stays zero: for good, or as long as `a_pre` is zero.
    prunes: ClassVar[Literal["for good", "while silent"] | None] = None
    tuned: ClassVar[Tuned] = {}  # defaults, by projection
    needs_spikes: ClassVar[bool] = False
    builds_from_parameters = True

    low: float | None = Field(default=0.0, description="lower bound of a weight, or none")
    high: float | None = Field(default=1.0, description="upper bound of a weight, or none")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass may well break its parent's promise, and need other values.
        cls.prunes, cls.tuned = vars(cls).get("prunes"), vars(cls).get("tuned", {})

    @model_validator(mode="after")
    def _bounds_are_ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"{self.kind()} needs low ({self.low}) below high ({self.high}).")
        return self

    def __str__(self) -> str:
        return "\n".join([repr(self), *map(str, RuleText(type(self)).statements)])

    def constant(self, name: str) -> float | None:
        """The value of a parameter in the rule's code. A missing bound is infinite there."""
        value: float | None = super().constant(name)
        return BOUNDS.get(name) if value is None else value

    def reads(self, *names: str) -> bool:
        """Whether the rule's code has any of these names, without defining it."""
        text = RuleText(type(self))
        in_cells = {f"{name}_post" for name in text.added["post"].identifiers - text.in_cells}
        read = text.mentioned | in_cells
        return not (read - text.own - type(self).model_fields.keys()).isdisjoint(names)

    @property
    def is_pasted(self) -> bool:
        """Whether it is plain Brian2 code, which does not leave a `dw` for us to add."""
        return self.needs_spikes and RuleText(type(self)).is_pasted

    @property
    def gives_first_weights(self) -> bool:
        """Whether its `initial` has the weight, so that the circuit is to draw none."""
        text = RuleText(type(self))
        return bool(text.initial) and text.weight in text.initial

    def _require_changes(self) -> None:
        text = RuleText(type(self))
        for variable in ("w", *text.memory):
            if not any(line.variable == f"d{variable}" for line in text.equation):
                text.refuse(f"needs a line `d{variable} = ...`.")
        for line in text.equation:
            if line.variable not in text.temporary | text.memory.keys():
                text.refuse(f"writes to a weight or a neuron in `{line}`. It may only set `dw`.")

    def synapses(
        self,
        source: NeuronGroup,
        target: NeuronGroup,
        transmission: Transmission,
        name: str,
        *,
        blocks: int | None = 1,
        connections: Connections | None = None,
        squared_distance: str | None = None,
        only_where: str | None = None,
        only_while: str = "",
        sends: str = "a",
    ) -> Synapses:
        """Make Brian2 `Synapses` that learn by this rule.

        Parameters
        ----------
        source, target
            The two groups of cells.
        transmission
            How the synapses act on the target, such as `dynamics.driving()`.
        name
            The name of the Brian2 object.
        blocks
            The groups are cut into so many equal runs of cells, and each pair of runs is joined.
            With `None`, the synapses are left for you to connect.
        connections
            Their density, delays and receptors, and a second rule.
        squared_distance
            An expression in `i` and `j`, in squared pixels. `Connections.reach` needs it.
        only_where
            A condition such as "i != j". Where it is false, a weight stays zero, and a pasted rule
            has no synapse.
        only_while
            Further switches that must be on for learning, with spaces between.
        sends
            The variable of the source that the rule sees as `a_pre`.
        """
        connections = connections or Connections()
        transmission = connections.transmission(transmission, name, transmission.is_inhibitory)
        rules = [rule for rule in (self, connections.homeostasis) if isinstance(rule, Rule)]
        for rule in rules:
            if not rule.needs_spikes:
                rule._require_changes()
        # A pasted rule may act even through a weight of zero, so those synapses must not exist.
        is_omitted = blocks and any(rule.is_pasted for rule in rules)
        mask, condition = (None, only_where) if is_omitted else (only_where, None)
        site = Site({"pre": source, "post": target}, name, transmission, mask, only_while, sends)
        projection = Projection(rules, site, connections)
        projection.connect(blocks, squared_distance, condition)
        return projection.synapses


class SpikeRule(Rule):
    """A learning rule that acts on spikes, written as the arguments of Brian2's `Synapses`.

    It needs spiking dynamics. It may also have all that a `Rule` has. Code that changes the weight
    itself has no bounds but its own, unless `low` or `high` is given. Code that sets `dw` has
    those of a `Rule`. `perceptlab check` lists all that is adapted to fit a circuit.

    Parameters
    ----------
    always
        Whether the weight changes all through a trial, and not only in the response window of a
        learning trial. Whatever a test changes is undone.

    Attributes
    ----------
    traces
        The equations of the synapse, which Brian2 calls its `model`.
    on_pre, on_post, delay, method
        As in Brian2, with dictionaries for named pathways. A delay may also be an expression.
    initial
        First values of the rule's variables, as quantities or expressions.
    pre_equations, post_equations, pre_reset, post_reset
        Equations and reset code that the rule adds to the source and the target cells.
    weight
        The name of the weight, if it is not `w`. It is `None` for a rule that has none.
    full_weight
        The weight, with its unit, that counts as the circuit's strongest.
    transmits
        The target's variable whose line passes a spike on, where that is not clear.
    full_effect
        What that line adds, with its unit, to act as the circuit's strongest synapse does.

    Examples
    --------
    >>> class Causal(SpikeRule):
    ...     traces = "dlead/dt = -lead / (20 * ms) : 1 (event-driven)"
    ...     on_pre = "lead += 1"
    ...     on_post = "dw = rate * lead"
    ...     rate: float = 0.01
    """

    needs_spikes = True
    builds_from_parameters = True
    traces: ClassVar[str | Equations] = ""
    on_pre: ClassVar[str | Mapping[str, str]] = ""
    on_post: ClassVar[str | Mapping[str, str]] = ""
    method: ClassVar[Method] = BRIAN2_METHOD
    # These have no value, so that a subclass may have a field of the same name instead.
    delay: ClassVar[Quantity | str | Mapping[str, Quantity | str]]
    initial: ClassVar[Mapping[str, Quantity | float | str]]
    pre_equations: ClassVar[str | Equations]
    post_equations: ClassVar[str | Equations]
    pre_reset: ClassVar[str]
    post_reset: ClassVar[str]
    weight: ClassVar[str | None]
    full_weight: ClassVar[Quantity | float]
    transmits: ClassVar[str]
    full_effect: ClassVar[Quantity | float]

    always: bool = Field(default=False, description="all the time, and not only in the lesson")

    def __init__(self, **values: Any) -> None:
        text = RuleText(type(self))
        own = (base for base in type(self).__mro__ if issubclass(base, SpikeRule))
        declared = {name for base in own for name in inspect.get_annotations(base)}
        unbounded = BOUNDS.keys() - declared - (text.read - text.own)
        super().__init__(**dict.fromkeys(unbounded if text.is_pasted else ()) | values)

    def is_open(self, name: str) -> bool:
        """Whether a preset may set this parameter. For a pasted rule, only its own `tuned` may."""
        is_tuned = any(name in values for values in self.tuned.values())
        return super().is_open(name) and (is_tuned or not self.is_pasted)
