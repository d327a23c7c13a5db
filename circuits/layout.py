"""How learned variables are laid out for users and in result files."""

from typing import NamedTuple

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.engine.blocks import blocks_of
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.wiring import Port, Wiring

SPARSE = "_synapse"  # ends the one axis of synapses that are not all to all within blocks
# The names that the papers' figures know, by the number of axes.
USUAL_AXES = {
    ("feedforward", 3): ("field", "unit", "pixel"),
    ("horizontal", 2): ("post", "pre"),
    ("recurrent", 2): ("post", "pre"),
    ("output", 2): ("output", "pre"),
}


class Layout(NamedTuple):
    """The axes of one learned variable, and where its synapses lie in them."""

    axes: tuple[str, ...]
    shape: tuple[int, ...]
    places: Array | None = None  # of sparse synapses in the flattened matrix, which is else zero

    def view(self, flat: Array) -> Array:
        """Brian2 holds synapses as (block, pre, post); weights are given as (block, post, pre)."""
        if self.places is not None:
            matrix = np.zeros(self.shape)
            matrix.flat[self.places] = flat
            return matrix
        if len(self.shape) == 1:
            return flat
        *blocks, post, pre = self.shape
        return flat.reshape(*blocks, pre, post).swapaxes(-1, -2)

    def fill(self, flat: Array, weights: Array) -> Array:
        """Put weights into Brian2's order, in an array that is returned."""
        if self.places is None:
            self.view(flat)[:] = weights
        else:
            flat[:] = weights.flat[self.places]
        return flat

    def flattened(self, weights: Array) -> Array:
        """The weights in Brian2's order."""
        synapses = weights.size if self.places is None else len(self.places)
        return self.fill(np.empty(synapses), weights)

    def takes(self, weights: Array) -> bool:
        """Whether the weights fit. Those of other sparse synapses are zero in the wrong places."""
        if weights.shape != self.shape or self.places is None:
            return weights.shape == self.shape
        own = self.flattened(weights)
        return bool(own.all()) or np.count_nonzero(own) == np.count_nonzero(weights)


def require_same_synapses(wiring: Wiring, layouts: dict[str, Layout], weights: Weights) -> None:
    """Raise a `CircuitError` if the weights were learned on other synapses than the wiring's."""
    for name, values in weights.items():
        end, _, group = name.partition("_")
        if end in ("i", "j") and group in wiring.groups:
            fits = np.array_equal(values, getattr(wiring[group], end)[:])
        else:
            fits = name not in layouts or layouts[name].takes(values)
        if not fits:
            raise CircuitError(
                f"{name} belongs to other synapses. Use `participant.circuit`, and give the seed "
                'of its random wiring, as in seed=participant.seed_for("wiring").'
            )


def layouts_of(wiring: Wiring) -> dict[str, Layout]:
    """The layout of each learned variable."""
    return {name: _layout(wiring, name, port) for name, port in wiring.learned.items()}


def _layout(wiring: Wiring, name: str, port: Port) -> Layout:
    group, size = wiring.name_of(port.group), port.array.size
    if not isinstance(port.group, brian2.Synapses) or port.variable.scalar:
        return Layout((group if size == len(port.group) else f"{name}_values",), (size,))
    synapses, drawn_within = port.group, role_of(port.group).sparse_blocks
    blocks = blocks_of(synapses)
    if blocks:
        count, post, pre, places = blocks.blocks, blocks.post, blocks.pre, None
    elif drawn_within:
        count = drawn_within
        post, pre = len(synapses.target) // count, len(synapses.source) // count
        places = synapses.j[:] * pre + synapses.i[:] % pre
    else:
        return Layout((group + SPARSE,), (size,))
    ends = ("block", "post", "pre") if count > 1 else ("post", "pre")
    own = tuple(f"{group}_{end}" for end in ends)
    axes = wiring.axes.get(group) or USUAL_AXES.get((group, len(ends)), own)
    return Layout(axes, (count, post, pre)[-len(axes) :], places)
