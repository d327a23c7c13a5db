"""One simulated participant: is shown stimuli, and remembers what happened in each phase."""

import hashlib
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from perceptlab.circuits import Array, Circuit, Learner, Pulse, Weights
from perceptlab.circuits.arrays import read_only
from perceptlab.circuits.catalogue import configured
from perceptlab.circuits.choice import sampled
from perceptlab.circuits.comparing import SAME_OR_DIFFERENT
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.responses import Answer
from perceptlab.protocols.design.episode import Episode, Trial
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.film import Film
from perceptlab.protocols.design.gaze import Gaze, Look
from perceptlab.protocols.design.inputs import movies_among, shown_to
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.phases import (
    Lineup,
    Phase,
    Presented,
    Record,
    Teaching,
    Track,
    pulses_in,
)
from perceptlab.protocols.design.session import CapReached, Session
from perceptlab.protocols.design.settings import require_effect
from perceptlab.protocols.design.spike_counts import Window, counted
from perceptlab.stimuli import Movie, Stimulus

if TYPE_CHECKING:
    import xarray as xr

    from perceptlab.protocols.watching.widget import LiveView

INITIAL, PRESENTED = "initial", "presented"
USUAL_GAZE = Gaze()
ONLY = np.zeros(1, int)  # the order of a single trial
LEARNING, NOT_LEARNING = np.array([True]), np.array([False])
FIXED = "circuit", "categories", "seed", "index"  # what a participant is made from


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
    """One simulated person: a circuit with weights of its own, and a record of what it has seen.

    Show them single trials with `present`, or whole phases with `run`. Their random numbers depend
    on the seed, the index and the name of the phase, and on nothing else.

    A copy or a pickle is an independent participant. Any thread may use one. If Ctrl+C or an error
    interrupts a trial or a phase, it either took place whole or not at all.

    Parameters
    ----------
    circuit
        The model, such as `Perceptual()`.
    seed, index
        The seed of a cohort, and this participant's number in it.
    categories
        The labels of all categories that they will meet. The circuit gets an output for each.
    pool
        Participants in different pools are different people, even with the same index.
    history
        Phases that they have been through already, by name. They go on from the last.
    signals
        Those that their phases will record. With None, nothing is recorded.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual
    >>> from perceptlab.stimuli import text
    >>> learner = Participant(Perceptual(size=16, field=8), categories=["horse", "ox"])
    >>> for _ in range(30):
    ...     trials = learner.present(text("马"), "horse"), learner.present(text("牛"), "ox")
    >>> [trial.choice for trial in trials]
    ['horse', 'ox']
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
        self.categories = tuple(map(str, categories))
        self.circuit, self.seed, self.index = self._with_outputs(circuit), seed, index
        self.materials: Any = None  # whatever the protocol's own `materials` gave
        self.group: str | None = None  # of `Groups`; in a trial table, the subject
        self.partner: Participant | None = None
        self.is_filmed = False
        self._pool, self._records = pool, signals is not None
        self._lock = threading.RLock()
        self._session: Session | None = None  # of the phase that is under way
        self._is_running = False  # whether `run` began that phase, and so will end it
        self._probe_scope: tuple[int | str, ...] = ()
        self._probes = 0  # so far in that scope
        self._studied = frozenset[Stimulus]()
        if history:
            weights = [*history.values()][-1].weights
        else:
            weights = self.circuit.initial_weights(self.rng("weights"))
        self.learner = Learner(self.circuit, weights, self.seed_for("wiring"), signals or ())
        self.learner.machine.load(self.learner.state)  # a circuit that cannot run fails here
        self.history = dict(history or {INITIAL: Episode(self.learner.weights)})

    def _with_outputs(self, circuit: Circuit) -> Circuit:
        if not self.categories:
            return circuit
        return circuit.fitted(circuit.shape, len(self.categories)).labelled(self.categories)

    def __setattr__(self, name: str, value: object) -> None:
        if name in FIXED and hasattr(self, name):
            raise ProtocolError(
                f"A participant's {name} cannot be replaced. For a copy with the same weights "
                'under other values, use participant.changed({"eta": 0.2}).'
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """All that a copy or a pickle gets. Tracks and caps stay with the run that they serve."""
        with self._lock:
            history, session = dict(self.history), self._session
            state = vars(self) | {"learner": copy(self.learner), "history": history}
            state |= {"_lock": None, "_session": None, "_is_running": False}
            if session:
                episode = history[session.phase.name] = copy(session.episode)
                episode.weights, episode.fault = self.learner.weights, self.learner.fault()
                state["_session"] = None if session.phase.is_fixed else session.phase.name
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _session=None)
        if state["_session"]:
            episode = self.history[state["_session"]]
            assert episode.phase
            self._session = Session(episode.phase, self.learner, episode, self.categories)

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with the same weights and history, under other values. This one stays as it is.

        Parameters
        ----------
        settings
            New values by name, as for `--set`. The weights must still fit the circuit.

        Examples
        --------
        >>> from perceptlab.circuits import Perceptual
        >>> infant = Participant(Perceptual())
        >>> slower = infant.changed({"feedforward.rate": 0.01})
        >>> infant.circuit.feedforward.rate, slower.circuit.feedforward.rate
        (0.1, 0.01)
        """
        circuit, values = self.circuit, dict(settings)
        if "dynamics" in values:
            circuit = circuit.under(dynamics=Options(dynamics=values.pop("dynamics")).dynamics)
        circuit = configured(circuit, values)
        require_effect(circuit, settings)
        fitted = self._with_outputs(circuit)
        if getattr(fitted, "outputs", 0) != getattr(circuit, "outputs", 0):
            raise ProtocolError("outputs follows from the categories and cannot be set.")
        with self._lock:
            state = self.__getstate__()
            in_phase = self._session.phase.circuit(fitted) if self._session else fitted
            state |= {"circuit": fitted, "learner": self.learner.changed(in_phase)}
        other = object.__new__(type(self))
        other.__setstate__(state)
        return other

    def watch(self, *phases: Phase) -> "LiveView":
        """A live view for a notebook, in which to draw for a copy of them, teach it and change it.

        The view can play, pause and rewind the `phases`. This participant stays as they are, and
        the view's `participant()` gives the copy.
        """
        from perceptlab.protocols.watching.widget import view_of

        return view_of(copy(self), self._pool, phases)

    def __repr__(self) -> str:
        circuit, trials = self.circuit, sum(episode.count for episode in self.history.values())
        dynamics = circuit.dynamics.kind() if self.learner.machine.uses_dynamics else "its own"
        model = f"{circuit.kind()} circuit, {dynamics} dynamics"
        return f"<Participant {self.index} of seed {self.seed}: {model}, {trials:,} trials so far>"

    def _repr_html_(self) -> str:
        from perceptlab.protocols.watching.panels import summary_of

        return summary_of(repr(self)[1:-1], self.circuit, self.learner)

    def seed_for(self, *purpose: int | str) -> list[int]:
        """A seed of this participant's own, the same whenever the `purpose` is."""
        return seed_words(self.seed, self.index, self._pool, *purpose)

    def rng(self, *purpose: int | str) -> np.random.Generator:
        """A random generator of this participant's own, the same whenever the `purpose` is."""
        return generator_for(self.seed, self.index, self._pool, *purpose)

    @property
    def fault(self) -> str | None:
        """The runaway or silent activity that keeps them from being scored, or None."""
        with self._lock:
            if self._session:
                self._session.episode.fault = self.learner.fault()
            faults = (f"{name}: {past.fault}" for name, past in self.history.items() if past.fault)
            return next(faults, None)

    def present(
        self,
        stimulus: Stimulus,
        category: str | None = None,
        learn: bool = True,
        *,
        record: Sequence[str] = (),
        pulses: Sequence[Pulse] = (),
        continuous: bool = False,
    ) -> Trial:
        """Show one stimulus and take the answer, and then let them learn from it.

        Outside `run`, such trials make up a phase called "presented".

        Parameters
        ----------
        stimulus
            The picture, or a `Movie`.
        category
            The right answer, which they are told after their own. Without it, no output learns.
        learn
            Whether the trial changes the weights.
        record
            The signals for the trial's `recording`, such as `["spikes", "units.v"]`.
        pulses
            A list of `Pulse`, each of which silences or stimulates some cells within this trial.
        continuous
            Whether the trial goes on from the one before, as in a `Phase` that is `continuous`.
        """
        if not isinstance(stimulus, Stimulus):
            raise ProtocolError(f"present takes one Stimulus, not {type(stimulus).__name__}.")
        label = None if category is None else str(category)
        signals = Record().changed({"signals": record}).signals if record else ()
        pulses = pulses_in(pulses) if pulses else ()
        if pulses and any(pulse.trials for pulse in pulses):
            raise ProtocolError(
                "A pulse given to present acts in that trial. Leave out its trials."
            )
        with self._lock:
            session = self._presenting()
            if learn and self.circuit.studies and stimulus not in self._studied:
                self._study([stimulus])
            lineup = Lineup([stimulus], (label,), ONLY, LEARNING if learn else NOT_LEARNING)
            responses = session.show(lineup, signals, pulses, continuous)
        answer, traces = Answer(responses, 0), responses.recording
        return Trial(session.phase.name, stimulus, label, answer, self.categories, traces)

    def study(self, stimuli: Sequence[Stimulus]) -> None:
        """Let them look over the `stimuli` that `present` is about to teach, without labels.

        `Wholes` then finds its dimensions in all of them at once, as it does when a phase of
        training begins. Without this it has only the pictures so far. Most circuits ignore it.
        """
        with self._lock:
            self._presenting()
            self._study(stimuli)

    def _study(self, stimuli: Sequence[Stimulus]) -> None:
        pictures = [*dict.fromkeys(stimuli)] if self.circuit.studies else []
        if pictures:
            self.learner.study(shown_to(self.circuit, pictures))
            self._studied = self._studied.union(pictures)

    def _presenting(self) -> Session:
        """The phase that single trials go into."""
        session = self._session
        if not session:
            earlier = sum(name.startswith(PRESENTED) for name in self.history)
            name = f"{PRESENTED} {earlier + 1}" if earlier else PRESENTED
            session = self._begin(Presented(name), self.rng("phase", name))
        if session.phase.is_fixed:
            raise ProtocolError("A track cannot present trials. Use probe, which leaves no trace.")
        return session

    def look(
        self, stimulus: Stimulus, longest: float = 60, learn: bool = True, gaze: Gaze = USUAL_GAZE
    ) -> float:
        """Present a stimulus glance after glance until they look away, and return the seconds.

        Parameters
        ----------
        stimulus
            The picture.
        longest
            The time in seconds after which it is taken away.
        learn
            Whether each glance changes the weights.
        gaze
            How familiarity turns into looking time.
        """
        picture = stimulus.pixels
        if isinstance(stimulus, Movie):
            picture = np.average(stimulus.frames, axis=0, weights=stimulus.durations)
        with self._lock:
            session = self._presenting()
            episode, number = session.episode, len(session.episode.looks)
            chance = self.rng("look", session.phase.name, number)
            interest, glances = gaze.interest(self.rng("temperament").normal(), chance), 0
            while interest > 0 and glances < gaze.glances(longest):
                before = self.learner.weights
                responses = self.present(stimulus, learn=learn).responses
                known = self.circuit.familiarity(picture, responses, before)
                episode.mark(look=number + 1, familiarity=known)
                interest -= gaze.used(known)
                glances += 1
            seconds = glances * gaze.glance
            episode.looks.append(Look(stimulus, seconds))
            episode.mark(looking_time=seconds)
            return seconds

    def run(self, *phases: Phase) -> Self:
        """Take them through some `phases`, such as `Train` and `Test`, and return them."""
        with self._lock:
            if self._is_running:
                raise ProtocolError("A phase cannot run other phases. Use present.")
            for phase in phases:
                if phase.name in self.history:
                    raise ProtocolError(f"Two phases are named {phase.name!r}. Rename one.")
                phase.check_draw(past.phase for past in self.history.values() if past.phase)
                if self._session:
                    self._session.end()
                state, before = self.learner.state, dict(vars(self))
                try:
                    self._go_through(phase)
                except BaseException:  # as if it had never begun
                    self.learner.state = state
                    vars(self).update(before)
                    raise
        return self

    def _go_through(self, phase: Phase) -> None:
        rng = self.rng("phase", phase.name)
        stimuli, labels = phase.draw(self.rng("stimuli", phase.same_draw_as or phase.name))
        count = len(stimuli)
        lineup = Lineup(stimuli, labels, phase.order(count, rng), phase.learning(count))
        most, session = phase.trial_count(count), self._begin(phase, rng)
        phase.check_trials(most)
        self._is_running = True
        if isinstance(phase, Teaching) and self.circuit.studies:
            self._study(phase.studied(lineup))
        if self.is_filmed and (lineup.learn.any() or not phase.is_fixed):
            earlier = sum(bool(episode.film) for episode in self.history.values())
            session.episode.film = Film(self.circuit.shape, most, earlier)
        session.observe(most, phase.record if self._records else None, self._measure)
        until = getattr(phase, "until", None)
        if phase.is_fixed:
            session.show(lineup)
        elif until:
            session.show_until(until, lineup)
        else:
            with suppress(CapReached), self.probing_apart(phase.name):
                phase.play(self, lineup)
        session.end()
        self._session, self._is_running = None, False

    def _begin(self, phase: Phase, rng: np.random.Generator) -> Session:
        circuit = phase.circuit(self.circuit)
        if circuit is not self.learner.snapshot.circuit and not self.learner.machine.fits(circuit):
            self.learner = self.learner.changed(circuit)  # the same weights in other objects
        self.learner.begin(rng, phase.manipulation, self.seed_for("lesion"), circuit)
        session = Session(phase, self.learner, Episode({}, phase, self.categories), self.categories)
        vars(self).update(history=self.history | {phase.name: session.episode}, _session=session)
        return session

    def _measure(self, track: Track, trials: int) -> Array:
        with blamed_on(f"The track {track.name!r}"), self.probing_apart(track.name, trials):
            return np.array(track.measure(self), float)

    @contextmanager
    def probing_apart(self, *scope: int | str) -> Iterator[None]:
        """A block whose probes get the noise of this `scope`, whatever was probed before it.

        Each claim and measure is taken in one, so that its value does not depend on the others.
        """
        outside = self._probe_scope, self._probes
        try:
            self._probe_scope, self._probes = scope, 0
            yield
        finally:
            self._probe_scope, self._probes = outside

    def probe(self, stimuli: Sequence[Stimulus], after: str | None = None) -> list[Trial]:
        """Test them on the side. It leaves no trace in what they learn or answer later.

        Where responses are noisy, each call has fresh noise.

        Parameters
        ----------
        stimuli
            The pictures. Each gives one trial.
        after
            A phase, or "initial", whose final weights and manipulation to use. By default they are
            tested as they are now.
        """
        with self._lock:
            learner, finished = self.learner, self._finished(after)
            if finished or not self._session:
                now = learner.snapshot
                weights = finished.weights if finished else now.weights
                lesion = finished.phase.manipulation if finished and finished.phase else None
                if weights is not now.weights or lesion != now.manipulation:
                    learner = learner.resting(weights, lesion, self.seed_for("lesion"))
            count = [self._probes] if self._probes else []
            seed = self.seed_for("probe", *self._probe_scope, *count)[0]
            responses = learner.probe(shown_to(self.circuit, stimuli), seed, movies_among(stimuli))
            self._probes += 1
            name = after or [*self.history][-1]
        return [
            Trial(name, stimulus, None, Answer(responses, row), self.categories)
            for row, stimulus in enumerate(stimuli)
        ]

    def compare(self, one: Stimulus, other: Stimulus, after: str | None = None) -> Trial:
        """Ask whether two pictures are "same" or "different". Like `probe`, it leaves no trace.

        The trial has the `choice`, its `probabilities`, and the `trial["difference"]` behind them.

        Parameters
        ----------
        one, other
            The two pictures.
        after
            A phase, or "initial", at whose end to ask. By default they are asked as they are now.

        Examples
        --------
        >>> from perceptlab.circuits import Perceptual
        >>> from perceptlab.stimuli import text
        >>> observer = Participant(Perceptual(size=16, field=4))
        >>> observer.compare(text("马"), text("牛")).probabilities["different"] > 0.5
        True
        """
        if not (isinstance(one, Stimulus) and isinstance(other, Stimulus)):
            raise ProtocolError("compare takes two stimuli, each a Stimulus.")
        with self._lock:
            first, second = self.probe([one, other], after)
            chance = self.rng("compare", *self._probe_scope, self._probes)
        images = shown_to(self.circuit, [one, other])
        seen = {name: np.array([first[name], second[name]]) for name in first.responses}
        shares = self.circuit.same_or_different(images, seen)[0]
        answer = {
            "difference": self.circuit.difference(images, seen)[0],
            "probabilities": shares,
            "choice": sampled(shares, chance),
        }
        return Trial(first.phase, one, None, answer, SAME_OR_DIFFERENT)

    def weights(self, projection: str, after: str | None = None) -> Array:
        """The weights of a projection, as a read-only array.

        Parameters
        ----------
        projection
            Its name, such as "feedforward", "horizontal", "output" or "recurrent".
        after
            The phase at whose end to take them, or "initial". By default they are as they are now.
        """
        with self._lock:
            finished = self._finished(after)
            weights: Weights = finished.weights if finished else self.learner.weights
        return read_only(weights[_variable_of(projection, weights)])

    def connections(self, projection: str) -> int:
        """How many of the weights of a `projection` are not zero now."""
        with self._lock:
            name = _variable_of(projection, self.learner.machine.layouts)
            return self.learner.count_nonzero(name)

    def trials(self, phase: str) -> list[Trial]:
        """The trials of a `phase` that keeps its responses, in order."""
        with self._lock:
            return list(self._episode(phase).trials(phase))

    def trial(self, phase: str, stimulus: str | Stimulus) -> Trial:
        """The first trial of a `phase` that showed a `stimulus`, or one of that name."""
        with self._lock:
            return self._episode(phase).first_trial(phase, stimulus)

    def spike_counts(
        self, phase: str, group: str = "units", window: Window | None = None
    ) -> "xr.DataArray":
        """How often each cell fired in each recorded trial of a phase, as (trial, cell).

        Along `trial`, it is labelled with `stimulus`, `category`, `choice` and `response_time`.

        Parameters
        ----------
        phase
            The phase's name. Trials from `present` outside any phase are in "presented".
        group
            The name of the cells' Brian2 group.
        window
            When to start and to stop counting, in ms from the start of a trial. By default all
            of a trial counts.
        """
        with self._lock:
            return counted(phase, self._episode(phase).recorded(phase), group, window)

    def looks(self, phase: str) -> list[Look]:
        """Each look of a `phase`: its `stimulus`, and its `time` in seconds."""
        return list(self._episode(phase).looks)

    def preference(self, phase: str, stimulus: str | Stimulus) -> float:
        """The share of the looking time in a `phase` that went to a `stimulus`, or to its name."""
        episode, name = self._episode(phase), getattr(stimulus, "name", stimulus)
        offered = getattr(episode.phase, "stimuli", ())
        is_drawn = callable(offered)  # any name may then have been on offer
        names = {look.stimulus.name for look in episode.looks}
        if not is_drawn:
            names |= {shown.name for shown in (*episode.stimuli, *offered)}
        if not episode.looks or not (is_drawn or name in names):
            raise ProtocolError(unknown(f"stimulus looked at in {phase!r}:", str(name), names))
        looked = sum(look.time for look in episode.looks if look.stimulus.name == name)
        return looked / sum(look.time for look in episode.looks)

    def threshold(self, phase: str) -> float:
        """The level at which a `Staircase`, the `phase`, settled."""
        episode = self._episode(phase)
        estimate = getattr(episode.phase, "threshold", None)
        if not estimate:
            raise ProtocolError(f"The phase {phase!r} is no staircase, and has no threshold.")
        return float(estimate(episode.marked("level"), episode.marked("reversal")))

    def capped(self, phase: str) -> bool:
        """Whether the cap on its trials ended a `phase`, and not its own rule."""
        return self._episode(phase).is_capped

    def tracked(self, name: str) -> dict[int, Array]:
        """The values of the track with this `name`, by the number of trials that had passed."""
        tracks = {n: taken for past in self.history.values() for n, taken in past.tracked.items()}
        if name not in tracks:
            raise ProtocolError(unknown("track", name, tracks))
        return {trials: value[()] for trials, value in tracks[name].items()}

    def _episode(self, phase: str) -> Episode:
        if phase not in self.history:
            raise ProtocolError(unknown("phase", phase, self.history))
        return self.history[phase]

    def _finished(self, phase: str | None) -> Episode | None:
        """The episode of a phase, unless that is the one under way."""
        if not phase or (self._session and phase == self._session.phase.name):
            return None
        return self._episode(phase)
