"""Continuous-time units whose competition comes from inhibitory interneurons."""

import math
from collections.abc import Mapping

import numpy as np
from brian2 import NeuronGroup, ms
from pydantic import Field

from perceptlab.circuits.dynamics.cell import OWN
from perceptlab.circuits.dynamics.continuous import (
    SWITCHES,
    Continuous,
    add_clearing,
    interneuron_name,
)
from perceptlab.circuits.dynamics.contract import Assembly, Names, Timing, bias_of, inhibitory_name
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parameters import Constants
from perceptlab.circuits.parts import Transmission, connect_blocks, declared, shared
from perceptlab.circuits.pasting.brian_code import equations_in, equations_text, renamed
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.timing import STOPWATCH_VARIABLES

CLUSTER_STEP, ATTRACTOR_STEP = 1 * ms, 5 * ms
SLOW = 10 * ms  # between the sums over learned weights, whose inputs change slowly

# All units of a cluster divide by the same total input, so the division picks no winner.
CLUSTER_CELL = """
    match = gain * drive / (half_input + total) * (1 + clip({bias}, 0, 1)) : 1
    excitation = match + teaching * showing * teacher + self_excitation * r : 1
    current = alive * (excitation - inhibition * competition * gi + jitter) : 1
    miss = teacher - drive / (total + 1e-9) : 1
"""
CLUSTER_INTERNEURON = "dr/dt = (pooled + reset_drive * resetting - r) / tau_inhibition : 1"
CLUSTER = {"half_input": 2.0, "teaching": 3.0, "reset_drive": 4.0, "tau_inhibition": 2 * ms}
CLUSTER |= {"tau": 10.0, "ceiling": math.inf, "least_active": 0.02, "active_range": 0.2}

# Dividing by theta scales the recurrence with the size of the concept.
ATTRACTOR_CELL = """
    support = free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    excitation = cue_drive * showing * x + support : 1
    current = alive * steepness * (excitation - inhibition * gi - 1 + jitter) : 1
    ds/dt = (r - s) / tau_synapse : 1
"""
ATTRACTOR_INTERNEURON = """
    excess = clip(free * pooling * pooled / clip(theta, 1e-9, inf) - tolerated, 0, strongest) : 1
    dr/dt = (excess + reset_drive * resetting - r) / tau_inhibition : 1
"""
ATTRACTOR = {"cue_drive": 3.0, "steepness": 5.0, "tau_synapse": 50 * ms, "tau_inhibition": 10 * ms}
ATTRACTOR |= {"pooling": 0.2, "tolerated": 0.3, "strongest": 0.5, "reset_drive": 10.0}
ATTRACTOR |= {"tau": 20.0, "ceiling": 1.0, "least_active": 0.1, "active_range": 0.8}

READ = "a = clip((r - least_active) / active_range, 0, 1)\nresponse += counting * a * dt"
POOLING = Transmission("pooled_post = r_pre : 1 (summed)")
INHIBITING = Transmission("gi_post = r_pre : 1 (summed)")


