"""What was done in the live view, as phases. The view and its downloaded script both run these."""

import base64
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from perceptlab.circuits import Array, Circuit, Manipulation, Weights
from perceptlab.circuits.catalogue import configured
from perceptlab.circuits.neighbours import Neighbours, neighbours_of
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.design.labels import Labels
from perceptlab.protocols.design.limits import check_size
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Adaptive, Lineup, Phase, Teaching
from perceptlab.protocols.design.plan import plan
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.session import Session
from perceptlab.stimuli import Stimulus

Part = TypeVar("Part", bound=Parameters)


class Step(NamedTuple):
    """The trials of a phase from `start` up to `stop`, under other `settings` and a `lesion`.

    The `phase` is the name of one of the protocol's own, or else a new one, such as a lesson.
    """

    phase: str | Phase
    start: int = 0
    stop: int | None = None
    settings: Mapping[str, Any] = {}
    lesion: Mapping[str, Any] = {}

    def instead(self, phase: Phase) -> "Step":
        """The whole of another `phase`, under the same settings and lesion."""
        return self._replace(phase=phase, start=0, stop=None)


@dataclass(frozen=True, kw_only=True)
class Excerpt(Phase):
    """Some trials of the phase `whole`, in the order that they have there.

    A phase that chooses its own trials, such as a staircase, begins afresh in each excerpt.
    """

    PLAYS = True  # `play` knows the participant
    keeps_the_room = True  # the script's circuit must stay as large as the view's was

    whole: Phase
    step: Step
    labels: tuple[str, ...]

    @property
    def answers(self) -> bool:
        return self.whole.answers

    @property
    def outputs(self) -> list[str]:
        return list(self.labels)

    def draw(self, rng: np.random.Generator) -> tuple[tuple[Stimulus, ...], Labels]:
        return self.whole.draw(rng)

    def examples(self, rng: np.random.Generator) -> tuple[Stimulus, ...]:
        return self.whole.examples(rng)

    def trial_count(self, stimuli: int) -> int:
        return len(range(self.whole.trial_count(stimuli))[self.step.start : self.step.stop])

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        return self.whole.order(stimuli, rng)

    def learning(self, stimuli: int) -> Array:
        return self.whole.learning(stimuli)

    def measures(self) -> dict[str, Callable[[Any], float]]:
        return {}

    def check_trials(self, trials: int) -> None:
        """They were checked against the whole phase."""

    def circuit(self, usual: Circuit) -> Circuit:
        return configured(self.whole.circuit(usual), self.step.settings)

    def play(self, participant: Participant, lineup: Lineup) -> None:
        """Show those of its trials that the participant has not had yet."""
        whole, episode, count = self.whole, participant.history[self.name], len(lineup.stimuli)
        if isinstance(whole, Excerpt):  # a downloaded script is being watched
            start = whole.step.start + self.step.start
            stop = start + self.trial_count(count)
            whole = replace(whole, step=whole.step._replace(start=start, stop=stop))
        order = whole.order(count, participant.rng("phase", whole.name))
        lineup = lineup._replace(order=order, learn=whole.learning(count))
        if isinstance(whole, Teaching) and not episode.count:
            participant.study(whole.studied(lineup))
        left = lineup.part(self.step.start + episode.count, self.step.stop)
        until = getattr(whole, "until", None)
        session = Session(self, participant.learner, episode, participant.categories)
        if whole.is_fixed:
            session.show(left, self.record.signals if self.record else ())
        elif until:
            session.show_until(until, left)
        else:
            replace(whole, name=self.name).play(participant, lineup)
        session.end()


class Origin(NamedTuple):
    """Who is watched, and the phases that lie before them."""

    title: str
    circuit: Circuit
    seed: int
    number: int
    pool: str
    categories: tuple[str, ...]
    phases: tuple[Phase, ...]
    materials: Any
    weights: Weights | None = None  # unless they are those that the seed gives
    neighbours: tuple[Neighbours | None, ...] = ()


def unpacked(text: str) -> Origin:
    """The participant that a downloaded script carries, if they came from no protocol."""
    origin: Origin = pickle.loads(base64.b64decode(text))
    return origin


def _planned(source: str, options: Mapping[str, Any]) -> Origin:
    protocol, given = load_protocol(source), Options(**options)
    first = next(iter(plan(protocol, given).values())).of(0)
    title = f"{protocol.title or protocol.name}: {first.condition}"
    who = first.circuit.changed(first.values_of(0)), first.seed, 0, first.pool, first.categories
    neighbours = *neighbours_of(given), protocol.neighbours
    return Origin(title, *who, first.phases, first.materials, None, neighbours)


