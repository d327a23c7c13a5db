"""What a group of cells needs so that a `Manipulation` can act on it."""

from brian2 import NeuronGroup

from perceptlab.circuits.parts import declared, only_while, shared

# `alive` is 0 in a silenced cell, and `inhibition` scales its inhibition. `jitter` is its input
# from outside the circuit: noise, and what a `Pulse` has `injected`.
LESIONS = declared("alive jitter injected") + shared("inhibition noise")


def add_noise(cells: NeuronGroup) -> None:
    """Draw each cell's `jitter` afresh in every time step of a phase with noise."""
    drawing = "jitter = injected + noise * randn()"
    only_while("noisy", cells.run_regularly(drawing, name=f"{cells.name}_jitter"))
