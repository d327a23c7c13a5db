"""Clusters that recruit a free unit for a fragment that no committed unit fits."""

import numpy as np
from pydantic import Field

from perceptlab.circuits.blueprint import (
    LEARNING,
    UNTAUGHT,
    Blueprint,
    Epoch,
    Population,
    Projection,
    Step,
    variables,
)
from perceptlab.circuits.circuit import Weights
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.dynamics.discrete import JITTER, RIVALS, binary_retina
from perceptlab.circuits.plasticity import Rule


class RunningMean(Rule):
    """Weights become the mean of the inputs that a unit has learned from (recruiting circuits)."""

    equation = "dw = pace_post * (a_pre - w)"


class Recruiting(Clusters):
    """Ink that a unit expects and does not get counts against it, so parts stay distinct."""

    levels = ("discrete",)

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

    def wire(self) -> Blueprint:
        combine = """
            free = int(wins == 0)
            offer = recruiting * vigilance * (1 - penalty) * ink - (1 - recruiting) * 1e9
            net = (1 - free) * drive + free * offer + context + jitter
            recruiting = 0
        """
        # Without ink, a field has a winner only if the context calls for one.
        compete = """
            a = alive * int(inhibition * rivals < 1 and net > -1e8 and (ink > 0 or net > 0.5))
            response = a
        """
        count = """
            wins += a
            pace = a * clip(1 / clip(wins, 1, inf), least_rate, 1) + (1 - a) * loser_rate
        """
        units = Population(
            "units",
            self.clusters * self.units,
            variables("a response alive ink drive context net rivals jitter recruiting wins pace"),
            (
                JITTER,
                Step("open", "recruiting = 1", 20, gate=UNTAUGHT),
                Step("combine", combine, 40),
                Step("compete", compete, 60),
                Step("count", count, 65, gate=UNTAUGHT),
            ),
            initial={"alive": 1},
            learned={"wins": 0},
        )
        neurons = Blueprint(
            populations=(binary_retina(self.clusters * self.field**2), units),
            projections=(Projection("inhibitory", "units", "units", (RIVALS,), self.clusters),),
            training=(Epoch(gates=(LEARNING,)),),
            testing=(Epoch(),),
            stimulus="retina.x",
            readouts=("units.response",),
            values={
                "inhibition": 1,
                "noise": 0,
                **self.numbers("penalty vigilance least_rate loser_rate"),
            },
        )
        sums = (
            Step("drive", "w * (a_pre - penalty)", 10, "sum"),
            Step("ink", "int(a_pre == 1)", 10, "sum"),
        )
        return neurons.extended(
            self.feedforward.projection(
                neurons, "feedforward", "retina", "units", sums,
                blocks=self.clusters, axes=self.feedforward_axes, gate=UNTAUGHT,
            )
        )  # fmt: skip

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        return {}  # a unit's first win sets them
