"""Learning to tell two tilts apart in noise: thresholds fall, but only where they were trained."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from perceptlab.circuits.extensions import Tuned
from perceptlab.protocols import (
    Effect,
    Participant,
    Phase,
    Protocol,
    ProtocolError,
    Setup,
    Staircase,
    Train,
)
from perceptlab.stimuli import Stimulus, gabor, with_noise
from perceptlab.stimuli.patterns import GREY

DAYS, TRANSFER = [f"day {number}" for number in range(1, 6)], "transfer"
SIDES = {"left": 1, "right": -1}
TRAINED, NEW = 0, 1  # places along the diagonal of the retina, a field each
PERIOD, SIGMA, PRETRAINING = 4, 2, 1000
TRACKED = 0.5 ** (1 / 3)  # the share correct that three down, one up seeks
GAIN = 0.8


@dataclass(frozen=True)
class Display:
    size: int
    field: int
    tilt: float
    noise: float

    def patch(self, contrast: float, tilt: float) -> Stimulus:
        return gabor(self.field, tilt, PERIOD, SIGMA, contrast=contrast)

    def shown(self, place: int, contrast: float, tilt: float, rng: np.random.Generator) -> Stimulus:
        patch = with_noise(self.patch(contrast, tilt), self.noise, rng)
        screen = np.full((self.size, self.size), GREY)
        own = slice(place * self.field, (place + 1) * self.field)
        screen[own, own] = patch.pixels
        return Stimulus(f"gabor {tilt:.0f}", screen)

    def trial(self, place: int, contrast: float, side: str, rng: np.random.Generator) -> Stimulus:
        return self.shown(place, contrast, SIDES[side] * self.tilt, rng)

    def all_tilts(self, rng: np.random.Generator) -> list[Stimulus]:
        tilts = rng.uniform(-90, 90, PRETRAINING)
        return [self.shown(number % 2, 1, tilt, rng) for number, tilt in enumerate(tilts)]

    @property
    def ideal_threshold(self) -> float:
        """Of one who knows both patterns, and picks the nearer."""
        apart = np.linalg.norm(self.patch(1, self.tilt).pixels - self.patch(1, -self.tilt).pixels)
        return float(2 * ndtri(TRACKED) * self.noise / apart)


def read_display(setup: Setup) -> Display:
    size, field = setup.circuit.shape[0], getattr(setup.circuit, "field", 8)
    if size < 2 * field or not 0 < setup["tilt"] < 90:
        raise ProtocolError("This needs a size of two fields or more, and a tilt from 0 to 90.")
    return Display(size, field, setup["tilt"], setup["pixel_noise"])


protocol = Protocol(
    "orientation",
    Tuned(size=16, field=8, units=16),
    title="Orientation discrimination in noise, over five days",
    parameters={"tilt": 10.0, "pixel_noise": 0.075},
    meanings={
        "tilt": "how far a patch leans to the left or right, in degrees",
        "pixel_noise": "standard deviation of each pixel's noise, where white to black is 1",
    },
    materials=read_display,
    presets={"rate": {"dynamics.gain": 6}},  # or faint Gabors leave the units silent
    notes=[
        "The circuit and the procedure are ours, and we chose the rates so that learning takes "
        "days. Shiu and Pashler (1992), whom Gerganov et al. cite, found such learning to be local "
        "to the retina. No threshold is fitted to people.",
        "Each place has units and output weights of its own, so the loss at a new place follows "
        "from the wiring. The outputs start at zero, so day 1 includes learning the task itself.",
        "A threshold near 1, the greatest contrast, means that the task was not solved.",
    ],
)


def schedule(
    display: Display, then: int = NEW, practice: bool = True, fixed_units: bool = False
) -> list[Phase]:
    rules = {"feedforward.rate": 0} if fixed_units else {}
    phases: list[Phase] = [Train("pretraining", display.all_tilts, cycles=1)]
    for name, place in (dict.fromkeys(DAYS, TRAINED) | {TRANSFER: then}).items():
        make, learn = partial(display.trial, place), practice or name == DAYS[0]
        phases.append(Staircase(name, make, list(SIDES), learn=learn, rules=rules))
    return phases


control = partial(protocol.condition, control=True)
protocol.condition("main", schedule, "Five days at one place, then a day at another.")
control("same-place", partial(schedule, then=TRAINED), "The sixth day is at the old place.")
control("no-practice", partial(schedule, practice=False), "Nothing is learned after the first day.")
control(
    "fixed-units", partial(schedule, fixed_units=True), "After pretraining only the outputs learn."
)


@protocol.claim("improves", "The threshold falls by a fifth or more.", source="ours")
def improves(participant: Participant) -> bool:
    return participant.threshold(DAYS[-1]) <= GAIN * participant.threshold(DAYS[0])


@protocol.claim("gain-lost", "On the sixth day, over half of that gain is lost.", source="ours")
def gain_lost(participant: Participant) -> bool:
    halfway = math.sqrt(participant.threshold(DAYS[0]) * participant.threshold(DAYS[-1]))
    return improves(participant) and participant.threshold(TRANSFER) > halfway


@protocol.measure("ideal threshold")
def ideal_threshold(participant: Participant) -> float:
    display: Display = participant.materials
    return display.ideal_threshold


effect = partial(Effect, source="Shiu and Pashler (1992)")
protocol.effects = [
    effect("improves", people="Telling two tilts apart improves with practice."),
    effect("gain-lost", people="The improvement is local to the trained place on the retina."),
]

if __name__ == "__main__":
    protocol.main()
