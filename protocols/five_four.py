"""Five patterns against four, and then seven new ones, against people's answers."""

from functools import partial

from perceptlab.protocols import Correct, Human, Participant, Phase, Protocol, Setup, Test, Train
from perceptlab.protocols.paradigms import benchmarks

TAUGHT = dict.fromkeys(["1110", "1010", "1011", "1101", "0111"], "A")
TAUGHT |= dict.fromkeys(["1100", "0110", "0001", "0000"], "B")
PATTERNS = [*TAUGHT, "1001", "1111", "0101", "0011", "1000", "0010", "0100"]
SHARES_OF_A = {
    "experiment-2": ".78 .88 .81 .88 .81 .16 .16 .12 .03 .59 .94 .50 .62 .31 .34 .16",
    "experiment-3": ".97 .97 .92 .81 .72 .33 .28 .03 .05 .72 .98 .27 .39 .56 .23 .09",
}
MOST_PASSES = {"experiment-2": 16, "experiment-3": 32}

protocol = Protocol(
    "five-four",
    benchmarks.FOR_FEATURES,
    title="The five-four categories of Medin and Schaffer",
    participants=200,
    notes=[
        *benchmarks.FOR_FEATURES.choices,
        benchmarks.FEATURES,
        benchmarks.EXPECTED,
        "Training ends after one errorless pass, or after 16 or 32 passes. We have not checked "
        "that rule against the paper. All four features are equally salient here.",
    ],
)


def schedule(passes: int, setup: Setup) -> list[Phase]:
    stimuli = [benchmarks.featured(pattern, setup.circuit.shape[0]) for pattern in PATTERNS]
    taught, stop = stimuli[: len(TAUGHT)], Correct(len(TAUGHT), every=len(TAUGHT))
    return [
        Train("learning", taught, categories=TAUGHT, cycles=passes, until=stop),
        Test("test", stimuli),
    ]


schedules = {
    name: (partial(schedule, passes), f"Up to {passes} passes, and then all 16 patterns.")
    for name, passes in MOST_PASSES.items()
}
protocol.human = Human(
    "share_of_A",
    {name: [*map(float, row.split())] for name, row in SHARES_OF_A.items()},
    "Medin and Schaffer (1978)",
    "No parameter was fitted to these figures: all are those of six-types.",
    benchmarks.add_conditions(protocol, schedules, benchmarks.PAPERS_FOR_FEATURES),
)


@protocol.measure("share_of_A", axes={"pattern": PATTERNS})
def share_of_a(participant: Participant) -> list[float]:
    return [trial.probabilities["A"] for trial in participant.trials("test")]


@protocol.measure("1010 minus 1110")
def advantage(participant: Participant) -> float:
    """1010 is further from the prototype, so a prototype model makes this negative."""
    shares = dict(zip(PATTERNS, share_of_a(participant), strict=True))
    return shares["1010"] - shares["1110"]


if __name__ == "__main__":
    protocol.main()
