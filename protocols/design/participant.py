"""One simulated participant: goes through phases, and remembers what happened in each."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from perceptlab.circuits import Array, Circuit, Labelled, Manipulation, Network, Weights
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.recording import Recording
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.phases import Phase
from perceptlab.stimuli import Stimulus

INITIAL = "initial"


def seed_words(*parts: int | str) -> list[int]:
    """Entropy that depends on these parts alone."""
    return np.frombuffer(hashlib.sha256(repr(parts).encode()).digest(), "<u4").tolist()  # type: ignore[no-any-return]


def pixels_of(stimuli: Sequence[Stimulus]) -> Array:
    return np.array([stimulus.pixels for stimulus in stimuli])


@dataclass(frozen=True)
class Trial:
    """A test trial. `trial["active"]` and the like give the circuit's responses."""

    phase: str
    stimulus: Stimulus
    category: str | None
    responses: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        if name not in self.responses:
            raise ProtocolError(unknown("response", name, self.responses))
        return self.responses[name]


@dataclass
class Episode:
    """What happened in one phase."""

    weights: Weights
    phase: Phase | None = None
    stimuli: tuple[Stimulus, ...] = ()
    labels: tuple[str | None, ...] = ()
    order: Array = field(default_factory=lambda: np.arange(0))
    responses: dict[str, Labelled] = field(default_factory=dict)
    tracks: dict[str, Labelled] = field(default_factory=dict)
    recordings: dict[int, Recording] = field(default_factory=dict)
    fault: str | None = None
    trials: list[Trial] = field(default_factory=list)
    first_trials: dict[str | Stimulus, Trial] = field(default_factory=dict)


