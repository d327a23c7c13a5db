"""Gerganov et al., figure 3: experience with pacmen changes how an ambiguous figure is parsed."""

from functools import partial

import numpy as np

from perceptlab.circuits import Array, Clusters, Perceptual
from perceptlab.protocols import (
    Effect,
    Participant,
    Phase,
    Protocol,
    Test,
    Track,
    Train,
    Trial,
    figures,
)
from perceptlab.protocols.paradigms import segmentation as scored
from perceptlab.protocols.paradigms.percepts import REPEATS_NOTE, mostly_active, novelty, winners
from perceptlab.protocols.paradigms.segmentation import AFTER, BEFORE, Shapes, read_shapes
from perceptlab.stimuli import Stimulus, paper_set

protocol = Protocol(
    "infant",
    Perceptual(),
    title="Infants' parsing of an ambiguous figure (Gerganov et al.)",
    stimuli=paper_set("infant"),
    materials=read_shapes,
    presets=scored.PRESETS,
    notes=[
        *Perceptual.choices,
        REPEATS_NOTE,
        "Novelty, one minus the cosine between a shape and the percept of the ambiguous figure, "
        "is our stand-in for looking time. Alone it is weak evidence: broken models show it too.",
        "The controls and the equal-exposure condition are ours; the paper has only the first.",
    ],
)


def critical_units(participant: Participant) -> Array:
    shapes, clusters = participant.materials, participant.weights("feedforward")
    return np.asarray(clusters[shapes.scored_fields[shapes.critical[0]] % len(clusters)])


def pretrained(shapes: Shapes, then: Train) -> list[Phase]:
    film = Track("specialising", critical_units, axes=("unit", "pixel"))
    return [
        Train("pretraining", shapes.pretraining, cycles=2000, track=[film]),
        Test(BEFORE, shapes.tests),
        then,
        Test(AFTER, shapes.tests),
    ]


def pacman(shapes: Shapes) -> list[Phase]:
    return pretrained(shapes, Train("familiarisation", shapes.familiarisation, cycles=200))


def no_pacman(shapes: Shapes) -> list[Phase]:
    return pretrained(shapes, Train("continued", shapes.pretraining, cycles=40))


def no_pretraining(shapes: Shapes) -> list[Phase]:
    return pacman(shapes)[1:]


def equal_exposure(shapes: Shapes) -> list[Phase]:
    circles = []
    for figure in shapes.familiarisation:
        pixels = figure.pixels & ~shapes.pacman.pixels | shapes.circle.pixels
        circles.append(Stimulus(f"{figure.name} as a circle", pixels))
    both = [*shapes.familiarisation, *circles]
    return pretrained(shapes, Train("familiarisation", both, cycles=200))


protocol.condition("pacman", pacman, "Lines and circles, then pacmen, as in the paper.")
protocol.condition("no-pacman", no_pacman, "More pretraining replaces the pacmen.", control=True)
protocol.condition("no-pretraining", no_pretraining, "Pacmen only.", control=True)
protocol.condition(
    "no-horizontal", pacman, "No horizontal input.", settings={"eta": 0}, control=True
)
protocol.condition(
    "equal-exposure",
    equal_exposure,
    "As many circles as pacmen in familiarisation, after Quinn, Schyns and Goldstone (2006).",
)

paper, ours = partial(protocol.claim, source="paper"), partial(protocol.claim, source="ours")


@paper("specialisation", "Each line and arc gets a unit of its own.")
def specialisation(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    units = scored.winners_in(participant, shapes.pretraining, BEFORE)
    return bool(scored.stand_for(participant, BEFORE, units, shapes.familiar).all())


@paper("circle-first", "The ambiguous figure is first seen as a circle.", headline=True)
def circle_first(participant: Participant) -> bool:
    return scored.is_seen_as(participant, BEFORE, participant.materials.circle)


@paper("two-lines", "Beside the circle, exactly two lines are seen.")
def two_lines(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    active = mostly_active(participant, BEFORE, "ambiguous")[shapes.scored_fields]
    outside = ~shapes.arcs.any(axis=1)
    meanings = scored.meanings_of(participant, BEFORE, winners(active))
    is_line = (shapes.familiar[shapes.straight] == meanings).all(axis=2).any(axis=0)
    lines = is_line & meanings.any(axis=1) & outside
    return circle_first(participant) and bool(active[outside].sum() == lines.sum() == 2)


@paper("continuity-stored", "Horizontal weights bind the circle's arcs.")
def continuity_stored(participant: Participant) -> bool:
    fields = np.flatnonzero(participant.materials.arcs.any(axis=1))
    clusters, per_cluster, _ = participant.weights("feedforward").shape
    if not circle_first(participant) or min(clusters, len(fields)) < 2:
        return False
    first = participant.materials.scored_fields[fields] * per_cluster
    units = first + scored.ambiguous_winners(participant, BEFORE)[fields]
    among = participant.weights("horizontal", BEFORE)[np.ix_(units, units)]
    return bool(among[~np.eye(len(units), dtype=bool)].mean() >= 0.5)


@ours("context-decides", "The rest of a circle decides between two arcs.")
def context_decides(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    if not shapes.rival_arcs:
        return False
    shown, own = zip(*shapes.rival_arcs, strict=True)
    units = scored.winners_in(participant, shown, BEFORE)
    is_own = scored.stand_for(participant, BEFORE, units, np.array(own))
    return bool(is_own[:, shapes.critical].all())


@paper("pacman-after", "The same figure is then seen as a pacman.", headline=True)
def pacman_after(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    return circle_first(participant) and scored.is_seen_as(participant, AFTER, shapes.pacman)


@paper("arc-survives", "The outcompeted arc keeps its unit.")
def arc_survives(participant: Participant) -> bool:
    shapes: Shapes = participant.materials
    units = scored.ambiguous_winners(participant, BEFORE)
    still = scored.stand_for(participant, AFTER, units, shapes.arcs)
    return pacman_after(participant) and bool(still[shapes.critical].all())


@ours("preference-flips", "Novelty moves from the pacman to the circle.")
def preference_flips(participant: Participant) -> bool:
    before, after = (scored.circle_preference(participant, phase) for phase in (BEFORE, AFTER))
    return before < 0.5 < after


protocol.measure("preference for the circle, before")(
    partial(scored.circle_preference, phase=BEFORE)
)
protocol.measure("preference for the circle, after")(scored.circle_preference)


@protocol.column("novelty")
def trial_novelty(participant: Participant, trial: Trial) -> float:
    return novelty(participant, trial.phase, "ambiguous", trial.stimulus)


effect = partial(Effect, source="Gerganov et al.", circuit=Clusters, projections=["feedforward"])
protocol.effects = [
    *map(effect, ("specialisation", "circle-first", "two-lines", "pacman-after", "arc-survives")),
    effect("continuity-stored", projections=["feedforward", "horizontal"]),
    effect(
        "equal-exposure",
        source="Quinn, Schyns and Goldstone (2006)",
        people="Infants see the pacman even after as many circles as pacmen.",
        claims=["pacman-after"],
        conditions=["equal-exposure"],
    ),
]
protocol.show(figures.flip, figures.percepts, figures.unit_weights, figures.filmstrip)

if __name__ == "__main__":
    protocol.main()
