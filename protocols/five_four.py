"""Five patterns against four, and then seven new ones, against people's answers."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols import (
    Correct,
    Effect,
    Human,
    Participant,
    Phase,
    Protocol,
    Setup,
    Test,
    Train,
)
from perceptlab.protocols.paradigms import benchmarks

TAUGHT = dict.fromkeys(["1110", "1010", "1011", "1101", "0111"], "A")
TAUGHT |= dict.fromkeys(["1100", "0110", "0001", "0000"], "B")
PATTERNS = [*TAUGHT, "1001", "1111", "0101", "0011", "1000", "0010", "0100"]
SHARES_OF_A = {
    "experiment-2": ".78 .88 .81 .88 .81 .16 .16 .12 .03 .59 .94 .50 .62 .31 .34 .16",
    "experiment-3": ".97 .97 .92 .81 .72 .33 .28 .03 .05 .72 .98 .27 .39 .56 .23 .09",
}
FEATURES = "form", "size", "fill", "colour"
MOST_PASSES = {"experiment-2": 16, "experiment-3": 32}

protocol = Protocol(
    "five-four",
    benchmarks.BY_DIMENSIONS,
    title="The five-four categories of Medin and Schaffer",
    participants=200,
    notes=[
        *benchmarks.BY_DIMENSIONS.choices,
        "The patterns are shapes that differ in form, size, fill and colour. Which digit sets "
        "which feature is drawn for each participant. The people saw other pictures.",
        benchmarks.EXPECTED,
        "Training ends after one errorless pass, or after 16 or 32 passes. We have not checked "
        "that rule against the paper.",
    ],
)


def schedule(passes: int, setup: Setup) -> list[Phase]:
    size, stop = benchmarks.side_of(setup.circuit), Correct(len(TAUGHT), every=len(TAUGHT))
    taught = partial(benchmarks.shapes, [*TAUGHT], FEATURES, size)
    return [
        Train("learning", taught, categories=TAUGHT, cycles=passes, until=stop),
        Test("test", partial(benchmarks.shapes, PATTERNS, FEATURES, size), same_draw_as="learning"),
    ]


schedules = {
    name: (partial(schedule, passes), f"Up to {passes} passes, and then all 16 patterns.")
    for name, passes in MOST_PASSES.items()
}
protocol.human = Human(
    "share_of_A",
    {name: [*map(float, row.split())] for name, row in SHARES_OF_A.items()},
    "Medin and Schaffer (1978)",
    benchmarks.TUNED,
    benchmarks.add_conditions(protocol, schedules),
)


@protocol.measure("share_of_A", axes={"pattern": PATTERNS})
def share_of_a(participant: Participant) -> list[float]:
    return [trial.probabilities["A"] for trial in participant.trials("test")]


@protocol.measure("1010 minus 1110")
def advantage(participant: Participant) -> float:
    """1010 is further from the prototype, so a prototype model makes this negative."""
    shares = dict(zip(PATTERNS, share_of_a(participant), strict=True))
    return shares["1010"] - shares["1110"]


def shares_right(shares: Mapping[str, Array]) -> dict[str, float]:
    of_a = dict(zip(PATTERNS, np.mean([*shares.values()], axis=0), strict=True))
    right = {name: of_a[name] if label == "A" else 1 - of_a[name] for name, label in TAUGHT.items()}
    return {"1010": right["1010"], "1110": right["1110"], "all nine": np.mean([*right.values()])}


protocol.effects = [
    Effect(
        "exemplar-advantage",
        protocol.human.source,
        "Shares right in the test.",
        numbers=shares_right,
        holds=lambda far, near, taught: far > near and taught > 0.7,
        words="1010 beats 1110, which is nearer the prototype; the taught are over 70% right.",
    )
]

if __name__ == "__main__":
    protocol.main()
