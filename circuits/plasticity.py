"""What a learning rule is, and how one becomes `Synapses`."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from brian2 import Synapses
from brian2.core.namespace import DEFAULT_CONSTANTS, DEFAULT_UNITS
from brian2.utils.stringtools import word_substitute
from pydantic import Field, model_validator

from perceptlab.circuits.engine.blocks import ZerosStay
from perceptlab.circuits.parameters import CircuitError, Parameters
from perceptlab.circuits.parts import Transmission, connect_blocks, declared
from perceptlab.circuits.parts import only_while as gated

OWN = "_of_rule"  # added to a parameter's name, where that already means something else


class Rule(Parameters):
    """Brian2 code that sets `dw` from `w`, `a_pre`, `a_post` and the rule's parameters.

    The weight then becomes `clip(w + dw, low, high)`. `memory` names further variables of each
    synapse, with their first values; for one called `m`, the code also sets `dm`.
    """

    equation: ClassVar[str] = ""
    memory: ClassVar[Mapping[str, float]] = {}
    # While `low` is 0, a zero weight stays zero: for good, or as long as `a_pre` is zero.
    prunes: ClassVar[Literal["for good", "while silent"] | None] = None
    needs_spikes: ClassVar[bool] = False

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
        return "\n".join([repr(self), *self._code().values()])

    def constant(self, name: str) -> Any:
        value = super().constant(name := name.removesuffix(OWN))
        return {"low": -math.inf, "high": math.inf}.get(name) if value is None else value

    def _code(self) -> dict[str, str]:
        return {"equation": inspect.cleandoc(self.equation)}

    def _model(self) -> str:
        return declared(" ".join(["w", *self.memory]))

    def _applied(self, code: str, only_where: str | None) -> str:
        for variable in ("w", *self.memory):
            if not re.search(rf"^\s*d{variable}\s*=", code, re.MULTILINE):
                raise CircuitError(f"The rule {self.kind()} needs a line `d{variable} = ...`.")
        if re.search(r"^\s*(w|\w+_pre|\w+_post)\s*[-+*/]?=(?!=)", code, re.MULTILINE):
            raise CircuitError(
                f"The rule {self.kind()} writes to a weight or a neuron. It may only set `dw`."
            )
        mask = f" * int({only_where})" if only_where else ""
        memory = [f"{variable} += d{variable}" for variable in self.memory]
        return "\n".join([code, f"w = clip(w + dw, low, high){mask}", *memory])

    def synapses(
        self,
        source: Any,
        target: Any,
        transmission: Transmission,
        name: str,
        *,
        blocks: int | None = 1,
        only_where: str | None = None,
        only_while: str = "",
        sends: str = "a",
    ) -> Synapses:
        """Synapses that learn by this rule, connected in `blocks`, or not yet if that is None.

        Where `only_where` is false, a weight stays zero. `sends` is what the rule sees as `a_pre`.
        """
        taken = {*target.variables, *DEFAULT_UNITS, *DEFAULT_CONSTANTS}
        names = {each: each + OWN for each in type(self).model_fields if each in taken}
        names["a_pre"] = f"{sends}_pre"
        code = {
            when: word_substitute(self._applied(lines, only_where), names)
            for when, lines in self._code().items()
        }
        events = {when: {f"learn_{when}": code[when]} for when in code.keys() - {"equation"}}
        model = word_substitute(self._model(), names)
        synapses = transmission.synapses(
            source, target, name, model, namespace=self.constants, **events
        )
        synapses._learns = {"w": 0.0, **self.memory}  # with their first values
        for when in events:
            pathway = gated(f"learning {only_while}", getattr(synapses, f"learn_{when}"))
            pathway.order += when == "on_pre"  # after the spike has been passed on
        if "equation" in code:
            update = synapses.run_regularly(code["equation"], when="end", name=f"{name}_learn")
            gated(f"updating {only_while}", update)
            if self.prunes and not self.memory:
                waking = sends if self.prunes == "while silent" else None
                update._promise = ZerosStay("w", names.get("low", "low"), waking)
        if blocks:
            connect_blocks(synapses, blocks)
        return synapses


class SpikeRule(Rule):
    """A rule that acts on spikes. `on_pre` and `on_post` each set `dw`, and may change `traces`."""

    needs_spikes = True
    traces: ClassVar[str] = ""
    on_pre: ClassVar[str] = ""
    on_post: ClassVar[str] = ""

    def _code(self) -> dict[str, str]:
        return {"on_pre": inspect.cleandoc(self.on_pre), "on_post": inspect.cleandoc(self.on_post)}

    def _model(self) -> str:
        return super()._model() + inspect.cleandoc(self.traces)
