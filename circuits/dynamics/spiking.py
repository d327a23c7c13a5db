"""A Poisson retina, integrate-and-fire cells, and interneurons that alone inhibit."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from brian2 import Hz, NeuronGroup, ms
from pydantic import Field

from perceptlab.circuits.dynamics.continuous import (
    EXCITATORY,
    SWITCHES,
    Continuous,
    add_clearing,
    interneuron_name,
)
from perceptlab.circuits.dynamics.contract import Assembly, Names, Timing, bias_of
from perceptlab.circuits.dynamics.discrete import LESIONS, add_noise, inhibitory_name
from perceptlab.circuits.parameters import Constants
from perceptlab.circuits.parts import Transmission, connect_blocks, declared, shared

STEP = 1 * ms
# `recent` is a running estimate of the rate, in Hz. It gives the activity that rules see.
RECENT = "drecent/dt = -recent / tau_recent : 1\n"
SPIKED = "recent += 1 / (tau_recent * Hz)"
READ = "a = clip((recent * Hz - least_active) / active_range, 0, 1)"

RETINA = "rate = dark_rate + (ink_rate - dark_rate) * showing * x : Hz\n"
FOR_CLUSTERS = {
    "dark_rate": 1 * Hz,
    "ink_rate": 200 * Hz,
    "least_active": 30 * Hz,
    "active_range": 70 * Hz,
}
FOR_ATTRACTOR = {
    "dark_rate": 2 * Hz,
    "ink_rate": 300 * Hz,
    "least_active": 45 * Hz,
    "active_range": 105 * Hz,
}
RETINAL_RELEASE, CLUSTER_OPENING, ATTRACTOR_OPENING = 0.2, 0.5, 0.7  # by one spike

# `s` is the share of a cell's synaptic channels that are open; it saturates. All units of a
# cluster divide by the same total input, so the division picks no winner. Context and
# self-excitation multiply the input, so they cannot make a blank field fire.
CLUSTER_CELL = """
    boost = 1 + clip(2 * ({bias}), 0, most_bias) + self_excitation * s : 1
    match = gain * drive / (1 + total) * boost : 1
    excitation = resting_drive + match + teaching * showing * teacher : 1
    chance = background * sqrt(12 * ms / dt) * (rand() - 0.5) : 1 (constant over dt)
    current = excitation - inhibition * competition * gi * (v - v_inhibition) + chance + jitter : 1
    miss = teacher - drive / (total + 1e-9) : 1
    ddrive/dt = -drive / tau_input : 1
    dtotal/dt = -total / tau_input : 1
"""
CLUSTER_INTERNEURON = "dv/dt = (reset_drive * resetting - v) / tau_interneuron : 1"
CLUSTER = {"resting_drive": 0.4, "teaching": 7.0, "most_bias": 0.5, "reset_drive": 3.0}
CLUSTER |= {"tau_synapse": 50 * ms, "tau_inhibition": 16 * ms}
CLUSTER |= {"least_active": 8 * Hz, "active_range": 12 * Hz}
TAU_RETINAL_INPUT, TAU_OUTPUT_INPUT = 25 * ms, 50 * ms
FULL_OUTPUT = 20 * Hz  # at which an output's response is 1

# Dividing by theta scales recurrence and inhibition with the size of the concept.
ATTRACTOR_CELL = """
    support = free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    current = drive + support - inhibition * restraint * gi * (v - v_inhibition) + jitter : 1
    ddrive/dt = -drive / tau_input : 1
    drecurrence/dt = -recurrence / tau_synapse : 1
"""
ATTRACTOR_INTERNEURON = """
    excitation = free * pooling * ge / clip(theta, 1e-9, inf) + reset_drive * resetting : 1
    dv/dt = (excitability * excitation - v) / tau_interneuron : 1 (unless refractory)
    dge/dt = -ge / tau_input : 1
    excitability : 1
"""
ATTRACTOR = {"restraint": 2.0, "pooling": 2.4, "reset_drive": 8.0}
ATTRACTOR |= {"tau_input": 10 * ms, "tau_synapse": 150 * ms, "tau_inhibition": 10 * ms}
ATTRACTOR |= {"least_active": 6 * Hz, "active_range": 16 * Hz}
ATTRACTOR_INTERNEURONS = 16

EVERY_CELL = """
    release = {opening} * (1 - s) : 1
    ds/dt = -s / tau_synapse : 1
    dgi/dt = -gi / tau_inhibition : 1
