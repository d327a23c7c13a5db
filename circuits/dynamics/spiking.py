"""Spiking circuits: clusters and assemblies, in which only interneurons inhibit."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from brian2 import Hz, NeuronGroup, ms
from pydantic import Field

from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.cell import Cell
from perceptlab.circuits.dynamics.continuous import EXCITATORY, add_clearing, interneuron_name
from perceptlab.circuits.dynamics.contract import Assembly, Names, Timing, bias_of, inhibitory_name
from perceptlab.circuits.dynamics.poisson import FOR_ATTRACTOR, FOR_CLUSTERS, poisson_retina
from perceptlab.circuits.dynamics.principal import COMMON, PrincipalCells
from perceptlab.circuits.lesions import add_noise
from perceptlab.circuits.parameters import Constants
from perceptlab.circuits.parts import Transmission, connect_blocks, declared, shared
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.roles import role_of

# All units of a cluster divide by the same total input, so the division picks no winner. Context
# and self-excitation multiply the input, so they cannot make a blank field fire.
CLUSTER_CELL = """
    boost = 1 + clip(2 * ({bias}), 0, most_bias) + self_excitation * s : 1
    match = gain * drive / (1 + total) * boost : 1
    excitation = resting_drive + match + teaching * showing * teacher : 1
    restraint = inhibition * competition * gi * shunt : 1
    chance = background * sqrt(12 * ms / dt) * (rand() - 0.5) : 1 (constant over dt)
    miss = teacher - drive / (total + 1e-9) : 1
    ddrive/dt = -drive / tau_input : 1
    dtotal/dt = -total / tau_input : 1
"""
CLUSTER_INTERNEURON = "dv/dt = (reset_drive * resetting - v) / tau_interneuron : 1"
CLUSTER = {"resting_drive": 0.4, "teaching": 7.0, "most_bias": 0.5, "reset_drive": 3.0}
CLUSTER |= {"tau_synapse": 50 * ms, "tau_inhibition": 16 * ms, "opening": 0.5}
CLUSTER |= {"least_active": 8 * Hz, "active_range": 12 * Hz}
TAU_RETINAL_INPUT, TAU_OUTPUT_INPUT = 25 * ms, 50 * ms
FULL_OUTPUT = 20 * Hz  # at which an output's response is 1

# Dividing by theta scales recurrence and inhibition with the size of the concept.
ATTRACTOR_CELL = """
    excitation = drive + free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    restraint = inhibition * pool_gain * gi * shunt : 1
    chance = 0 : 1
    ddrive/dt = -drive / tau_input : 1
    drecurrence/dt = -recurrence / tau_synapse : 1
    theta : 1 (shared)
"""
ATTRACTOR_INTERNEURON = """
    excitation = free * pooling * ge / clip(theta, 1e-9, inf) + reset_drive * resetting : 1
    dv/dt = (excitability * excitation - v) / tau_interneuron : 1 (unless refractory)
    dge/dt = -ge / tau_input : 1
    excitability : 1
"""
ATTRACTOR = {"pool_gain": 2.0, "pooling": 2.4, "reset_drive": 8.0, "opening": 0.7}
ATTRACTOR |= {"tau_input": 10 * ms, "tau_synapse": 150 * ms, "tau_inhibition": 10 * ms}
ATTRACTOR |= {"least_active": 6 * Hz, "active_range": 16 * Hz}
ATTRACTOR_INTERNEURONS = 16
FIRING = {"threshold": "v > 1", "reset": "v = 0"}  # of interneurons
COUNT = "response += counting / Hz"  # at each spike, so that the response is a rate in Hz


class Inputs(NamedTuple):
    """The equations of a principal cell's inputs, and the traces that a new trial clears."""

    model: str
    traces: str


