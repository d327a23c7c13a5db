"""One participant's way through a list of steps, with moments along it to return to."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Lineup, Record, Track, TrialList
from perceptlab.protocols.paradigms.percepts import cosine
from perceptlab.protocols.watching.panels import runs_in_time, seen_in
from perceptlab.protocols.watching.replay import Replay, Step, without
from perceptlab.stimuli import Stimulus

MOST_KEPT, MOST_BYTES = 500, 200_000_000  # of the moments within steps
MOST_MEASURED, MOST_MEASURED_IN_TIME = 16, 4  # stimuli behind one point of the learning curve


class Place(NamedTuple):
    """The number of a step, and how many of its trials have passed."""

    step: int
    trial: int = 0


class Branch:
    """Its steps never change, so the participant at each place is always the same."""

    def __init__(self, replay: Replay, steps: Sequence[Step], first: Participant | None = None):
        self.replay, self.steps = replay, tuple(steps)
        self.excerpts = [replay.excerpt(step) for step in steps]
        first = first or replay.newcomer()
        self.kept, self.machine = {Place(0): first}, first.learner.machine
        self.curve: dict[Place, dict[str, float]] = {}
        self.drawn = [e.draw(first.rng("stimuli", str(e.same_draw_as))) for e in self.excerpts]

    def future(self, place: Place) -> list[Step]:
        """The steps from a `place` on, with the rest of the one that is under way."""
        step, *later = self.steps[place.step :]
        stop = 0 if place.trial >= self.length(place.step) else step.stop
        return [step._replace(start=step.start + place.trial, stop=stop), *later]

    def edited(self, place: Place, future: list[Step]) -> Self:
        """A branch with this one's past up to a `place`, and another `future`."""
        *past, step = self.steps[: place.step + 1]
        if place.trial:
            past.append(step._replace(stop=step.start + min(place.trial, self.length(place.step))))
        other = type(self)(self.replay, past + future, self.kept[Place(0)])
        other.kept = {at: moment for at, moment in self.kept.items() if at < place}
        other.kept[Place(len(past))] = self.at(place)
        other.curve = {at: point for at, point in self.curve.items() if at <= place}
        other.curve.pop(Place(len(past)), None)
        return other

    def restarted(self, setting: Mapping[str, Any], categories: Sequence[str]) -> Self:
        """A branch with a `setting` from the start, which no later change then overrides."""
        steps = [step._replace(settings=without(step.settings, setting)) for step in self.steps]
        return type(self)(self.replay.changed(setting, categories), steps)

    def length(self, index: int) -> int:
        """The trials of a step. Until it has ended, that is the most that it may have."""
        excerpt, ended = self.excerpts[index], self.kept.get(Place(index + 1))
        if ended and excerpt.name in ended.history:
            return ended.history[excerpt.name].count
        return excerpt.trial_count(len(self.drawn[index][0]))

    def latest(self, place: Place) -> Place:
        """The last place, up to this one, that needs no simulating."""
        return max(at for at in self.kept if at <= place)

    def at(self, place: Place, check: Callable[[], None] = lambda: None) -> Participant:
        """The participant there, who is not to be changed. `check` may raise to interrupt."""
        if place.trial and place.trial >= self.length(place.step):
            place = Place(place.step + 1)
        here = self.latest(place)
        while here < place:
            index, length = here.step, self.length(here.step)
            wanted = place.trial if index == place.step else length
            moment = self._taken(here, wanted, check) if wanted else self.kept[here]
            count = moment.history[self.excerpts[index].name].count if wanted else 0
            here = Place(index + 1) if count < wanted or count == length else place
            self._keep(here, moment)
        return self.kept[here]

    def _taken(self, here: Place, trials: int, check: Callable[[], None]) -> Participant:
        excerpt, step = self.excerpts[here.step], self.steps[here.step]
        excerpt = replace(excerpt, step=step._replace(stop=step.start + trials))
        if not excerpt.whole.is_fixed:  # its own loop cannot be paused, so it is run again
            watchful = Track("watched", lambda _: check(), every=1)
            return copy(self.kept[Place(here.step)]).run(replace(excerpt, track=[watchful]))
        moment = copy(self.kept[here])
        if not here.trial:
            return moment.run(excerpt)
        moment.history[excerpt.name] = copy(moment.history[excerpt.name])
        unordered = np.arange(0)  # an excerpt finds its own order
        excerpt.play(moment, Lineup(*self.drawn[here.step], unordered, unordered))
        return moment

    def _keep(self, place: Place, moment: Participant) -> None:
        size = sum(values.nbytes for values in moment.learner.weights.values())
        within = sorted(at for at in self.kept if at.trial)
        if len(within) > min(MOST_KEPT, MOST_BYTES / (size + 1)):
            for at in within[::2]:
                del self.kept[at]
        self.kept[place] = moment

    def tested(
        self, place: Place, stimuli: Sequence[Stimulus], signals: Sequence[str] = (), nth: int = 0
    ) -> list[Trial]:
        """Tests on the side, under that place's settings. Each `nth` has noise of its own."""
        test = TrialList(f"your test {nth}", stimuli, learn=False)
        excerpt = replace(
            self.replay.excerpt(self.steps[place.step].instead(test)),
            manipulation=self.excerpts[place.step].manipulation,
            record=Record(trials="all", signals=tuple(signals)) if signals else None,
        )
        return copy(self.at(place)).run(excerpt).trials(test.name)

    def measure(self, place: Place) -> None:
        """Add a point to the learning curve: how well the step's own stimuli are known by now."""
        index, moment = place.step, self.at(place)
        place = Place(index, min(place.trial, self.length(index)))
        whole, taught = self.excerpts[index].whole, dict(zip(*self.drawn[index], strict=True))
        if place in self.curve or not self.length(index):
            return
        if whole.is_fixed and not whole.learning(len(self.drawn[index][0])).any():
            return
        if not isinstance(self.steps[index].phase, str):  # all the user's lessons count together
            lessons = [at for at in range(index + 1) if not isinstance(self.steps[at].phase, str)]
            taught = {self.drawn[at][0][0]: self.drawn[at][1][0] for at in lessons}
        elif not taught and place.trial >= MOST_MEASURED:  # it makes its stimuli as it goes
            stimuli, labels, _ = moment.history[self.excerpts[index].name].gathered()
            taught = dict(zip(stimuli, labels, strict=True))
        most = MOST_MEASURED_IN_TIME if runs_in_time(self.machine.wiring) else MOST_MEASURED
        sample = list(taught)[:: len(taught) // (most + 1) + 1]
        trials, weights = self.tested(place, sample) if sample else [], moment.learner.weights
        values: dict[str, list[float]] = {}
        for trial in trials:
            if taught[trial.stimulus]:
                values.setdefault("correct", []).append(trial.choice == taught[trial.stimulus])
            seen = seen_in(trial, moment.circuit, weights)
            if seen is not None:
                match = cosine(np.atleast_3d(seen).mean(axis=2), trial.stimulus.grey)
                values.setdefault("seen like shown", []).append(match)
        if "w_recurrent" in weights:
            left = moment.connections("recurrent")
            values["connections left"] = [left / weights["w_recurrent"].size]
        self.curve[place] = {name: float(np.mean(each)) for name, each in values.items()}
