"""Gerganov et al., figures 4 to 6: the category rule decides which parts become detectors."""

from functools import partial

import numpy as np

from perceptlab.circuits import Array, Classifier, Clusters, Perceptual
from perceptlab.protocols import Effect, Participant, Phase, Protocol, Test, Train, cosine, figures
from perceptlab.protocols.paradigms.category_learning import LEAST_WEIGHT, Patterns, read_patterns
from perceptlab.protocols.paradigms.percepts import (
    NO_WINNER,
    REPEATS_NOTE,
    SPIKING_REPEATS,
    cosines,
    medians,
    repeats_in,
    retina_of,
    winners,
)
from perceptlab.stimuli import Stimulus, paper_set
from perceptlab.stimuli.stimulus import pixels_of

protocol = Protocol(
    "categories",
    Perceptual(size=16, field=8, units=4),
    title="Detectors for diagnostic parts (Gerganov et al.)",
    stimuli=paper_set("categories"),
    materials=read_patterns,
    presets={"spiking": {"test.repeats": SPIKING_REPEATS}},
    notes=[*Perceptual.choices, REPEATS_NOTE],
)


def schedule(rule: list[str], patterns: Patterns) -> list[Phase]:
    wholes, labels, curve = patterns.wholes, patterns.labels(rule), patterns.error_curve(rule)
    return [
        Train("learning", wholes, categories=labels, cycles=50, track=[curve]),
        Test("test", wholes, categories=labels),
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


@paper("categories-learned", "The error ends below 0.05.")
def categories_learned(participant: Participant) -> bool:
    return bool(list(participant.tracked("error").values())[-1] < 0.05)


@paper("learned-fast", "The error is below 0.05 after ten cycles.")
def learned_fast(participant: Participant) -> bool:
    trials = 10 * len(participant.materials.wholes)
    early = [value for done, value in participant.tracked("error").items() if done <= trials]
    return bool(early[-1] < 0.05)


def _parts(participant: Participant) -> list[Stimulus]:
    return [participant.materials.parts[category] for category in participant.categories]


@paper("few-units", "Each output listens to one unit per field of its part.")
def few_units(participant: Participant) -> bool:
    fragments = retina_of(participant).fragments
    fields = [fragments(part.pixels).any(axis=1).sum() for part in _parts(participant)]
    return np.array_equal((participant.weights("output") > LEAST_WEIGHT).sum(axis=1), fields)


@paper("diagnostic-detector", "Each output detects its category's part.", headline=True)
def diagnostic_detector(participant: Participant) -> bool:
    weights = participant.weights("feedforward"), participant.weights("output")
    pairs = zip(retina_of(participant).detectors(*weights), _parts(participant), strict=True)
    return all(cosine(detector, part) >= 0.8 for detector, part in pairs)


def _winning_weights(participant: Participant, fragments: Array) -> Array:
    """For each non-blank fragment, its winner's weights; all zero without a single winner."""
    active = [trial["active"] for trial in participant.trials("test")]
    units = winners(medians(active, repeats_in(participant, "test")))
    weights = participant.weights("feedforward")[np.arange(units.shape[1]), units]
    return np.asarray((weights * (units != NO_WINNER)[..., None])[fragments.any(axis=2)])


@paper("same-parts", "The units learn the same parts under both rules.")
def same_parts(participant: Participant) -> bool:
    """Untrained weights are all alike too, so each winner must also stand for its fragment."""
    assert participant.partner
    shown = retina_of(participant).fragments(pixels_of(participant.materials.wholes))
    own, other = (_winning_weights(who, shown) for who in (participant, participant.partner))
    stand_for = cosines(np.array([own, other]), shown[shown.any(axis=2)])
    return bool((cosines(own, other) >= 0.95).all() and (stand_for >= 0.8).all())


def sorts_all(participant: Participant) -> bool:
    """Unlike the error, it does not depend on the scale of the outputs."""
    return all(trial.choice == trial.category for trial in participant.trials("test"))


effect = partial(Effect, source="Gerganov et al.", conditions=["ab-cd", "ac-bd"], circuit=Clusters)
of_units = partial(effect, projections=["feedforward", "output"])
protocol.effects = [
    effect(
        "either-rule", holds=sorts_all, words="All four are sorted rightly.", circuit=Classifier
    ),
    *map(effect, ("categories-learned", "learned-fast")),
    *map(of_units, ("few-units", "diagnostic-detector", "same-parts")),
]
protocol.show(figures.detectors, figures.output_weights, figures.error_curve, figures.unit_weights)

if __name__ == "__main__":
    protocol.main()
