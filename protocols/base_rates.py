"""A common and a rare disease that share a symptom: the inverse base-rate effect."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import Effect, Human, Participant, Phase, Protocol, Setup, Test, TrialList
from perceptlab.protocols.paradigms import benchmarks
from perceptlab.stimuli import Stimulus

# I goes with both diseases, PC with the common one C, and PR with the rare one R. A second pair
# of diseases, marked "o", has cues of its own.
CUES, DISEASES = ("I", "PC", "PR", "Io", "PCo", "PRo"), ("C", "R", "Co", "Ro")
TAUGHT = dict(zip(("I+PC", "I+PR", "Io+PCo", "Io+PRo"), DISEASES, strict=True))
SHARES = {
    "I": (0.746, 0.174, 0.049, 0.031),
    "PC": (0.933, 0.031, 0.031, 0.004),
    "PR": (0.040, 0.911, 0.018, 0.031),
    "PC+PR": (0.353, 0.612, 0.022, 0.013),
    "I+PC+PR": (0.580, 0.402, 0.013, 0.004),
    "I+PCo": (0.406, 0.080, 0.469, 0.045),
    "I+PRo": (0.219, 0.085, 0.031, 0.665),
    "PC+PRo": (0.353, 0.027, 0.058, 0.563),
    "I+PC+PRo": (0.719, 0.036, 0.036, 0.210),
}
POINTS = [f"{test}: {disease}" for test in SHARES for disease in DISEASES]
PLACES = np.array([(0, 1), (0, 3), (1, 0), (2, 3), (3, 0), (3, 2)])  # on a grid of 4x4
BLOCKS, CLEAR_LEAD = 15, 0.1

protocol = Protocol(
    "base-rates",
    Wholes(size=32, choice="ratio", attend="places", sensitivity=1.08),
    title="The inverse base-rate effect",
    participants=100,
    notes=[
        *Wholes.choices,
        "Each symptom is a dot in a place of its own, drawn for each participant. The people read "
        "them as words. Each test is given for both pairs of diseases, and the two are averaged.",
        benchmarks.EXPECTED,
    ],
)


def mirrored(name: str) -> str:
    """The same cues or disease, with the two pairs of diseases exchanged."""
    return "+".join(cue[:-1] if cue.endswith("o") else f"{cue}o" for cue in name.split("+"))


def cases(names: list[str], size: int, rng: np.random.Generator) -> list[Stimulus]:
    dot = size // 16
    corners = dict(zip(CUES, (2 * rng.permutation(PLACES) + 1) * size // 8 - dot // 2, strict=True))
    stimuli = []
    for name in names:
        pixels, present = np.zeros((size, size), bool), name.split("+")
        for top, left in (corners[cue] for cue in present):
            pixels[top : top + dot, left : left + dot] = True
        stimuli.append(Stimulus(name, pixels, {cue: int(cue in present) for cue in CUES}))
    return stimuli


def training(common: int, size: int, rng: np.random.Generator) -> list[Stimulus]:
    """In a block, each pair of diseases has four trials, of which so many show the `common` one."""
    stimuli = cases([*TAUGHT], size, rng)
    block = np.repeat(range(len(stimuli)), [common, 4 - common] * 2)
    return [stimuli[at] for _ in range(BLOCKS) for at in rng.permutation(block)]


def schedule(common: int, setup: Setup) -> list[Phase]:
    size, tests = benchmarks.side_of(setup.circuit), [*SHARES, *map(mirrored, SHARES)]
    return [
        TrialList("learning", partial(training, common, size), categories=TAUGHT),
        Test("test", partial(cases, tests, size), same_draw_as="learning"),
    ]


main = partial(schedule, 3), "The common disease is three times as frequent as the rare one."
protocol.human = Human(
    "share_of_answers",
    {"main": [share for shares in SHARES.values() for share in shares]},
    "Kruschke (1996), experiment 1",
    benchmarks.TUNED,
    benchmarks.add_conditions(protocol, {"main": main}),
)
protocol.condition("equal-rates", partial(schedule, 2), "Both are as frequent.", control=True)
protocol.condition(
    "no-attention", main[0], "Attention stays even.", settings={"attention_rate": 0}, control=True
)


@protocol.measure("share_of_answers", axes={"answer": POINTS})
def share_of_answers(participant: Participant) -> Array:
    def shares(test: str, diseases: list[str]) -> Array:
        answers = participant.trial("test", test).probabilities
        return np.array([answers[disease] for disease in diseases])

    others = [*map(mirrored, DISEASES)]
    both = [shares(test, [*DISEASES]) + shares(mirrored(test), others) for test in SHARES]
    return np.ravel(np.divide(both, 2))


def shares_in(test: str, shares: Mapping[str, Array]) -> dict[str, float]:
    of = dict(zip(POINTS, shares["main"], strict=True))
    learned = (of["PC: C"] + of["PR: R"]) / 2
    return {"common": of[f"{test}: C"], "rare": of[f"{test}: R"], "PC and PR right": learned}


def lead_of_common(participant: Participant, test: str) -> float:
    shares = shares_in(test, {"main": share_of_answers(participant)})
    return float(shares["common"] - shares["rare"])


@protocol.claim(
    "shared-cue-is-common",
    f"The shared symptom alone is called the common disease, by a lead of over {CLEAR_LEAD}.",
    source="ours",
)
def shared_cue_is_common(participant: Participant) -> bool:
    return lead_of_common(participant, "I") > CLEAR_LEAD


@protocol.claim(
    "conflict-is-rare",
    f"The two distinctive symptoms together are called the rare one, by over {CLEAR_LEAD}.",
    source="ours",
)
def conflict_is_rare(participant: Participant) -> bool:
    return lead_of_common(participant, "PC+PR") < -CLEAR_LEAD


effect = partial(Effect, source=protocol.human.source)
protocol.effects = [
    effect(
        "base-rate-consistency",
        people="Shares of answers to the shared symptom alone.",
        numbers=partial(shares_in, "I"),
        holds=lambda common, rare, learned: common > rare + CLEAR_LEAD and learned > 0.5,
        words=f"Common leads by over {CLEAR_LEAD}, and PC and PR alone are mostly right.",
    ),
    effect(
        "inverse-base-rate",
        people="Shares of answers to the two distinctive symptoms together.",
        numbers=partial(shares_in, "PC+PR"),
        holds=lambda common, rare, learned: rare > common + CLEAR_LEAD and learned > 0.5,
        words=f"Rare leads by over {CLEAR_LEAD}, and PC and PR alone are mostly right.",
    ),
]

if __name__ == "__main__":
    protocol.main()
