"""The spiking retina, and the activity that rules read from any cell's spikes."""

from brian2 import Hz, NeuronGroup, ms

from perceptlab.circuits.dynamics.contract import Names
from perceptlab.circuits.parts import declared, only_while, shared

TAU_RECENT = 50 * ms
RECENT = "drecent/dt = -recent / tau_recent : 1\n"  # a running estimate of the rate, in Hz
SPIKED = "recent += 1 / (tau_recent * Hz)"
READ = "a = clip((recent * Hz - least_active) / active_range, 0, 1)"

FOR_CLUSTERS = {"dark_rate": 1 * Hz, "ink_rate": 200 * Hz}
FOR_CLUSTERS |= {"least_active": 30 * Hz, "active_range": 70 * Hz}
FOR_ATTRACTOR = {"dark_rate": 2 * Hz, "ink_rate": 300 * Hz}
FOR_ATTRACTOR |= {"least_active": 45 * Hz, "active_range": 105 * Hz}

# A cell fires in each step with the chance rate * dt. Drawing how long that takes, once per spike,
# is the same and far faster.
WAIT = "wait = -log(1 - rand())"
COUNT_DOWN = """
    dark = log(1 - dark_rate * dt)
    wait += dark + (log(1 - ink_rate * dt) - dark) * showing * x
"""


def poisson_retina(
    size: int, name: str, rates: Names, model: str = "", reset: str = ""
) -> NeuronGroup:
    model += RECENT + "released = 0.2 : 1" + declared("x a wait") + shared("showing")
    names, reset = {"tau_recent": TAU_RECENT, **rates}, "\n".join([SPIKED, WAIT, reset])
    retina = NeuronGroup(
        size, model, "euler", threshold="wait < 0", reset=reset, namespace=names, name=name
    )
    only_while("starting", retina.run_regularly(WAIT, name=f"{name}_start"))
    retina.run_regularly(COUNT_DOWN + READ, when="after_groups", name=f"{name}_read")
    return retina