def _changed(origin: Origin, options: Mapping[str, Any]) -> Origin:
    circuit = origin.circuit
    if "dynamics" in options:
        circuit = circuit.under(dynamics=Options(dynamics=options["dynamics"]).dynamics)
    circuit = configured(circuit, options.get("settings", {}))
    check_size(circuit)
    return origin._replace(circuit=circuit)


def without(settings: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """The `settings` other than those `names`, and than the values within parts of those names."""
    starts = tuple(f"{name}." for name in names)
    return {name: value for name, value in settings.items() if not f"{name}.".startswith(starts)}


def _load(weights: Weights, participant: Participant) -> None:
    """The outputs of new categories keep the weights that they start with."""
    whole = {name: values.copy() for name, values in participant.learner.weights.items()}
    for name in whole.keys() & weights.keys():
        whole[name][tuple(map(slice, weights[name].shape))] = weights[name]
    participant.learner.state = participant.learner.resting(whole, None, 0).state


def _settled(part: Part) -> Part:
    """A copy in which every value counts as asked for, so that no preset changes it."""
    values = {n: _settled(value) if isinstance(value, Parameters) else value for n, value in part}
    return part.model_construct(set(values), **values)


class Replay:
    """Turns the steps that were taken in the live view into phases, and into a protocol.

    Parameters
    ----------
    source
        The name or path of the protocol that was watched, or else a participant's `Origin`.
    options
        Those of `run` under which it was watched, such as `dynamics`.
    categories
        Any that were taught besides the protocol's own.
    """

    def __init__(
        self, source: str | Origin, options: Mapping[str, Any], categories: Sequence[str] = ()
    ) -> None:
        self.source, self.options = source, options
        origin = _planned(source, options) if isinstance(source, str) else _changed(source, options)
        self.origin, self.phases = origin, {phase.name: phase for phase in origin.phases}
        self.categories = tuple(dict.fromkeys([*origin.categories, *categories]))
        self._opening = (
            [Adaptive("earlier", partial(_load, origin.weights))] if origin.weights else []
        )

    def changed(self, setting: Mapping[str, Any], categories: Sequence[str]) -> "Replay":
        """The same from the start, under one other `setting` or with further `categories`."""
        settings = {**without(self.options.get("settings", {}), setting), **setting}
        dynamics = {"dynamics": settings.pop("dynamics")} if "dynamics" in settings else {}
        options = {**self.options, **dynamics, "settings": settings}
        return Replay(self.source, options, [*self.categories, *categories])

    def unused(self, name: str) -> str:
        """A `name` for a further phase. The protocol may itself be a downloaded script."""
        return self.unused(f"{name}+") if name in self.phases else name

    def newcomer(self) -> Participant:
        """The participant before the first step."""
        _, circuit, seed, index, pool, *_ = self.origin
        participant = Participant(circuit, seed, index, categories=self.categories, pool=pool)
        participant.materials = self.origin.materials
        return participant.run(*self._opening)

    def excerpt(self, step: Step) -> Excerpt:
        """The phase that a `step` stands for."""
        whole = self.phases[step.phase] if isinstance(step.phase, str) else step.phase
        lesion = (whole.manipulation or Manipulation()).changed(step.lesion)
        pulses = [pulse for pulse in whole.pulses if not pulse.trials]
        for pulse in whole.pulses:
            trials = [trial - step.start for trial in pulse.trials or () if trial >= step.start]
            pulses += [pulse.changed({"trials": trials})] if trials else []
        return Excerpt(
            f"{whole.name} from {step.start}" if step.start else whole.name,
            whole=whole,
            step=step,
            labels=self.categories,
            manipulation=lesion if step.lesion else whole.manipulation,
            pulses=pulses,
            continuous=whole.continuous,
            same_draw_as=whole.same_draw_as or whole.name,
        )

    def protocol(self, *steps: Step) -> Protocol:
        """A protocol of these `steps`. Its last participant is the one who was watched."""
        origin, excerpts = self.origin, [self.excerpt(step) for step in steps]
        changed = (excerpt for excerpt in excerpts if excerpt.step.settings)
        protocol = Protocol(
            "watched",
            _settled(origin.circuit),
            materials=lambda _: origin.materials,
            participants=origin.number + 1,
            notes=[f"The phase {e.name!r} ran with {dict(e.step.settings)}." for e in changed],
        )
        phases = [*self._opening, *excerpts]
        protocol.condition(origin.pool or "main", phases, independent=bool(origin.pool))
        return protocol
