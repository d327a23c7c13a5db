"""All that is remembered of one phase of a participant."""

import pickle
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from perceptlab.circuits import Array, Labelled, Pulse, Weights
from perceptlab.circuits.arrays import joined
from perceptlab.circuits.choice import UNDECIDED
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.recording import Recording, as_dataset
from perceptlab.circuits.running.responses import Answer, Responses
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.film import Film
from perceptlab.protocols.design.gaze import Look
from perceptlab.protocols.design.labels import Labels
from perceptlab.protocols.design.phases import PULSED, Phase
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.design.spike_counts import Facts
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.display import as_html, as_png

if TYPE_CHECKING:
    import xarray as xr


def teachers_for(labels: Labels, categories: Sequence[str]) -> Array:
    """One row per label: one-hot, or all zero where there is no category."""
    strange = set(labels) - {*categories, None}
    if strange:
        hint = "" if categories else " Name them all in the phase, or in Participant(categories=)."
        raise ProtocolError(unknown("category", min(map(str, strange)), categories) + hint)
    places = {label: at for at, label in enumerate([*categories, None])}
    chosen = np.fromiter(map(places.__getitem__, labels), int, len(labels))
    return np.asarray(chosen[:, None] == np.arange(len(categories)))


@dataclass(frozen=True)
class Trial:
    """A stimulus, and a participant's answer to it from before they learned from it.

    `trial["out"]`, `trial["active"]` and the like give the circuit's responses as arrays.

    Parameters
    ----------
    phase
        The name of the phase that it was part of.
    stimulus
        What was shown.
    category
        The right answer, or None if there was none.
    responses
        The circuit's responses by name, as in the result file.
    categories
        The label of each of the circuit's outputs.
    traces
        The arrays behind `recording`, by name, if the trial was recorded.
    """

    phase: str
    stimulus: Stimulus
    category: str | None
    responses: Mapping[str, Array]
    categories: tuple[str, ...] = ()
    traces: Recording | None = field(default=None, repr=False)

    def __getitem__(self, name: str) -> Array:
        values = self.responses.get(name)
        if values is None:
            raise ProtocolError(unknown("response", name, self.responses))
        return values

    @property
    def choice(self) -> str | None:
        """The label that was chosen. It is None without categories, or if the outputs tie."""
        responses = self.responses
        if isinstance(responses, Answer):  # which knows it without reading out the rest
            chosen = responses.choice
        else:
            chosen = int(responses.get("choice", UNDECIDED))
        return None if chosen == UNDECIDED or not self.categories else self.categories[chosen]

    @property
    def correct(self) -> bool | None:
        """Whether the choice was right, or None if the trial had no category."""
        return None if self.category is None else self.choice == self.category

    @property
    def response_time(self) -> float:
        """The time to answer, in seconds. It is NaN without categories, or if none was chosen."""
        return float(self.responses.get("response_time", np.nan))

    @property
    def recording(self) -> "xr.Dataset | None":
        """The signals of the pass that gave this answer, or None if it was not recorded.

        It has the variables that a trial in `Results.recordings` has.
        """
        about = {"phase": self.phase, "stimulus": self.stimulus.name}
        return as_dataset(self.traces, about) if self.traces else None

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each answer, by its label."""
        shares = self.responses.get("probabilities", ())
        return dict(zip(self.categories, map(float, shares), strict=False))

    def _repr_html_(self) -> str:
        words = f"Trial of {self.stimulus.name!r} in the phase {self.phase!r}."
        if self.categories:
            answer = "no answer" if self.choice is None else f"the answer {self.choice!r}"
            words += f" It got {answer}" + f", and {self.category!r} is right" * bool(self.category)
            words += "."
        pictures = {"shown": self.stimulus.pixels}
        pictures |= {name: self[name] for name in ("recalled", "active") if name in self.responses}
        return as_html(words, ((name, as_png(ink)) for name, ink in pictures.items()))


class Shown(NamedTuple):
    """Trials that ran as one batch."""

    stimuli: Sequence[Stimulus]
    labels: Labels
    order: Array  # the stimulus of each trial
    learn: Array
    responses: Responses
    end: int  # the number of trials in the phase, with these
    pulses: tuple[Pulse, ...]


class Episode:
    """A record that only grows. Without a phase it holds only weights, such as the initial ones."""

    def __init__(
        self, weights: Weights, phase: Phase | None = None, categories: Sequence[str] = ()
    ) -> None:
        self.weights, self.phase, self._categories = weights, phase, tuple(categories)
        self.batches: list[Shown] = []
        self.looks: list[Look] = []
        self.tracked: dict[str, dict[int, Array]] = defaultdict(dict)  # by the trials done
        self.film: Film | None = None
        self.is_capped = False
        self.fault: str | None = None
        self._marks: dict[str, dict[int, float]] = defaultdict(dict)
        self._trials: list[Trial] = []
        self._first: dict[str | Stimulus, Trial] = {}

    @property
    def count(self) -> int:
        """The number of trials so far."""
        return self.batches[-1].end if self.batches else 0

    def gathered(self) -> tuple[list[Stimulus], list[str | None], Array]:
        """The stimuli of all batches, their labels, and the place among them of each trial's."""
        stimuli: list[Stimulus] = []
        labels: list[str | None] = []
        orders, previous = [np.arange(0)], None
        for batch in self.batches:
            if batch.stimuli is not previous:  # the parts of a batch that was cut have the same
                stimuli += batch.stimuli
                labels += batch.labels
            orders.append(batch.order + (len(stimuli) - len(batch.stimuli)))
            previous = batch.stimuli
        return stimuli, labels, np.concatenate(orders)

    @property
    def stimuli(self) -> list[Stimulus]:
        """Those that the phase drew or presented."""
        return self.gathered()[0]

    @property
    def learning(self) -> Array:
        """For each trial, whether it changed the weights."""
        return np.concatenate([np.zeros(0, bool), *(batch.learn for batch in self.batches)])

    @property
    def recordings(self) -> dict[int, Recording]:
        """By the number of the trial."""
        made = {batch.end - 1: batch.responses.recording for batch in self.batches}
        return {trial: recording for trial, recording in made.items() if recording}

    def recorded(self, name: str) -> list[tuple[Facts, Recording]]:
        """The recorded trials, with what happened in each. `name` is that of the phase."""
        answered = self.trials(name) if self.phase and self.phase.answers else None
        stimuli, labels, order = self.gathered()
        found = []
        for number, recording in self.recordings.items():
            shown = stimuli[order[number]], labels[order[number]]
            trial = answered[number] if answered else Trial(name, *shown, {})
            texts = trial.stimulus.name, trial.category or "", trial.choice or ""
            found.append((Facts(name, number, *texts, trial.response_time), recording))
        return found

    def _answers(self, after: int = 0) -> list[tuple[Responses, list[Shown]]]:
        """The batches after so many trials, joined for as long as the circuit stayed the same."""
        if not (self.phase and self.phase.answers):
            return []
        first = bisect_right(self.batches, after, key=lambda batch: batch.end)
        runs = groupby(self.batches[first:], lambda batch: id(batch.responses.circuit))
        alike = [list(batches) for _, batches in runs]
        return [(Responses.joined([b.responses for b in batches]), batches) for batches in alike]

    @property
    def responses(self) -> dict[str, Labelled]:
        """Those of all trials, by name."""
        return joined([responses for responses, _ in self._answers()])

    def mark(self, **values: float) -> None:
        """Note numbers of the latest trial."""
        for name, value in values.items():
            self._marks[name][self.count - 1] = value

    def marked(self, name: str) -> Array:
        """For each trial, the number noted under a name, or NaN."""
        if name == PULSED:
            sizes = [len(batch.order) for batch in self.batches]
            return np.repeat([float(bool(batch.pulses)) for batch in self.batches], sizes)
        values, noted = np.full(self.count, np.nan), self._marks.get(name, {})
        values[list(noted)] = list(noted.values())
        return values

    def tracks(self) -> dict[str, Labelled]:
        """The values of each track, by its name."""
        return {
            track.name: Labelled(
                (f"{track.name}_trial", *track.axes), np.array([*self.tracked[track.name].values()])
            )
            for track in (self.phase.track if self.phase else ())
        }

    def trials(self, name: str) -> list[Trial]:
        """All so far. `name` is that of the phase."""
        if not self.phase:
            raise ProtocolError(f"{name!r} has weights, and no trials. Use probe.")
        if not self.phase.answers:
            raise ProtocolError(
                f"The phase {name!r} keeps no responses. Use a TrialList, a Test or probe."
            )
        for responses, batches in self._answers(after=len(self._trials)):
            shown = [
                (batch.stimuli[at], batch.labels[at], batch.responses.recording)
                for batch in batches
                for at in batch.order.tolist()
            ]
            self._trials += [
                Trial(name, stimulus, label, Answer(responses, row), self._categories, traces)
                for row, (stimulus, label, traces) in enumerate(shown)
            ]
        return self._trials

    def first_trial(self, name: str, stimulus: str | Stimulus) -> Trial:
        """The first that showed a stimulus, or one of that name. `name` is that of the phase."""
        if stimulus not in self._first:
            for trial in self.trials(name):
                self._first.setdefault(trial.stimulus, trial)
                self._first.setdefault(trial.stimulus.name, trial)
        if stimulus not in self._first:
            names = [key for key in self._first if isinstance(key, str)]
            wanted = str(getattr(stimulus, "name", stimulus))
            raise ProtocolError(unknown(f"test stimulus of the phase {name!r}:", wanted, names))
        return self._first[stimulus]

    def __copy__(self) -> Self:
        """One that grows apart from this one."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), batches=[*self.batches], looks=[*self.looks])
        other._trials, other._first = [], {}
        other.tracked, other._marks = deepcopy(self.tracked), deepcopy(self._marks)
        return other

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return copy(self)  # nothing that was recorded ever changes

    def __getstate__(self) -> dict[str, Any]:
        """A phase often holds functions that `pickle` alone would refuse."""
        return vars(self) | {"phase": pickled(self.phase), "_trials": [], "_first": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, phase=pickle.loads(state["phase"]))
