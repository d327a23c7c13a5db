"""Turns Brian2's statements into lines of C++ that each name one value, which is never changed.

Brian2's names all get a prefix, `_v0_`, `_v1_` and so on, so none can clash with one of ours.
Costly calls and random numbers become values of their own, which can be worked out ahead.
"""

import ast
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from inspect import getclosurevars
from typing import Any, NamedTuple

import numpy as np
from brian2 import BinomialFunction, Function, Synapses
from brian2.codegen.generators.cpp_generator import CPPCodeGenerator, c_data_type
from brian2.codegen.statements import Statement
from brian2.core.functions import DEFAULT_FUNCTIONS
from brian2.core.variables import ArrayVariable, AuxiliaryVariable
from brian2.parsing.bast import brian_ast
from brian2.parsing.rendering import CPPNodeRenderer

Node = Any  # of Python's syntax tree, to which Brian2 adds `dtype`, `scalar` and `stateless`
CHEAP = "int", "clip", "abs", "sign", "sqrt", "floor", "ceil", "timestep"
VECTORISED = "exp", "expm1", "exprel", "log", "sin", "cos", "tanh", "cosh"  # in vector_maths.cpp
FLAG = "int64_t"  # one byte among doubles would make a loop take 32 cells at a time, or else one
RETURNED = {"integer": "int32_t", "boolean": FLAG}
AT_RISK = re.compile("_draws|_mod|_floordiv")  # not drawn yet, or able to divide an integer by 0
VALUE_NAME = re.compile(r"\b_v\d+_\w+")


class Value(NamedTuple):
    """One line of C++."""

    ctype: str
    code: str
    is_scalar: bool = False
    variable: str | None = None  # the one whose array it reads
    has_own_loop: bool = False


class Draw(NamedTuple):
    """A call of a function with a state. It is made for all elements before the next one is."""

    fill: str | None  # how the library draws it in bulk, if it can
    value: str | None  # the call itself, if it cannot; or else any flag that says who gets one


def _call(function: str, *arguments: Node) -> Node:
    return ast.Call(ast.Name(function), list(arguments), [])


def _in_bulk(function: Function) -> tuple[str | None, str]:
    """The library's call that draws many of a function's numbers, and what is then done to each."""
    for name in ("rand", "randn"):
        if function is DEFAULT_FUNCTIONS[name]:
            return f"fill_{name}(%s)", "%s"
    if type(function) is not BinomialFunction:  # which a `PoissonInput` calls
        return None, "%s"
    sampler = function.implementations["numpy"].get_code(None)
    given = {name: float(value) for name, value in getclosurevars(sampler).nonlocals.items()}
    if "scale" in given:
        return "fill_randn(%s)", f"{given['loc']} + {given['scale']} * %s"
    return f"fill_binomial(%s, {given['n']}, {given['p']})", "%s"


def _has_integer_variable(node: Node) -> bool:
    if isinstance(node, ast.Name):
        return bool(getattr(node, "dtype", None) == "integer")
    operands = () if isinstance(node, ast.Compare) else ast.iter_child_nodes(node)
    return any(map(_has_integer_variable, operands))


