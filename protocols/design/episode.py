"""One phase as a participant goes through it, and all that is remembered of it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.arrays import joined
from perceptlab.circuits.choice import UNDECIDED
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.recording import Recording
from perceptlab.circuits.stepping import Answer, Stepper
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.film import Film
from perceptlab.protocols.design.gaze import Look
from perceptlab.protocols.design.labels import Labels
from perceptlab.protocols.design.phases import Phase, Track
from perceptlab.protocols.design.stopping import Correct
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of


def teachers_for(labels: Labels, categories: Sequence[str]) -> Array:
    """One row per label: one-hot, or all zero where there is no category."""
    for label in set(labels) - {*categories, None}:
        hint = "" if categories else " Name them all in the phase, or in Participant(categories=)."
        raise ProtocolError(unknown("category", str(label), categories) + hint)
    places = {label: at for at, label in enumerate([*categories, None])}
    chosen = np.fromiter(map(places.__getitem__, labels), int, len(labels))
    return np.asarray(chosen[:, None] == np.arange(len(categories)))


@dataclass(frozen=True)
class Trial:
    """A stimulus and the answer to it. `trial["active"]` and the like give the raw responses."""

    phase: str
    stimulus: Stimulus
    category: str | None
    responses: Mapping[str, Array]
    categories: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Array:
        if (values := self.responses.get(name)) is None:
            raise ProtocolError(unknown("response", name, self.responses))
        return values

    @property
    def choice(self) -> str | None:
        """None without categories, or if the outputs tie."""
        if (chosen := getattr(self.responses, "choice", None)) is None:
            chosen = int(self.responses.get("choice", UNDECIDED))
        return None if chosen == UNDECIDED or not self.categories else self.categories[chosen]

    @property
    def correct(self) -> bool | None:
        return None if self.category is None else self.choice == self.category

    @property
    def response_time(self) -> float:
        """In seconds. NaN without categories, or if no output decided in time."""
        return float(self.responses.get("response_time", np.nan))

    @property
    def probabilities(self) -> dict[str, float]:
        shares = self.responses.get("probabilities", ())
        return dict(zip(self.categories, map(float, shares), strict=False))


def trials_from(
    phase: str, shown: Sequence[Any], responses: Mapping[str, Labelled], categories: tuple[str, ...]
) -> list[Trial]:
    """`shown` has each trial's stimulus and category."""
    return [
        Trial(phase, stimulus, category, Answer(responses, row), categories)
        for row, (stimulus, category) in enumerate(shown)
    ]


class CapReached(BaseException):
    """Ends a phase's own loop, whatever errors that catches."""


