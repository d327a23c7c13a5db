"""A rule's code, rewritten for one projection of a circuit."""

from typing import NamedTuple

from brian2 import Group, NeuronGroup, Synapses, get_dimensions, mV
from brian2.core.namespace import DEFAULT_CONSTANTS, DEFAULT_FUNCTIONS, DEFAULT_UNITS
from brian2.equations.equations import SingleEquation
from brian2.units.fundamentalunits import Dimension

from perceptlab.circuits.parameters import CircuitError, Constants, Parameters, unknown
from perceptlab.circuits.parts import Transmission, add_equations, declared, set_initial
from perceptlab.circuits.pasting.brian_code import (
    Statement,
    at_spike,
    equation_line,
    renamed,
    statements_in,
    unused,
)
from perceptlab.circuits.pasting.rule_text import ENDS, Block, RuleText, end_of
from perceptlab.circuits.pasting.transmitting import full_effect, transmitting_lines
from perceptlab.circuits.quantities import as_text
from perceptlab.circuits.roles import role_of

OWN = "_of_rule"  # added to a name of the rule's that already means something else
OF_BRIAN2 = {*DEFAULT_UNITS, *DEFAULT_CONSTANTS, *DEFAULT_FUNCTIONS, "True", "False", "xi"}
OF_BRIAN2 |= {"i", "j", "t", "dt", "N", "N_incoming", "N_outgoing", "lastupdate", "delay"}
OF_BRIAN2 |= {f"{name}_{end}" for name in ("N", "i", "t", "dt") for end in ENDS}
FOR_RULES = "a", "depolarisation", "smoothed", "spike_trace", "miss"  # whatever the cell has
IN_VOLTS = "(-70 * mV + 20 * mV * {})"  # a depolarisation, which is 0 at rest and 1 at threshold


class Site(NamedTuple):
    """The place of a rule in a circuit, as `Rule.synapses` is told it."""

    cells: dict[str, NeuronGroup]  # by "pre" and "post"
    name: str
    transmission: Transmission
    mask: str | None = None
    only_while: str = ""
    sends: str = "a"


class Borrowed(NamedTuple):
    """A cell's `variable` that a rule uses. `form` turns it into what the rule means."""

    variable: str
    dim: Dimension
    form: str = "{}"