class Spiking(PrincipalCells):
    """Leaky integrate-and-fire cells, a Poisson retina and inhibitory interneurons.

    To put in another cell, subclass it and copy the arguments of your `NeuronGroup`.

    Parameters
    ----------
    gain, self_excitation, competition
        In clusters, the strengths of feed-forward input, of a cell's input to itself and of
        inhibition. An input of 1 just makes a cell fire.
    background
        In clusters, the strength of each cell's own noise, which breaks ties.
    recurrent_gain
        In the attractor, the strength of recurrence.
    inhibitory, inhibitory_synapses
        A rule for the interneurons' synapses, which are otherwise fixed, and their `Connections`.
    threshold_step, threshold_recovery
        An adaptive threshold: its rise per spike, as a share of its distance from rest, and its
        time constant in ms.
    cell_spread
        For constants of the `namespace`, the relative spread of their log-normal variation across
        cells.
    cell_values
        Other values for `dt` and those constants, as text. They can also be given by name, as in
        `Adex(b=0.1 * nA)`.

    Attributes
    ----------
    neuron, threshold, reset, refractory, namespace, method, dt
        As in Brian2's `NeuronGroup`, where `neuron` is called `model`.
    initial
        First values of the cell's variables, as quantities or expressions.
    voltage
        The name of its membrane potential.
    input
        The name of the current that it takes, which `neuron` declares with its unit. The circuit
        measures the cell and scales its drive to it. Without one, the equations read `current`, and
        should fire from about 1.

    Examples
    --------
    >>> from brian2 import ms, mV
    >>> class Leaky(Spiking):
    ...     neuron = '''
    ...         dv/dt = (-70 * mV - v + drive) / (10 * ms) : volt
    ...         drive : volt
    ...     '''
    ...     threshold, reset = "v > -50 * mV", "v = -70 * mV"
    ...     initial = {"v": -70 * mV}
    ...     input = "drive"
    """

    builds_from_parameters = True
    level = "spiking"
    has_spikes = True
    usual_signals = ("spikes",)
    active_above = 10  # Hz
    runaway_above = 80
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "perceptual": EXCITATORY | {"initial_low": 0.5}
    }
    _in_clusters: ClassVar[Inputs] = Inputs(CLUSTER_CELL, "recent s drive total")
    _in_assembly: ClassVar[Inputs] = Inputs(ATTRACTOR_CELL, "recent s")
    _cue: ClassVar[str] = "drive_post += 1"  # what a pixel's spike does to its cell of an assembly

    gain: float = Field(default=6, ge=0, description="clusters: strength of feed-forward input")
    self_excitation: float = Field(
        default=0.6, ge=0, description="clusters: a cell's input to itself"
    )
    competition: float = Field(default=9, ge=0, description="clusters: strength of inhibition")
    background: float = Field(
        default=0.76, ge=0, description="clusters: private noise, which breaks ties"
    )
    recurrent_gain: float = Field(
        default=1.8, ge=0, description="attractor: strength of recurrence"
    )
    inhibitory: Rule | None = Field(
        default=None, description="a rule for the interneurons' synapses"
    )
    inhibitory_synapses: Connections = Connections()

    @property
    def cell(self) -> Cell:
        """The principal cell's equations and constants, with the values that were given."""
        self._keep_apart(Spiking.model_fields)
        return super().cell

    def cluster_timing(self) -> Timing:
        """Inhibition outlasts the gap, so that input has built up before any cell may fire."""
        return self._cluster_timing(self.cell.dt, "showing resetting")

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        return self._attractor_timing(self.cell.dt, one_at_a_time)

    def retina(self, size: int, name: str = "retina", rates: Names = FOR_CLUSTERS) -> NeuronGroup:
        return poisson_retina(size, name, rates)

    @property
    def _unit(self) -> Names:
        return {"g_leak": 1.0}

    def _needs(self, asked: set[str] | None) -> set[str]:
        return {*(asked or ()), *(["conductances"] if self.inhibitory_synapses.receptors else [])}

    def _join(self, cells: NeuronGroup, pool: NeuronGroup, blocks: int, up: str, down: str) -> None:
        """Give cells a `pool` of interneurons. `up` and `down` are what a spike does each way."""
        exciting = Transmission(on_pre=up, namespace=self._unit)
        to_pool = connect_blocks(exciting.synapses(cells, pool, f"to_{pool.name}"), blocks)
        usual = Transmission(on_pre=down, namespace=self._unit, is_inhibitory=True)
        name, connections = inhibitory_name(cells.name), self.inhibitory_synapses
        if self.inhibitory:
            to_cells = self.inhibitory.synapses(
                pool, cells, usual, name, blocks=blocks, connections=connections
            )
            role_of(to_cells).learned["w"] = 0.0 if self.inhibitory.gives_first_weights else 1.0
        else:
            fixed = connections.for_equations | self._unit | {"w": 1.0}
            acts = connections.transmission(usual, name, is_inhibitory=True)
            to_cells = connections.connect(
                acts.synapses(pool, cells, name, namespace=fixed), blocks
            )
        cells.contained_objects.extend([pool, to_pool, to_cells])

    def _inhibit_clusters(self, cells: NeuronGroup, clusters: int, names: Names) -> None:
        """A spike silences its cluster; as that fades, the best-driven cell escapes first."""
        model = CLUSTER_INTERNEURON + "\nreleased = 1 : 1" + shared("resetting")
        pool = self._cells(interneuron_name(cells.name), clusters, model, names, **FIRING)
        self._join(cells, pool, clusters, "v_post += 1.5", "gi_post = w")

    def _inhibit_assembly(self, cells: NeuronGroup) -> None:
        model = ATTRACTOR_INTERNEURON + "released = 1.0 / N : 1" + shared("free resetting theta")
        name, names = interneuron_name(cells.name), Constants(ATTRACTOR, COMMON)
        pool = self._cells(name, ATTRACTOR_INTERNEURONS, model, names, refractory=2 * ms, **FIRING)
        pool.excitability = np.linspace(0.8, 1.2, len(pool))
        self._join(cells, pool, 1, "ge_post += 1", "gi_post += w / N_pre")

    def _competing(
        self,
        name: str,
        clusters: int,
        size: int,
        model: str,
        counted: str,
        names: Names,
        needs: set[str] | None,
    ) -> NeuronGroup:
        names, model = Constants(names, CLUSTER, COMMON), model + declared("teacher cluster")
        cells = self._principal(name, clusters * size, model, counted, names, self._needs(needs))
        cells.cluster = np.arange(clusters * size) // size
        self._inhibit_clusters(cells, clusters, names)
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
        model += self._in_clusters.model.format(bias=bias_of(contexts))
        for context in contexts or ():
            model += f"d{context}/dt = -{context} / tau_synapse : 1\n"
        names = Constants({"tau_input": TAU_RETINAL_INPUT}, namespace or {})
        units = self._competing(name, clusters, size, model, COUNT, names, needs)
        add_noise(units)
        add_clearing(units, " ".join([self._in_clusters.traces, *(contexts or ())]))
        return units

    def outputs(
        self, size: int, name: str = "outputs", model: str = "", needs: set[str] | None = None
    ) -> NeuronGroup:
        counted = "response = clip(response + counting / full_output, 0, 1)"
        names = {"tau_input": TAU_OUTPUT_INPUT, "full_output": FULL_OUTPUT}
        model += self._in_clusters.model.format(bias="0")
        cells = self._competing(name, 1, size, model, counted, names, needs)
        add_clearing(cells, self._in_clusters.traces)
        return cells

    def assembly(
        self,
        size: int,
        one_at_a_time: bool = False,
        name: str = "units",
        needs: set[str] | None = None,
    ) -> Assembly:
        retina = self.retina(size, "retina" if name == "units" else f"{name}_retina", FOR_ATTRACTOR)
        model, traces = self._in_assembly
        units = self._principal(name, size, model, COUNT, ATTRACTOR, self._needs(needs))
        add_noise(units)
        add_clearing(units, traces)
        self._inhibit_assembly(units)
        cueing = Transmission(on_pre=self._cue, namespace=self._unit)
        cue = cueing.synapses(retina, units, f"{name}_input".removeprefix("units_"))
        return Assembly([retina, units, connect_blocks(cue, size)], units, retina.x, units.recent)

    def driving(self) -> Transmission:
        on_pre = "drive_post += w * released_pre\ntotal_post += released_pre"
        return Transmission(on_pre=on_pre, namespace=self._unit)

    def biasing(self, context: str) -> Transmission:
        return Transmission(on_pre=f"{context}_post += w * released_pre", namespace=self._unit)

    def recurring(self) -> Transmission:
        on_pre = "recurrence_post += w * released_pre"
        return Transmission(on_pre=on_pre, only_while="free", namespace=self._unit)
