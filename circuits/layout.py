"""How learned variables are laid out for users and in result files."""

from typing import NamedTuple

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.blocks import Blocks, blocks_of
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.wiring import Wiring

SPARSE = "_synapse"  # ends the one axis of synapses that are not all to all within blocks
# The names that the papers' figures know, by the number of axes.
USUAL_AXES = {
    ("feedforward", 3): ("field", "unit", "pixel"),
    ("horizontal", 2): ("post", "pre"),
    ("recurrent", 2): ("post", "pre"),
    ("output", 2): ("output", "pre"),
}


class Layout(NamedTuple):
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    places: Array | None = None  # of sparse synapses in the flattened matrix, which is else zero

    def view(self, flat: Array) -> Array:
        """Brian2 holds synapses as (block, pre, post); weights are given as (block, post, pre)."""
        if self.places is not None:
            (matrix := np.zeros(self.shape)).flat[self.places] = flat
            return matrix
        if len(self.shape) == 1:
            return flat
        *blocks, post, pre = self.shape
        return flat.reshape(*blocks, pre, post).swapaxes(-1, -2)

    def fill(self, flat: Array, weights: Array) -> None:
        if self.places is None:
            self.view(flat)[:] = weights
        else:
            flat[:] = weights.flat[self.places]

    def flattened(self, weights: Array) -> Array:
        self.fill(
            flat := np.empty(weights.size if self.places is None else len(self.places)), weights
        )
        return flat


def layouts_of(wiring: Wiring) -> dict[str, Layout]:
    found = {}
    for name, port in wiring.learned.items():
        group, size = wiring.name_of(port.group), port.array.size
        is_synaptic = isinstance(port.group, brian2.Synapses) and not port.variable.scalar
        blocks, places = blocks_of(port.group) if is_synaptic else None, None
        if is_synaptic and not blocks and (count := role_of(port.group).sparse_blocks):
            pre, post = len(port.group.source) // count, len(port.group.target) // count
            blocks, places = (
                Blocks(count, pre, post, 0, 0),
                port.group.j[:] * pre + port.group.i[:] % pre,
            )
        if not blocks:
            axis = group if size == len(port.group) else f"{name}_values"
            found[name] = Layout((group + SPARSE if is_synaptic else axis,), (size,))
            continue
        count = 3 if blocks.blocks > 1 else 2
        own = tuple(f"{group}_{each}" for each in ("block", "post", "pre")[-count:])
        axes = wiring.axes.get(group) or USUAL_AXES.get((group, count), own)
        found[name] = Layout(axes, (blocks.blocks, blocks.post, blocks.pre)[-len(axes) :], places)
    return found
