"""Chen et al., figures 1 to 4: horses of six colours leave the concept of a horse."""

from functools import partial

import numpy as np

from perceptlab.circuits import Attractor
from perceptlab.protocols import Participant, Phase, Protocol, Train, figures
from perceptlab.protocols.paradigms import concepts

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
    return [*concepts.schedule(horses), Train("continued", horses.samples, draws=50)]


protocol.condition("main", partial(schedule, 0), "Six samples, as in the paper.")
protocol.condition("12-samples", partial(schedule, 6), "Six more first characters.")
protocol.condition("24-samples", partial(schedule, 18), "Eighteen more first characters.")
concepts.score_recall(protocol)
paper = partial(protocol.claim, source="paper")


@protocol.measure("mean weight left")
def mean_weight(participant: Participant, after: str = "learning") -> float:
    weights = participant.weights("recurrent", after)
    return float(weights.sum() / max(1, np.count_nonzero(weights != 0)))


@paper("strong-weights", "The mean weight left rises from 0.600 to 0.999.")
def strong_weights(participant: Participant) -> bool:
    first, learned = mean_weight(participant, "initial"), mean_weight(participant)
    return abs(first - 0.6) < 0.005 and learned >= 0.9985


@paper("stable", "Fifty more samples change under 15% of the learned weight.")
def stable(participant: Participant) -> bool:
    first = participant.weights("recurrent", "initial")
    learned = participant.weights("recurrent", "learning")
    later = participant.weights("recurrent")
    left, moved = learned.sum(), (later != learned).any(axis=0)
    change = np.abs(later[:, moved] - learned[:, moved]).sum()
    return bool(change < 0.15 * left < first.sum() - left)


@paper("residuals-vanish", "With many samples only the concept remains.", conditions=["24-samples"])
def residuals_vanish(participant: Participant) -> bool:
    size = participant.materials.concept.sum()
    *_, left = participant.tracked("connections").values()
    return concepts.block_is_exact(participant) and bool(left == size * (size - 1))


protocol.effects = [
    *protocol.effects,
    *map(concepts.effect, ("strong-weights", "stable")),
    concepts.effect("residuals-vanish", conditions=["24-samples"]),
]
protocol.show(figures.encoding)

if __name__ == "__main__":
    protocol.main()
