"""Many concepts in one network: assembly units that keep what their samples share."""

import numpy as np
from brian2 import NeuronGroup, defaultclock
from pydantic import Field

from perceptlab.circuits import PixelMemory, Rule, Transmission, Wiring, in_order, only_while
from perceptlab.circuits.extensions.recruiting import RunningMean
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parts import declared, shared
from perceptlab.circuits.perceptual import add_rivalry

COMPARE = """
    demand = vigilance - (vigilance - first_vigilance) / clip(wins, 1, inf)
    fits = int(wins > 0 and overlap > demand * extent)
    unused = int(wins == 0)
"""
MATCH = "net = int(wins >= mature) * (overlap - ignition * extent)"
TAKING_TURNS = """
    fitting_post = fits_pre : 1 (summed)
    earlier_free_post = unused_pre * int(i < j) : 1 (summed)
"""
JOIN = """
    a = int(fits > 0 or (unused > 0 and earlier_free == 0 and (i < eager or fitting == 0)))
    wins += a
    pace = a * clip(1 / clip(wins, 1, inf), least_rate, 1)
"""
TEMPLATE = """
    overlap_post = a_pre * attention_pre * int(w >= core) : 1 (summed)
    extent_post = attention_pre * int(w >= core) : 1 (summed)
"""
ECHO = "echo_post = a_pre * int(w >= core) : 1 (summed)"


class Reciprocal(Rule):
    """The running mean on the way back, from an assembly to the pixels (assemblies circuit)."""

    equation = "dw = pace_pre * (a_post - w)"


class Assemblies(PixelMemory):
    """Many concepts in one network, each in an assembly unit.

    This circuit is ours. An assembly's template is the pixels that nearly all its samples had.
    Every assembly that a sample fits learns from it, and its vigilance rises as it does, so its
    template shrinks to a concept. Those that have fitted many samples take part in recall.

    Parameters
    ----------
    assemblies, eager
        The number of assembly units, and how many of the first samples each start a new one.
    first_vigilance, vigilance
        The share of its template that a sample must have to fit a new assembly, and an old one.
    core
        The least weight of a pixel that belongs to a template.
    mature, ignition
        The samples that an assembly needs before it recalls, and the share of its template that a
        cue needs.
    least_rate
        The floor of an assembly's learning rate, which falls as one over its samples.
    focus
        The attention to all characters but the last, from 0 to 1.
    ascending, descending
        The learning rules from the pixels to the assemblies, and back.
    """

    levels = ("discrete",)
    builds_from_parameters = True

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

    def build(self) -> Wiring:
        size = self.rows * self.cols
        timing = self.dynamics.attractor_timing(size, one_at_a_time=False)
        defaultclock.dt = timing.step

        units = NeuronGroup(size, declared("x a response attention echo") + LESIONS, name="units")
        is_last = np.arange(size) % self.cols >= self.cols - self.rows
        units.alive, units.attention = 1, np.where(is_last, 1, self.focus)
        add_noise(units)
        only_while("clamped", units.run_regularly("a = alive * int(x + jitter > 0.5)"))
        recall = units.run_regularly("a = alive * int(echo + jitter > 0.5)\nresponse = a")

        model = declared("a wins pace overlap extent fits fitting unused earlier_free net rivals")
        model += shared("inhibition")
        assemblies = NeuronGroup(self.assemblies, model, name="assemblies")
        assemblies.inhibition = 1
        only_while("learning", assemblies.run_regularly(COMPARE))
        only_while("free", assemblies.run_regularly(MATCH))
        sums = add_rivalry(assemblies, 1, "inhibitory", TAKING_TURNS).summed_updaters
        for name, runner in sums.items():
            only_while("free" if name == "rivals_post" else "learning", runner)
        only_while("learning", assemblies.run_regularly(JOIN))
        only_while("free", assemblies.run_regularly("a = int(net > 0 and inhibition * rivals < 1)"))

        up, down = Transmission(TEMPLATE), Transmission(ECHO, only_while="free")
        ascending = self.ascending.synapses(units, assemblies, up, "ascending")
        descending = self.descending.synapses(assemblies, units, down, "descending")
        if self.ascending.every is None:  # the templates then stay as they are while a cue settles
            only_while("clamped", ascending.summed_updaters["extent_post"])

        in_order(units, ascending, assemblies, descending, only_while("free", recall))
        return Wiring(
            [units, assemblies, ascending, descending],
            stimulus=units.x,
            responses={"units": units.response},
            learned=[assemblies.wins],
            settling=units.a,
            training=timing.training,
            testing=timing.testing,
            axes={"ascending": ("assemblies", "pixel"), "descending": ("pixel", "assemblies")},
        )
