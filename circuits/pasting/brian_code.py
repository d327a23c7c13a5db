"""Reading and writing Brian2's equations and statements."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from brian2 import Equations, NeuronGroup, StateUpdateMethod
from brian2.core.variables import Variable
from brian2.equations.equations import DIFFERENTIAL_EQUATION, EquationError, SingleEquation
from brian2.groups.group import CodeRunner
from brian2.parsing.statements import parse_statement
from brian2.stateupdaters.base import UnsupportedEquationsException
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.quantities import unit_text

# A method of integration: its name, several to try in turn, or a function that writes the code.
Method = str | Sequence[str] | Callable[..., str]
BRIAN2_METHOD = "exact", "euler", "heun"


class Statement(NamedTuple):
    """One line of code, such as `w += rate * lead`."""

    variable: str
    operation: str
    expression: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def reads(self) -> set[str]:
        """The names on its right-hand side."""
        return set(get_identifiers(self.expression))

    @property
    def names(self) -> set[str]:
        """The names on both its sides."""
        return {self.variable, *self.reads}

    @property
    def value(self) -> str:
        """The expression for what the variable becomes."""
        operator = self.operation[:-1]
        return f"{self.variable} {operator} ({self.expression})" if operator else self.expression


@lru_cache(maxsize=256)
def statements_in(code: str) -> tuple[Statement, ...]:
    """The statements of a reset, a pathway or the like, without the comments."""
    parts = (part.strip() for line in code.splitlines() for part in line.split("#")[0].split(";"))
    statements = []
    for part in filter(None, parts):
        try:
            statements.append(Statement(*parse_statement(part)[:3]))
        except ValueError:
            raise CircuitError(f"Brian2 rejects the line `{part}`, which sets nothing.") from None
    return tuple(statements)


@lru_cache(maxsize=256)
def equations_in(model: str | Equations) -> Equations:
    """The equations of a model, whether it is given as text or not."""
    try:
        return Equations(model) if isinstance(model, str) else model
    except (EquationError, SyntaxError, ValueError) as error:
        raise CircuitError(f"Brian2 rejects the equations. {error}") from None


def equation_line(equation: SingleEquation) -> str:
    """The equation as text that Brian2 reads back, which its own `str` is not."""
    name, flags = equation.varname, ", ".join(equation.flags)
    left = f"d{name}/dt" if equation.type == DIFFERENTIAL_EQUATION else name
    right = f" = {equation.expr}" if equation.expr else ""
    unit = unit_text(equation.dim) if equation.var_type == "float" else equation.var_type
    return f"{left}{right} : {unit}" + (f" ({flags})" if flags else "")


def equations_text(model: str | Equations) -> str:
    """The model with one equation on each line, and no comments."""
    return "".join(f"{equation_line(equation)}\n" for equation in equations_in(model).values())


def renamed(code: str, names: Mapping[str, str]) -> str:
    """The code with other names, all at once, and in a derivative too.

    Brian2's `word_substitute` replaces one name after the other, and leaves `dw/dt` as it is.
    """

    def other(word: re.Match[str]) -> str:
        return f"d{names.get(word[1], word[1])}/dt" if word[1] else names.get(word[0], word[0])

    return re.sub(r"\bd(\w+)\s*/\s*dt\b(?=\s*=(?!=))|(?<![\w.])[A-Za-z]\w*", other, code)


def unused(name: str, used: set[str], ending: str) -> str:
    """The name, with the `ending` added until it is not among those `used`, which it then joins."""
    while name in used:
        name += ending
    used.add(name)
    return name


def step_code(equations: Equations, variables: Mapping[str, Variable], method: Method) -> str:
    """The code for one time step. Of several methods, the first that suits is taken silently."""
    *preferred, last = method if isinstance(method, list | tuple) else [method]
    for choice in preferred:
        with suppress(UnsupportedEquationsException):
            return str(StateUpdateMethod.apply_stateupdater(equations, variables, choice))
    return str(StateUpdateMethod.apply_stateupdater(equations, variables, last))


def integrating(method: Method, first: Collection[str] = (), by: Method = "euler") -> Method:
    """A `method` for a group. The variables named `first` are advanced apart, `by` their own."""

    def integrate(equations: Equations, variables: Mapping[str, Variable], _: object) -> str:
        code = []
        for is_first, how in ((True, by), (False, method)):
            part = Equations([equations[name] for name in equations if (name in first) == is_first])
            code += [step_code(part, variables, how)] if part.diff_eq_names else []
        return "\n".join(code)

    return integrate


def at_spike(cells: NeuronGroup, code: str, when: str, name: str) -> None:
    """Make cells run more code when they spike. `run_on_event` takes only one reset."""
    runner = CodeRunner(
        cells,
        "reset",
        code,
        clock=cells.clock,
        when=when,
        name=name,
        override_conditional_write=["not_refractory"],
        needed_variables=["_spikespace"],
        template_kwds={"eventspace_variable": cells.variables["_spikespace"]},
    )
    runner.event = "spike"
    cells.contained_objects.append(runner)
