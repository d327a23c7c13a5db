"""What a rule's code means by itself: its names, its weight, and the lines that reach a cell."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from brian2 import Quantity, get_dimensions, ms
from brian2.core.namespace import DEFAULT_UNITS
from brian2.units.fundamentalunits import Dimension

from perceptlab.circuits.parameters import CircuitError, Parameters, unknown
from perceptlab.circuits.pasting.brian_code import Statement, equations_in, renamed, statements_in

ENDS = "pre", "post"
Block = tuple[Statement, ...]


class Pathway(NamedTuple):
    """The code that a spike at one `end` of a synapse sets off. A delay may be an expression."""

    name: str
    end: str
    statements: Block
    delay: Quantity | str


def end_of(name: str) -> tuple[str, str]:
    """A cell's variable as synapses name it, cut into its own name and "pre" or "post"."""
    own, _, end = name.rpartition("_")
    return (own, end) if own and end in ENDS else (name, "post")


class RuleText:
    """The attributes of a kind of `Rule`, parsed."""

    def __init__(self, kind: type[Parameters]) -> None:
        self.kind = kind
        self.memory: Mapping[str, Quantity | float] = self.given("memory", {})
        self.sums: Mapping[str, str] = self.given("sums", {})
        self.initial: Mapping[str, Quantity | str] = self.given("initial", {})
        self.namespace: Mapping[str, object] = self.given("namespace", {})
        self.full_weight: Quantity | float = self.given("full_weight", 1)
        self.model = equations_in(self.given("traces", ""))
        self.equation = statements_in(self.given("equation", ""))
        self.added = {end: equations_in(self.given(f"{end}_equations", "")) for end in ENDS}
        self.resets = {end: statements_in(self.given(f"{end}_reset", "")) for end in ENDS}
        self.pathways = self._pathways()
        self.blocks = [self.equation, *(pathway.statements for pathway in self.pathways)]
        self.statements = [statement for block in self.blocks for statement in block]
        # A right-hand side of its model, or a sum, counts as a line with `=`.
        sides = {name: str(self.model[name].expr) for name in self.model if self.model[name].expr}
        sides |= self.sums
        self.lines = [*self.statements, *(Statement(name, "=", sides[name]) for name in sides)]
        self.read = {name for line in self.lines for name in line.reads}
        self.mentioned = self.read | {line.variable for line in self.lines}
        self.summed = {name for name in self.model if "summed" in self.model[name].flags}
        changing = self.model.diff_eq_names  # those `stepped` are advanced in every time step
        self.stepped = {name for name in changing if "event-driven" not in self.model[name].flags}
        self.in_cells = self.added["pre"].names | self.added["post"].names
        self.variables = {*self.model} - self.summed | self.memory.keys() - self.in_cells

    def given(self, attribute: str, default: object = None) -> Any:
        """A class attribute. A field of the same name is a parameter, and nothing more."""
        is_field = attribute in self.kind.model_fields
        return default if is_field else getattr(self.kind, attribute, default)

    def refuse(self, reason: str) -> NoReturn:
        """Raise a `CircuitError` about this rule."""
        raise CircuitError(f"The rule {self.kind.kind()} {reason}")

    def _pathways(self) -> list[Pathway]:
        delays, pathways = self.given("delay", {}), []
        delays = delays if isinstance(delays, Mapping) else {"pre": delays}
        for end in ENDS:
            given = self.given(f"on_{end}") or {}
            for name, code in (given if isinstance(given, Mapping) else {end: given}).items():
                pathways.append(Pathway(name, end, statements_in(code), delays.get(name, 0 * ms)))
        names = [pathway.name for pathway in pathways]
        for name, delay in delays.items():
            if name not in names:
                raise CircuitError(unknown("pathway in `delay`:", name, names))
            if not isinstance(delay, str) and get_dimensions(delay) != ms.dim:
                self.refuse(f"has a delay of {delay}. Give it as a time, such as 2 * ms.")
        return pathways

    @cached_property
    def temporary(self) -> set[str]:
        """The names that each block sets before it reads them. Any others are a cell's."""
        assigned, read_first = set(), set()
        for block in self.blocks:
            known: set[str] = set()
            for line in block:
                read_first |= (line.reads if line.operation == "=" else line.names) - known
                known.add(line.variable)
            assigned |= known
        names = {name for name in assigned - read_first if end_of(name)[0] == name}
        names -= {*self.variables, *self.in_cells, "w"}
        used = {*self.read, *(f"d{name}" for name in ("w", *self.memory))}
        return names & used if self.pathways else names  # only a pathway can write to a cell

    @cached_property
    def own(self) -> set[str]:
        """The names that its code and its namespace define."""
        return {*self.variables, *self.sums, *self.namespace, *self.temporary}

    def unit_of(self, name: str) -> Dimension:
        """The unit of a variable or constant. Fields and unknown names have none."""
        for equations in (self.model, *self.added.values()):
            if name in equations:
                return equations[name].dim
        known = {**DEFAULT_UNITS, "t": ms, "dt": ms, "lastupdate": ms, **self.namespace}
        return get_dimensions(self.full_weight if name == self.weight else known.get(name, 1))

    def sets_change(self, block: Block, variable: str) -> bool:
        """Whether a block sets `dw`, or the like for another variable, and leaves it to us."""
        change = f"d{variable}"
        is_set = change in self.temporary and any(line.variable == change for line in block)
        is_read = any(change in line.reads for line in block if line.variable != change)
        return is_set and not (is_read and self.writes(variable))

    def writes(self, variable: str | None) -> bool:
        """Whether its own code changes a variable."""
        return variable in {line.variable for line in self.statements} | self.model.diff_eq_names

    @cached_property
    def sets_dw(self) -> bool:
        """Whether any block leaves a `dw` to be added to the weight."""
        return any(self.sets_change(block, "w") for block in self.blocks)

    @property
    def is_pasted(self) -> bool:
        """Whether it is plain Brian2, which changes the weight itself or not at all."""
        return not self.sets_dw or self.writes(self.given("weight") or "w")

    @property
    def changes_weight(self) -> bool:
        """Whether it learns, as short-term plasticity does not."""
        return self.sets_dw or self.writes(self.weight)

    @cached_property
    def outgoing(self) -> list[Statement]:
        """The lines that may pass a spike on: they add to what the rule does not declare."""
        lines = [line for way in self.pathways if way.end == "pre" for line in way.statements]
        lines = [line for line in lines if line.operation in ("+=", "-=")]
        lines += [line for line in self.lines if line.variable in self.summed]
        ends = ((line, *end_of(line.variable)) for line in lines)
        foreign = (line for line, name, end in ends if end == "post" and name not in self.in_cells)
        return [line for line in foreign if line.variable not in {"w", *self.own}]

    @cached_property
    def weight(self) -> str | None:
        """The variable that is the synapse's strength. Short-term plasticity may have none."""
        stateful = self.model.names - self.model.subexpr_names
        implied = {"w"} - self.own - self.kind.model_fields.keys()
        name: str | None = self.given("weight", "w")
        if name is None or name in stateful:
            return name
        if name in implied and (self.sets_dw or "w" in self.mentioned):
            return name
        # What a variable keeps from spike to spike, with no equation, may well have been learned.
        kept = {line.variable for line in self.statements if line.operation != "="}
        kept |= {line.variable for line in self.statements if line.variable in line.reads}
        learns = kept & self.model.parameter_names or self.given("on_post")
        if learns or name != "w" or not self.outgoing:
            self.refuse(
                f'has no variable `{name}`. Name its weight, as in weight = "NAME", out of: '
                f"{', '.join(sorted(stateful)) or 'none'}. If it has none, set weight = None."
            )
        return None

    def inlined(self, line: Statement) -> str:
        """A line's right-hand side, with the temporary names in it written out."""
        block = next((block for block in self.blocks if line in block), (line,))
        expression = line.expression
        for earlier in reversed(block[: block.index(line)]):
            if earlier.variable in self.temporary:
                expression = renamed(expression, {earlier.variable: f"({earlier.value})"})
        return expression
