"""The stimuli and claims of the infant study: is the ambiguous figure a circle or a pacman?"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from perceptlab.circuits import Array, Clusters
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.design.episode import Trial, pixels_of
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.percepts import NO_WINNER, novelty_preference, winners
from perceptlab.stimuli import Stimulus

BEFORE, AFTER = "before", "after"  # the test phases
FEWER_CYCLES = {"pretraining.cycles": 100, "familiarisation.cycles": 50}  # in continuous time
LEAST_COSINE = 0.8
LEAST_CONTINUITY = 0.5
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
        return np.array([_is_straight(each) for each in self.pretraining])

    @cached_property
    def candidates(self) -> Array:
        """(field, candidate, pixel): the fragments that a unit can stand for."""
        angle = np.zeros_like(self.arcs)
        angle[self.critical] = self.pacman_parts[self.critical]
        return np.array([*self.familiar, angle]).swapaxes(0, 1)

    @cached_property
    def rival_arcs(self) -> list[tuple[Stimulus, Array]]:
        """Each circle with another's arc added in the critical field, and its own fragments."""
        circles = [each for each in self.familiar[~self.straight] if each[self.critical].any()]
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


def _meanings(participant: Participant, phase: str, units: Array) -> Array:
    """For each field, the fragment that the given unit stands for, or a blank."""
    candidates = participant.materials.candidates
    fields = np.arange(len(units))
    clusters = participant.weights("feedforward", phase)
    weights = clusters[participant.materials.scored_fields % len(clusters), units]  # one, if shared
    lengths = np.sqrt(candidates.sum(axis=2) * (weights**2).sum(axis=1, keepdims=True))
    cosines = np.einsum("fcp,fp->fc", candidates, weights) / np.maximum(lengths, 1e-300)
    stands = (units != NO_WINNER) & (cosines.max(axis=1) >= LEAST_COSINE)
    meanings: Array = candidates[fields, cosines.argmax(axis=1)] & stands[:, None]
    return meanings


def _stand_for(participant: Participant, phase: str, units: Array, fragments: Array) -> Array:
    """For each field, whether its fragment is blank or the unit stands for it."""
    same = (_meanings(participant, phase, units) == fragments).all(axis=1)
    return np.asarray(same | ~fragments.any(axis=1))


def _winners(participant: Participant, trial: Trial) -> Array:
    return winners(trial["active"][participant.materials.scored_fields])


def _reading(participant: Participant, phase: str) -> Array:
    return _winners(participant, participant.trial(phase, "ambiguous"))


def specialisation(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    trials = participant.probe(shapes.pretraining, BEFORE)
    return all(
        _stand_for(participant, BEFORE, _winners(participant, trial), fragments).all()
        for trial, fragments in zip(trials, shapes.familiar, strict=True)
    )


def circle_first(participant: Participant) -> bool:
    units = _reading(participant, BEFORE)
    return bool(_stand_for(participant, BEFORE, units, participant.materials.arcs).all())


def two_lines(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    active = participant.trial(BEFORE, "ambiguous")["active"][shapes.scored_fields]
    outside = ~shapes.arcs.any(axis=1)
    meanings = _meanings(participant, BEFORE, winners(active))
    is_line = (shapes.familiar[shapes.straight] == meanings).all(axis=2).any(axis=0)
    lines = is_line & meanings.any(axis=1) & outside
    return circle_first(participant) and bool(active[outside].sum() == lines.sum() == 2)


def continuity_stored(participant: Participant) -> bool:
    fields = np.flatnonzero(participant.materials.arcs.any(axis=1))
    clusters, per_cluster, _ = participant.weights("feedforward").shape
    if not circle_first(participant) or min(clusters, len(fields)) < 2:
        return False
    first = participant.materials.scored_fields[fields] * per_cluster
    units = first + _reading(participant, BEFORE)[fields]
    among = participant.weights("horizontal", BEFORE)[np.ix_(units, units)]
    return bool(among[~np.eye(len(units), dtype=bool)].mean() >= LEAST_CONTINUITY)


def context_decides(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    if not shapes.rival_arcs:
        return False
    trials = participant.probe([shown for shown, _ in shapes.rival_arcs], BEFORE)
    return all(
        _stand_for(participant, BEFORE, _winners(participant, trial), own)[shapes.critical].all()
        for trial, (_, own) in zip(trials, shapes.rival_arcs, strict=True)
    )


def pacman_after(participant: Participant) -> bool:
    units, parts = _reading(participant, AFTER), participant.materials.pacman_parts
    return circle_first(participant) and bool(_stand_for(participant, AFTER, units, parts).all())


def arc_survives(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    still = _stand_for(participant, AFTER, _reading(participant, BEFORE), shapes.arcs)
    return pacman_after(participant) and bool(still[shapes.critical].all())


def circle_preference(participant: Participant, phase: str = AFTER) -> float:
    shapes: Shapes = participant.materials
    return novelty_preference(participant, phase, "ambiguous", shapes.circle, shapes.pacman)


def preference_flips(participant: Participant) -> bool:
    return circle_preference(participant, BEFORE) < 0.5 < circle_preference(participant, AFTER)


def critical_units(participant: Participant) -> Array:
    shapes, clusters = participant.materials, participant.weights("feedforward")
    return np.asarray(clusters[shapes.scored_fields[shapes.critical[0]] % len(clusters)])
