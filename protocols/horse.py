"""Chen et al., figures 1 to 4: horses of six colours leave the concept of a horse."""

from functools import partial

import numpy as np

from perceptlab.circuits import Attractor
from perceptlab.protocols import Participant, Phase, Protocol, Test, Track, Train, figures
from perceptlab.protocols.paradigms import concepts
from perceptlab.protocols.paradigms.concepts import (
    block_is_exact,
    connections,
    cue_recalls,
    share_left,
)

OTHER_HORSES = "大小老野战木河海斑骏烈快良宝天母公飞"

protocol = Protocol(
    "horse",
    Attractor(theta=30),
    title="The concept of a horse (Chen et al.)",
    parameters={"samples": "白马,黑马,红马,黄马,灰马,棕马", "novel": "蓝马"},
    meanings=concepts.MEANINGS,
    materials=concepts.read_samples,
    presets=concepts.PRESETS,
    notes=Attractor.choices,
)


def schedule(added: int, horses: concepts.Samples) -> list[Phase]:
    horses = horses.with_companions(OTHER_HORSES[:added])
    return [
        # Independent draws: shuffled passes would keep pixels that most companions share.
        Train("learning", horses.samples, draws=150, track=[Track("connections", connections)]),
        Test("recall", partial(horses.cues, partial=0.8, negative=0.2)),
        Train("continued", horses.samples, draws=50),
    ]


protocol.condition("main", partial(schedule, 0), "Six samples, as in the paper.")
protocol.condition("12-samples", partial(schedule, 6), "Six more first characters.")
protocol.condition("24-samples", partial(schedule, 18), "Eighteen more first characters.")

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


@protocol.measure("mean weight left")
def mean_weight(learner: Participant, after: str = "learning") -> float:
    weights = learner.weights("recurrent", after)
    return float(weights.sum() / max(1, np.count_nonzero(weights != 0)))


@paper("strong-weights", "The mean weight left rises from 0.600 to 0.999.")
def strong_weights(learner: Participant) -> bool:
    return abs(mean_weight(learner, "initial") - 0.6) < 0.005 and mean_weight(learner) >= 0.9985


@paper("stable", "Fifty more samples change under 15% of the learned weight.")
def stable(learner: Participant) -> bool:
    first, learned, later = (
        learner.weights("recurrent", at) for at in ("initial", "learning", None)
    )
    left, moved = learned.sum(), (later != learned).any(axis=0)
    change = np.abs(later[:, moved] - learned[:, moved]).sum()
    return bool(change < 0.15 * left < first.sum() - left)


@paper("residuals-vanish", "With many samples only the concept remains.", conditions=["24-samples"])
def residuals_vanish(learner: Participant) -> bool:
    size, (*_, left) = learner.materials.concept.sum(), learner.tracked("connections").values()
    return block_is_exact(learner) and bool(left == size * (size - 1))


concepts.show_recall(protocol)
protocol.show(figures.encoding)

if __name__ == "__main__":
    protocol.main()
