"""Finds synapses whose loops need no index arrays, which no compiler vectorises."""

from collections.abc import Mapping
from typing import NamedTuple
from uuid import UUID

import numpy as np
from brian2 import Synapses

from perceptlab.circuits.engine.simulator import value_of

# So many neighbouring synapses are skipped together, once all of them are zero.
WHOLE_ROW, PART_OF_A_ROW = 128, 32
LONGEST_ROW = 2**16  # each thread keeps room for the sums


class Blocks(NamedTuple):
    """Source and target are cut into equal runs, which are joined all to all, in order."""

    blocks: int
    pre: int
    post: int
    pre_start: int
    post_start: int


class WeightUpdate(NamedTuple):
    """What `run_regularly` code on synapses promises, so that it can be faster.

    It ends by clipping `w` between two constants.
    """

    bounds: tuple[str, str]  # their names
    change: str | None  # the expression that it adds to `w`, if that is all it does
    spares_itself: bool  # its last line is `w *= int(i != j)`
    prunes: bool  # while the lower bound is 0, a zero weight stays zero ...
    waking: str | None  # ... for good, or as long as this presynaptic variable is zero


Promises = Mapping[UUID, WeightUpdate]  # by the id of the object that runs the code


def blocks_of(synapses: Synapses) -> Blocks | None:
    """How the synapses are wired, or None if that is not all to all within blocks."""
    sources, targets, count = len(synapses.source), len(synapses.target), len(synapses)
    blocks, rest = divmod(sources * targets, max(count, 1))
    if rest or not count or sources % blocks or targets % blocks:
        return None
    if max(blocks, sources // blocks, targets // blocks) > LONGEST_ROW:
        return None
    starts = (getattr(cells, "start", 0) for cells in (synapses.source, synapses.target))
    found = Blocks(blocks, sources // blocks, targets // blocks, *starts)
    pre = value_of(synapses.variables["_synaptic_pre"]).reshape(found[:3])
    post = value_of(synapses.variables["_synaptic_post"]).reshape(found[:3])
    rows = found.pre_start + np.arange(sources, dtype=np.int32).reshape(blocks, -1, 1)
    columns = found.post_start + np.arange(targets, dtype=np.int32).reshape(blocks, 1, -1)
    return found if (pre == rows).all() and (post == columns).all() else None


def pruned_run(blocks: Blocks) -> int:
    if blocks.post > WHOLE_ROW and blocks.post % PART_OF_A_ROW == 0:
        return PART_OF_A_ROW
    return max(n for n in range(1, WHOLE_ROW + 1) if blocks.post % n == 0)
