"""Looking time, and the infant designs that measure it. None of this is in the papers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import fmean
from typing import Any, Self

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.gaze import LOOKING_MARKS, Gaze
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Lineup, Phase, WithStimuli
from perceptlab.protocols.design.stopping import require_counts
from perceptlab.stimuli import Stimulus


@dataclass(frozen=True, kw_only=True)
class Looking(WithStimuli):
    """Each glance is a trial, and a look is a run of glances."""

    MARKS = LOOKING_MARKS
    PLAYS = True

    gaze: Gaze = Gaze()  # noqa: RUF009
    learn: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.categories is not None:
            raise ProtocolError(f"Nobody is told categories in {self.name!r}. Leave them out.")

    def changed(self, setting: str, value: Any) -> Self:
        if setting in Gaze.model_fields:
            return replace(self, gaze=self.gaze.changed({setting: value}))
        return super().changed(setting, value)


@dataclass(frozen=True, kw_only=True)
class Habituate(Looking):
    """A phase of habituation: looks at the stimuli in turn, until the looks have become short.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    stimuli
        The pictures, or a function that draws each participant's own from a NumPy generator.
    criterion, window
        It ends once the last `window` looks are together at most `criterion` times the first ones.
    most
        The number of looks after which it ends in any case.
    longest
        The most seconds that one look may last.
    categories
        Must be left out, since nobody is told any.
    gaze
        How familiarity turns into looking time.
    learn
        Whether each glance changes the weights.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.
    """

    SETTINGS = (*Phase.SETTINGS, *Gaze.model_fields, "criterion", "window", "most", "longest")

    criterion: float = 0.5
    window: int = 3
    most: int = 20  # looks
    longest: float = 60  # seconds, of one look

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(f"The phase {self.name!r}", window=self.window, most=self.most)
        if not (0 < self.criterion <= 1 and self.longest > 0 and self.most >= 2 * self.window):
            raise ProtocolError(
                f"The phase {self.name!r} needs a criterion above 0 and up to 1, longest above 0, "
                "and most= at least twice its window."
            )

    def trial_count(self, stimuli: int) -> int:
        return self.most * self.gaze.glances(self.longest)

    def play(self, participant: Participant, lineup: Lineup) -> None:
        times: list[float] = []
        for _, stimulus in zip(range(self.most), cycle(lineup.stimuli), strict=False):
            times.append(participant.look(stimulus, self.longest, self.learn, self.gaze))
            first, last = sum(times[: self.window]), sum(times[-self.window :])
            if len(times) >= 2 * self.window and last <= self.criterion * first:
                return
        participant.history[self.name].is_capped = True

    def measures(self) -> dict[str, Callable[[Any], float]]:
        def times(participant: Participant) -> list[float]:
            return [look.time for look in participant.looks(self.name)]

        return {
            "looks": lambda participant: len(times(participant)),
            "first looks (s)": lambda participant: fmean(times(participant)[: self.window]),
            "last looks (s)": lambda participant: fmean(times(participant)[-self.window :]),
            "reached the cap": super().measures()["reached the cap"],
        }


@dataclass(frozen=True, kw_only=True)
class Preference(Looking):
    """A phase that shows two stimuli side by side, and measures the looking at each.

    Looking away from one is looking at the other. The side that is seen first alternates.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    stimuli
        The two pictures, with different names, or a function that draws them from a NumPy
        generator.
    duration, trials
        The seconds for which the pair is shown, and how many times.
    categories
        Must be left out, since nobody is told any.
    gaze
        How familiarity turns into looking time.
    learn
        Whether each glance changes the weights.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.
    """

    SETTINGS = (*Phase.SETTINGS, *Gaze.model_fields, "duration", "trials")

    duration: float = 10
    trials: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(f"The phase {self.name!r}", trials=self.trials)
        if not self.duration > 0:
            raise ProtocolError(f"The phase {self.name!r} needs a duration above 0.")

    def _checked(self, stimuli: Sequence[Stimulus]) -> tuple[Stimulus, ...]:
        pair = super()._checked(stimuli)
        if len(pair) != 2 or pair[0].name == pair[1].name:
            raise ProtocolError(f"The phase {self.name!r} needs two stimuli of different names.")
        return pair

    def trial_count(self, stimuli: int) -> int:
        return self.trials * self.gaze.glances(self.duration)

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        return (np.arange(self.trials) + rng.integers(2)) % 2

    def play(self, participant: Participant, lineup: Lineup) -> None:
        for side in lineup.order:
            left, turns = self.gaze.glances(self.duration), cycle([side, 1 - side])
            while left:
                shown, longest = lineup.stimuli[next(turns)], left * self.gaze.glance
                left -= self.gaze.glances(participant.look(shown, longest, self.learn, self.gaze))

    def measures(self) -> dict[str, Callable[[Any], float]]:
        if callable(self.stimuli):  # their names may differ between participants
            return {"share of looking at the first": self._share_of_first}
        name = min(stimulus.name for stimulus in self.stimuli)
        return {f"share of looking at {name}": lambda who: who.preference(self.name, name)}

    def _share_of_first(self, participant: Participant) -> float:
        first = self.draw(participant.rng("stimuli", self.same_draw_as or self.name))[0][0]
        return participant.preference(self.name, first)