class Adaptation:
    """The model and code of a rule at a `site`. It gives the cells what the rule adds to them.

    The synapses hold the weight as `w`, in units of `full_weight`. The rule's other names change
    only where they are `taken`, and are then added to that set.
    """

    def __init__(self, rule: Parameters, site: Site, taken: set[str]) -> None:
        self.text = text = RuleText(type(rule))
        self.rule, self.site, self._taken = rule, site, taken
        self.transmitted = transmitting_lines(text, site.cells["post"], site.transmission)
        # Code that only sets `dw` can simply be stopped. In other code, just the weight is held.
        self.is_stopped = not text.is_pasted and not self.transmitted
        is_always = text.given("needs_spikes") and getattr(rule, "always", False)
        self.gates = [*([] if is_always else ["learning"]), *site.only_while.split()]
        self.borrowed: dict[tuple[str, str], Borrowed] = {}  # by the rule's name, and the end
        self._name_its_own()
        self._name_the_weight()
        for end in ENDS:
            self._add_to_cells(end)
        self._name_those_of_cells()
        if self.transmitted:
            units = {key: found.dim for key, found in self.borrowed.items()}
            self.full_effect = full_effect(text, self.transmitted, units)

    @property
    def bounds(self) -> list[float]:
        """The values of `low` and `high`, between which the circuit keeps the weight."""
        return [float(self.constants.get(name, name)) for name in (self.low, self.high)]

    def _unused(self, name: str) -> str:
        return unused(name, self._taken, OWN)

    def _name_its_own(self) -> None:
        text, site = self.text, self.site
        # The circuit sets shared variables by name, and a cell's namespace has names of its own.
        self._taken |= {name for name in text.model if "shared" in text.model[name].flags}
        prefix = f"{site.name}_" if text.in_cells or any(text.resets.values()) else ""
        fields = {name: self._unused(prefix + name) for name in text.kind.model_fields}
        usual = {"every": text.given("every"), "full_weight": text.full_weight}
        constants = {name: usual[name] for name in usual if name not in fields}
        constants |= text.namespace
        names = {name: self._unused(prefix + name) for name in constants}
        aliases = {name: alias for name, alias in fields.items() if name != alias}
        values = {names[name]: value for name, value in constants.items()}
        self.constants = Constants(values, Constants(self.rule, known_as=aliases))
        twice = (fields.keys() - {"low", "high", "always"}) & text.own
        if twice:
            text.refuse(f"has `{min(twice)}` as a parameter, and defines it too. Keep one.")
        self._constant_names = fields | names
        variables = sorted((text.variables | text.temporary) - {text.weight})
        self.names = fields | names | {name: self._unused(name) for name in variables}
        for name in text.sums:
            self.names[name] = self._unused(f"{site.name}_{name}") + "_post"
            add_equations(site.cells["post"], declared(end_of(self.names[name])[0]))
        self.added = {
            end: {name: self._unused(f"{site.name}_{end}_{name}") for name in text.added[end]}
            for end in ENDS
        }
        # Pasted code that reads the parameter `low` or `high` has its own use for it.
        own_use = text.read - text.own if text.is_pasted else set()
        self.low = "-inf" if "low" in own_use else fields["low"]
        self.high = "inf" if "high" in own_use else fields["high"]

    def _name_the_weight(self) -> None:
        text, full = self.text, as_text(self.text.full_weight)
        self._per_weight = "" if full == "1.0" else f" / ({full})"
        if text.weight:
            self.names[text.weight] = "w" if full == "1.0" else f"(w * ({full}))"
            unit = text.unit_of(text.weight)
            if unit != get_dimensions(text.full_weight) or not float(text.full_weight):
                text.refuse(
                    f"has the weight `{text.model.get(text.weight, 'w')}`. Set `full_weight` to "
                    "the value, with that unit, that counts as the circuit's strongest."
                )

    def _reading(self, name: str, end: str, suffix: str = "") -> str | None:
        """The expression for a cell's variable, in the cell's code or with a synapse's suffix."""
        if name in self.added[end]:
            return self.added[end][name] + suffix
        text, cells = self.text, self.site.cells[end]
        role = role_of(cells)
        own = name if name in FOR_RULES else {"v": role.voltage, **role.own_names}.get(name, name)
        own = self.site.sends if (name, end) == ("a", "pre") else own
        if own not in cells.variables:
            return None
        found = Borrowed(own, cells.variables[own].dim)
        if name == "v" and found.dim.is_dimensionless and "depolarisation" in cells.variables:
            added = (more.identifiers | more.names for more in text.added.values())
            if any(text.unit_of(other) == mV.dim for other in text.mentioned.union(*added)):
                found = Borrowed("depolarisation", mV.dim, IN_VOLTS)
        self.borrowed[name, end] = found
        return found.form.format(found.variable + suffix)

    def _add_to_cells(self, end: str) -> None:
        text, cells = self.text, self.site.cells[end]
        equations, reset = text.added[end], text.resets[end]
        if not equations and not reset:
            return
        prefix = f"{self.site.name}_{end}"
        noise = {name: f"{name}_{prefix}" for name in equations.stochastic_variables}
        names = self._constant_names | self.added[end] | noise
        used = equations.identifiers.union(*(line.names for line in reset))
        for name in sorted(used - names.keys() - OF_BRIAN2):
            names[name] = self._reading(name, end) or text.refuse(
                f"has `{name}` in `{end}_equations` or `{end}_reset`, but the cells of "
                f"{cells.name} have no such variable. A constant goes in `namespace`."
            )
        for equation in equations.values():
            if set(equation.flags) - {"constant"}:
                text.refuse(f"cannot add `{equation}` to a cell, with that flag.")
        lines = (renamed(equation_line(equation), names) for equation in equations.values())
        add_equations(cells, "\n".join(lines), text.given("method"))
        cells.namespace = Constants(cells.namespace or {}, self.constants)
        if reset:
            code = "\n".join(self._writing(line, names) for line in reset)
            at_spike(cells, code, "resets", self._unused(f"{prefix}_reset"))

    def _name_those_of_cells(self) -> None:
        text = self.text
        known = {*self.names, *OF_BRIAN2, *text.model.stochastic_variables, "reward"}
        for line in text.lines:
            for name in sorted((line.reads if line in self.transmitted else line.names) - known):
                own, end = end_of(name)
                reading = self._reading(own, end, f"_{end}")
                if reading:
                    self.names[name] = reading
                elif text.is_pasted or name == line.variable:  # or else the circuit may have it
                    text.refuse(
                        f"has `{name}` in `{line}`, but neither it nor the cells of "
                        f"{self.site.cells[end].name} define that. Put a constant in `namespace`, "
                        f"a variable of the synapse in `traces`, a cell's in `{end}_equations`."
                    )

    def _writing(self, line: Statement, names: dict[str, str]) -> str:
        if not names.get(line.variable, line.variable).isidentifier():
            self.text.refuse(
                f"writes to the voltage in `{line}`, but these cells have none in volts. Use "
                "`cortical` dynamics, `adex`, or a cell of your own."
            )
        return renamed(str(line), names)

    def _held(self, name: str, new: str, is_gated: bool, old: str = "") -> str:
        """The line that gives a variable a new value, but only while the gates are open."""
        gate = " * ".join(self.gates) if is_gated else ""
        return f"{name} = " + (f"{gate} * ({new}) + (1 - {gate}) * {old or name}" if gate else new)

    def _closing(self, new: str, is_gated: bool, old: str = "w") -> list[str]:
        """The lines that give the weight a new value, within its bounds and its mask."""
        mask = [f"w *= int({self.site.mask})"] if self.site.mask else []
        return [self._held("w", f"clip({new}, {self.low}, {self.high})", is_gated, old), *mask]

    def sent(self, line: Statement) -> str:
        """What a line transmits, as the weight that would have the same effect."""
        factors = [f"({renamed(line.expression, self.names)}) / ({as_text(self.full_effect)})"]
        factors += self.site.transmission.only_while.split()
        factors += [f"int({self.site.mask})"] if self.site.mask else []
        factors += [] if self.text.weight else ["w"]
        return f"({'-' if line.operation == '-=' else ''}{' * '.join(factors)})"

    def _passing_on(self, line: Statement) -> list[str]:
        """The circuit's own transmission, with what the line transmits in the place of `w`."""
        usual = statements_in(self.site.transmission.on_pre)
        usual = tuple(own for own in usual if line is self.transmitted[0] or "w" in own.reads)
        return [
            f"as_weight = {self.sent(line)}",
            *(renamed(str(own), {"w": "as_weight"}) for own in usual),
        ]

    def code(self, block: Block, is_gated: bool) -> str:
        """A pathway or the equation. If it `is_gated`, the weight waits for the `gates`."""
        text, lines = self.text, []
        for line in block:
            if line in self.transmitted:
                lines += self._passing_on(line)
            elif line.variable == text.weight:
                new = f"({renamed(line.value, self.names)}){self._per_weight}"
                lines.append(self._held("w", new, is_gated))
            else:
                lines.append(self._writing(line, self.names))
        for name in text.memory:
            if text.sets_change(block, name):
                new = renamed(f"{name} + d{name}", self.names)
                lines.append(self._held(self.names[name], new, is_gated))
        if text.sets_change(block, "w"):
            lines += self._closing(f"w + {self.names['dw']}{self._per_weight}", is_gated)
        elif text.changes_weight:
            lines += self._closing("w", is_gated)
        return "\n".join(lines)

    def around(self, step: str) -> str:
        """The code for one step of its differential equations, with the weight held and bounded."""
        if self.text.weight not in self.text.stepped:
            return step
        return "\n".join(["_w_before = w", step, *self._closing("w", True, "_w_before")])

    def _equation(self, equation: SingleEquation) -> str:
        text = self.text
        if "linked" in equation.flags:
            text.refuse(
                f"links `{equation}` to a third group, which a projection does not have. Give that "
                "variable an equation, or write a circuit."
            )
        if equation.varname != text.weight:
            return renamed(equation_line(equation), self.names)
        if "shared" in equation.flags or equation.var_type != "float":
            text.refuse(
                f"has the weight `{equation}`. Each synapse needs a real number of its own."
            )
        if not equation.expr:
            return "w : 1"
        flag = "clock-driven" if text.weight in text.stepped else "event-driven"
        return f"dw/dt = ({renamed(str(equation.expr), self.names)}){self._per_weight} : 1 ({flag})"

    def model(self) -> str:
        """The equations of the synapse."""
        text, sent = self.text, {line.variable for line in self.transmitted}
        lines = [self._equation(text.model[name]) for name in text.model if name not in sent]
        lines += [declared(self.names[name]) for name in sorted(text.variables - text.model.names)]
        for name, term in text.sums.items():
            lines.append(f"{self.names[name]} = {renamed(term, self.names)} : 1 (summed)")
        return "\n".join(lines) + "\n"

    def holders(self, name: str, synapses: Synapses) -> list[tuple[Group, dict[str, str]]]:
        """The groups that have a variable of the rule's, each with the names that hold there."""
        if name in self.text.variables or name == self.text.weight:
            return [(synapses, self.names)]
        ends = [end for end in ENDS if name in self.added[end]]
        if not ends:
            known = sorted(self.text.variables | self.text.in_cells)
            raise CircuitError(unknown("variable in `initial`:", name, known))
        return [(self.site.cells[end], self._constant_names | self.added[end]) for end in ends]

    def start(self, synapses: Synapses) -> None:
        """Give connected synapses, and what was added to the cells, their first values."""
        text = self.text
        for name, value in text.initial.items():
            for group, names in self.holders(name, synapses):
                first = renamed(value, names) if isinstance(value, str) else value
                if name != text.weight:
                    set_initial(group, names[name], first)
                elif isinstance(first, str):
                    set_initial(group, "w", f"({first}){self._per_weight}")
                else:
                    set_initial(group, "w", first / text.full_weight)
