"""A Poisson retina, integrate-and-fire cells, and interneurons that alone inhibit."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from perceptlab.circuits.blueprint import Blueprint, Population, Projection, Step, variables
from perceptlab.circuits.dynamics.continuous import EXCITATORY, Continuous, clearing
from perceptlab.circuits.dynamics.discrete import JITTER

DT_MS = 1.0
ATTRACTOR_INTERNEURONS = 16
RECENT = "drecent/dt = -recent / (50 * ms) : 1"  # a running estimate of the rate, in Hz
SPIKED = "recent += 20"

# `s` is the share of a cell's synaptic channels that are open; it saturates. All units of a
# cluster divide by the same total input, so the division picks no winner. Context and
# self-excitation multiply the input, so they cannot make a blank field fire.
CLUSTER_CELL = """
    boost = 1 + clip(2 * eta * context, 0, 0.5) + self_excitation * s : 1
    excitation = 0.4 + gain * drive / (1 + total) * boost + 7 * showing * teacher : 1
    miss = teacher - drive / (total + 1e-9) : 1
    current = excitation - inhibition * competition * gi * (v + 0.3) + chance + jitter : 1
    ddrive/dt = -drive / ({input_ms} * ms) : 1
    dtotal/dt = -total / ({input_ms} * ms) : 1
    dcontext/dt = -context / (50 * ms) : 1
    ds/dt = -s / (50 * ms) : 1
    dgi/dt = -gi / (16 * ms) : 1
"""
CLUSTER_INTERNEURON = "dv/dt = (3 * resetting - v) / (10 * ms) : 1"
# Dividing by theta scales recurrence and inhibition with the size of the concept.
ATTRACTOR_CELL = """
    support = free * recurrent_gain * recurrence / clip(theta, 1e-9, inf) : 1
    current = drive + support - inhibition * 2 * gi * (v + 0.3) + jitter : 1
    ddrive/dt = -drive / (10 * ms) : 1
    drecurrence/dt = -recurrence / (150 * ms) : 1
    ds/dt = -s / (150 * ms) : 1
    dgi/dt = -gi / (10 * ms) : 1
"""
ATTRACTOR_INTERNEURON = """
    current = excitability * (free * 2.4 * ge / clip(theta, 1e-9, inf) + 8 * resetting) : 1
    dv/dt = (current - v) / (10 * ms) : 1 (unless refractory)
    dge/dt = -ge / (10 * ms) : 1
    excitability : 1
