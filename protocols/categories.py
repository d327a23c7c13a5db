"""Gerganov et al., figures 4 to 6: the category rule decides which parts become detectors."""

from functools import partial

from perceptlab.circuits import Perceptual
from perceptlab.protocols import Phase, Protocol, Test, figures
from perceptlab.protocols.paradigms import category_learning as scored
from perceptlab.protocols.paradigms.category_learning import TEST, Patterns, read_patterns
from perceptlab.stimuli import paper_set

protocol = Protocol(
    "categories",
    Perceptual(size=16, field=8, units=4),
    title="Detectors for diagnostic parts (Gerganov et al.)",
    stimuli=paper_set("categories"),
    materials=read_patterns,
    notes=Perceptual.choices,
)


def schedule(rule: list[str], patterns: Patterns) -> list[Phase]:
    return [
        patterns.training(rule, cycles=50),
        Test(TEST, patterns.wholes, categories=patterns.labels(rule)),
    ]


for suffix, settings in (("", {}), ("-4x4", {"field": 4})):
    for rule, other in (("ab-cd", "ac-bd"), ("ac-bd", "ab-cd")):
        categories = rule.upper().split("-")
        protocol.condition(
            rule + suffix,
            partial(schedule, categories),
            " against ".join(categories) + (", with 4x4 fields." if settings else "."),
            settings=settings,
            independent=True,
            partner=other + suffix,
        )

paper = partial(protocol.claim, source="paper")
paper("categories-learned", "The error ends below 0.05.")(scored.categories_learned)
paper("learned-fast", "The error is below 0.05 after ten cycles.")(scored.learned_fast)
paper("few-units", "Each output listens to one unit per field of its part.")(scored.few_units)
paper("diagnostic-detector", "Each output detects its category's part.")(scored.diagnostic_detector)
paper("same-parts", "The units learn the same parts under both rules.")(scored.same_parts)

protocol.show(figures.output_weights, figures.error_curve, figures.unit_weights, figures.detectors)

if __name__ == "__main__":
    protocol.main()
