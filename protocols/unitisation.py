"""Our extension: practice turns five segments that are all needed into one unit."""

from functools import partial

import numpy as np
from numpy.random import Generator

from perceptlab.circuits import Array
from perceptlab.protocols import Effect, Participant, Phase, TrialList, figures
from perceptlab.protocols.paradigms.strokes import Painter, add_groups, favouring, study
from perceptlab.stimuli import Stimulus

SEGMENTS, IN_A_BLOCK = 5, 10
EARLY, LATE = slice(2, 8), slice(-6, None)  # blocks
LEAST_CORRECT, LEAST_SPEED_UP, LEAST_RATIO = 0.8, 0.2, 1.1
LABELS = {"target": "target", "foil": "foil"}

protocol = study(
    "unitisation",
    "Five segments become one unit with practice (our extension)",
    "Goldstone (2000)",
    ("blocks", 32, 14, "blocks of five targets and five foils"),
)


def schedule(task: str, painter: Painter) -> list[Phase]:
    def practice(rng: Generator) -> list[Stimulus]:
        """The target is a row of segments. A foil has another stroke in the place of one."""
        strokes, diagnostic = painter.strokes(2 * SEGMENTS, rng), rng.integers(SEGMENTS)
        blocks = [rng.permutation([*LABELS] * (IN_A_BLOCK // 2)) for _ in range(painter.length)]
        pictures = []
        for name in np.concatenate(blocks).tolist():
            row = np.arange(SEGMENTS)
            if name == "foil":
                row[diagnostic if task == "one" else rng.integers(SEGMENTS)] += SEGMENTS
            if task == "shuffled":
                rng.shuffle(row)
            items = [(strokes[segment], 2, col) for col, segment in enumerate(row)]
            pictures.append(painter.picture(name, items, rng))
        return pictures

    return [TrialList("practice", practice, categories=LABELS)]


tasks = {
    "all": "A foil may differ from the target in any segment, so all five are needed.",
    "one": "Foils always differ in the same segment.",
    "shuffled": "As all, but the segments change places from trial to trial.",
}
compared = add_groups(protocol, {task: (partial(schedule, task), tasks[task]) for task in tasks})


@protocol.measure("target_time", axes=["practice_block"])
def target_time(participant: Participant) -> Array:
    """The mean response time to the targets of each block, of those that were answered."""
    trials = participant.trials("practice")
    times = [trial.response_time for trial in trials if trial.category == "target"]
    blocks = np.reshape(times, (-1, IN_A_BLOCK // 2))
    answered = np.isfinite(blocks).sum(axis=1)
    return np.asarray(np.nansum(blocks, axis=1) / np.where(answered, answered, np.nan))


@protocol.measure("speed-up (s)")
def speed_up(participant: Participant) -> float:
    times = target_time(participant)
    return float(times[EARLY].mean() - times[LATE].mean())


@protocol.measure("correct at the end")
def correct(participant: Participant) -> float:
    return favouring(participant.trials("practice")[LATE.start * IN_A_BLOCK :])


@protocol.claim(
    "unitised",
    "Where all segments are needed, over 80% of the last 60 answers are right, and targets are "
    "then answered over 20% faster than in trials 21 to 80. That speed-up is over 1.1 times the "
    "one with a single segment, and over 1.1 times the one with shuffled places.",
    source="ours",
    conditions=compared,
)
def unitised(participant: Participant) -> bool:
    one = participant.partner
    assert one and one.partner
    gain = speed_up(participant)
    is_large = gain > LEAST_SPEED_UP * float(target_time(participant)[EARLY].mean())
    is_greatest = all(gain > LEAST_RATIO * speed_up(other) for other in (one, one.partner))
    return correct(participant) > LEAST_CORRECT and is_large and is_greatest


protocol.effects = [
    Effect(
        "unitised",
        "Goldstone (2000)",
        "Practice speeds people more where all five segments are needed than where one is, or "
        "where the segments change places.",
    )
]
protocol.show(figures.practice)

if __name__ == "__main__":
    protocol.main()
