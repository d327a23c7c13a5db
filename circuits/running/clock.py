"""A trial's clock: `t` counts from the start of the trial, though the network runs on unbroken.

The engine turns the clocks back, and with them every variable that holds a moment in time. A
circuit whose code never reads `t` could not tell, so its clocks are left alone.
"""

import re
from collections.abc import Iterator

import sympy
from brian2 import BrianObject, Clock, Group, NetworkOperation, SpikeGeneratorGroup, second
from brian2.core.variables import ArrayVariable, Subexpression
from brian2.groups.group import CodeRunner
from brian2.parsing.sympytools import str_to_sympy
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.engine.simulator import own_arrays
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.pasting.brian_code import statements_in
from perceptlab.circuits.wiring import Wiring

TIME = re.compile(r"\b(t|t_pre|t_post|t_in_timesteps)\b")
IN_A_UNIT = re.compile(
    r"[(\s]*t\s*/\s*(ms|msecond|second|dt)[)\s]*|timestep\(t,\s*dt\)|t_in_timesteps"
)
BRIAN2_MOMENTS = "lastspike", "lastupdate"


def _code_of(part: BrianObject) -> Iterator[str]:
    """What its author wrote. Ask before it first runs, when Brian2 adds code of its own."""
    yield getattr(part, "abstract_code", None) or ""
    if isinstance(part, Group):
        attributes = vars(part)
        yield from (v.expr for v in part.variables.values() if isinstance(v, Subexpression))
        yield from (str(line.expr) for line in attributes.get("equations", {}).values())
        yield from map(str, attributes.get("events", {}).values())
        yield from attributes.get("event_codes", {}).values()
        yield str(attributes.get("_refractory"))


def reads_the_time(wiring: Wiring) -> bool:
    """Whether any object may act differently at another `t`."""
    return any(
        isinstance(part, SpikeGeneratorGroup | NetworkOperation)
        or type(part.clock) is not Clock  # such as that of `run_at`
        or TIME.search("\n".join(_code_of(part)))
        for part in wiring.everything
    )


def moments_of(wiring: Wiring) -> list[ArrayVariable]:
    """The variables that say when something happened, such as one that is set by `arrival = t`."""
    owned = (variable for group in wiring.groups.values() for variable in own_arrays(group))
    moments = [variable for variable in owned if variable.name in BRIAN2_MOMENTS]
    runners = [part for part in wiring.everything if isinstance(part, CodeRunner)]
    assignments = [
        (runner.group, statement.variable, statement.value)
        for runner in runners
        for statement in statements_in(_statements_of(runner))
        if getattr(runner.group.variables.get(statement.variable), "dim", None) is second.dim
    ]
    for _ in assignments:  # a moment may be set from another, which is set further on
        for group, name, value in assignments:
            variable = group.variables[name]
            if variable not in moments and _follows_the_clock(group, name, value, moments):
                moments.append(variable)
    _refuse_moments_without_a_unit(wiring, runners)
    return moments


def _refuse_moments_without_a_unit(wiring: Wiring, runners: list[CodeRunner]) -> None:
    """One that an event sets, as by `last = t / ms`, would lie in the next trial's future."""
    code = "\n".join(text for part in wiring.everything for text in _code_of(part))
    timed = [get_identifiers(line) for line in re.split(r"[\n;]", code) if TIME.search(line)]
    for runner in (runner for runner in runners if runner.template in ("synapses", "reset")):
        for line in statements_in(_statements_of(runner)):
            name, variable = line.variable, runner.group.variables.get(line.variable)
            if not variable or not IN_A_UNIT.fullmatch(line.value):
                continue
            own = {variable.name, f"{variable.name}_pre", f"{variable.name}_post"}
            if any(names & own and names != line.names for names in timed):
                raise CircuitError(
                    f"`{line}` keeps a moment as a plain number, so it cannot follow `t` back to 0 "
                    f"at each trial. Declare `{name}` in seconds, and write `{name} = t`."
                )


def _statements_of(runner: CodeRunner) -> str:
    """A reset keeps its code in its group."""
    resets = getattr(runner.group, "event_codes", {}) if runner.template == "reset" else {}
    return "\n".join([runner.abstract_code or "", *resets.values()])


def _follows_the_clock(group: Group, name: str, value: str, moments: list[ArrayVariable]) -> bool:
    """Whether the value would be just so much later, if all moments were later by some time."""
    expression, delay = str_to_sympy(value), sympy.Dummy()
    timed = {
        symbol
        for symbol in expression.free_symbols
        if TIME.fullmatch(symbol.name) or group.variables.get(symbol.name) in moments
    }
    own = {symbol for symbol in expression.free_symbols if symbol.name == name}
    # A condition, as in `int(v > 1) * t`, counts as a plain number.
    plain = expression.xreplace({call: sympy.Dummy() for call in expression.atoms(sympy.Function)})
    later = plain.xreplace({symbol: symbol + delay for symbol in timed | own})
    return bool(timed) and sympy.expand(later - plain - delay) == 0
