"""What the benchmarks against people share: their circuits, and pictures of binary features."""

from collections.abc import Mapping

import numpy as np

from perceptlab.circuits import Circuit, Perceptual
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import figures
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.protocol import Protocol, Schedule
from perceptlab.stimuli import Stimulus

# The circuit's defaults are the values that were fitted to the six types.
FOR_FEATURES = Wholes(size=16, units=4, wholes=16, choice="ratio")
PAPERS_FOR_FEATURES = Perceptual(size=16, field=8, units=4)
FEATURES = (
    "Each feature is a bar, level or upright, in a quarter of the picture of its own. The people "
    "saw other pictures, whose features were not separate parts."
)
EXPECTED = "Simulated means are of the probabilities of the answers, which is less noisy."


def featured(pattern: str, size: int) -> Stimulus:
    """In each quarter, a level bar for 0 and an upright one for 1."""
    if size < 8:
        raise ProtocolError("These pictures need a size of 8 or more.")
    half, pixels = size // 2, np.zeros((size, size), bool)
    bar = np.zeros((half, half), bool)
    bar[half // 2 - 1 : half // 2 + 1, 1:-1] = True
    for place, feature in enumerate(pattern):
        top, left = place // 2 * half, place % 2 * half
        pixels[top : top + half, left : left + half] = bar.T if feature == "1" else bar
    return Stimulus(pattern, pixels)


def add_conditions(
    protocol: Protocol, schedules: Mapping[str, tuple[Schedule, str]], papers: Circuit
) -> dict[str, str]:
    """Each schedule, and then each on the paper's circuit. Returns what each control repeats."""
    for name, (schedule, description) in schedules.items():
        protocol.condition(name, schedule, description)
    controls = {f"paper-{name}": name for name in schedules}
    for control, name in controls.items():
        words = f"As {name}, on the circuit of Gerganov et al."
        protocol.condition(control, schedules[name][0], words, control=True, circuit=papers)
    protocol.show(figures.people, figures.parts, figures.wholes, figures.attention)
    protocol.show(figures.detectors)
    return controls