"""


def _on_spike(code: str, gate: str | None = None) -> tuple[Step, ...]:
    return (Step("transmit", code, kind="on_pre", gate=gate),)


def _retina(size: int, off_hz: float, on_hz: float) -> Population:
    return Population(
        "retina",
        size,
        f"{RECENT}\n{variables('x a')}",
        (Step("read", f"a = clip((recent / {on_hz} - 0.15) / 0.35, 0, 1)", 2),),
        threshold=f"rand() < ({off_hz} + {on_hz - off_hz} * showing * x) * Hz * dt",
        reset=SPIKED,
    )


def _competition(cells: str, interneurons: str, name: str, clusters: int) -> tuple[Any, ...]:
    """Each spike silences its cluster; as inhibition fades, the best-driven cell escapes first."""
    return (
        Population(interneurons, clusters, CLUSTER_INTERNEURON, threshold="v > 1", reset="v = 0"),
        Projection(f"to_{interneurons}", cells, interneurons, _on_spike("v_post += 1.5"), clusters),
        Projection(name, interneurons, cells, _on_spike("gi_post = 1"), clusters),
    )


class Spiking(Continuous):
    """Leaky integrate-and-fire cells, a Poisson retina and inhibitory interneurons."""

    level = "spiking"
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

    def _cells(
        self,
        name: str,
        size: int,
        inputs: str,
        spiked: str,
        steps: tuple[Step, ...],
        **initial: Any,
    ) -> Population:
        return Population(
            name,
            size,
            "\n".join(
                [
                    inspect.cleandoc(self.neuron),
                    inputs,
                    RECENT,
                    variables("a response alive jitter"),
                ]
            ),
            (JITTER,) * (name == "units") + steps,
            threshold=f"({self.threshold}) and alive > 0",
            reset="\n".join([inspect.cleandoc(self.reset), SPIKED, spiked]),
            refractory=self.refractory,
            initial={"alive": 1, **initial},
        )

    def _layer(self, name: str, clusters: int, units: int, input_ms: int, count: str) -> Population:
        steps = (
            Step("fluctuate", "chance = background * sqrt(12.0) * (rand() - 0.5)", -5),
            clearing("recent s drive total context", DT_MS),
            Step("read", "a = clip((recent - 8) / 12, 0, 1)", 2),
        )
        inputs = CLUSTER_CELL.format(input_ms=input_ms) + variables("chance teacher cluster")
        spiked, cluster = f"s += 0.5 * (1 - s)\n{count}", np.arange(clusters * units) // units
        return self._cells(name, clusters * units, inputs, spiked, steps, cluster=cluster)

    def clusters(self, fields: int, pixels: int, units: int, outputs: int) -> Blueprint:
        cells = self._layer("units", fields, units, 25, "response += 1000 * counting")
        blueprint = Blueprint(
            populations=(_retina(fields * pixels, 1, 200), cells),
            projections=(),
            stimulus="retina.x",
            teacher="outputs.teacher" if outputs else None,
            readouts=("units.response", "outputs.response") if outputs else ("units.response",),
            values=self._values(),
            # Inhibition outlasts the gap, so that input has built up before any cell may fire.
            **self._cluster_trials(DT_MS, onset=("resetting",)),
        ).extended(*_competition("units", "interneurons", "inhibitory", fields))
        if not outputs:
            return blueprint
        saturating = "response = clip(response + 1000 * counting / 20, 0, 1)"  # 1 from 20 Hz
        return blueprint.extended(
            self._layer("outputs", 1, outputs, 50, saturating),
            *_competition("outputs", "output_interneuron", "output_inhibitory", 1),
        )

    def assembly(self, size: int, one_at_a_time: bool) -> Blueprint:
        steps = clearing("recent s", DT_MS), Step("read", "a = clip((recent - 6) / 16, 0, 1)", 2)
        spiked = "s += 0.7 * (1 - s)\nresponse += 1000 * counting"
        interneurons = Population(
            "interneurons",
            ATTRACTOR_INTERNEURONS,
            ATTRACTOR_INTERNEURON,
            threshold="v > 1",
            reset="v = 0",
            refractory="2 * ms",
            initial={"excitability": np.linspace(0.8, 1.2, ATTRACTOR_INTERNEURONS)},
        )
        inhibit = _on_spike(f"gi_post += {1 / ATTRACTOR_INTERNEURONS}")
        return Blueprint(
            populations=(
                _retina(size, 2, 300),
                self._cells("units", size, ATTRACTOR_CELL, spiked, steps),
                interneurons,
            ),
            projections=(
                Projection("input", "retina", "units", _on_spike("drive_post += 1"), blocks=size),
                Projection("to_interneurons", "units", "interneurons", _on_spike("ge_post += 1")),
                Projection("inhibitory", "interneurons", "units", inhibit),
            ),
            stimulus="retina.x",
            readouts=("units.response",),
            state="units.recent",
            values=self._values(),
            **self._attractor_trials(DT_MS, one_at_a_time),
        )

    def transmission(self, projection: str) -> tuple[Step, ...]:
        opened = "0.5 * (1 - s_pre)"
        return {
            "feedforward": _on_spike("drive_post += 0.2 * w\ntotal_post += 0.2"),
            "horizontal": _on_spike(f"context_post += w * {opened}"),
            "output": _on_spike(f"drive_post += w * {opened}\ntotal_post += {opened}"),
            "recurrent": _on_spike("recurrence_post += w * 0.7 * (1 - s_pre)", gate="free"),
        }[projection]
