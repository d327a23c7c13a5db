"""Chen et al., figures 1 to 4: horses of six colours leave the concept of a horse."""

from functools import partial

from perceptlab.protocols import Phase, Train, figures
from perceptlab.protocols.paradigms import concept_formation as scored
from perceptlab.protocols.paradigms.concept_formation import (
    Samples,
    concept_protocol,
    learn_and_recall,
)

OTHER_HORSES = "大小老野战木河海斑骏烈快良宝天母公飞"

protocol = concept_protocol(
    "horse", "The concept of a horse (Chen et al.)", "白马,黑马,红马,黄马,灰马,棕马", novel="蓝马"
)


def schedule(added: int, horses: Samples) -> list[Phase]:
    horses = horses.with_companions(OTHER_HORSES[:added])
    return [*learn_and_recall(horses), Train("continued", horses.samples, draws=50)]


protocol.condition("main", partial(schedule, 0), "Six samples, as in the paper.")
protocol.condition("12-samples", partial(schedule, 6), "Six more first characters.")
protocol.condition("24-samples", partial(schedule, 18), "Eighteen more first characters.")

paper = partial(protocol.claim, source="paper")
paper("strong-weights", "The mean weight left rises from 0.600 to 0.999.")(scored.strong_weights)
paper("stable", "Fifty more samples change under 15% of the learned weight.")(scored.stable)
paper("residuals-vanish", "With many samples only the concept remains.", conditions=["24-samples"])(
    scored.residuals_vanish
)
protocol.measure("mean weight left")(scored.mean_weight)
protocol.show(figures.encoding)

if __name__ == "__main__":
    protocol.main()
