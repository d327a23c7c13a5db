"""What a learning rule is, and how one becomes synaptic code."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from perceptlab.circuits.blueprint import LEARNING, Blueprint, Projection, Pruning, Step
from perceptlab.circuits.parameters import CircuitError, Parameters

LAST = 70  # rules run after the activities of a tick are known


class Rule(Parameters):
    """Brian2 code that sets `dw` from `w`, `a_pre`, `a_post` and the rule's parameters.

    The weight then becomes `clip(w + dw, low, high)`. `memory` names further variables of each
    synapse, with their first values; for one called `m`, the code also sets `dm`.
    """

    equation: ClassVar[str] = ""
    memory: ClassVar[Mapping[str, float]] = {}
    prunes: ClassVar[Pruning] = None

    low: float | None = Field(default=0.0, description="lower bound of a weight, or none")
    high: float | None = Field(default=1.0, description="upper bound of a weight, or none")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.prunes = vars(cls).get("prunes")  # a subclass may well break its parent's promise

    @model_validator(mode="after")
    def _bounds_are_ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"{self.kind()} needs low ({self.low}) below high ({self.high}).")
        return self

    def __str__(self) -> str:
        return f"{self!r}\n" + "\n".join(step.code for step in self._updates())

    def _updates(self) -> list[Step]:
        code = inspect.cleandoc(self.equation)
        return [Step("learn", code, LAST, prunes=None if self.memory else self.prunes)]

    def _model(self) -> str:
        return "\n".join(f"{name} : 1" for name in ("w", *self.memory))

    def projection(
        self,
        within: Blueprint,
        name: str,
        source: str,
        target: str,
        transmission: tuple[Step, ...],
        *,
        blocks: int = 1,
        only_where: str | None = None,
        axes: tuple[str, ...] = ("post", "pre"),
        gate: str = LEARNING,
        sends: str = "a",
    ) -> Projection:
        """Synapses that learn by this rule. Where `only_where` is false, a weight stays zero."""
        mask = f" * int({only_where})" if only_where else ""
        steps = list(transmission)
        for update in self._updates():
            for variable in ("w", *self.memory):
                if not re.search(rf"^\s*d{variable}\s*=", update.code, re.MULTILINE):
                    raise CircuitError(f"The rule {self.kind()} needs a line `d{variable} = ...`.")
            if re.search(r"^\s*(w|\w+_pre|\w+_post)\s*[-+*/]?=(?!=)", update.code, re.MULTILINE):
                raise CircuitError(
                    f"The rule {self.kind()} writes to a weight or a neuron. It may only set `dw`."
                )
            share = "share * " if update.kind == "regular" and within.rule_share != 1 else ""
            lines = [
                update.code.replace("a_pre", f"{sends}_pre"),
                f"w = clip(w + {share}dw, low, high){mask}",
            ]
            lines += [f"{variable} += {share}d{variable}" for variable in self.memory]
            every = within.rule_every if update.kind == "regular" else 1
            code, pruned = "\n".join(lines), update.prunes
            order = LAST + (update.kind == "on_post")
            steps.append(Step(update.name, code, order, update.kind, gate, every, pruned))
        values = {"low": -math.inf, "high": math.inf, "share": within.rule_share} | self.numbers()
        learned = {"w": 0.0, **self.memory}
        return Projection(
            name, source, target, tuple(steps), blocks, self._model(), values, learned, axes
        )


class SpikeRule(Rule):
    """A rule that acts on spikes. `on_pre` and `on_post` each set `dw`, and may change `traces`."""

    traces: ClassVar[str] = ""
    on_pre: ClassVar[str] = ""
    on_post: ClassVar[str] = ""

    def _updates(self) -> list[Step]:
        return [
            Step("learn_before", inspect.cleandoc(self.on_pre), kind="on_pre"),
            Step("learn_after", inspect.cleandoc(self.on_post), kind="on_post"),
        ]

    def _model(self) -> str:
        return f"{super()._model()}\n{inspect.cleandoc(self.traces)}"
