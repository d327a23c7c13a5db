"""Our extension: a part is found faster within a whole when it was diagnostic of a category."""

from functools import partial

import numpy as np

from perceptlab.circuits.extensions import Search
from perceptlab.protocols import Effect, Participant, Phase, Protocol, Test, Train, figures
from perceptlab.protocols.paradigms.category_learning import Patterns, read_patterns
from perceptlab.stimuli import paper_set

REPEATS = 10  # of each whole
LEAST_ADVANTAGE = 0.05

protocol = Protocol(
    "part-whole",
    Search(size=16, field=8, units=4),
    title="Finding a part within a whole (our extension)",
    stimuli=paper_set("categories"),
    materials=read_patterns,
    notes=[
        "Gerganov et al. cite this result (Pevtzow and Goldstone, 1994) and do not simulate it.",
        "We assume that evidence for each winning unit rises in continuous time, and that a part "
        "is found once all the units that it activates alone have reached a threshold. There is no "
        "motor time.",
        "We also assume that the category units feed back through their positive weights. The "
        "effect comes wholly from that, as the no-feedback control shows.",
    ],
)


def schedule(rule: list[str], cycles: int, patterns: Patterns) -> list[Phase]:
    shown = [*patterns.parts.values(), *patterns.wholes * REPEATS]
    labels, curve = patterns.labels(rule), patterns.error_curve(rule)
    learning = Train("learning", patterns.wholes, categories=labels, cycles=cycles, track=[curve])
    return [Test("before", shown), learning, Test("after", shown)]


def response_time(participant: Participant, phase: str, diagnostic: bool) -> float:
    """The mean time to find the diagnostic parts, or the others, in the wholes that hold them.

    There is none if no part is ever found.
    """
    trials, times = participant.trials(phase), []
    for pair, part in participant.materials.parts.items():
        if (pair in participant.categories) == diagnostic:
            units = participant.trial(phase, part)["active"]
            wholes = [trial for trial in trials if trial.stimulus.name in tuple(pair)]
            times += [trial["latency"][units].max() if units.any() else np.nan for trial in wholes]
    is_found = np.min(times) < participant.circuit.flattened()["deadline"]
    return float(np.mean(times)) if is_found else np.nan


@protocol.measure("advantage of diagnostic parts")
def advantage(participant: Participant, phase: str = "after") -> float:
    return 1 - response_time(participant, phase, True) / response_time(participant, phase, False)


@protocol.claim(
    "equal-before", "Before learning, parts are found, in times within 5%.", source="ours"
)
def equal_before(participant: Participant) -> bool:
    return abs(advantage(participant, "before")) < LEAST_ADVANTAGE


@protocol.claim(
    "diagnostic-faster",
    "Diagnostic parts are found at least 5% faster, under both rules and only after learning.",
    source="ours",
)
def diagnostic_faster(participant: Participant) -> bool:
    both = filter(None, (participant, participant.partner))
    return all(advantage(who) >= LEAST_ADVANTAGE and equal_before(who) for who in both)


protocol.measure("time for diagnostic parts (ms)")(
    partial(response_time, phase="after", diagnostic=True)
)
protocol.measure("time for other parts (ms)")(
    partial(response_time, phase="after", diagnostic=False)
)

ab_cd, ac_bd = partial(schedule, ["AB", "CD"]), partial(schedule, ["AC", "BD"])
add = protocol.condition
add("main", partial(ab_cd, 50), "AB against CD.", partner="ac-bd")
add("ac-bd", partial(ac_bd, 50), "AC against BD.", partner="main", independent=True)
add("untrained", partial(ab_cd, 0), "No category learning; scored as AB against CD.", control=True)
add("no-feedback", partial(ab_cd, 50), "AB against CD.", settings={"feedback": 0}, control=True)
found = "A part is found faster within a whole once it has told categories apart."
protocol.effects = [
    Effect("diagnostic-faster", "Pevtzow and Goldstone (1994)", found, circuit=Search)
]
protocol.show(figures.latencies, figures.detectors)

if __name__ == "__main__":
    protocol.main()