"""
COMMON = {"tau_recent": 50 * ms, "tau_interneuron": 10 * ms, "v_inhibition": -0.3}


class Spiking(Continuous):
    """Leaky integrate-and-fire cells, a Poisson retina and inhibitory interneurons."""

    level = "spiking"
    has_spikes = True
    usual_signals = ("spikes",)
    active_above = 10  # Hz
    runaway_above = 80
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "perceptual": EXCITATORY | {"initial_low": 0.5}
    }
    neuron = "dv/dt = (current - v) / (20 * ms) : 1 (unless refractory)"
    threshold: ClassVar[str] = "v > 1"
    reset: ClassVar[str] = "v = 0"
    refractory: ClassVar[str] = "2 * ms"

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

    def test_repeats(self, circuit: str) -> int:
        return 3 if circuit == "perceptual" else 1

    def cluster_timing(self) -> Timing:
        """Inhibition outlasts the gap, so that input has built up before any cell may fire."""
        return self._cluster_timing(STEP, "showing resetting")

    def attractor_timing(self, size: int, one_at_a_time: bool) -> Timing:
        return self._attractor_timing(STEP, one_at_a_time)

    def retina(self, size: int, name: str = "retina", rates: Names = FOR_CLUSTERS) -> NeuronGroup:
        model = (
            f"{RETINA}{RECENT}release = {RETINAL_RELEASE} : 1" + declared("x a") + shared("showing")
        )
        how = {"threshold": "rand() < rate * dt", "reset": SPIKED, "namespace": {**COMMON, **rates}}
        retina = NeuronGroup(size, model, "euler", name=name, **how)
        retina.run_regularly(READ, when="after_groups", name=f"{name}_read")
        return retina

    def _principal(
        self, name: str, size: int, model: str, counted: str, names: Names
    ) -> NeuronGroup:
        model = "\n".join([inspect.cleandoc(self.neuron), model, RECENT])
        cells = self._cells(
            name,
            size,
            model + declared("a response") + LESIONS + SWITCHES,
            Constants(names, COMMON),
            threshold=f"({self.threshold}) and alive > 0",
            reset="\n".join([inspect.cleandoc(self.reset), SPIKED, "s += release", counted]),
            refractory=self.refractory,
        )
        cells.run_regularly(READ, when="after_groups", name=f"{name}_read")
        return cells

    def _competing(
        self, name: str, clusters: int, size: int, model: str, counted: str, names: Names
    ) -> NeuronGroup:
        """A spike silences its cluster; as that fades, the best-driven cell escapes first."""
        names = Constants(names, CLUSTER, COMMON)
        model += EVERY_CELL.format(opening=CLUSTER_OPENING) + declared("teacher cluster")
        cells = self._principal(name, clusters * size, model, counted, names)
        cells.cluster = np.arange(clusters * size) // size
        interneuron, firing = (
            CLUSTER_INTERNEURON + shared("resetting"),
            {"threshold": "v > 1", "reset": "v = 0"},
        )
        pool = self._cells(interneuron_name(name), clusters, interneuron, names, **firing)
        up = Transmission(on_pre="v_post += 1.5").synapses(cells, pool, f"to_{pool.name}")
        down = Transmission(on_pre="gi_post = 1").synapses(pool, cells, inhibitory_name(name))
        cells.contained_objects.extend([pool, *(connect_blocks(s, clusters) for s in (up, down))])
        return cells

    def layer(
        self,
        name: str,
        clusters: int,
        size: int,
        contexts: Mapping[str, str] | None = None,
        model: str = "",
        namespace: Names | None = None,
    ) -> NeuronGroup:
        model += CLUSTER_CELL.format(bias=bias_of(contexts))
        model += "".join(f"d{each}/dt = -{each} / tau_synapse : 1\n" for each in contexts or ())
        names = Constants({"tau_input": TAU_RETINAL_INPUT}, namespace or {})
        units = self._competing(name, clusters, size, model, "response += counting / Hz", names)
        add_noise(units)
        add_clearing(units, " ".join(["recent s drive total", *(contexts or ())]))
        return units

    def outputs(self, size: int, name: str = "outputs", model: str = "") -> NeuronGroup:
        counted = "response = clip(response + counting / full_output, 0, 1)"
        names = {"tau_input": TAU_OUTPUT_INPUT, "full_output": FULL_OUTPUT}
        cells = self._competing(name, 1, size, model + CLUSTER_CELL.format(bias=0), counted, names)
        add_clearing(cells, "recent s drive total")
        return cells

    def assembly(self, size: int, one_at_a_time: bool = False, name: str = "units") -> Assembly:
        retina = self.retina(size, "retina" if name == "units" else f"{name}_retina", FOR_ATTRACTOR)
        model = ATTRACTOR_CELL + EVERY_CELL.format(opening=ATTRACTOR_OPENING) + shared("theta")
        units = self._principal(name, size, model, "response += counting / Hz", ATTRACTOR)
        add_noise(units)
        add_clearing(units, "recent s")
        pool = self._cells(
            interneuron_name(name),
            ATTRACTOR_INTERNEURONS,
            ATTRACTOR_INTERNEURON + shared("free resetting theta"),
            ATTRACTOR | COMMON,
            threshold="v > 1",
            reset="v = 0",
            refractory=2 * ms,
        )
        pool.excitability = np.linspace(0.8, 1.2, len(pool))
        cue = Transmission(on_pre="drive_post += 1").synapses(
            retina, units, f"{name}_input".removeprefix("units_")
        )
        up = Transmission(on_pre="ge_post += 1").synapses(units, pool, f"to_{pool.name}")
        down = Transmission(on_pre="gi_post += 1.0 / N_pre").synapses(
            pool, units, inhibitory_name(name)
        )
        units.contained_objects.extend([pool, connect_blocks(up, 1), connect_blocks(down, 1)])
        return Assembly([retina, units, connect_blocks(cue, size)], units, retina.x, units.recent)

    def driving(self) -> Transmission:
        return Transmission(on_pre="drive_post += w * release_pre\ntotal_post += release_pre")

    def biasing(self, context: str) -> Transmission:
        return Transmission(on_pre=f"{context}_post += w * release_pre")

    def recurring(self) -> Transmission:
        return Transmission(on_pre="recurrence_post += w * release_pre", only_while="free")
