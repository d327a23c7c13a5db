"""What a learning rule is, and how one becomes `Synapses`."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from brian2 import Clock, Equations, Quantity, Synapses, ms
from brian2.core.namespace import DEFAULT_CONSTANTS, DEFAULT_UNITS
from brian2.utils.stringtools import get_identifiers, word_substitute
from pydantic import Field, model_validator

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.engine.blocks import WeightUpdate
from perceptlab.circuits.parameters import CircuitError, Constants, Parameters
from perceptlab.circuits.parts import Transmission, add_variables, declared, renamed, shared
from perceptlab.circuits.parts import only_while as gated
from perceptlab.circuits.roles import role_of

OWN = "_of_rule"  # added to a name of the rule's that already means something else
SUMS_EVERY = 20 * ms
Tuned = Mapping[str, Mapping[str, Any]]
ASSIGNS = r"^\s*({})\s*[-+*/]?=(?!=)"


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
        return "\n".join([repr(self), *self._code().values()])

    def constant(self, name: str) -> Any:
        """The value of a constant in the rule's code, or None if there is no such constant."""
        value = super().constant(name)
        if value is None:
            return {"low": -math.inf, "high": math.inf, "every": self.every, **self.namespace}.get(
                name
            )
        return value

    def _code(self) -> dict[str, str]:
        return {"equation": inspect.cleandoc(self.equation)}

    def reads(self, *names: str) -> bool:
        """Whether the rule's code has any of these names."""
        return not get_identifiers(
            " ".join([*self._code().values(), *self.sums.values()])
        ).isdisjoint(names)

    def _model(self) -> str:
        return declared(" ".join(self.memory))

    def _applied(self, when: str, code: str, target: Any) -> str:
        """The code, made to change the weight."""
        for variable in ("w", *self.memory):
            if not re.search(ASSIGNS.format(f"d{variable}"), code, re.MULTILINE):
                raise CircuitError(f"The rule {self.kind()} needs a line `d{variable} = ...`.")
        if re.search(ASSIGNS.format(r"w|\w+_pre|\w+_post"), code, re.MULTILINE):
            raise CircuitError(
                f"The rule {self.kind()} writes to a weight or a neuron. It may only set `dw`."
            )
        return "\n".join(
            [code, *(f"{m} += d{m}" for m in self.memory), "w = clip(w + dw, low, high)"]
        )

    def _gates(self, when: str) -> str:
        """The switch that its code waits for, unless it runs all the time."""
        return "" if self.every is not None else "updating"

    def _promises(self, names: Mapping[str, str], sends: str, mask: str | None) -> WeightUpdate:
        alone = re.fullmatch(r"\s*dw = ([^\n;]*)", self._code()["equation"])
        return WeightUpdate(
            bounds=(names.get("low", "low"), names.get("high", "high")),
            change=word_substitute(alone[1], names) if alone and not self.needs_spikes else None,
            spares_itself=mask == "i != j",
            prunes=bool(self.prunes and not self.memory),
            waking=sends if self.prunes == "while silent" else None,
        )

    def _written_for(self, target: Any, name: str, taken: set[str], sends: str) -> tuple[Any, ...]:
        """Its model, its code by when it runs, and what its names are called there."""
        own = {*type(self).model_fields, "every", *self.namespace, *Equations(self._model()).names}
        names = {each: each + OWN * (1 + (each + OWN in taken)) for each in own & taken}
        names |= {each: f"{name}_{each}_post" for each in self.sums} | {"a_pre": f"{sends}_pre"}
        model = renamed(self._model(), names) + "\n"
        for each, term in self.sums.items():
            add_variables(target, f"{name}_{each}")
            model += f"{names[each]} = {word_substitute(term, names)} : 1 (summed)\n"
        applied = {
            when: self._applied(when, code, target) for when, code in self._code().items() if code
        }
        taken |= {names.get(each, each) for each in own}
        return model, {when: word_substitute(code, names) for when, code in applied.items()}, names

    def synapses(
        self,
        source: Any,
        target: Any,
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
            A condition such as "i != j". Where it is false, a weight stays zero.
        only_while
            Further switches that must be on for learning, with spaces between.
        sends
            The variable of the source that the rule sees as `a_pre`.
        """
        connections = connections or Connections()
        transmission = connections.transmission(transmission, name, transmission.is_inhibitory)
        rules: list[Any] = [self, *filter(None, [connections.homeostasis])]
        taken = {*source.variables, *target.variables, *DEFAULT_UNITS, *DEFAULT_CONSTANTS}
        taken |= {*type(connections).model_fields} if transmission.on_pre else set()
        written = [rule._written_for(target, name, taken, sends) for rule in rules]
        mask = f"\nw *= int({only_where})" if only_where else ""
        events: dict[str, dict[str, str]] = {"on_pre": {}, "on_post": {}}
        for number, (_, code, _) in enumerate(written):
            for when in code.keys() & events.keys():
                events[when][f"learn_{when}_{number}"] = code[when] + mask
        model = declared("w") + "".join(each[0] for each in written)
        model += shared("reward" * any(rule.reads("reward") for rule in rules))
        scopes = (Constants(r, known_as=each[2]) for r, each in zip(rules, written, strict=True))
        namespace = Constants(*scopes, connections.for_equations, transmission.namespace or {})
        synapses = transmission.synapses(source, target, name, model, namespace=namespace, **events)
        role_of(synapses).learned = {"w": 0.0}  # with their first values
        for number, (rule, (_, code, names)) in enumerate(zip(rules, written, strict=True)):
            role_of(synapses).learned |= {
                names.get(each, each): first for each, first in rule.memory.items()
            }
            for when in code:
                if when == "equation":
                    how = {"when": "end", "dt": rule.every, "name": f"{name}_learn_{number}"}
                    runner = synapses.run_regularly(code[when] + mask, **how)
                    if not re.search(ASSIGNS.format("low|high"), code[when], re.MULTILINE):
                        role_of(runner).promise = rule._promises(names, sends, only_where)
                else:
                    runner = getattr(synapses, f"learn_{when}_{number}")
                    runner.order += when == "on_pre"  # after the spike has been passed on
                gated(f"{rule._gates(when)} {only_while}", runner)
            for each in rule.sums:
                summing = gated("", synapses.summed_updaters[names[each]])
                if transmission.on_pre or transmission.every is not None:
                    summing._clock = Clock(SUMS_EVERY if rule.every is None else rule.every)
        return connections.connect(synapses, blocks, squared_distance) if blocks else synapses


class SpikeRule(Rule):
    """A learning rule that acts on spikes, written as the arguments of Brian2's `Synapses`.

    It needs spiking dynamics. It may also have all that a `Rule` has.

    Parameters
    ----------
    always
        Whether spikes count all through a learning trial, and not only in its response window.

    Attributes
    ----------
    traces
        The equations of the synapse, which Brian2 calls its `model`.
    on_pre, on_post
        What a spike of the source, or of the target, does. The code changes `w` or sets `dw`.
    full_weight
        The `w`, with its unit, that counts as the circuit's strongest.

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
    traces: ClassVar[str] = ""
    on_pre: ClassVar[str] = ""
    on_post: ClassVar[str] = ""
    full_weight: ClassVar[Any] = 1

    always: bool = Field(default=False, description="all the time, and not only in the lesson")

    def constant(self, name: str) -> Any:
        return self.full_weight if name == "full_weight" else super().constant(name)

    def _code(self) -> dict[str, str]:
        code = {"on_pre": self.on_pre, "on_post": self.on_post, "equation": self.equation}
        return {when: inspect.cleandoc(lines).replace(";", "\n") for when, lines in code.items()}

    def _model(self) -> str:
        lines = inspect.cleandoc(self.traces).splitlines()
        return super()._model() + "\n".join(x for x in lines if not re.match(r"\s*w\s*:", x))

    def _applied(self, when: str, code: str, target: Any) -> str:
        # A pasted rule also passes the spike on, which is the circuit's business.
        known = {"w", *Equations(self._model()).names, *re.findall(r"^\s*(\w+)\s*=", code, re.M)}
        passes_on = (re.match(r"\s*(\w+)\s*\+=.*\bw\b", line) for line in code.splitlines())
        kept = zip(code.splitlines(), passes_on, strict=True)
        code = "\n".join(line.strip() for line, found in kept if not found or found[1] in known)
        code += "".join(
            f"\n{v} += d{v}" for v in ("w", *self.memory) if re.search(rf"^d{v}\s*=", code, re.M)
        )
        if self.full_weight is not SpikeRule.full_weight:
            own = word_substitute(code, {"w": "w_as_written"})
            code = f"w_as_written = w * full_weight\n{own}\nw = w_as_written / full_weight"
        return code + "\nw = clip(w, low, high)"

    def _gates(self, when: str) -> str:
        if when == "equation":
            return super()._gates(when)
        return "" if self.always else "learning"
