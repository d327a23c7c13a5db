"""Conductance-based cells in real units, which learn from the timing of spikes alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from brian2 import NeuronGroup, ms, mV, nS, pF
from pydantic import Field

from perceptlab.circuits.dynamics.cell import Cell
from perceptlab.circuits.dynamics.continuous import NEVER_NEGATIVE, interneuron_name
from perceptlab.circuits.dynamics.contract import Names
from perceptlab.circuits.dynamics.poisson import FOR_CLUSTERS, poisson_retina
from perceptlab.circuits.dynamics.spiking import ATTRACTOR_INTERNEURONS, Inputs, Spiking
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import Transmission
from perceptlab.circuits.quantities import as_text
from perceptlab.circuits.spike_rules import SoftSTDP, SymmetricSTDP, SynapticScaling

TRACE = "dspike_trace/dt = -spike_trace / (20 * ms) : 1\n"
MARK = "spike_trace = 1"  # at a spike, and before any synapse reads it
# The magnesium block is that of Jahr and Stevens (1990).
PYRAMIDAL = """
    dv/dt = (I_leak + I_excitatory + I_inhibitory + I_noise) / C_m : volt (unless refractory)
    I_leak = g_leak * (E_leak - v) : amp
    I_excitatory = (g_ampa + g_extra + (g_nmda + g_slow) * unblocked) * (E_glutamate - v) : amp
    I_inhibitory = inhibition * g_gaba * (E_gaba - v) : amp
    I_noise = g_leak * (V_threshold - E_leak) * (chance + jitter) : amp
    unblocked = 1 / (1 + exp(-0.062 * v / mV) / 3.57) : 1 (constant over dt)
    dg_ampa/dt = -g_ampa / tau_ampa : siemens
    dg_nmda/dt = -g_nmda / tau_nmda : siemens
    dg_gaba/dt = -g_gaba / tau_gaba : siemens
    field = abs(I_excitatory) + abs(I_inhibitory) : amp
"""
INTERNEURON = """
    dv/dt = (g_leak * (E_leak - v) + I_excitatory) / C_fast : volt (unless refractory)
    I_excitatory = (g_ampa + g_reset * resetting) * (E_glutamate - v) : amp
    dg_ampa/dt = -g_ampa / tau_fast : siemens
    released = 1 : 1
    resetting : 1 (shared)
"""
CLUSTER_CELL = """
    g_slow = g_leak * (self_excitation * s + context_gain * ({bias})) : siemens
    g_extra = g_teacher * showing * teacher : siemens
    chance = background * sqrt(12 * ms / dt) * (rand() - 0.5) : 1 (constant over dt)
    miss = teacher - g_nmda / g_expected : 1
"""
# Scaling by the sum of its weights keeps a cell's input the same for small and large concepts.
ATTRACTOR_CELL = """
    g_slow = g_leak * recurrent_gain * recurrence / (strength + 1) : siemens
    g_extra = 0 * nS : siemens
    chance = 0 : 1
    drecurrence/dt = -recurrence / tau_synapse : 1
    strength : 1