class Participant:
    """Random numbers depend on the seed, the index and a phase's name, and on nothing else."""

    def __init__(
        self,
        circuit: Circuit,
        seed: int = 0,
        index: int = 0,
        *,
        categories: Sequence[str] = (),
        pool: str = "",
        history: Mapping[str, Episode] | None = None,
        records: bool = True,
    ) -> None:
        self.circuit, self.seed, self.index = circuit, seed, index
        self.categories = tuple(categories)  # the label of each output
        self.materials: Any = None
        self.partner: Participant | None = None
        self._pool, self._records = pool, records
        self._network: Network | None = None
        self._probe: Network | None = None
        self._probe_holds: Weights | None = None
        self._running: Phase | None = None
        if history:
            self.history = dict(history)
        else:
            self._network = Network(circuit, circuit.initial_weights(self.rng("weights")))
            self.history = {INITIAL: Episode(self._network.snapshot())}

    def rng(self, *purpose: int | str) -> np.random.Generator:
        """A generator of this participant's own, the same whenever the purpose is."""
        return np.random.default_rng(seed_words(self.seed, self.index, self._pool, *purpose))

    @property
    def fault(self) -> str | None:
        """Runaway or silent activity, which keeps a participant from being scored."""
        return next((f"{n}: {e.fault}" for n, e in self.history.items() if e.fault), None)

    def weights(self, projection: str, after: str | None = None) -> Array:
        """A projection's weights at the end of a phase, at "initial", or (by default) now."""
        weights = self._weights(after)
        if f"w_{projection}" not in weights:
            names = [name[2:] for name in weights if name.startswith("w_")]
            raise ProtocolError(unknown("projection", projection, names))
        return weights[f"w_{projection}"]

    def trials(self, phase: str) -> list[Trial]:
        episode = self._episode(phase)
        if episode.trials:
            return list(episode.trials)
        if not episode.phase:
            raise ProtocolError(f"The trials of {phase!r} were not loaded. Use probe.")
        if not episode.responses:
            raise ProtocolError(
                f"The phase {phase!r} keeps no responses. Use a TrialList, a Test or probe."
            )
        labels = episode.labels
        episode.trials = [
            Trial(phase, episode.stimuli[shown], labels[shown], _row(episode.responses, row))
            for row, shown in enumerate(episode.phase.tested(len(episode.stimuli)))
        ]
        return list(episode.trials)

    def trial(self, phase: str, stimulus: str | Stimulus) -> Trial:
        """The first test of a stimulus, or of a name, in a phase."""
        if trial := self._first_trials(phase).get(stimulus):
            return trial
        names = (key for key in self._first_trials(phase) if isinstance(key, str))
        name = stimulus if isinstance(stimulus, str) else stimulus.name
        raise ProtocolError(unknown(f"test stimulus of the phase {phase!r}:", name, names))

    def _first_trials(self, phase: str) -> dict[str | Stimulus, Trial]:
        if not (first := self._episode(phase).first_trials):
            for trial in self.trials(phase):
                first.setdefault(trial.stimulus, trial)
                first.setdefault(trial.stimulus.name, trial)
        return first

    def tracked(self, name: str) -> dict[int, Array]:
        """A track's values, by the number of trials of its phase that had passed."""
        for episode in self.history.values():
            for track in episode.phase.track if episode.phase else ():
                if track.name == name:
                    points = track.points(len(episode.order)).tolist()
                    return dict(zip(points, episode.tracks[name].values, strict=True))
        names = [known for episode in self.history.values() for known in episode.tracks]
        raise ProtocolError(unknown("track", name, names))

    def probe(self, stimuli: Sequence[Stimulus], after: str | None = None) -> list[Trial]:
        """Test on the side, leaving no trace, with a phase's final weights and manipulation."""
        weights = self._weights(after)
        if self._probe is None and self._network and not self._running:
            # Between phases the idle network serves; the next phase builds another.
            self._probe, self._probe_holds, self._network = self._network, self._weights(None), None
        if self._probe is None:
            self._probe = Network(self.circuit, weights)
        elif self._probe_holds is not weights:
            self._probe.load(weights)
        self._probe_holds = weights
        phase = self._episode(after).phase if after else self._running
        self._begin(self._probe, self.rng("probe"), phase.manipulation if phase else None)
        responses, _ = self._probe.test(pixels_of(stimuli))
        name = after or list(self.history)[-1]
        return [Trial(name, each, None, _row(responses, row)) for row, each in enumerate(stimuli)]

    def run(self, *phases: Phase) -> Self:
        for phase in phases:
            if phase.name in self.history:
                raise ProtocolError(f"Two phases are named {phase.name!r}. Rename one.")
            self._running = phase
            try:
                self.history[phase.name] = self._live(phase)
            except BaseException:
                self._network = None  # half trained
                raise
            finally:
                self._running = None
        return self

    def release(self) -> None:
        """Free the networks. They are rebuilt from the weights if needed again."""
        self._network = self._probe = self._probe_holds = None

    def teachers(self, labels: Sequence[str | None]) -> Array:
        """One row per stimulus: one-hot, or all zero where it has no category."""
        for label in set(labels) - {*self.categories, None}:
            raise ProtocolError(unknown("category", str(label), self.categories))
        return np.array([[label == each for each in self.categories] for label in labels], bool)

    def _episode(self, phase: str) -> Episode:
        if phase not in self.history:
            raise ProtocolError(unknown("phase", phase, self.history))
        return self.history[phase]

    def _weights(self, after: str | None) -> Weights:
        if after is None and self._running and self._network:
            return self._network.weights
        return self._episode(after or list(self.history)[-1]).weights

    def _begin(self, network: Network, rng: np.random.Generator, done: Manipulation | None) -> None:
        network.begin(rng, done, seed_words(self.seed, self.index, self._pool, "lesion"))

    def _live(self, phase: Phase) -> Episode:
        before = list(self.history.values())[-1].weights
        network = self._network = self._network or Network(self.circuit, before)
        rng = self.rng("phase", phase.name)
        stimuli, labels = phase.draw(self.rng("stimuli", phase.same_draw_as or phase.name))
        images, teachers = pixels_of(stimuli), self.teachers(labels)
        order, learning = phase.order(len(stimuli), rng), phase.learning(len(stimuli))
        tested = len(phase.tested(len(stimuli))) > 0
        taught = teachers.sum(axis=1)[order] > 0
        record = phase.record if self._records and len(order) else None
        recorded = {trial % len(order) for trial in record.trials} if record else set()
        points = [set(track.points(len(order)).tolist()) for track in phase.track]
        self._begin(network, rng, phase.manipulation)

        # Trials run in the longest stretches that nothing needs to interrupt.
        cuts = {0, len(order), *recorded, *(trial + 1 for trial in recorded)}.union(*points)
        cuts.update((np.flatnonzero(np.diff(taught)) + 1).tolist())
        if tested:
            cuts.update(
                cut for trial in np.flatnonzero(learning).tolist() for cut in (trial, trial + 1)
            )
        episode = Episode(before, phase, stimuli, labels, order)
        answers, tracked = [], defaultdict(list)
        for start, stop in pairwise([0, *sorted(cuts)]):
            shown, made = order[start:stop], list[Recording]()
            signals = record.signals if record and start in recorded else ()
            if len(shown) and tested:
                responses, made = network.test(images[shown], signals)
                answers.append(responses)
            if len(shown) and learning[start]:
                used, rows = np.unique(shown, return_inverse=True)
                teacher = teachers[used] if taught[start] else None
                made = network.train(images[used], rows, teacher, signals)
            if made:
                episode.recordings[start] = made[0]
            for track, due in zip(phase.track, points, strict=True):
                if stop in due:
                    with blamed_on(f"The track {track.name!r}"):
                        tracked[track].append(np.array(track.measure(self), float))

        episode.responses = joined(answers)
        for track, measured in tracked.items():
            axes = (f"{track.name}_trial", *track.axes)
            episode.tracks[track.name] = Labelled(axes, np.array(measured))
        episode.fault = network.fault()
        if learning.any():
            episode.weights = network.snapshot()
            with np.errstate(all="ignore"):
                if not all(np.isfinite(each.sum()) for each in episode.weights.values()):
                    episode.fault = "runaway weights"
        return episode


def joined(batches: Sequence[Mapping[str, Labelled]]) -> dict[str, Labelled]:
    """The responses to several batches of trials, as one."""
    return {
        name: Labelled(axes, np.concatenate([batch[name].values for batch in batches]))
        for name, (axes, _) in (batches[0].items() if batches else ())
    }


def _row(responses: Mapping[str, Labelled], row: int) -> dict[str, Array]:
    return {name: response.values[row] for name, response in responses.items()}
