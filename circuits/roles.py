"""What the parts of a circuit say about its Brian2 objects, for its `Wiring` to collect.

It is kept beside the objects, which so stay plain Brian2.
"""

from dataclasses import dataclass, field
from uuid import UUID
from weakref import WeakKeyDictionary

from brian2 import BrianObject

from perceptlab.circuits.engine.blocks import WeightUpdate


@dataclass
class Role:
    """The part that one Brian2 object plays in a circuit."""

    switches: frozenset[str] = frozenset()  # it runs only while all of these are on
    learned: dict[str, float] = field(default_factory=dict)  # variables, with their first values
    promise: WeightUpdate | None = None  # of a rule's code, to the engine
    sparse_blocks: int = 0  # synapses that were drawn at random within so many blocks
    voltage: str = "v"  # the variable that a recording of "voltages" takes
    input: str | None = None  # the current that a pasted cell takes
    own_names: dict[str, str] = field(default_factory=dict)  # a pasted cell's, and what they became


_roles: WeakKeyDictionary[UUID, Role] = WeakKeyDictionary()  # an id lives as long as its object


def role_of(brian_object: BrianObject) -> Role:
    """The object's role, to be read or filled in."""
    return _roles.setdefault(brian_object.id, Role())
