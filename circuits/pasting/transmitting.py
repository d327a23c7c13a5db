"""Which lines of a rule pass a spike on, and how much of what they send is a full synapse."""

import ast
from collections.abc import Iterator, Mapping

from brian2 import DimensionMismatchError, NeuronGroup, Quantity, get_dimensions, is_dimensionless
from brian2.core.namespace import DEFAULT_FUNCTIONS, DEFAULT_UNITS
from brian2.core.variables import Variable
from brian2.parsing.expressions import parse_expression_dimensions
from brian2.units.fundamentalunits import Dimension
from brian2.utils.stringtools import get_identifiers

from perceptlab.circuits.parameters import CircuitError, unknown
from perceptlab.circuits.parts import Transmission
from perceptlab.circuits.pasting.brian_code import Statement
from perceptlab.circuits.pasting.rule_text import RuleText, end_of
from perceptlab.circuits.roles import role_of


def transmitting_lines(text: RuleText, cells: NeuronGroup, usual: Transmission) -> list[Statement]:
    """The lines that take the place of the `usual` transmission onto the `cells`."""
    role, named = role_of(cells), text.given("transmits")
    target = {line: end_of(line.variable)[0] for line in text.outgoing if usual.on_pre}
    lines = [line for line in text.outgoing if line in target]
    if named is not None:
        if named and end_of(named)[0] not in target.values():
            raise CircuitError(unknown("variable in `transmits`:", named, {*target.values()}))
        return [line for line in lines if target[line] == end_of(named)[0]]
    # The cell's own state, such as its threshold, is no input.
    inner = {own for own, name in role.own_names.items() if name not in (role.voltage, role.input)}
    lines = [line for line in lines if target[line] not in role.learned]
    lines = [line for line in lines if target[line] not in inner] or lines
    if len({target[line] for line in lines}) > 1 or (lines and target[lines[0]] in inner):
        text.refuse(
            f"may pass a spike on in `{'` or `'.join(map(str, lines))}`. Name the variable that "
            f"stands for the circuit's input, as in transmits = {lines[0].variable!r}, or set "
            "transmits = ''. Other lines act on the cell as they are written."
        )
    return lines


def full_effect(
    text: RuleText, lines: list[Statement], of_cells: Mapping[tuple[str, str], Dimension]
) -> Quantity | float:
    """What the `lines` must transmit to have the effect of a weight of 1 in the circuit.

    Unless it is given, it is `full_weight` times the first line's constant factors with a unit.
    """
    effect = text.given("full_effect")
    if effect is None:
        effect, constants = text.full_weight, {**DEFAULT_UNITS, **text.namespace}
        for name, power in _factors(ast.parse(text.inlined(lines[0]), mode="eval").body):
            value = None if name in text.variables else constants.get(name)
            if isinstance(value, Quantity) and not is_dimensionless(value):
                effect = effect * value**power
    for line in lines:
        expression, variables = text.inlined(line), {**DEFAULT_FUNCTIONS}
        for name in get_identifiers(expression) - variables.keys():
            unit = text.unit_of(name if name in text.own else end_of(name)[0])
            variables[name] = Variable(name, of_cells.get(end_of(name), unit))
        try:
            unit = parse_expression_dimensions(expression, variables)
        except DimensionMismatchError as error:
            text.refuse(f"has units that do not agree in `{line}`: {error}")
        if unit != get_dimensions(effect) or not float(effect):
            text.refuse(
                f"transmits in `{line}`. Set `full_effect` to the amount, with its unit, that is "
                "to act as the circuit's strongest synapse does."
            )
    return effect


def _factors(term: ast.expr, power: int = 1) -> Iterator[tuple[str, int]]:
    """The names that multiply the whole term, with 1, or divide it, with -1."""
    if isinstance(term, ast.Name):
        yield term.id, power
    elif isinstance(term, ast.UnaryOp):
        yield from _factors(term.operand, power)
    elif isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div):
        yield from _factors(term.left, power)
        yield from _factors(term.right, power if isinstance(term.op, ast.Mult) else -power)
