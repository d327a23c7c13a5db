"""An update of more weights than the cache holds waits, with a copy of its other inputs.

It is carried out when something needs the weights, or when several are waiting. A few rows at a
time then go through all of those, and through a sum that reads them. The bits stay the same.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from brian2.core.variables import ArrayVariable

from perceptlab.circuits.engine.alignment import aligned_zeros
from perceptlab.circuits.engine.loops import Loop, assigns

LEAST_SYNAPSES = 2**17  # a megabyte of weights
MOST_WAITING, ROWS_AT_A_TIME = 8, 4
CALL = re.compile(r"(\w+)\s*\(")
WITHOUT_STATE = {"clip", "int", "abs", "exp", "log", "sqrt"}


def postpone_one(runners: Sequence[Any], loops: Sequence[Loop]) -> None:
    """Marks the loop of the first update that gains by it, and those of its synapses' sums."""
    pairs = list(zip(runners, loops, strict=True))
    if late := next((runner for runner, loop in pairs if _gains(runner, loop)), None):
        for runner, loop in pairs:
            loop |= {"is_postponed": runner is late, "rows_at_a_time": ROWS_AT_A_TIME}
            loop["catches_up"] = runner.group.id == late.group.id


def _gains(runner: Any, loop: Loop) -> bool:
    """One that skips most synapses does not, and one that acts on anything else cannot wait."""
    if not loop["update"] or loop["pruned"] is not None or loop["idle_without"]:
        return False
    blocks = loop["wiring"]
    fits = blocks.blocks == 1 and blocks.pre % ROWS_AT_A_TIME == 0
    variables = runner.group.variables
    written = {variables.indices[name] for name in variables if assigns(runner, name)}
    is_pure = written == {"_idx"} and WITHOUT_STATE.issuperset(CALL.findall(runner.abstract_code))
    return fits and is_pure and len(runner.group) >= LEAST_SYNAPSES


class Postponed(NamedTuple):
    """What the library needs to know. Arrays are known by their slots."""

    number: int  # of the runner
    own: set[int]  # the synapses' variables
    copies: dict[int, tuple[int, int]]  # of each other input: the slot of its copies, and its size
    rows: int
    synapses: int
    most: int = MOST_WAITING
    rows_at_a_time: int = ROWS_AT_A_TIME


def postponed(
    number: int, synapses: Any, arrays: Iterable[Any], slot: Callable[[Any], int]
) -> Postponed:
    """`arrays` are those that the update's code uses."""
    variables = synapses.variables
    own = {id(each) for name, each in variables.items() if variables.indices[name] == "_idx"}
    found = Postponed(number, set(), {}, len(synapses.source), len(synapses))
    for each in (each for each in arrays if isinstance(each, ArrayVariable)):
        if id(each) in own:
            found.own.add(slot(each))
        else:
            room = aligned_zeros(MOST_WAITING * each.size, each.dtype)
            found.copies[slot(each)] = slot(room), each.size
    return found
