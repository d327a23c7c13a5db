"""Chooses the loop around each object's statements, from its wiring and the form of its code."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import BrianObject, Synapses
from brian2.core.variables import ArrayVariable, Variables
from brian2.groups.group import CodeRunner

from perceptlab.circuits.engine.blocks import Blocks, Promises, WeightUpdate, blocks_of, pruned_run

Loop = dict[str, Any]  # what the templates need to know
FEW_SYNAPSES = 64  # in a block, where looking for silent inputs costs more than it saves
LONG_ROW = 72  # synapses, past which their sums no longer fit in the registers
PRE, POST = "_presynaptic_idx", "_postsynaptic_idx"
ASSIGNED = re.compile(r"(\w+)\s*[-+*/%]*=(?!=)")


def writes(runner: CodeRunner, variable: ArrayVariable) -> bool:
    """Whether an object's code may write to a variable, under its own name or through a link."""
    group = runner.group
    if variable is getattr(runner, "target_var", None):  # a summed variable
        return True
    code = [runner.abstract_code, getattr(runner, "code", "")]
    if runner.template == "reset":
        code.append(group.event_codes[runner.event])
    names = set(ASSIGNED.findall("\n".join(code)))
    if runner is getattr(group, "state_updater", None):
        names |= group.equations.diff_eq_names
    if runner.template == "synapses" and group.event_driven is not None:
        names |= group.event_driven.names
    return any(group.variables.get(name) is variable for name in names)


def loops_for(
    objects: Sequence[BrianObject], runners: Sequence[CodeRunner], promises: Promises
) -> list[Loop]:
    """The loop of each of the `runners`, which are among the `objects`."""
    wired = {part.id: blocks_of(part) for part in objects if isinstance(part, Synapses)}
    kept, flags = {}, {}
    for runner in (runner for runner in runners if runner.id in promises):
        synapses, blocks = runner.group, wired[runner.group.id]
        # A promise about weights holds only if no other code writes to them.
        if sum(writes(other, synapses.variables["w"]) for other in runners) == 1:
            kept[runner.id] = promises[runner.id]
            if blocks and promises[runner.id].prunes:
                flags[synapses.id] = _all_unpruned(len(synapses) // pruned_run(blocks))
    return [
        _loop(runner, wired.get(runner.group.id), flags.get(runner.group.id), kept.get(runner.id))
        for runner in runners
    ]


def _all_unpruned(runs: int) -> Any:
    """A bit for each run."""
    return np.packbits(np.arange(runs + -runs % 64) < runs, bitorder="little").view(np.uint64)


def _loop(runner: Any, blocks: Blocks | None, pruned: Any, update: WeightUpdate | None) -> Loop:
    loop: Loop = {"wiring": blocks, "pruned": pruned, "prunes": False, "silent": [], "skips": False}
    loop |= {"is_long": bool(blocks and blocks.post > LONG_ROW)}
    loop |= {"update": None, "spares_itself": False, "idle_without": {}}
    if blocks and pruned is not None:
        loop |= {"prunes": bool(update and update.prunes), "run": pruned_run(blocks)}
    if runner.template == "summed_variable":
        loop |= _sum(runner, blocks, pruned is not None)
    elif blocks and update and (loop["is_long"] or loop["prunes"]):
        loop |= _update(runner, blocks, update)
    return loop


def _sum(runner: CodeRunner, blocks: Blocks | None, is_pruned: bool) -> Loop:
    variables, names = runner.group.variables, runner.expression.identifiers
    is_plain = not any(
        variable is runner.target_var or hasattr(variable, "expr")
        for variable in map(variables.get, names)
    )
    into = variables.indices[runner.target_varname] if blocks and is_plain else None
    loop: Loop = {"into_pre": into == PRE, "by_rows": into == POST, "targets": len(runner.target)}
    loop["same_for_all"] = {variables.indices[n] for n in names if n in variables} <= {PRE, "0"}
    if blocks and blocks.post > 1 and blocks.pre * blocks.post > FEW_SYNAPSES:
        found = _factors(runner.expression.code, variables)
        loop["silent"] = [variables[name] for name in found if variables.indices[name] == PRE]
        if loop["silent"] and blocks.blocks == 1 and is_pruned:
            loop["skips"] = "w" in found
    return loop


def _update(runner: CodeRunner, blocks: Blocks, update: WeightUpdate) -> Loop:
    """A learning rule's mask, and a factor of `dw` that is the cell's at one end."""
    variables = runner.group.variables
    is_square = blocks.pre == blocks.post > LONG_ROW and blocks.blocks == 1
    loop: Loop = {"update": update, "spares_itself": is_square and update.spares_itself}
    if update.change and not update.prunes:
        ends = {variables.indices[n]: variables[n] for n in _factors(update.change, variables)}
        loop["idle_without"] = {end: ends[end] for end in (PRE, POST) if end in ends}
    return loop


def _factors(code: str, variables: Variables) -> list[str]:
    """The arrays that multiply a whole term, if with finite values the rest is finite too."""

    def of(term: ast.expr) -> list[str]:
        if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
            return of(term.left) + of(term.right)
        return [term.id] if isinstance(term, ast.Name) else []

    term = ast.parse(code.strip(), mode="eval").body
    for node in ast.walk(term):
        is_call = isinstance(node, ast.Call) and ast.unparse(node.func) not in ("int", "clip")
        is_derived = isinstance(node, ast.Name) and hasattr(variables.get(node.id), "expr")
        if is_call or is_derived or isinstance(node, ast.Div | ast.Pow | ast.Mod | ast.FloorDiv):
            return []
    return [name for name in of(term) if isinstance(variables.get(name), ArrayVariable)]