class Values:
    """The values that some statements read and work out, in order, by their names in C++."""

    def __init__(
        self,
        generator: CPPCodeGenerator,
        scalar: Sequence[Statement],
        vector: Sequence[Statement],
        integrates: bool,
    ) -> None:
        self._generator, self._integrates = generator, integrates
        self._variables, self._indices = dict(generator.variables), generator.variable_indices
        self._values: dict[str, Value] = {}
        self._versions: dict[str, list[str]] = {}
        self._guard: str | None = None  # the flag without which this statement has no effect
        self._tables: dict[str, str] = {}  # values, and the code that lists them cell by cell
        self.draws: list[Draw] = []
        self._written_once = sorted(generator.arrays_helper(scalar)[1])
        read, written, *_ = generator.arrays_helper(vector)
        self._written = sorted(written)
        # What one element may write and another read, such as a target's voltage.
        changed = {id(self._variables[name]) for name in written}
        indirect = (name for name in read | written if self._indices[name] != "_idx")
        self._common = changed & {id(self._variables[name]) for name in indirect}
        self.is_local = not self._common
        self._is_masked = bool(vector) and vector[-1].expr == "int(i != j)"
        for statement in (*scalar, *vector):
            self._assign(statement)
        for name in written:
            self.value_of(self._indices[name])  # where it is stored

    def value_of(self, name: str) -> str:
        """The C++ name of the value that one of Brian2's variables has after the statements."""
        if name in self._versions:
            return self._versions[name][-1]
        return self._first_value_of(name)

    def _needed_for(self, wanted: Iterable[str], known: Collection[str] = ()) -> list[str]:
        """Those values and the ones they follow from, in order, up to any that is known."""
        needed = set(wanted)
        for name, value in reversed(self._values.items()):
            if name in needed and name not in known:
                needed.update(VALUE_NAME.findall(value.code))
        return [n for n, value in self._values.items() if n in needed and not value.is_scalar]

    def _reads_common(self, names: Iterable[str]) -> bool:
        read = filter(None, (self._values[name].variable for name in names))
        return any(id(self._variables[variable]) in self._common for variable in read)

    def _lines(self, names: Iterable[str], given: Mapping[str, str]) -> list[str]:
        known = {**self._generator.owner.variables, **self._variables}
        replaced = {(id(known[name]), self._indices[name]): code for name, code in given.items()}
        lines = []
        for name in names:
            ctype, code, _, read, _ = self._values[name]
            place = (id(self._variables[read]), self._indices[read]) if read else None
            if place in replaced:
                ctype, code = "int64_t" if ctype == "int32_t" else ctype, replaced[place]
            lines.append(f"const {ctype} {name} = {code};")
        return lines

    def _first_value_of(self, name: str) -> str:
        variable, first = self._variables.get(name), f"_v0_{name}"
        if isinstance(variable, ArrayVariable) and first not in self._values:
            index = self._indices[name]
            place = index if index in ("_idx", "0") else self._first_value_of(index)
            code = f"{self._generator.get_array_name(variable)}[{place}]"
            is_scalar = variable.scalar and name not in self._written
            ctype = FLAG if variable.is_boolean else c_data_type(variable.dtype)
            self._values[first] = Value(ctype, code, is_scalar, name, variable.is_boolean)
        return first

    def _named(self, value: Value, is_new: bool = False) -> str:
        """The name of a part of an expression. Equal parts are worked out once."""
        for name, other in () if is_new else self._values.items():
            if other == value:
                return name
        name = f"_v{len(self._values)}__0"
        self._values[name] = value
        return name

    def _assign(self, statement: Statement) -> None:
        name, self._statement = statement.var, statement
        if name not in self._variables:
            dtype, is_scalar = statement.dtype, statement.scalar
            self._variables[name] = AuxiliaryVariable(name, dtype=dtype, scalar=is_scalar)
        flag = self._generator.get_conditional_write_vars().get(name)
        self._guard = flag and self.value_of(flag)
        cases = statement.boolean_simplified_expressions
        if not (statement.used_boolean_variables and self._parsed(statement.expr).stateless):
            cases = {(): statement.expr}
        code = self._chosen(cases)
        if self._guard:
            code = f"{self._guard} ? {code} : {self.value_of(name)}"
        is_flag = np.dtype(statement.dtype) == bool
        ctype, code = (FLAG, f"bool({code})") if is_flag else (c_data_type(statement.dtype), code)
        versions = self._versions.setdefault(name, [f"_v0_{name}"])
        versions.append(f"_v{len(versions)}_{name}")
        self._values[versions[-1]] = Value(ctype, code, statement.scalar)

    def _parsed(self, expression: str) -> Node:
        return brian_ast(expression.strip(), self._variables)

    def _chosen(self, cases: Mapping[tuple[tuple[str, bool], ...], str]) -> str:
        """Brian2 simplifies an expression for each value of the flags in it."""
        if () in cases:
            statement, expression = self._statement, cases[()]
            if statement.inplace:
                expression = f"{statement.var} {statement.op[:-1]} ({expression})"
            return self._cpp(self._rewritten(self._parsed(expression)))
        (flag, _), *_ = next(iter(cases))
        on, off = (
            self._chosen({key[1:]: case for key, case in cases.items() if key[0][1] == is_on})
            for is_on in (True, False)
        )
        return f"({self.value_of(flag)} ? {on} : {off})"

    @staticmethod
    def _cpp(node: Node) -> str:
        return str(CPPNodeRenderer().render_node(node))

    def _brian2s(self, node: Node) -> str | None:
        """The name of the function that is called, if it is one of Brian2's own."""
        if not isinstance(node, ast.Call):
            return None
        function = self._variables[ast.unparse(node.func)]
        return next((name for name, own in DEFAULT_FUNCTIONS.items() if own is function), None)

    def _rewritten(self, node: Node) -> Node:
        match node:
            case ast.Name(name):
                value, dtype = ast.Name(self.value_of(name)), self._variables[name].dtype
                if np.dtype(dtype) in (np.int32, bool):  # they may be held in wider types
                    return _call("bool" if np.dtype(dtype) == bool else "int32_t", value)
                return value
            case ast.Call():
                return self._called(node)
            case ast.BinOp(op=ast.Pow()):
                return self._power(node)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return self._compared(node)
            case ast.BoolOp(operator, operands):
                return ast.BoolOp(operator, list(map(self._rewritten, operands)))
            case ast.UnaryOp(operator, operand):
                return ast.UnaryOp(operator, self._rewritten(operand))
        return node

    def _apart(self, node: Node, rewritten: Node, has_own_loop: bool = True) -> Node:
        if node.scalar or not node.stateless:
            return rewritten
        ctype = RETURNED.get(node.dtype, "double")
        name = self._named(Value(ctype, self._cpp(rewritten), has_own_loop=has_own_loop))
        return ast.Name(self._looked_up(name) if has_own_loop else name)

    def _looked_up(self, name: str) -> str:
        """In a loop over all synapses, what depends on one end is worked out once for each cell."""
        synapses = self._generator.owner
        if not isinstance(synapses, Synapses) or self._generator.template_name == "synapses":
            return name
        needed = self._needed_for([name])
        if self._reads_common(needed) or AT_RISK.search("".join(self._lines(needed, {}))):
            return name
        read = {value: self._values[value].variable for value in needed}
        own = [value for value in needed if read[value] and self._indices[read[value]] == "_idx"]
        for end, cells in (("_synaptic_pre", synapses.source), ("_synaptic_post", synapses.target)):
            is_of_that_end = {self._variables[read[n]] for n in own} == {synapses.variables[end]}
            if is_of_that_end and len(synapses) > len(cells):
                start, ctype = getattr(cells, "start", 0), self._values[name].ctype
                stop, lines = start + len(cells), "\n".join(self._lines(needed, {end: "_cell"}))
                self._tables[name] = f"""static thread_local {ctype} _each{name}[{stop}];
                    for (int64_t _cell = {start}; _cell < {stop}; _cell++) {{
                        {lines}
                        _each{name}[_cell] = {name};
                    }}"""
                return self._named(Value(ctype, f"_each{name}[{own[0]}]"))
        return name

    def _called(self, node: Node) -> Node:
        name, own = node.func.id, self._brian2s(node)
        function, arguments = self._variables[name], list(map(self._rewritten, node.args))
        if function.auto_vectorise:
            arguments.append(ast.Name("_vectorisation_idx"))
        name = self._generator.func_name_replacements.get(name, name)
        if own == "clip":
            name = "_branchless_clip"
        elif own in VECTORISED and self._integrates:
            name = f"_vector_{own}"
        elif own == "exp" and "lastupdate" in ast.unparse(node):
            name = "_context.decays.of"
        call = _call(name, *arguments)
        if not function.stateless:
            return self._drawn(node, call)
        return call if own in CHEAP else self._apart(node, call)

    def _drawn(self, node: Node, call: Node) -> Node:
        """Calls come in the order of Brian2's `numpy` target, which spares refractory cells."""
        code, ctype = self._cpp(call), RETURNED.get(node.dtype, "double")
        code = f"{self._guard} ? {code} : 0" if self._guard else code
        is_scalar, place = self._statement.scalar, f"_draws[{len(self.draws)} * _draw_count + _nth]"
        fill, scaled = _in_bulk(self._variables[node.func.id])
        if fill and not is_scalar:
            flag = self._guard and self._named(Value("double", f"int_(bool({self._guard}))"), True)
            self.draws.append(Draw(fill, flag))
            return ast.Name(self._named(Value("double", scaled % place)))
        name = self._named(Value(ctype, code, is_scalar), is_new=True)
        if is_scalar or self._reads_common(self._needed_for([name])):
            return ast.Name(name)  # it must wait for the elements before this one
        self.draws.append(Draw(None, name))
        return ast.Name(self._named(Value(ctype, place)))

    def _power(self, node: Node) -> Node:
        exponent = ast.unparse(node.right)
        is_of_exp = self._brian2s(node.left) == "exp" and type(node.right) is ast.Constant
        if self._integrates and is_of_exp:  # as SymPy likes to write it
            power = ast.BinOp(node.right, ast.Mult(), self._rewritten(node.left.args[0]))
            return self._apart(node, _call("_vector_exp", power))
        base = self._rewritten(node.left)
        if self._integrates and re.fullmatch(r"-?\d(\.0)?", exponent):
            return _call(f"_whole_power<{int(float(exponent))}>", base)
        if self._integrates and exponent == "0.5":
            return _call("sqrt", base)
        power = _call("_brian_pow", base, self._rewritten(node.right))
        is_cheap = exponent in ("2", "2.0") or node.dtype != "float"
        return power if is_cheap else self._apart(node, power)

    def _arithmetic(self, node: Node) -> Node:
        operands = [self._rewritten(node.left), self._rewritten(node.right)]
        if node.dtype == "integer" and _has_integer_variable(node):
            # Our `int` of a condition is a double, with which an integer would not overflow.
            for side, operand in enumerate((node.left, node.right)):
                if "int(" in ast.unparse(operand) and not _has_integer_variable(operand):
                    operands[side] = _call("int32_t", operands[side])
        rewritten = ast.BinOp(operands[0], node.op, operands[1])
        if isinstance(node.op, ast.Div) and self._integrates and "exp" in ast.unparse(node):
            return self._apart(node, rewritten, has_own_loop=False)  # methods repeat their rates
        return rewritten

    def _compared(self, node: Node) -> Node:
        left, right = node.left, node.comparators[0]
        is_refractoriness = self._integrates and self._statement.var == "not_refractory"
        if is_refractoriness and self._brian2s(left) == "timestep" and type(node.ops[0]) is ast.GtE:
            steps = self._rewritten(right)
            if self._brian2s(right) == "timestep":
                steps = _call("_whole_steps", *steps.args)
            return _call("_has_lasted", *map(self._rewritten, left.args), steps)
        if isinstance(left, ast.Name) and isinstance(right, ast.Name):
            # Indices stay as wide as the doubles beside them, since a comparison cannot overflow.
            sides: list[Node] = [ast.Name(self.value_of(side.id)) for side in (left, right)]
        else:
            sides = [self._rewritten(side) for side in (left, right)]
        return ast.Compare(sides[0], node.ops, sides[1:])
