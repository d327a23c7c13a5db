"""What the benchmarks against people share: their circuits, and shapes with binary features."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from perceptlab.circuits import Array, Circuit, Perceptual
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import ProtocolError, figures
from perceptlab.protocols.design.protocol import Protocol, Schedule
from perceptlab.stimuli import Stimulus

# Each benchmark states `attend` and `sensitivity`. All else is the defaults, which serve them all.
BY_DIMENSIONS = Wholes(size=32, choice="ratio", sensitivity=2.14)
PAPERS = Perceptual(size=32, field=8, units=4)
TUNED = (
    "One set of values serves all benchmarks, apart from attend and sensitivity. It was tuned on "
    "six-types, five-four, dot-patterns and base-rates together, with other seeds."
)
EXPECTED = "Simulated means are of the probabilities of the answers, which is less noisy."
LEAST_SIZE = 16
RED, BLUE = (0.1, 0.9, 0.9), (0.9, 0.7, 0.1)  # as ink, which takes each colour from white


def side_of(circuit: Circuit) -> int:
    """The side of the circuit's retina, which must be large enough to draw on."""
    if circuit.shape[0] < LEAST_SIZE:
        raise ProtocolError(f"These pictures need a size of {LEAST_SIZE} or more.")
    return circuit.shape[0]


def outside(sides: int, radius: float, size: int) -> Array:
    """How far each pixel lies outside a regular polygon in the middle of a picture, in pixels.

    `radius` is the distance to its corners, as a share of the picture's side.
    """
    points = np.indices((size, size)).transpose(1, 2, 0) - (size - 1) / 2
    angles = np.arange(sides) * 2 * np.pi / sides
    reach = (points @ [np.cos(angles), np.sin(angles)]).max(axis=2)
    return np.asarray(reach - radius * size * np.cos(np.pi / sides))


@cache
def shape(pattern: str, features: tuple[str, ...], size: int) -> Stimulus:
    """A shape in which each digit of the pattern sets one of its form, size, fill and colour."""
    values = dict(zip(features, map(int, pattern), strict=True))
    distance = outside(3 if values["form"] else 4, 0.45 if values["size"] else 0.27, size)
    pixels = (1 - np.abs(distance) if values.get("fill") else 0.5 - distance).clip(0, 1)
    if "colour" in values:
        pixels = np.multiply.outer(pixels, BLUE if values["colour"] else RED)
    return Stimulus(pattern, pixels, dict(sorted(values.items())))


def shapes(
    patterns: Sequence[str], features: Sequence[str], size: int, rng: np.random.Generator
) -> list[Stimulus]:
    """One participant's shapes. Which feature each digit sets is drawn at random."""
    assigned = tuple(features[at] for at in rng.permutation(len(features)))
    return [shape(pattern, assigned, size) for pattern in patterns]


def add_conditions(
    protocol: Protocol, schedules: Mapping[str, tuple[Schedule, str]], papers: Circuit = PAPERS
) -> dict[str, str]:
    """Each schedule, and then each on the paper's circuit. Returns what each control repeats."""
    for name, (schedule, description) in schedules.items():
        protocol.condition(name, schedule, description)
    controls = {f"paper-{name}": name for name in schedules}
    for control, name in controls.items():
        words = f"As {name}, on the circuit of Gerganov et al."
        protocol.condition(control, schedules[name][0], words, control=True, circuit=papers)
    protocol.show(figures.people, figures.dimensions, figures.attention_shifts, figures.parts)
    protocol.show(figures.wholes, figures.attention, figures.detectors)
    return controls
