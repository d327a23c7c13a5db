"""Our extension: the order of the categories, and their rule, decide which features are made."""

from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

from perceptlab.circuits import Array
from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols import Effect, Participant, Phase, ProtocolError, Test, TrialList
from perceptlab.protocols.paradigms.strokes import GRID, Painter, add_groups, favouring, study
from perceptlab.stimuli import Stimulus

EACH, DISTRACTORS = 20, 2  # pictures of a kind in its first lessons and in the test; novel strokes
LABELS = {"X": "X", "XY": "XY", "X-Y": None}
LEAST_CORRECT = 0.7
PARTS, LEAST_COVER, LEAST_LEAD = ("A1", "A2", "B1", "B2"), 0.8, 0.1
BY_RULE = {f"A{a} B{b}: {label}": label for a in "12" for b in "12" for label in "12"}

protocol = study(
    "learning-order",
    "Features that depend on the order and the rule of learning (our extension)",
    "Schyns and Rodet (1997), and of Pevtzow and Goldstone (1994)",
    ("mixed", 20, 0, "mixed pairs of pictures at the end; a rule gets 10 + 2 * mixed blocks"),
)


def cells(painter: Painter, kinds: list[str], xy: list[Array], rng: Generator) -> list[Stimulus]:
    """X somewhere, with Y on its right or far from it or nowhere, among novel strokes."""
    novel, pictures = iter(painter.novel(DISTRACTORS * len(kinds), xy, rng)), []
    for kind in kinds:
        row, col = int(rng.integers(GRID)), int(rng.integers(GRID - 1))
        fields = [divmod(field, GRID) for field in rng.permutation(GRID**2).tolist()]
        far = next(field for field in fields if max(abs(field[0] - row), abs(field[1] - col)) > 1)
        taken = [(row, col), *{"X": [], "XY": [(row, col + 1)], "X-Y": [far]}[kind]]
        free = [field for field in fields if field not in taken]
        items = [(xy[at], top, left) for at, (top, left) in enumerate(taken)]
        items += [(next(novel), top, left) for top, left in free[:DISTRACTORS]]
        pictures.append(painter.picture(kind, items, rng))
    return pictures


def ordered(first: str, second: str, painter: Painter) -> list[Phase]:
    def learning(rng: Generator) -> list[Stimulus]:
        parts = painter.strokes(2, rng)
        mixed = rng.permutation(["X", "XY"] * painter.length).tolist()
        return cells(painter, [first] * EACH + [second] * EACH + mixed, parts, rng)

    def test(rng: Generator) -> list[Stimulus]:
        return cells(painter, [*LABELS] * EACH, painter.strokes(2, rng), rng.spawn(1)[0])

    return [
        TrialList("learning", learning, categories=LABELS),
        Test("test", test, categories=LABELS, same_draw_as="learning"),
    ]


schedules = {
    "x-first": (partial(ordered, "X", "XY"), "The category X, then XY, then both."),
    "xy-first": (partial(ordered, "XY", "X"), "The category XY, then X, then both."),
}
compared = add_groups(protocol, schedules)
of_order = [*protocol.conditions]


@protocol.measure("X-Y called XY", conditions=of_order)
def called_xy(participant: Participant) -> float:
    return favouring((trial for trial in participant.trials("test") if not trial.category), "XY")


@protocol.measure("correct on X and XY", conditions=of_order)
def correct(participant: Participant) -> float:
    return favouring(trial for trial in participant.trials("test") if trial.category)


@protocol.claim(
    "order-matters",
    "Both orders class over 70% of new X and XY rightly. X and Y far apart are mostly called XY "
    "if X came first, and mostly X if XY did.",
    source="ours",
    conditions=compared,
)
def order_matters(participant: Participant) -> bool:
    assert participant.partner
    has_learned = min(correct(participant), correct(participant.partner)) > LEAST_CORRECT
    return has_learned and called_xy(participant) > 0.5 > called_xy(participant.partner)


