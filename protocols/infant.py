"""Gerganov et al., figure 3: experience with pacmen changes how an ambiguous figure is parsed."""

from functools import partial

from perceptlab.circuits import Perceptual
from perceptlab.protocols import (
    Participant,
    Phase,
    Protocol,
    Test,
    Track,
    Train,
    Trial,
    figures,
    novelty,
)
from perceptlab.protocols.paradigms import segmentation as scored
from perceptlab.protocols.paradigms.segmentation import AFTER, BEFORE, Shapes, read_shapes
from perceptlab.stimuli import Stimulus, paper_set

protocol = Protocol(
    "infant",
    Perceptual(),
    title="Infants' parsing of an ambiguous figure (Gerganov et al.)",
    stimuli=paper_set("infant"),
    materials=read_shapes,
    presets=dict.fromkeys(("rate", "spiking"), scored.FEWER_CYCLES),
    notes=[
        *Perceptual.choices,
        "Novelty, one minus the cosine between a shape and the percept of the ambiguous figure, "
        "is our stand-in for looking time. Alone it is weak evidence: broken models show it too.",
        "The controls and the equal-exposure condition are ours; the paper has only the first.",
    ],
)


def pretrained(shapes: Shapes, then: Train) -> list[Phase]:
    film = Track("specialising", scored.critical_units, axes=("unit", "pixel"))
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
    circles = [
        Stimulus(
            f"{each.name} as a circle", each.pixels & ~shapes.pacman.pixels | shapes.circle.pixels
        )
        for each in shapes.familiarisation
    ]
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
paper("specialisation", "Each line and arc gets a unit of its own.")(scored.specialisation)
paper("circle-first", "The ambiguous figure is first seen as a circle.")(scored.circle_first)
paper("two-lines", "Beside the circle, exactly two lines are seen.")(scored.two_lines)
paper("continuity-stored", "Horizontal weights bind the circle's arcs.")(scored.continuity_stored)
ours("context-decides", "The rest of a circle decides between two arcs.")(scored.context_decides)
paper("pacman-after", "The same figure is then seen as a pacman.")(scored.pacman_after)
paper("arc-survives", "The outcompeted arc keeps its unit.")(scored.arc_survives)
ours("preference-flips", "Novelty moves from the pacman to the circle.")(scored.preference_flips)

protocol.measure("preference for the circle, before")(
    partial(scored.circle_preference, phase=BEFORE)
)
protocol.measure("preference for the circle, after")(scored.circle_preference)


@protocol.column("novelty")
def trial_novelty(participant: Participant, trial: Trial) -> float:
    return novelty(participant, trial.phase, "ambiguous", trial.stimulus)


protocol.show(figures.percepts, figures.unit_weights, figures.filmstrip)

if __name__ == "__main__":
    protocol.main()
