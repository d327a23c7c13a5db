"""Clusters that recruit a free unit for a fragment that no committed unit fits."""

from brian2 import NeuronGroup, Synapses, defaultclock
from pydantic import Field

from perceptlab.circuits import Clusters, Rule, Transmission, Wiring, in_order, only_while
from perceptlab.circuits.dynamics.discrete import STEP
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parts import declared, shared
from perceptlab.circuits.perceptual import add_rivalry

MATCH = Transmission("""
    drive_post = w * (a_pre - penalty) : 1 (summed)
    ink_post = int(a_pre == 1) : 1 (summed)
""")
# Units are recruited only in learning without a teacher.
COMBINE = """
    free = int(wins == 0)
    offer = untaught * vigilance * (1 - penalty) * ink - (1 - untaught) * 1e9
    net = (1 - free) * drive + free * offer + context + jitter
"""
# Without ink, a field has a winner only if the context calls for one.
COMPETE = """
    a = alive * int(inhibition * rivals < 1 and net > -1e8 and (ink > 0 or net > 0.5))
    response = a
"""
COUNT = """
    wins += a
    pace = a * clip(1 / clip(wins, 1, inf), least_rate, 1) + (1 - a) * loser_rate
"""


class RunningMean(Rule):
    """Weights become the mean of the inputs that a unit has learned from (recruiting circuits)."""

    equation = "dw = pace_post * (a_pre - w)"


class Recruiting(Clusters):
    """Clusters that recruit a free unit for each new fragment.

    This circuit is ours. Ink that a unit expects and does not get counts against it, so parts stay
    distinct.

    Parameters
    ----------
    penalty
        The cost of a pixel of ink that is expected and missing, where one that is there gains 1.
    vigilance
        The fit, from 0 to 1, below which a fragment recruits a free unit.
    least_rate, loser_rate
        The floor of a winner's learning rate, which falls as one over its wins; and the others'
        rate.
    feedforward
        The learning rule from the retina to the units.
    """

    levels = ("discrete",)
    builds_from_parameters = True

    penalty: float = Field(
        default=0.5, ge=0, lt=1, description="cost of expected ink that is missing"
    )
    vigilance: float = Field(
        default=0.7, gt=0, le=1, description="a worse fit recruits a free unit"
    )
    least_rate: float = Field(
        default=0.1, ge=0, le=1, description="floor of a winner's learning rate"
    )
    loser_rate: float = Field(default=0, ge=0, le=1, description="learning rate of the others")
    feedforward: Rule = RunningMean()

    def parts(self, model: str = "") -> tuple[NeuronGroup, Synapses, NeuronGroup]:
        """The retina, its synapses and the units, whose competition their `context` biases."""
        defaultclock.dt = STEP
        retina = self.dynamics.retina(self.clusters * self.field_inputs)
        model += declared("a response ink drive context net rivals wins pace") + shared("untaught")
        size = self.clusters * self.units
        units = NeuronGroup(size, model + LESIONS, name="units")
        units.alive = units.inhibition = 1
        add_noise(units)
        units.run_regularly(COMBINE)
        add_rivalry(units, self.clusters)
        units.run_regularly(COMPETE)
        only_while("untaught", units.run_regularly(COUNT))
        feedforward = self.feedforward.synapses(
            retina, units, MATCH, "feedforward", blocks=self.clusters, only_while="untaught"
        )
        return retina, feedforward, units

    def build(self) -> Wiring:
        retina, _, units = objects = self.parts()
        in_order(*objects)
        return Wiring(
            objects,
            stimulus=retina.x,
            responses={"units": units.response},
            learned=[units.wins],
            axes=self.weight_axes,
        )