class Episode:
    """Without a phase it holds only weights: the initial ones, or those from a result file."""

    def __init__(
        self, weights: Weights, phase: Phase | None = None, categories: Sequence[str] = ()
    ):
        self.weights, self.phase, self._categories = weights, phase, tuple(categories)
        self.stimuli: list[Stimulus] = []
        self.labels: list[str | None] = []
        self.count, self.most, self.is_capped = 0, 0, False
        self.recordings: dict[int, Recording] = {}
        self.film: Film | None = None
        self.fault: str | None = None
        self.looks: list[Look] = []
        self._marks: dict[str, dict[int, float]] = defaultdict(dict)
        self._order: list[Any] = [np.arange(0)]
        self._learning: list[Any] = [np.zeros(0, bool)]
        self._answers: list[Mapping[str, Labelled]] = []
        self._teachers: dict[str | None, Array] = {}
        self._tracked: dict[Track, dict[int, Array]] = defaultdict(dict)
        self._trials: list[Trial] = []
        self._first: dict[str | Stimulus, Trial] = {}

    @property
    def order(self) -> Array:
        """The stimulus of each trial."""
        return np.concatenate(self._order)

    @property
    def learning(self) -> Array:
        return np.concatenate(self._learning)

    @property
    def responses(self) -> dict[str, Labelled]:
        return joined(self._answers)

    def mark(self, **values: float) -> None:
        """Note numbers of the latest trial."""
        for name, value in values.items():
            self._marks[name][self.count - 1] = value

    def marked(self, name: str) -> Array:
        """For each trial; NaN where nothing was noted."""
        values, noted = np.full(self.count, np.nan), self._marks.get(name, {})
        values[list(noted)] = list(noted.values())
        return values

    def tracks(self) -> dict[str, tuple[list[int], Labelled]]:
        """By name: the numbers of trials that had passed, and the values then."""
        return {
            t.name: (
                list(taken),
                Labelled((f"{t.name}_trial", *t.axes), np.array([*taken.values()])),
            )
            for t, taken in self._tracked.items()
        }

    def trials(self, name: str) -> list[Trial]:
        if not self.phase:
            raise ProtocolError(f"{name!r} has weights, and no trials. Use probe.")
        if not self._answers:
            raise ProtocolError(
                f"The phase {name!r} keeps no responses. Use a TrialList, a Test or probe."
            )
        if len(self._trials) < self.count:
            shown = [(self.stimuli[at], self.labels[at]) for at in self.order]
            self._trials, self._first = (
                trials_from(name, shown, self.responses, self._categories),
                {},
            )
        return self._trials

    def first_trials(self, name: str) -> dict[str | Stimulus, Trial]:
        """By stimulus, and by its name."""
        trials = self.trials(name)
        for trial in () if self._first else trials:
            self._first.setdefault(trial.stimulus, trial)
            self._first.setdefault(trial.stimulus.name, trial)
        return self._first

    def begin(
        self, learner: Stepper, most: int, records: bool, measure: Callable[[Track], Any]
    ) -> None:
        """`most` is the number of trials, or the cap on it."""
        assert self.phase
        self._learner, self.most, self._measure = learner, most, measure
        record = self.phase.record if records and most else None
        self._recorded = {trial % most for trial in record.trials} if record else set()
        self._due = {track: set(track.points(most).tolist()) for track in self.phase.track}
        stops = self._recorded.union((each + 1 for each in self._recorded), *self._due.values())
        stops |= self.film.due if self.film else set()
        self._stops, self._before_stops = np.array(sorted(stops), int), {n - 1 for n in stops}
        self._take_tracks()

    def _take_tracks(self, finally_: bool = False) -> None:
        if self.film and (finally_ or self.count in self.film.due):
            self.film.take(self.count, self._learner.live_weights)
        for track, due in self._due.items():
            if (finally_ or self.count in due) and self.count not in self._tracked[track]:
                with blamed_on(f"The track {track.name!r}"):
                    self._tracked[track][self.count] = np.array(self._measure(track), float)

    def show(
        self, stimuli: Sequence[Stimulus], labels: Labels, order: Array, learn: Array
    ) -> Mapping[str, Labelled]:
        """Trials run in the longest stretches that no track or recording needs to interrupt."""
        assert self.phase
        if self.count + len(order) > self.most:
            self.is_capped = True
            raise CapReached
        images, teachers = pixels_of(stimuli), teachers_for(labels, self._categories)
        self._learner.close_batch()
        first, known, answer = self.count, len(self.stimuli), self.phase.answers
        self.stimuli += stimuli
        self.labels += labels
        ahead = self._stops[slice(*np.searchsorted(self._stops, [first + 1, first + len(order)]))]
        responses: Mapping[str, Labelled] = {}
        earlier = len(self._answers)
        only_learns = len(ahead) > 0 and not answer and learn.all()
        train = self._learner.in_stretches(images, order, teachers) if only_learns else None
        for start, stop in pairwise([0, *(ahead - first), len(order)][: len(order) + 1]):
            shown, learns = order[start:stop], learn[start:stop]
            if self.count in self._recorded and self.phase.record:
                one = images[shown[0]], teachers[shown[0]], bool(learns[0]), answer
                responses, made = self._learner.record(*one, self.phase.record.signals)
                self.recordings[self.count] = made
            elif train:
                train(slice(start, stop))
            elif len(shown) < len(images):  # only these need encoding
                used, rows = np.unique(shown, return_inverse=True)
                responses = self._learner.present(
                    images[used], rows, learns, teachers[used], answer
                )
            else:
                responses = self._learner.present(images, shown, learns, teachers, answer)
            self._order.append(known + shown)
            self._learning.append(learns)
            self._answers += [responses] * answer
            self.count += len(shown)
            self._take_tracks()
        return responses if len(order) == 1 else joined(self._answers[earlier:])

    def show_one(self, stimulus: Stimulus, label: str | None, learn: bool) -> Mapping[str, Array]:
        if label not in self._teachers:
            self._teachers[label] = teachers_for((label,), self._categories)[0]
        answer: Answer | None = None
        if self.count < self.most and self.count not in self._before_stops:
            answer = self._learner.step(stimulus.pixels, self._teachers[label], learn)
        if answer is None:
            responses = self.show([stimulus], (label,), np.zeros(1, int), np.array([learn]))
            return Answer(responses, 0)
        if not self._answers or self._answers[-1] is not answer.batch:
            self._answers.append(answer.batch)
        self._order.append((len(self.stimuli),))
        self._learning.append((learn,))
        self.stimuli.append(stimulus)
        self.labels.append(label)
        self.count += 1
        return answer

    def show_until(
        self,
        until: Correct,
        stimuli: Sequence[Stimulus],
        labels: Labels,
        order: Array,
        learn: Array,
    ) -> None:
        """Trials without a category do not count towards the criterion."""
        right: list[bool] = []
        while needed := until.still_needed(right):
            if self.count == len(order):
                self.is_capped = True
                return
            due = slice(self.count, self.count + needed)
            used, rows = np.unique(order[due], return_inverse=True)
            own = tuple(labels[at] for at in used)
            chosen = self.show([stimuli[at] for at in used], own, rows, learn[due])["choice"].values
            right += [
                choice != UNDECIDED and self._categories[choice] == own[row]
                for row, choice in zip(rows.tolist(), chosen.tolist(), strict=True)
                if own[row] is not None
            ]

    def end(self) -> None:
        self._take_tracks(finally_=True)
        self._answers = list(map(dict, self._answers))
        self.weights, self.fault = self._learner.weights, self._learner.fault()
        del self._learner, self._measure
