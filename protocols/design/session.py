"""A phase while it lasts: turns its trials into batches, and adds them to its episode."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from perceptlab.circuits import Array, Learner, Pulse
from perceptlab.circuits.choice import UNDECIDED
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.responses import Responses
from perceptlab.protocols.design.episode import Episode, Shown, teachers_for
from perceptlab.protocols.design.film import Film
from perceptlab.protocols.design.inputs import movies_among, shown_to
from perceptlab.protocols.design.phases import MOST_TRIALS, Lineup, Phase, Record, Track
from perceptlab.protocols.design.stopping import Correct

_teachers_for = lru_cache(maxsize=64)(teachers_for)  # it takes as long as a discrete trial


class CapReached(BaseException):
    """Ends a phase's own loop, whatever errors that catches."""


class Session:
    """Until `observe` is called, it has no cap that matters, and nothing interrupts its batches."""

    def __init__(
        self, phase: Phase, learner: Learner, episode: Episode, categories: tuple[str, ...]
    ) -> None:
        self.phase, self.episode = phase, episode
        self._learner, self._categories, self._answers = learner, categories, phase.answers
        self._circuit, self._most = learner.snapshot.circuit, MOST_TRIALS
        self._signals: dict[int, tuple[str, ...]] = {}  # by the trial that records them
        self._tracks: list[tuple[Track, set[int]]] = []  # with the numbers of trials they wait for
        self._film: Film | None = None
        self._stops: list[int] = []  # the numbers of trials after which a batch must end
        self._stop_around(trial for pulse in phase.pulses for trial in pulse.trials or ())

    def _stop_around(self, trials: Iterable[int]) -> None:
        """Make each of these trials a batch of its own."""
        self._stops = sorted({*self._stops, *(trial + end for trial in trials for end in (0, 1))})

    def observe(
        self, most: int, record: Record | None, measure: Callable[[Track, int], Array]
    ) -> None:
        """Cap the trials at `most`, and see to the phase's recordings, tracks and film."""
        self._most, self._measure, self._film = most, measure, self.episode.film
        if record and most:
            self._signals = dict.fromkeys(record.numbers(most), record.signals)
        self._tracks = [(track, set(track.points(most).tolist())) for track in self.phase.track]
        self._stops += [trials for _, due in self._tracks for trials in due]
        self._stops += self._film.due if self._film else ()
        self._stop_around(self._signals)
        self._take_tracks()

    def _take_tracks(self, is_last: bool = False) -> None:
        count, film = self.episode.count, self._film
        if film and (is_last or count in film.due):
            self._learner.inspect(lambda weights: film.take(count, weights))
        for track, due in self._tracks:
            values = self.episode.tracked[track.name]
            if (is_last or count in due) and count not in values:
                values[count] = self._measure(track, count)

    def show(
        self,
        lineup: Lineup,
        signals: tuple[str, ...] = (),
        pulses: tuple[Pulse, ...] = (),
        continuous: bool = False,
    ) -> Responses:
        """Run the `lineup`, in the longest batches that no track, recording or pulse must cut.

        The last three arguments add to what the phase says.
        """
        stimuli, labels, order, learn = lineup
        phase, first = self.phase, self.episode.count
        end = first + len(order)
        if end > self._most:
            self.episode.is_capped = True
            raise CapReached
        batch = Batch(
            shown_to(self._circuit, stimuli),
            order,
            learn,
            _teachers_for(labels, self._categories),
            self._answers,
            signals,
            movies=movies_among(stimuli),
            pulses=pulses,
            is_continuous=continuous or phase.continuous,
        )
        if not (self._stops or phase.pulses):
            return self._run(batch, lineup, end)
        stops = self._stops[bisect_right(self._stops, first) : bisect_left(self._stops, end)]
        parts = []
        for start, stop in pairwise([first, *stops, end]):
            part = batch.part(start - first, stop - first) if stops else batch
            due = [pulse for pulse in phase.pulses if pulse.trials is None or start in pulse.trials]
            recorded = self._signals.get(start, ())
            part = part._replace(signals=(*signals, *recorded), pulses=(*pulses, *due))
            parts.append(self._run(part, lineup.part(start - first, stop - first), stop))
            self._take_tracks()
        return Responses.joined(parts)

    def _run(self, batch: Batch, lineup: Lineup, end: int) -> Responses:
        """Whatever interrupts it, the learner and the episode both have the batch, or neither."""
        learner, batches = self._learner, self.episode.batches
        state, known = learner.state, len(batches)
        try:
            responses = learner.run(batch)
            batches.append(Shown(*lineup, responses, end, batch.pulses))
        except BaseException:
            learner.state, batches[known:] = state, []
            raise
        return responses

    def show_until(self, until: Correct, lineup: Lineup) -> None:
        """Run trials up to a criterion. Those without a category do not count towards it."""
        stimuli, labels, order, learn = lineup
        right: list[bool] = []
        while needed := until.still_needed(right):
            done = self.episode.count
            if done == len(order):
                self.episode.is_capped = True
                return
            used, rows = np.unique(order[done : done + needed], return_inverse=True)
            shown, own = [stimuli[at] for at in used], tuple(labels[at] for at in used)
            responses = self.show(Lineup(shown, own, rows, learn[done : done + needed]))
            for trial, row in enumerate(rows.tolist()):
                if own[row] is not None:
                    choice = responses.choice(trial)
                    right.append(choice != UNDECIDED and self._categories[choice] == own[row])

    def end(self) -> None:
        """Take the last value of each track, and give the episode its final weights."""
        self._take_tracks(is_last=True)
        self.episode.weights, self.episode.fault = self._learner.weights, self._learner.fault()