"""


class Cortical(Spiking):
    """Conductance-based cells, sparse wiring with delays, and STDP with homeostasis.

    Principal cells have 200 pF and 10 nS, with AMPA, NMDA and GABA receptors. The magnesium block
    is that of Jahr and Stevens (1990). The time step is 0.5 ms. Its presets put `SoftSTDP` and
    `SymmetricSTDP` in the place of the papers' rules. `Spiking` has the other parameters.

    Parameters
    ----------
    gain, self_excitation, competition
        In clusters, the conductances of feed-forward NMDA, of the NMDA of a cell's synapse onto
        itself and of GABA, in units of the leak.
    recurrent_gain
        In the attractor, the total recurrent NMDA conductance, in units of the leak.

    Examples
    --------
    >>> from perceptlab.circuits import Attractor
    >>> Attractor().under(dynamics=Cortical()).recurrent.kind()
    'symmetric-stdp'
    """

    builds_from_parameters = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "perceptual": {
            "blank_wins": False,
            "initial_low": 0.5,
            "feedforward": SoftSTDP(),
            "feedforward_synapses.homeostasis": SynapticScaling(target=3),
            "horizontal": SymmetricSTDP(),
            "horizontal_synapses.density": 0.5,
            "horizontal_synapses.delay": 1,
            "horizontal_synapses.delay_spread": 2,
            "output": SymmetricSTDP(),
            "output_synapses.nmda": 15,
            **NEVER_NEGATIVE,
        },
        "attractor": {
            "recurrent": SymmetricSTDP(),
            "recurrent_synapses.density": 0.6,
            "recurrent_synapses.delay": 1,
            "recurrent_synapses.delay_spread": 2,
        },
    }
    neuron = PYRAMIDAL + TRACE
    threshold = "v > V_threshold"
    reset = "v = E_leak"
    refractory = 2 * ms
    namespace: ClassVar[Mapping[str, Any]] = {
        **{"C_m": 200 * pF, "g_leak": 10 * nS, "E_leak": -70 * mV, "V_threshold": -50 * mV},
        **{"E_glutamate": 0 * mV, "E_gaba": -80 * mV, "C_fast": 100 * pF, "tau_fast": 1 * ms},
        **{"tau_ampa": 5 * ms, "tau_nmda": 30 * ms, "tau_gaba": 15 * ms},
        **{"g_reset": 10 * nS, "g_teacher": 80 * nS, "g_expected": 150 * nS, "context_gain": 5.0},
    }
    method = "exponential_euler"
    dt = 0.5 * ms
    initial: ClassVar[Mapping[str, Any]] = {"v": "E_leak"}
    _in_clusters: ClassVar[Inputs] = Inputs(CLUSTER_CELL, "recent s spike_trace")
    _in_assembly: ClassVar[Inputs] = Inputs(ATTRACTOR_CELL, "recent s spike_trace")
    _cue: ClassVar[str] = "g_ampa_post += 0.8 * g_leak"
    _at_spike: ClassVar[str] = MARK

    gain: float = Field(default=2.5, ge=0, description="clusters: feed-forward NMDA conductance")
    self_excitation: float = Field(
        default=6, ge=0, description="clusters: NMDA of a cell's autapse"
    )
    competition: float = Field(default=25, ge=0, description="clusters: GABA conductance")
    recurrent_gain: float = Field(default=6, ge=0, description="attractor: total NMDA conductance")

    @property
    def _unit(self) -> Names:
        return self.constants | self.cell.namespace

    def retina(self, size: int, name: str = "retina", rates: Names = FOR_CLUSTERS) -> NeuronGroup:
        return poisson_retina(size, name, rates, TRACE, MARK)

    def _own_names(self, taken: set[str]) -> tuple[Cell, dict[str, str]]:
        return self.cell, {}  # its cell is written in the circuit's own names

    def _membrane(self, cell: Cell, needs: set[str]) -> tuple[Cell, str, str, Names]:
        if cell.input:
            raise CircuitError("A cell with an `input` of its own subclasses Spiking.")
        if self.threshold_step:
            cell = replace(cell, threshold="v > V_threshold + rise * (V_threshold - E_leak)")
        rest, threshold = as_text(cell.namespace["E_leak"]), as_text(cell.namespace["V_threshold"])
        return cell, f"depolarisation = (v - {rest}) / ({threshold} - {rest}) : 1\n", "", {}

    def _interneurons(self, cells: NeuronGroup, count: int) -> NeuronGroup:
        how = {"threshold": "v > V_threshold", "reset": "v = E_leak", "refractory": 2 * ms}
        name = interneuron_name(cells.name)
        pool = self._cells(name, count, INTERNEURON, self._unit, method=self.method, **how)
        pool.v = self.cell.namespace["E_leak"]
        return pool

    def _inhibit_clusters(self, cells: NeuronGroup, clusters: int, names: Names) -> None:
        up, down = "g_ampa_post += 12 * g_leak", "g_gaba_post += competition * g_leak * w"
        self._join(cells, self._interneurons(cells, clusters), clusters, up, down)

    def _inhibit_assembly(self, cells: NeuronGroup) -> None:
        up = "g_ampa_post += 0.04 * (0.5 + j / N_post) * g_leak"
        down = "g_gaba_post += 0.2 / N_pre * g_leak * w"
        self._join(cells, self._interneurons(cells, ATTRACTOR_INTERNEURONS), 1, up, down)

    def driving(self) -> Transmission:
        on_pre = "g_nmda_post += gain * g_leak * w * released_pre"
        return Transmission(on_pre=on_pre, namespace=self._unit)

    def recurring(self) -> Transmission:
        return super().recurring()._replace(model="strength_post = w : 1 (summed)", every=50 * ms)
