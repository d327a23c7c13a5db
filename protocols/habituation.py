"""The infant study as it is really run: habituation, then a paired test, with looking times."""

from functools import partial
from itertools import compress
from typing import NamedTuple

from perceptlab.circuits import Clusters, Perceptual
from perceptlab.protocols import (
    Adaptive,
    Effect,
    Habituate,
    Participant,
    Phase,
    Preference,
    Protocol,
    Setup,
    Train,
)
from perceptlab.protocols.paradigms.segmentation import FEWER_CYCLES, Shapes, read_shapes
from perceptlab.stimuli import Stimulus, blank, paper_set

CLEAR_PREFERENCE, RECOVERY = 0.55, 2  # share of looking time; times the last looks
REST = 120  # blank trials, in which the horizontal weights of earlier shapes decay


class Study(NamedTuple):
    shapes: Shapes
    cross: Stimulus
    resting: dict[str, float]  # the rules' values between experience and the session
    glancing: dict[str, float]  # and during it


def read_study(setup: Setup) -> Study:
    shapes, values = read_shapes(setup), setup.circuit.flattened()

    def slowed(projection: str, factor: float) -> dict[str, float]:
        names = (f"{projection}.{name}" for name in ("rate", "loser_rate", "decay", "fading"))
        return {name: factor * values[name] for name in names if name in values}

    # A new whole of known parts: in continuous time, unknown parts may leave the units silent.
    lines = list(compress(shapes.pretraining, shapes.straight)) or shapes.pretraining
    cross = (lines[0] | lines[-1]).named("new shape")
    parts = slowed("feedforward", setup["part_speed"])
    bonds = slowed("horizontal", setup["bond_speed"])
    return Study(shapes, cross, resting=slowed("feedforward", 0), glancing=parts | bonds)


protocol = Protocol(
    "habituation",
    Perceptual(),
    title="Infants' looking at circle and pacman after habituation",
    stimuli=paper_set("infant"),
    parameters={"part_speed": 0.01, "bond_speed": 0.3},
    meanings={
        "part_speed": "feed-forward learning in a glance, as a share of that in pretraining",
        "bond_speed": "horizontal learning in a glance, as a share of that in pretraining",
    },
    materials=read_study,
    presets=dict.fromkeys(("rate", "spiking"), FEWER_CYCLES)
    | {"cortical": {"bond_speed": 15.0, "rest.cycles": 450}},  # whose STDP is far slower
    notes=[
        "The circuit is that of Gerganov et al., who cite the direction of both preferences. The "
        "model of looking and this procedure are ours, and no time is fitted to infants.",
        "A glance changes the feed-forward weights 0.01 times as much as a presentation of "
        "pretraining does, and the horizontal ones 0.3 times. We chose these so that the result "
        "appears. At full speed one unit learns the whole figure, and there is no preference.",
        "A blank rest follows the experience, so that no shape is familiar for having just been "
        "seen.",
    ],
)


def schedule(study: Study, pacmen: bool = True, habituated: bool = True) -> list[Phase]:
    shapes, rules = study.shapes, study.glancing
    experience = (
        Train("familiarisation", shapes.familiarisation, cycles=200)
        if pacmen
        else Train("continued", shapes.pretraining, cycles=40)
    )
    habituation = Habituate("habituation", [shapes.ambiguous], rules=rules)
    return [
        Train("pretraining", shapes.pretraining, cycles=2000),
        experience,
        Train("rest", [blank(shapes.circle.shape)], cycles=REST, rules=study.resting),
        *([habituation] if habituated else []),
        Preference("test", [shapes.circle, shapes.pacman], rules=rules),
        Adaptive("new shape", lambda infant: infant.look(study.cross), most=120, rules=rules),
    ]


def untrained(study: Study) -> list[Phase]:
    return schedule(study)[-2:]


HABITUATED = "pacman", "no-pacman", "no-binding"
control = partial(protocol.condition, control=True)
protocol.condition("pacman", schedule, "Lines and circles, then pacmen.")
protocol.condition("no-pacman", partial(schedule, pacmen=False), "Lines and circles only.")
words = "Pacmen, but the ambiguous figure is never shown."
control("no-habituation", partial(schedule, habituated=False), words)
control("no-binding", schedule, "Horizontal weights do not grow.", settings={"horizontal.rate": 0})
control("untrained", untrained, "The test alone.")

ours = partial(protocol.claim, source="ours")


@ours("habituates", "Looking falls to half within twenty looks.", conditions=HABITUATED)
def habituates(infant: Participant) -> bool:
    return not infant.capped("habituation")


@ours("recovers", "A new shape then gets twice the last looks.", conditions=HABITUATED)
def recovers(infant: Participant) -> bool:
    last = [look.time for look in infant.looks("habituation")[-3:]]
    return habituates(infant) and infant.looks("new shape")[0].time >= RECOVERY * sum(last) / 3


@ours("prefers-circle", "The circle gets over 55% of the looking.")
def prefers_circle(infant: Participant) -> bool:
    return infant.preference("test", "circle") > CLEAR_PREFERENCE


@ours("prefers-pacman", "The pacman gets over 55% of the looking.")
def prefers_pacman(infant: Participant) -> bool:
    return infant.preference("test", "pacman") > CLEAR_PREFERENCE


effect = partial(Effect, source="Quinn and Schyns (2003)", circuit=Clusters)
protocol.effects = [
    effect(
        "circle-is-familiar",
        people="Habituated to the ambiguous figure, infants look longer at the pacman.",
        claims=["recovers", "prefers-pacman"],
        conditions=["no-pacman"],
    ),
    effect(
        "pacman-is-familiar",
        people="After experience with pacmen, they look longer at the circle instead.",
        claims=["recovers", "prefers-circle"],
    ),
]

if __name__ == "__main__":
    protocol.main()