class Rate(Continuous):
    """Continuous-time firing rates, with inhibitory interneurons.

    A unit's rate `r` follows its rectified input. Each cluster has one interneuron, and nothing
    else picks its winner. The time step is 1 ms, and 5 ms in the attractor.

    Parameters
    ----------
    gain, self_excitation, competition
        In clusters, the strengths of feed-forward input, of a unit's input to itself and of
        inhibition. They have no unit.
    recurrent_gain
        In the attractor, the strength of recurrence.

    Attributes
    ----------
    neuron
        The equation of `r`, which reads the total input as `current`. A subclass may replace it.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual
    >>> circuit = Perceptual().under(dynamics=Rate(competition=3))
    """

    builds_from_parameters = True
    level = "rate"
    usual_signals = ("rates",)
    active_above = 0.2
    neuron = "dr/dt = (clip(current, 0, ceiling) - r) / (tau * ms) : 1"

    gain: float = Field(default=2, ge=0, description="clusters: strength of feed-forward input")
    self_excitation: float = Field(
        default=2.5, ge=0, description="clusters: a unit's input to itself"
    )
    competition: float = Field(default=2.5, ge=0, description="clusters: strength of inhibition")
    recurrent_gain: float = Field(
        default=1.5, ge=0, description="attractor: strength of recurrence"
    )

    def cluster_timing(self) -> Timing:
        return self._cluster_timing(CLUSTER_STEP, "showing")

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        return self._attractor_timing(ATTRACTOR_STEP, one_at_a_time)

    def retina(self, size: int, name: str = "retina") -> NeuronGroup:
        retina = NeuronGroup(size, declared("x a") + shared("showing"), name=name)
        retina.run_regularly("a = showing * x", name=f"{name}_see")
        return retina

    @property
    def _of_cell(self) -> set[str]:
        return {name for name in equations_in(self.neuron).identifiers if self.has(name)}

    def _inhibited(
        self, name: str, clusters: int, size: int, model: str, interneuron: str, names: Names
    ) -> NeuronGroup:
        """Cells with an interneuron per cluster."""
        self._keep_apart(Rate.model_fields)
        model += declared("a response gi") + LESIONS + SWITCHES
        taken = {*equations_in(model).names, *names, *STOPWATCH_VARIABLES, "theta", "eta"}
        own_names = {own: own + OWN for own in equations_in(self.neuron).names & taken}
        aliases = {own: own + OWN for own in self._of_cell & taken}
        constants = Constants(names, Constants(self, known_as=aliases))
        model = renamed(equations_text(self.neuron), own_names | aliases) + model
        cells = self._cells(name, clusters * size, model, constants)
        role_of(cells).own_names = own_names
        cells.run_regularly(READ, when="after_groups", name=f"{name}_read")
        interneuron += declared("pooled") + shared("free resetting theta")
        pool = self._cells(interneuron_name(name), clusters, interneuron, names)
        up = POOLING.synapses(cells, pool, f"to_{pool.name}")
        down = INHIBITING.synapses(pool, cells, inhibitory_name(name))
        cells.contained_objects.extend([pool, *(connect_blocks(s, clusters) for s in (up, down))])
        return cells

    def _competing(
        self, name: str, clusters: int, size: int, bias: str, model: str, names: Names
    ) -> NeuronGroup:
        model = CLUSTER_CELL.format(bias=bias) + declared("drive total teacher cluster") + model
        names = Constants(CLUSTER, names)
        cells = self._inhibited(name, clusters, size, model, CLUSTER_INTERNEURON, names)
        cells.cluster = np.arange(clusters * size) // size
        add_clearing(cells, "r")
        return cells

    def layer(
        self,
        name: str,
        clusters: int,
        size: int,
        contexts: Mapping[str, str] | None = None,
        model: str = "",
        namespace: Names | None = None,
        needs: set[str] | None = None,
    ) -> NeuronGroup:
        model += declared(" ".join(contexts or ()))
        units = self._competing(name, clusters, size, bias_of(contexts), model, namespace or {})
        add_noise(units)
        return units

    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        return self._competing(name, 1, size, "0", model, {})

    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        model = ATTRACTOR_CELL + declared("x recurrence") + shared("theta")
        units = self._inhibited(name, 1, size, model, ATTRACTOR_INTERNEURON, ATTRACTOR)
        add_noise(units)
        add_clearing(units, "r s")
        return Assembly([units], units, units.x, units.a)

    def driving(self) -> Transmission:
        sums = "drive_post = w * a_pre : 1 (summed)\ntotal_post = a_pre : 1 (summed)"
        return Transmission(sums, every=SLOW)

    def biasing(self, context: str) -> Transmission:
        return Transmission(f"{context}_post = w * a_pre : 1 (summed)", every=SLOW)

    def recurring(self) -> Transmission:
        sums = "recurrence_post = w * s_pre : 1 (summed)"
        return Transmission(sums, only_while="free", every=SLOW)
