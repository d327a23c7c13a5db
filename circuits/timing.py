"""How long a circuit takes to answer. None of this is in the papers."""

import numpy as np
from brian2 import NeuronGroup
from brian2.core.variables import VariableView

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import only_while

# In the built-in dynamics, an output has decided once its activity since the onset adds up to 20 ms
# at the full level.
GATHER, HAS_GATHERED = "gathered += begun * a * dt / (20 * ms)", "gathered >= 1"
STOPWATCH = """
arrived = begun * int(arrived > 0 or ({until}))
waited += begun * (1 - arrived) * dt / second
decided = clip(waited, dt / second, inf) * arrived
"""
STOPWATCH_VARIABLES = "begun", "gathered", "arrived", "waited", "decided"


def stopwatch(
    outputs: NeuronGroup, dynamics: Dynamics | None = None, *, until: str | None = None
) -> dict[str, VariableView]:
    """Time a circuit's outputs from the onset of the stimulus. Add the result to its responses.

    The response `decided` holds the seconds after which each output decided, or 0 if it did not.
    That of the most active output, plus `non_decision`, is the trial's `response_time`.

    Parameters
    ----------
    outputs
        The group to watch.
    dynamics
        The dynamics that made the outputs, which then need no `until`.
    until
        The Brian2 condition under which a cell has decided, such as "r > 15 * Hz".

    Examples
    --------
    >>> from brian2 import NeuronGroup
    >>> pools = NeuronGroup(2, "r : Hz")
    >>> responses = {"out": pools.r, **stopwatch(pools, until="r > 15 * Hz")}
    """
    if not (until or dynamics):
        raise CircuitError('A stopwatch needs a condition, as in until="r > 15 * Hz".')
    if dynamics and not (until or dynamics.is_graded):
        return {}
    for variable in STOPWATCH_VARIABLES:
        outputs.variables.add_array(variable, len(outputs))
    name = f"{outputs.name}_stopwatch"
    zeroing = "\n".join(f"{variable} = 0" for variable in STOPWATCH_VARIABLES)
    only_while("starting", outputs.run_regularly(zeroing, name=f"{name}_reset"))
    only_while("showing", outputs.run_regularly("begun = 1", order=1, name=f"{name}_start"))
    code = ("" if until else GATHER) + STOPWATCH.format(until=until or HAS_GATHERED)
    outputs.run_regularly(code, when="before_resets", name=name)  # while a spike's voltage is high
    return {"decided": outputs.decided}


def of_the_winner(decided: Array, out: Array) -> Array:
    """Drop the decisions of outputs that lost in the end, as one that a prime woke may have."""
    if decided.shape != out.shape:  # other cells than the outputs were timed
        return decided
    return np.where(out == out.max(axis=-1, keepdims=True), decided, 0)


def first_decision(decided: Array) -> Array:
    """Give the time of the earliest decision, or NaN if none came."""
    return np.asarray(np.fmin.reduce(np.where(decided > 0, decided, np.nan), axis=-1))


def diffusion_time(out: Array, drift: float, bound: float) -> Array:
    """The mean time for evidence, with unit noise, to reach plus or minus `bound`.

    It grows by `drift` times the lead of the most active output over the next, per second.
    """
    ranked = np.sort(out, axis=-1)
    lead = ranked[..., -1] - (ranked[..., -2] if out.shape[-1] > 1 else 0)
    pull = np.maximum(np.abs(drift * lead), 1e-9)
    return np.asarray(bound / pull * np.tanh(bound * pull))
