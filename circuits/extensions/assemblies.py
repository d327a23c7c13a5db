"""Many concepts in one network: assembly units that keep what their samples share."""

import numpy as np
from pydantic import Field

from perceptlab.circuits.attractor import PixelMemory
from perceptlab.circuits.blueprint import (
    LEARNING,
    Blueprint,
    Epoch,
    Population,
    Projection,
    Step,
    variables,
)
from perceptlab.circuits.circuit import Weights
from perceptlab.circuits.dynamics.discrete import JITTER, RIVALS
from perceptlab.circuits.extensions.recruiting import RunningMean
from perceptlab.circuits.plasticity import Rule


class Reciprocal(Rule):
    """The running mean on the way back, from an assembly to the pixels (assemblies circuit)."""

    equation = "dw = pace_pre * (a_post - w)"


class Assemblies(PixelMemory):
    """An assembly's template is the pixels that nearly all its samples had.

    Every assembly that a sample fits learns from it, and its vigilance rises as it does, so its
    template shrinks to a concept. Those that have fitted many samples take part in recall.
    """

    levels = ("discrete",)

    assemblies: int = Field(default=192, ge=1, description="assembly units")
    eager: int = Field(default=128, ge=0, description="the first samples each start an assembly")
    first_vigilance: float = Field(
        default=0.6, ge=0, le=1, description="fit that a new assembly asks"
    )
    vigilance: float = Field(default=0.9, ge=0, le=1, description="what it rises towards")
    core: float = Field(default=0.899, gt=0, le=1, description="least weight of a template's pixel")
    mature: float = Field(
        default=33, ge=1, description="samples that an assembly needs before it recalls"
    )
    ignition: float = Field(
        default=0.6, gt=0, le=1, description="share of a template that recalls it"
    )
    least_rate: float = Field(default=0.02, ge=0, le=1, description="floor of the learning rate")
    focus: float = Field(
        default=1, ge=0, le=1, description="attention to all but the last character"
    )
    ascending: Rule = RunningMean()
    descending: Rule = Reciprocal()

    @property
    def synapse_count(self) -> int:
        return self.assemblies * (2 * self.rows * self.cols + self.assemblies)

    def _pixels(self) -> Population:
        is_last = np.arange(self.rows * self.cols) % self.cols >= self.cols - self.rows
        return Population(
            "units",
            self.rows * self.cols,
            variables("x a response alive attention echo jitter"),
            (
                JITTER,
                Step("clamp", "a = alive * int(x + jitter > 0.5)", 8, gate="clamped"),
                Step(
                    "update", "a = alive * int(echo + jitter > 0.5)\nresponse = a", 62, gate="free"
                ),
            ),
            initial={"alive": 1, "attention": np.where(is_last, 1, self.focus)},
        )

    def _assemblies(self) -> Population:
        compare = """
            demand = vigilance - (vigilance - first_vigilance) / clip(wins, 1, inf)
            fits = int(wins > 0 and overlap > demand * extent)
        """
        join = """
            a = int(fits > 0 or (wins == 0 and earlier_free == 0 and (i < eager or fitting == 0)))
            wins += a
            pace = a * clip(1 / clip(wins, 1, inf), least_rate, 1)
        """
        return Population(
            "assemblies",
            self.assemblies,
            variables("a alive wins pace overlap extent fits fitting earlier_free net rivals"),
            (
                Step("compare", compare, 20, gate=LEARNING),
                Step("join", join, 60, gate=LEARNING),
                Step(
                    "match",
                    "net = int(wins >= mature) * (overlap - ignition * extent)",
                    20,
                    gate="free",
                ),
                Step("compete", "a = int(net > 0 and inhibition * rivals < 1)", 60, gate="free"),
            ),
            initial={"alive": 1},
            learned={"wins": 0},
        )

    def wire(self) -> Blueprint:
        lateral = (
            RIVALS,
            Step("fitting", "fits_pre", 50, "sum", LEARNING),
            Step("earlier_free", "int(wins_pre == 0) * int(i < j)", 50, "sum", LEARNING),
        )
        neurons = Blueprint(
            populations=(self._pixels(), self._assemblies()),
            projections=(Projection("inhibitory", "assemblies", "assemblies", lateral),),
            training=(Epoch(gates=("clamped", LEARNING)),),
            testing=(
                Epoch(gates=("clamped",), filmed=True),
                Epoch(gates=("free",), until_stable=True),
            ),
            stimulus="units.x",
            readouts=("units.response",),
            state="units.a",
            values={"inhibition": 1, "noise": 0}
            | self.numbers("eager first_vigilance vigilance core mature ignition least_rate"),
        )
        up = (
            Step("overlap", "a_pre * attention_pre * int(w >= core)", 10, "sum"),
            Step("extent", "attention_pre * int(w >= core)", 10, "sum"),
        )
        down = (Step("echo", "a_pre * int(w >= core)", 61, "sum", "free"),)
        return neurons.extended(
            self.ascending.projection(
                neurons, "ascending", "units", "assemblies", up, axes=("assemblies", "pixel")
            ),
            self.descending.projection(
                neurons, "descending", "assemblies", "units", down, axes=("pixel", "assemblies")
            ),
        )

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        return {}  # an assembly's first sample sets them
