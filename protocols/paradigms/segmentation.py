"""The stimuli of the infant study, and which of their fragments a unit stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from perceptlab.circuits import Array, Clusters
from perceptlab.circuits.retina import Retina
from perceptlab.protocols import Participant, ProtocolError, Setup
from perceptlab.protocols.paradigms.percepts import (
    NO_WINNER,
    SPIKING_REPEATS,
    cosines,
    mostly_active,
    novelty_preference,
    probed,
    repeats_in,
    winners,
)
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of

BEFORE, AFTER = "before", "after"  # the test phases
FEWER_CYCLES = {"pretraining.cycles": 100, "familiarisation.cycles": 50}  # in continuous time
REPEATED = {f"{test}.repeats": SPIKING_REPEATS for test in (BEFORE, AFTER)}
PRESETS = {"rate": FEWER_CYCLES, "spiking": FEWER_CYCLES | REPEATED}
LEAST_COSINE = 0.8
WIDEST_LINE = 0.6  # standard deviation of its pixels about its axis


def _is_straight(stimulus: Stimulus) -> bool:
    spread = np.linalg.eigvalsh(np.cov(np.nonzero(stimulus.pixels), bias=True))
    return bool(spread[0] < WIDEST_LINE**2)


@dataclass(frozen=True)
class Shapes:
    retina: Retina  # without overlap
    scored_fields: Array  # where its fields are among the circuit's
    pretraining: tuple[Stimulus, ...]
    familiarisation: tuple[Stimulus, ...]
    ambiguous: Stimulus
    circle: Stimulus
    pacman: Stimulus

    @property
    def tests(self) -> tuple[Stimulus, ...]:
        return self.ambiguous, self.circle, self.pacman

    @cached_property
    def arcs(self) -> Array:
        return self.retina.fragments(self.circle.pixels)

    @cached_property
    def pacman_parts(self) -> Array:
        return self.retina.fragments(self.pacman.pixels)

    @cached_property
    def critical(self) -> Array:
        """The fields in which circle and pacman differ: one, for the shipped stimuli."""
        return np.flatnonzero((self.arcs != self.pacman_parts).any(axis=1))

    @cached_property
    def familiar(self) -> Array:
        """(stimulus, field, pixel) of the pretraining set."""
        return self.retina.fragments(pixels_of(self.pretraining))

    @cached_property
    def straight(self) -> Array:
        return np.array([_is_straight(shape) for shape in self.pretraining])

    @cached_property
    def candidates(self) -> Array:
        """(field, candidate, pixel): the fragments that a unit can stand for."""
        angle = np.zeros_like(self.arcs)
        angle[self.critical] = self.pacman_parts[self.critical]
        return np.array([*self.familiar, angle]).swapaxes(0, 1)

    @cached_property
    def rival_arcs(self) -> list[tuple[Stimulus, Array]]:
        """Each circle with another's arc added in the critical field, and its own fragments."""
        circles = [parts for parts in self.familiar[~self.straight] if parts[self.critical].any()]
        trials = []
        for own, other in permutations(circles, 2):
            added = np.zeros_like(other)
            added[self.critical] = other[self.critical]
            shown = (self.retina.picture(own) + self.retina.picture(added)) > 0
            trials.append((Stimulus("rival arcs", shown), own))
        return trials


def read_shapes(setup: Setup) -> Shapes:
    if not isinstance(setup.circuit, Clusters):
        raise ProtocolError("These claims need a circuit with receptive fields: one of Clusters.")
    setup.drawings = True  # the claims are about strokes
    folders = setup.folder("pretraining"), setup.folder("familiarisation")
    images = setup.image("ambiguous"), setup.image("circle"), setup.image("pacman")
    retina = setup.circuit.retina
    tiled = retina._replace(stride=retina.field)
    if len(retina.tiling()) * retina.field**2 != retina.size**2:
        raise ProtocolError("These claims need stride to divide field, and field to divide size.")
    shapes = Shapes(tiled, retina.tiling(), *folders, *images)
    if not len(shapes.critical):
        raise ProtocolError(f"{setup.root}: circle and pacman are the same on this retina.")
    return shapes


def meanings_of(participant: Participant, phase: str, units: Array) -> Array:
    """For each field, along the last axis, the fragment that its unit stands for, or a blank."""
    candidates = participant.materials.candidates
    fields = np.arange(units.shape[-1])
    clusters = participant.weights("feedforward", phase)
    weights = clusters[participant.materials.scored_fields % len(clusters), units]  # one, if shared
    alike = cosines(candidates, weights[..., None, :])
    stands = (units != NO_WINNER) & (alike.max(axis=-1) >= LEAST_COSINE)
    meanings: Array = candidates[fields, alike.argmax(axis=-1)] & stands[..., None]
    return meanings


def stand_for(participant: Participant, phase: str, units: Array, fragments: Array) -> Array:
    """For each field, whether its fragment is blank or the unit stands for it."""
    same = (meanings_of(participant, phase, units) == fragments).all(axis=-1)
    return np.asarray(same | ~fragments.any(axis=-1))


def winners_in(participant: Participant, stimuli: Sequence[Stimulus], phase: str) -> Array:
    """(stimulus, field), from probes that are repeated as often as that test was."""
    active = probed(participant, stimuli, "active", repeats_in(participant, phase), phase)
    return winners(active[:, participant.materials.scored_fields])


def ambiguous_winners(participant: Participant, phase: str) -> Array:
    active = mostly_active(participant, phase, "ambiguous")
    return winners(active[participant.materials.scored_fields])


def is_seen_as(participant: Participant, phase: str, shape: Stimulus) -> bool:
    """Whether the ambiguous figure activates units that stand for all of a shape's fragments."""
    fragments = participant.materials.retina.fragments(shape.pixels)
    units = ambiguous_winners(participant, phase)
    return bool(stand_for(participant, phase, units, fragments).all())


def circle_preference(participant: Participant, phase: str = AFTER) -> float:
    shapes: Shapes = participant.materials
    return novelty_preference(participant, phase, "ambiguous", shapes.circle, shapes.pacman)
