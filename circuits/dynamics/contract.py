"""What a circuit asks of its dynamics."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from perceptlab.circuits.blueprint import Blueprint, Step
from perceptlab.circuits.parameters import CircuitError, Parameters
from perceptlab.circuits.plasticity import Rule, SpikeRule


class Dynamics(Parameters):
    """Supplies the neurons of a circuit, which then adds the synapses that learn.

    Every population has an activity `a` in 0..1. `units` also has `alive` (1, or 0 if silenced)
    and `response`, and its code uses the values `inhibition` and `noise`.
    """

    level: ClassVar[str]  # "discrete", "rate" or "spiking"
    active_above: ClassVar[float] = 0.5  # the `response` above which a unit counts as active
    runaway_above: ClassVar[float] = math.inf  # no healthy attractor holds a greater `response`
    # For each kind of circuit, the settings that this level needs in place of the papers'.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @abstractmethod
    def clusters(self, fields: int, pixels: int, units: int, outputs: int) -> Blueprint:
        """`retina`, competing `units` with a `cluster` number each, and `outputs` if any."""

    @abstractmethod
    def assembly(self, size: int, one_at_a_time: bool) -> Blueprint:
        """The attractor's `units`."""

    @abstractmethod
    def transmission(self, projection: str) -> tuple[Step, ...]:
        """How `feedforward`, `horizontal`, `output` or `recurrent` acts on its target."""

    def test_repeats(self, circuit: str) -> int:
        """How often a test is repeated; the response is the median."""
        return 1

    def admit(self, rule: Rule, projection: str) -> None:
        """Refuse a rule that does not fit."""
        if isinstance(rule, SpikeRule) and self.level != "spiking":
            raise CircuitError(
                f"The rule {rule.kind()} acts on spikes, and {self.kind()} dynamics have none. "
                "Use spiking dynamics, or a rule over activities."
            )
        if self.level != "discrete" and (rule.low is None or rule.low < 0):
            raise CircuitError(
                f"The {projection} rule lets weights turn negative, but under {self.kind()} "
                f"dynamics only interneurons inhibit (Dale's law). Set {projection}.low to 0."
            )
