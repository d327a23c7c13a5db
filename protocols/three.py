"""Chen et al., figure 5: three of many things leave the concept of three."""

from functools import partial

from perceptlab.circuits import Attractor
from perceptlab.protocols import Phase, Protocol, Test, Track, Train
from perceptlab.protocols.paradigms import concepts
from perceptlab.protocols.paradigms.concepts import (
    block_is_exact,
    connections,
    cue_recalls,
    share_left,
)

protocol = Protocol(
    "three",
    Attractor(theta=30),
    title="The concept of three (Chen et al.)",
    parameters={"samples": "三人,三牛,三羊,三鱼,三花,三书", "novel": "三鸟"},
    meanings=concepts.MEANINGS,
    materials=concepts.read_samples,
    presets=concepts.PRESETS,
    notes=Attractor.choices,
)


def schedule(threes: concepts.Samples) -> list[Phase]:
    return [
        Train("learning", threes.samples, draws=150, track=[Track("connections", connections)]),
        Test("recall", partial(threes.cues, partial=0.8, negative=0.2)),
    ]


protocol.condition("main", schedule, "Three people, oxen, sheep, fish, flowers and books.")

paper = partial(protocol.claim, source="paper")
paper("pruned", "Some connections remain, but under 5%.")(lambda p: 0 < share_left(p) < 0.05)
paper("concept-block", "The shared characters' pixel pairs get weight 1.")(block_is_exact)
paper("recalls-sample", "Every sample recalls the concept.", headline=True)(
    lambda p: cue_recalls(p, "samples")
)
paper("recalls-partial", "80% of the concept recalls it.")(lambda p: cue_recalls(p, "partial"))
paper("recalls-novel", "An unseen sample recalls it.", headline=True)(
    lambda p: cue_recalls(p, "novel")
)
paper("rejects-negative", "20% of the concept does not recall it, though a sample does.")(
    lambda p: cue_recalls(p, "trained") and not cue_recalls(p, "negative")
)
concepts.show_recall(protocol)

if __name__ == "__main__":
    protocol.main()