def ruled(rule: int, is_shuffled: bool, painter: Painter) -> list[Phase]:
    """A1 or A2 beside B1 or B2, above a novel stroke. Only the labels depend on the rule."""

    def learning(rng: Generator) -> list[Stimulus]:
        parts = painter.strokes(len(PARTS), rng)
        blocks = [rng.permutation(4) for _ in range(10 + 2 * painter.length)]
        values = np.transpose(np.divmod(np.concatenate(blocks), 2))
        shuffled = rng.permutation(values)
        labels = (shuffled if is_shuffled else values)[:, rule]
        novel, pictures = painter.novel(len(values), parts, rng), []
        for (a, b), label, stroke in zip(values, labels, novel, strict=True):
            items = [(parts[a], 2, 2), (parts[2 + b], 2, 3), (stroke, 3, int(rng.integers(2, 4)))]
            pictures.append(painter.picture(f"A{a + 1} B{b + 1}: {label + 1}", items, rng))
        return pictures

    def alone(rng: Generator) -> list[Stimulus]:
        parts, clean = painter.strokes(len(PARTS), rng), Painter(painter.side, (), 0)
        return [clean.picture(name, [(parts[at], 2, 2)], rng) for at, name in enumerate(PARTS)]

    return [
        TrialList("learning", learning, categories=BY_RULE),
        Test("parts", alone, same_draw_as="learning"),
    ]


for kind, (rule, letter) in product(("rule", "shuffled"), enumerate("ab")):
    labelled = f"by its part {letter.upper()}" if kind == "rule" else "at random"
    protocol.condition(
        f"{kind}-{letter}",
        partial(ruled, rule, kind == "shuffled"),
        f"One sequence of pictures, each labelled {labelled}.",
        control=kind == "shuffled",
        partner=None if rule else f"{kind}-b",
        only_if=lambda circuit: isinstance(circuit, Chunks),
    )
with_rules = [name for name in protocol.conditions if name not in of_order]


@protocol.measure("cover", axes={"stroke": PARTS}, conditions=with_rules)
def cover(participant: Participant) -> Array:
    """For each part, the best cosine of any feature with it, at any shift. No output is read."""
    if not isinstance(participant.circuit, Chunks):
        raise ProtocolError("The conditions with rules read features, and need --circuit chunks.")
    features = participant.circuit.features(participant.history["learning"].weights)
    parts = [spectrum(trial.stimulus.pixels) for trial in participant.trials("parts")]
    pairings = (spectrum(feature.picture).conj() * parts for feature in features)
    cosines = [np.fft.irfft2(pairing).max(axis=(1, 2)) for pairing in pairings]
    return np.asarray(np.reshape(cosines, (-1, len(PARTS))).max(axis=0, initial=0))


def spectrum(picture: Array) -> Array:
    return np.fft.rfft2(picture / np.linalg.norm(picture))


@protocol.claim(
    "labels-shape-features",
    "Under either rule, both of its own parts have a feature with a cosine over 0.8, and their "
    "mean is 0.1 above that of the other rule's parts.",
    source="ours",
    conditions=["rule-a", "shuffled-a"],
)
def labels_shape_features(participant: Participant) -> bool:
    other = participant.partner
    assert other
    (a_by_a, b_by_a), (a_by_b, b_by_b) = (np.split(cover(who), 2) for who in (participant, other))
    least_lead = min((a_by_a - b_by_a).mean(), (b_by_b - a_by_b).mean())
    return bool(min(*a_by_a, *b_by_b) > LEAST_COVER and least_lead > LEAST_LEAD)


protocol.effects = [
    Effect(
        "order-matters",
        "Schyns and Rodet (1997)",
        "People call X and Y far apart XY if they learned X first, and X if they learned XY first.",
    ),
    Effect(
        "labels-shape-features",
        "Pevtzow and Goldstone (1994)",
        "People divide the same pictures into the parts that their categories depended on.",
        conditions=["rule-a"],
        circuit=Chunks,
    ),
]

if __name__ == "__main__":
    protocol.main()
