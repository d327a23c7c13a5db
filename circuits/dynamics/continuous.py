"""What rate and spiking dynamics share: the course of a trial, and their presets."""

from collections.abc import Mapping
from typing import Any, ClassVar

from perceptlab.circuits.blueprint import LEARNING, Epoch, Step
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.parameters import CircuitError

# The values that epochs switch. `counting` is one over the response window, in 1/ms.
SWITCHES = {"showing": 0.0, "resetting": 0.0, "counting": 0.0, "free": 0.0}
LEARNING_WINDOW_MS = {"perceptual": 100, "attractor": 50}  # a rule runs once, at its end
GAP_MS = 50

EXCITATORY = {
    "blank_wins": False,
    "feedforward.loser_rate": 0.003,
    "horizontal.low": 0,
    "horizontal.high": 1,
    "output.low": 0,
    "output.high": 1,
}


def clearing(traces: str, dt_ms: float) -> Step:
    """Ends the gap. It also zeroes traces that have died out: subnormal numbers are slow."""
    lines = ["response = 0", *(f"{name} *= int({name} > 1e-30)" for name in traces.split())]
    return Step("clear", "\n".join(lines), 1, gate="gap", every=round(GAP_MS / dt_ms))


class Continuous(Dynamics):
    """`neuron` holds the equations of a principal cell, which is driven by `current`."""

    neuron: ClassVar[str]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"perceptual": EXCITATORY}

    def _values(self, **defaults: float) -> dict[str, float]:
        reserved = {"inhibition": 1, "noise": 0, **SWITCHES}
        for name in reserved.keys() & self.numbers().keys():
            raise CircuitError(f"The circuit already has a parameter {name!r}. Rename yours.")
        return reserved | defaults | self.numbers()

    @staticmethod
    def _epoch(ms: int, dt_ms: float, *on: str, filmed: bool = False) -> Epoch:
        """`on` names the switches and gates that are on."""
        values = {name: float(name in on) for name in SWITCHES}
        values["counting"] /= ms
        return Epoch(round(ms / dt_ms), on, values, filmed=filmed)

    def _cluster_trials(self, dt_ms: float, onset: tuple[str, ...]) -> dict[str, Any]:
        window = LEARNING_WINDOW_MS["perceptual"]
        lead = (
            self._epoch(GAP_MS, dt_ms, "gap", "resetting"),
            self._epoch(50, dt_ms, "showing", *onset),
            self._epoch(50, dt_ms, "showing"),
        )
        return {
            "training": (*lead, self._epoch(window, dt_ms, "showing", "counting", LEARNING)),
            "testing": (*lead, self._epoch(300, dt_ms, "showing", "counting")),
            "dt_ms": dt_ms,
            "rule_every": round(window / dt_ms),
        }

    def _attractor_trials(self, dt_ms: float, one_at_a_time: bool) -> dict[str, Any]:
        """Recurrence is off (not `free`) in learning, which stands for the paper's clamp."""
        if one_at_a_time:
            raise CircuitError("In continuous time all neurons update together. Leave `updating`.")
        window = LEARNING_WINDOW_MS["attractor"]
        return {
            "training": (
                self._epoch(GAP_MS, dt_ms, "gap", "resetting"),
                self._epoch(100, dt_ms, "showing"),
                self._epoch(window, dt_ms, "showing", "counting", LEARNING),
            ),
            "testing": (
                self._epoch(GAP_MS, dt_ms, "gap", "free"),
                self._epoch(300, dt_ms, "showing", "free", filmed=True),
                *[self._epoch(500, dt_ms, "free", filmed=True)] * 3,
                self._epoch(500, dt_ms, "free", "counting", filmed=True),
            ),
            "dt_ms": dt_ms,
            "rule_every": round(window / dt_ms),
        }
