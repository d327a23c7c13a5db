"""What rate and spiking dynamics share: the course of a trial, and their presets."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from brian2 import NeuronGroup, Quantity, ms

from perceptlab.circuits.dynamics.contract import Dynamics, Timing
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import only_while, shared
from perceptlab.circuits.wiring import Period

GAP = 50 * ms  # between two stimuli, in which the interneurons reset the circuit
ONSET, SETTLING, LESSON, ANSWER = 50 * ms, 50 * ms, 100 * ms, 300 * ms  # of clusters
SAMPLE, SAMPLE_LESSON, CUE, FRAME = 100 * ms, 50 * ms, 300 * ms, 500 * ms  # of the attractor
# `counting` is one over the length of the response window while that lasts.
SWITCHES = shared("showing resetting free") + "counting : Hz (shared)\n"

NEVER_NEGATIVE = {"horizontal.low": 0, "horizontal.high": 1, "output.low": 0, "output.high": 1}
EXCITATORY = {"blank_wins": False, "feedforward.loser_rate": 0.003, **NEVER_NEGATIVE}


def _window(length: Quantity, on: str, filmed: bool = False) -> Period:
    return Period(length, on, {"counting": 1 / length}, filmed=filmed)


def add_clearing(cells: NeuronGroup, traces: str) -> None:
    """Starts a trial. It also zeroes traces that have died out: subnormal numbers are slow."""
    lines = ["response = 0", *(f"{name} *= int({name} > 1e-30)" for name in traces.split())]
    only_while("starting", cells.run_regularly("\n".join(lines), name=f"{cells.name}_clear"))


def interneuron_name(layer: str) -> str:
    usual = {"units": "interneurons", "outputs": "output_interneuron"}
    return usual.get(layer, f"{layer}_interneurons")


class Continuous(Dynamics):
    """`neuron` holds the equations of a principal cell, which is driven by `current`."""

    neuron: ClassVar[str]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"perceptual": EXCITATORY}

    def _keep_apart(self, ours: Collection[str]) -> None:
        """Refuse a cell that reads a parameter of `ours`, since one value would serve both."""
        twice = self._of_cell.intersection(ours)
        if twice:
            raise CircuitError(
                f"The cell {self.kind()} reads `{min(twice)}`, which is also a parameter of the "
                "circuit around it. Give the cell's parameter another name."
            )

    def _cluster_timing(self, step: Quantity, onset: str) -> Timing:
        lead = Period(GAP, "resetting"), Period(ONSET, onset), Period(SETTLING, "showing")
        training, testing = _window(LESSON, "showing learning"), _window(ANSWER, "showing")
        return Timing(step, (*lead, training), (*lead, testing))

    def _attractor_timing(self, step: Quantity, one_at_a_time: bool) -> Timing:
        """Recurrence is off (not `free`) in learning, which stands for the paper's clamp."""
        if one_at_a_time:
            raise CircuitError("In continuous time all neurons update together. Leave `updating`.")
        lead = Period(GAP, "resetting"), Period(SAMPLE, "showing")
        cue = Period(GAP, "free"), Period(CUE, "showing free", filmed=True)
        held = *[Period(FRAME, "free", filmed=True)] * 3, _window(FRAME, "free", filmed=True)
        return Timing(step, (*lead, _window(SAMPLE_LESSON, "showing learning")), cue + held)
