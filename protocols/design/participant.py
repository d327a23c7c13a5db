"""One simulated participant: is shown stimuli, and remembers what happened in each phase."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from perceptlab.circuits import Array, Circuit, Weights
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.stepping import Stepper
from perceptlab.protocols.design.episode import CapReached, Episode, Trial, trials_from
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.film import Film
from perceptlab.protocols.design.gaze import Gaze, Look
from perceptlab.protocols.design.phases import MOST_TRIALS, Adaptive, Phase, Track
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of

INITIAL, PRESENTED = "initial", "presented"
USUAL_GAZE = Gaze()


def seed_words(*parts: int | str) -> list[int]:
    """Entropy that depends on these parts alone."""
    return np.frombuffer(hashlib.sha256(repr(parts).encode()).digest(), "<u4").tolist()  # type: ignore[no-any-return]


def generator_for(*parts: int | str) -> np.random.Generator:
    return np.random.default_rng(np.array(seed_words(*parts), np.uint32))


def _variable_of(projection: str, learned: Collection[str]) -> str:
    for name in (f"w_{projection}", projection):
        if name in learned:
            return name
    names = [name.removeprefix("w_") for name in learned]
    raise ProtocolError(unknown("projection", projection, names))


class Participant:
    """Random numbers depend on the seed, the index and a phase's name, and on nothing else.

    Those in different pools are different people. `signals` are those that phases may record;
    with None, nothing is recorded.
    """

    def __init__(
        self,
        circuit: Circuit,
        seed: int = 0,
        index: int = 0,
        *,
        categories: Sequence[str] = (),
        pool: str = "",
        history: Mapping[str, Episode] | None = None,
        signals: Sequence[str] | None = (),
    ) -> None:
        self.categories = tuple(map(str, categories))  # the label of each output
        if categories:
            circuit = circuit.fitted(circuit.shape, len(categories)).labelled(self.categories)
        self.circuit = circuit
        self.seed, self.index, self._pool, self._records = seed, index, pool, signals is not None
        self.materials: Any = None
        self.group: str | None = None  # of `Groups`; in a trial table, the subject
        self.partner: Participant | None = None
        self.is_filmed = False
        self._open: Episode | None = None
        self._probe_seed = self.seed_for("probe")[0]
        latest = [*history.values()][-1].weights if history else None
        weights = self.circuit.initial_weights(self.rng("weights")) if latest is None else latest
        self.learner = Stepper(self.circuit, weights, self.seed_for("wiring"), signals or ())
        self.learner.lesion = self.seed_for("lesion")
        self.history = dict(history or {INITIAL: Episode(self.learner.weights)})

    def seed_for(self, *purpose: int | str) -> list[int]:
        return seed_words(self.seed, self.index, self._pool, *purpose)

    def rng(self, *purpose: int | str) -> np.random.Generator:
        """A generator of this participant's own, the same whenever the purpose is."""
        return generator_for(self.seed, self.index, self._pool, *purpose)

    @property
    def fault(self) -> str | None:
        """Runaway or silent activity, which keeps a participant from being scored."""
        if self._open:
            self._open.fault = self.learner.fault()
        return next((f"{n}: {e.fault}" for n, e in self.history.items() if e.fault), None)

    def present(self, stimulus: Stimulus, category: str | None = None, learn: bool = True) -> Trial:
        """Show one stimulus and take the response; then learn from it, and from its category.

        Outside `run`, the trials make up a phase called "presented".
        """
        if not isinstance(stimulus, Stimulus):
            raise ProtocolError(f"present takes one Stimulus, not {type(stimulus).__name__}.")
        (episode, name), label = self._presenting(), None if category is None else str(category)
        responses = episode.show_one(stimulus, label, bool(learn))
        return Trial(name, stimulus, label, responses, self.categories)

    def _presenting(self) -> tuple[Episode, str]:
        """The phase that single trials go into, and its name."""
        if not self._open:
            earlier = sum(name.startswith(PRESENTED) for name in self.history)
            name = f"{PRESENTED} {earlier + 1}" if earlier else PRESENTED
            self._begin(
                Adaptive(name, print, most=MOST_TRIALS), self.rng("phase", name), MOST_TRIALS
            )
        assert self._open and self._open.phase
        if self._open.phase.is_fixed:
            raise ProtocolError("A track cannot present trials. Use probe, which leaves no trace.")
        return self._open, self._open.phase.name

    def look(
        self, stimulus: Stimulus, longest: float = 60, learn: bool = True, gaze: Gaze = USUAL_GAZE
    ) -> float:
        """Present it glance after glance until they look away. Returns the time in seconds."""
        episode, name = self._presenting()
        chance = self.rng("look", name, len(episode.looks))
        interest, glances = gaze.interest(self.rng("temperament").normal(), chance), 0
        while interest > 0 and glances < gaze.glances(longest):
            before = self.learner.weights
            responses = self.present(stimulus, learn=learn).responses
            known = self.circuit.familiarity(stimulus.pixels, responses, before)
            episode.mark(look=len(episode.looks) + 1, familiarity=known)
            interest, glances = interest - gaze.used(known), glances + 1
        episode.looks.append(Look(stimulus, time := glances * gaze.glance))
        episode.mark(looking_time=time)
        return time

    def run(self, *phases: Phase) -> Self:
        if self._open and self._open.phase and not self._open.phase.name.startswith(PRESENTED):
            raise ProtocolError("A phase cannot run other phases. Use present.")
        self._end()
        for phase in phases:
            if phase.name in self.history:
                raise ProtocolError(f"Two phases are named {phase.name!r}. Rename one.")
            before = self.learner.weights
            try:
                self._go_through(phase)
                self._end()
            except BaseException:
                self.history.pop(phase.name, None)  # half done
                self._open, self.learner = None, self.learner.twin(before)
                raise
        return self

    def _go_through(self, phase: Phase) -> None:
        rng = self.rng("phase", phase.name)
        stimuli, labels = phase.draw(self.rng("stimuli", phase.same_draw_as or phase.name))
        order, learn = phase.order(len(stimuli), rng), phase.learning(len(stimuli))
        may_learn = not phase.is_fixed or bool(learn.any())
        episode = self._begin(phase, rng, phase.trial_count(len(stimuli)), may_learn)
        if phase.is_fixed:
            episode.show(stimuli, labels, order, learn)
        elif until := getattr(phase, "until", None):
            episode.show_until(until, stimuli, labels, order, learn)
        else:
            with suppress(CapReached):
                phase.play(self, stimuli, labels, order)

    def _begin(
        self, phase: Phase, rng: np.random.Generator, most: int, may_learn: bool = True
    ) -> Episode:
        self.learner.retune(phase.circuit(self.circuit))
        self.learner.begin(rng, phase.manipulation)
        self._open = self.history[phase.name] = Episode({}, phase, self.categories)
        if self.is_filmed and may_learn:
            earlier = sum(bool(each.film) for each in self.history.values())
            self._open.film = Film(self.circuit.shape, most, earlier)
        self._open.begin(self.learner, most, self._records, self._take)
        return self._open

    def _take(self, track: Track) -> Any:
        self.learner.keeps_its_place = True
        try:
            return track.measure(self)
        finally:
            self.learner.keeps_its_place = False

    def _end(self) -> None:
        if self._open:
            self._open.end()
        self._open = None

    def weights(self, projection: str, after: str | None = None) -> Array:
        """A projection's weights at the end of a phase, at "initial", or (by default) now."""
        weights = self._weights(after)
        return weights[_variable_of(projection, weights)]

    def connections(self, projection: str) -> int:
        """How many of a projection's weights are not zero now."""
        return self.learner.count_nonzero(_variable_of(projection, self.learner.built.layouts))

    def trials(self, phase: str) -> list[Trial]:
        return list(self._episode(phase).trials(phase))

    def looks(self, phase: str) -> list[Look]:
        return list(self._episode(phase).looks)

    def preference(self, phase: str, stimulus: str | Stimulus) -> float:
        """The share of a phase's looking time that went to a stimulus, or to a name."""
        looks, name = self.looks(phase), getattr(stimulus, "name", stimulus)
        episode = self._episode(phase)
        offered = getattr(episode.phase, "stimuli", ())
        names = {each.name for each in (*episode.stimuli, *(() if callable(offered) else offered))}
        if not looks or (name not in names and not callable(offered)):
            raise ProtocolError(unknown(f"stimulus looked at in {phase!r}:", str(name), names))
        return sum(time for seen, time in looks if seen.name == name) / sum(t for _, t in looks)

    def threshold(self, phase: str) -> float:
        """Of a staircase."""
        episode = self._episode(phase)
        if not (estimate := getattr(episode.phase, "threshold", None)):
            raise ProtocolError(f"The phase {phase!r} is no staircase, and has no threshold.")
        return float(estimate(episode.marked("level"), episode.marked("reversal")))

    def capped(self, phase: str) -> bool:
        """Whether the cap on its trials ended a phase, and not its own rule."""
        return self._episode(phase).is_capped

    def trial(self, phase: str, stimulus: str | Stimulus) -> Trial:
        """The first test of a stimulus, or of a name, in a phase."""
        first = self._episode(phase).first_trials(phase)
        if stimulus not in first:
            name, names = (
                getattr(stimulus, "name", stimulus),
                [n for n in first if isinstance(n, str)],
            )
            raise ProtocolError(unknown(f"test stimulus of the phase {phase!r}:", str(name), names))
        return first[stimulus]

    def tracked(self, name: str) -> dict[int, Array]:
        """A track's values, by the number of trials of its phase that had passed."""
        tracks = {
            n: each for episode in self.history.values() for n, each in episode.tracks().items()
        }
        if name not in tracks:
            raise ProtocolError(unknown("track", name, tracks))
        return dict(zip(tracks[name][0], tracks[name][1].values, strict=True))

    def probe(self, stimuli: Sequence[Stimulus], after: str | None = None) -> list[Trial]:
        """Test on the side, leaving no trace, with a phase's final weights and manipulation."""
        episode = self._episode(after) if after else self._open
        manipulation = episode.phase.manipulation if episode and episode.phase else None
        weights = episode.weights if episode and episode is not self._open else None
        responses = self.learner.probe(pixels_of(stimuli), self._probe_seed, weights, manipulation)
        shown = [(each, None) for each in stimuli]
        return trials_from(after or list(self.history)[-1], shown, responses, self.categories)

    def _episode(self, phase: str) -> Episode:
        if phase not in self.history:
            raise ProtocolError(unknown("phase", phase, self.history))
        return self.history[phase]

    def _weights(self, after: str | None) -> Weights:
        episode = self._episode(after) if after else self._open
        if episode and episode is not self._open:
            return episode.weights
        return self.learner.live_weights if self.learner.keeps_its_place else self.learner.weights
