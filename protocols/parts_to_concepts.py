"""Our extension: learned parts feed an attractor, and its concepts feed back into perception."""

from functools import partial

import numpy as np

from perceptlab.circuits.extensions import PartsToConcepts, PixelsToConcepts
from perceptlab.protocols import Participant, Phase, Protocol, Test, Train, figures
from perceptlab.protocols.paradigms import classes as scored
from perceptlab.protocols.paradigms.classes import Classes, read_classes

LEAST_MARGIN = 0.15

protocol = Protocol(
    "parts-to-concepts",
    PartsToConcepts(size=20, field=8, stride=4, units=32),
    title="Parts feeding concepts (our extension)",
    parameters={"glyphs": "马牛羊鱼花书人鸟山水", "data": "glyphs"},
    meanings={
        "glyphs": "the characters that are the classes",
        "data": "glyphs, or digits for handwritten ones",
    },
    materials=read_classes,
    notes=[
        "This protocol is in neither paper. Its clusters recruit units, and its attractor learns "
        "by a delta rule with label neurons; neither is a paper's rule.",
        "Test samples are new noisy pictures of each glyph at all 25 places. Twenty of those "
        "places also occur in training; accuracy at the other five is given apart.",
        "The handwritten digits are scikit-learn's copy of the UCI set Optical Recognition of "
        "Handwritten Digits, by E. Alpaydin and C. Kaynak, made binary here.",
    ],
)


def schedule(classes: Classes, cycles: int, with_parts: bool) -> list[Phase]:
    labels = {sample.name: sample.name for sample in classes.split(np.random.default_rng(0))[0]}
    training, testing = (lambda rng, at=at: classes.split(rng)[at] for at in (0, 1))
    phases: list[Phase] = [
        Train("parts", training, cycles=2, same_draw_as="concepts"),
        Train("concepts", training, categories=labels, cycles=cycles),
        Test("unseen", testing, categories=labels, same_draw_as="concepts"),
    ]
    return phases if with_parts else phases[1:]


parts = partial(schedule, cycles=5, with_parts=True)
pixels = partial(schedule, cycles=5, with_parts=False)
digits = {"data": "digits", "size": 8}
add = protocol.condition
add("main", parts, "Moved glyphs; parts, with feedback.", partner="pixels")
add("no-feedback", parts, "Parts without feedback.", settings={"feedback": 0}, partner="pixels")
add("pixels", pixels, "The attractor on raw pixels.", circuit=PixelsToConcepts(), control=True)
add(
    "digits",
    partial(parts, cycles=2),
    "Handwritten digits; parts, with feedback.",
    settings=digits | {"field": 4, "stride": 2},
    partner="digit-pixels",
)
add(
    "digit-pixels",
    partial(pixels, cycles=2),
    "Digits on raw pixels.",
    circuit=PixelsToConcepts(),
    settings=digits,
    control=True,
)


@protocol.claim(
    "beats-pixels",
    "Accuracy on unseen samples is at least 15 points above the attractor's on raw pixels.",
    source="ours",
    conditions=["main", "no-feedback", "digits"],
)
def beats_pixels(participant: Participant) -> bool:
    assert participant.partner
    margin = scored.accuracy(participant) - scored.accuracy(participant.partner)
    return round(margin, 9) >= LEAST_MARGIN


glyphs = ["main", "no-feedback", "pixels"]
protocol.measure("accuracy on unseen samples")(scored.accuracy)
protocol.measure("nearest neighbour's accuracy", conditions=["main", "digits"])(
    scored.nearest_neighbour
)
protocol.measure("accuracy at untrained places", conditions=glyphs)(scored.accuracy_at_new_moves)
protocol.measure("accuracy, trained view half hidden", conditions=glyphs)(
    scored.accuracy_half_hidden
)
protocol.measure("its percept's overlap with the whole", conditions=glyphs[:2])(
    scored.completion_overlap
)
protocol.measure("completion", axes=["view", "stage", "row", "col"], conditions=glyphs[:2])(
    scored.completion
)
protocol.show(figures.completion, figures.unit_weights)

if __name__ == "__main__":
    protocol.main()
