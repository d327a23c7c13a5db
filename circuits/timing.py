"""How long a circuit takes to answer. None of this is in the papers."""

import numpy as np
from brian2 import NeuronGroup
from brian2.core.variables import VariableView

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.parts import only_while

# An output has decided once its activity since the onset adds up to 20 ms at the full level.
STOPWATCH = """
    gathered += a * dt / (20 * ms)
    waited += int(gathered < 1) * dt / second
    decided = waited * int(gathered >= 1)
"""


def stopwatch(outputs: NeuronGroup, dynamics: Dynamics) -> dict[str, VariableView]:
    """Time the outputs, in continuous dynamics. Add what this returns to a circuit's responses.

    The response `decided` holds the seconds after which each output decided, or 0 if it did not.
    """
    if not dynamics.is_graded:
        return {}
    for name in ("gathered", "waited", "decided"):
        outputs.variables.add_array(name, len(outputs))
    runner = outputs.run_regularly(STOPWATCH, when="end", name=f"{outputs.name}_stopwatch")
    only_while("showing", runner)
    return {"decided": outputs.decided}


def first_decision(decided: Array) -> Array:
    """Give the time of the earliest decision, or NaN if none came while the stimulus showed."""
    return np.asarray(np.fmin.reduce(np.where(decided > 0, decided, np.nan), axis=-1))


def diffusion_time(out: Array, drift: float, bound: float) -> Array:
    """The mean time for evidence, with unit noise, to reach plus or minus `bound`.

    It grows by `drift` times the lead of the most active output over the next, per second.
    """
    ranked = np.sort(out, axis=-1)
    lead = ranked[..., -1] - (ranked[..., -2] if out.shape[-1] > 1 else 0)
    pull = np.maximum(np.abs(drift * lead), 1e-9)
    return np.asarray(bound / pull * np.tanh(bound * pull))
