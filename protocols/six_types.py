"""The six ways to sort eight patterns into two categories, against people's learning curves."""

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
    TrialList,
)
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.paradigms import benchmarks
from perceptlab.stimuli import Stimulus

BLOCKS, BLOCK, PATTERNS = 16, 16, [f"{number:03b}" for number in range(8)]
TYPES = "AAAABBBB", "BBAAAABB", "AABAABBB", "AAABABBB", "BAAAABBB", "ABBABAAB"
ERRORS = (  # the share in each block, as the R package catlearn has them
    ".211 .025 .003 .000 .000 .000 .000 .000 .000 .000 .000 .000 .000 .000 .000 .000",
    ".378 .156 .083 .056 .031 .027 .028 .016 .016 .008 .000 .002 .005 .003 .002 .000",
    ".459 .286 .223 .145 .081 .078 .063 .033 .023 .016 .019 .009 .008 .013 .009 .013",
    ".422 .295 .222 .172 .148 .109 .089 .063 .025 .031 .019 .025 .005 .000 .000 .000",
    ".472 .331 .230 .139 .106 .081 .067 .078 .048 .045 .050 .036 .031 .027 .016 .014",
    ".498 .341 .284 .245 .217 .192 .192 .177 .172 .128 .139 .117 .103 .098 .106 .106",
)

protocol = Protocol(
    "six-types",
    benchmarks.BY_DIMENSIONS,
    title="The six types of Shepard, Hovland and Jenkins",
    participants=300,
    parameters={"third": "fill"},
    meanings={"third": "the feature besides form and size: fill or colour"},
    notes=[
        *benchmarks.BY_DIMENSIONS.choices,
        "The patterns are shapes that differ in form, size and a third feature. Which digit sets "
        "which feature is drawn for each participant. The people saw other pictures.",
        benchmarks.EXPECTED,
        "As the people did, participants stop after four errorless runs of eight trials, and later "
        "blocks count as errorless. ALCOVE's published fit has an SSE of 0.062 without that rule, "
        "which would help it too.",
    ],
)


def in_blocks(features: tuple[str, ...], size: int, rng: np.random.Generator) -> list[Stimulus]:
    """Two passes make the first block. Each later one shuffles two copies together."""
    stimuli = benchmarks.shapes(PATTERNS, features, size, rng)
    lengths = [len(stimuli)] * 2 + [BLOCK] * (BLOCKS - 1)
    return [stimuli[at % len(stimuli)] for length in lengths for at in rng.permutation(length)]


def schedule(categories: str, setup: Setup) -> list[Phase]:
    if setup["third"] not in ("fill", "colour"):
        raise ProtocolError(f"third is fill or colour, not {setup['third']!r}.")
    trials = partial(in_blocks, ("form", "size", setup["third"]), benchmarks.side_of(setup.circuit))
    labels, stop = dict(zip(PATTERNS, categories, strict=True)), Correct(32, every=8)
    return [TrialList("learning", trials, categories=labels, until=stop)]


schedules = {
    f"type-{number}": (partial(schedule, labels), f"The patterns 000 to 111 are {labels}.")
    for number, labels in enumerate(TYPES, 1)
}
protocol.human = Human(
    "share_of_errors",
    {name: [*map(float, row.split())] for name, row in zip(schedules, ERRORS, strict=True)},
    "Nosofsky, Gluck, Palmeri, McKinley and Glauthier (1994)",
    benchmarks.TUNED,
    benchmarks.add_conditions(protocol, schedules),
    is_a_curve=True,
)


@protocol.measure("share_of_errors", axes={"block": range(1, BLOCKS + 1)})
def share_of_errors(participant: Participant) -> Array:
    errors, trials = np.zeros(BLOCKS * BLOCK), participant.trials("learning")
    errors[: len(trials)] = [1 - trial.probabilities[str(trial.category)] for trial in trials]
    return np.asarray(errors.reshape(BLOCKS, BLOCK).mean(axis=1))


@protocol.measure("errors in all")
def errors_in_all(participant: Participant) -> float:
    return BLOCK * float(share_of_errors(participant).sum())


def errors_by_type(shares: Mapping[str, Array]) -> dict[str, float]:
    one, two, *middle, six = (BLOCK * float(own.sum()) for own in shares.values())
    return {"I": one, "II": two, "III to V": float(np.mean(middle)), "VI": six}


protocol.effects = [
    Effect(
        "order",
        protocol.human.source,
        "Errors by type.",
        numbers=errors_by_type,
        holds=lambda one, two, middle, six: one < two < middle < six < BLOCKS * BLOCK * 0.4,
        words="Errors rise from type I to II, to III to V, to VI, and stay under 40%.",
    )
]

if __name__ == "__main__":
    protocol.main()
