"""Keeps building a circuit apart from whatever else a process does with Brian2."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import brian2
import numpy as np
from brian2.core.tracking import InstanceFollower, InstanceTrackerSet
from brian2.devices.device import reset_device, runtime_device

from perceptlab.circuits.engine.runtime import drawing_from
from perceptlab.circuits.engine.simulator import BRIAN2_GLOBALS, Draws

BRIAN2_DT = 1e-4
PREFERENCES = {"codegen.target": "numpy", "core.default_float_dtype": np.float64}


def _replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


@contextmanager
def building(dt: float, seed: Any) -> Iterator[Callable[[], bool]]:
    """With a clock and random numbers of its own. Yields a test of whether any were drawn."""
    generator = np.random.MT19937(seed)  # the kind that `brian2.seed` expects
    first = pickle.dumps(generator.state)
    with drawing_from(Draws(generator)), ExitStack() as stack:
        for name, value in PREFERENCES.items():
            stack.callback(brian2.prefs.__setitem__, name, brian2.prefs[name])
            brian2.prefs[name] = value
        clock = brian2.Clock(dt * brian2.second, name="circuit_clock*")
        _replace(stack, brian2.get_device(), "defaultclock", clock)
        yield lambda: pickle.dumps(generator.state) != first


@contextmanager
def fresh_brian2(dt: float = BRIAN2_DT, seed: Any = 0) -> Iterator[Callable[[], bool]]:
    """As in a new process. Even automatic names matter, since they settle ties in the schedule."""
    with BRIAN2_GLOBALS, ExitStack() as stack:
        if brian2.get_device() is not runtime_device:
            brian2.set_device(runtime_device)
            stack.callback(reset_device)
        _replace(stack, InstanceFollower, "instance_sets", defaultdict(InstanceTrackerSet))
        yield stack.enter_context(building(dt, seed))


@contextmanager
def never_in_a_users_network() -> Iterator[None]:
    """Within `fresh_brian2`: keeps Brian2 from warning that the block's objects were not run."""
    try:
        yield
    finally:
        for reference in brian2.BrianObject.__instances__():
            if reference() is not None:
                vars(reference())["_network"] = "perceptlab"
