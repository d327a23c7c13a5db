"""Chen et al., figure 5: sums of many things leave the bare sum."""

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
    "addition",
    Attractor(theta=30),
    title="The concept of an addition (Chen et al.)",
    parameters={
        "samples": ",".join(f"2{thing}+3{thing}=5{thing}" for thing in "人牛羊鱼花书"),
        "novel": "2鸟+3鸟=5鸟",
    },
    meanings=concepts.MEANINGS,
    materials=concepts.read_samples,
    presets=concepts.PRESETS,
    notes=[*Attractor.choices, "The addition network stores one sum. It does no arithmetic."],
)


def schedule(sums: concepts.Samples) -> list[Phase]:
    return [
        Train("learning", sums.samples, draws=150, track=[Track("connections", connections)]),
        Test("recall", partial(sums.cues, partial=0.8, negative=0.2)),
    ]


protocol.condition("main", schedule, "2 + 3 = 5, of six kinds of thing.")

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
