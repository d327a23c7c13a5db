"""The stretches of an experiment: training, testing, or a fixed list of trials."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator

from perceptlab.circuits import Array, Circuit, Manipulation, Pulse, Rule
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.film import widening
from perceptlab.protocols.design.gaze import LOOKING_MARKS
from perceptlab.protocols.design.labels import Labels, label_of, labels_that_travel
from perceptlab.protocols.design.stopping import Correct, require_counts
from perceptlab.stimuli import Stimulus

Stimuli = Sequence[Stimulus] | Callable[[np.random.Generator], Sequence[Stimulus]]
TRACK_POINTS = 12
USUAL_CAP = 100  # cycles, of training to a criterion
MOST_TRIALS = 10_000_000  # per participant
PULSED = "pulsed"  # a mark: 1 in a trial that had a pulse
PULSE_SETTINGS = {f"pulse_{name}": name for name in Pulse.model_fields}


def names_in(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several."""
    return (given,) if isinstance(given, str) else tuple(given)


class Record(Parameters):
    """Which trials of a phase to record, and what.

    Parameters
    ----------
    trials
        Their numbers from 0, or "all". Negative ones count from the end of the phase.
    signals
        Any of "spikes", "rates", "voltages", "weights" and "field", or variables such as
        "units.gi".

    Examples
    --------
    >>> first_and_last = Record(trials=[0, -1], signals=["spikes"])
    """

    error = ProtocolError

    trials: tuple[int, ...] | Literal["all"] = (0,)
    signals: tuple[str, ...] = Field(
        default=("spikes", "rates", "voltages", "weights"), min_length=1
    )

    @field_validator("trials", "signals", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) and value != "all" else value

    def numbers(self, count: int) -> Sequence[int]:
        """The recorded trials, numbered from 0, in a phase of `count` trials."""
        return range(count) if self.trials == "all" else [n % count for n in self.trials]


@dataclass(frozen=True)
class Track:
    """A measure that is taken again and again while a phase runs, such as a learning curve.

    Parameters
    ----------
    name
        Its name in the result file, and for `Participant.tracked`.
    measure
        A function from a participant to a number or an array.
    axes
        A name for each axis of such an array.
    every
        The number of trials between two values. By default the intervals grow ever wider.

    Examples
    --------
    >>> left = Track("left", lambda participant: participant.connections("recurrent"), every=10)
    """

    name: str
    measure: Callable[[Any], Any]  # of a participant, whose module imports this one
    axes: tuple[str, ...] = ()
    every: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", names_in(self.axes))
        if self.every:
            require_counts(f"The track {self.name!r}", every=self.every)

    def points(self, trials: int) -> Array:
        """The numbers of trials after which it is taken, in a phase of so many `trials`."""
        if self.every:
            return np.unique([*range(0, trials, self.every), trials])
        return np.array(widening(trials, TRACK_POINTS))


def pulses_in(given: Pulse | Iterable[Pulse]) -> tuple[Pulse, ...]:
    """One pulse or several, checked."""
    pulses = (given,) if isinstance(given, Pulse) or not isinstance(given, Iterable) else (*given,)
    if not all(isinstance(pulse, Pulse) for pulse in pulses):
        raise ProtocolError(f"pulses takes a list of Pulse, and not {given!r}.")
    return pulses


class Lineup(NamedTuple):
    """Trials in the order in which they are to come."""

    stimuli: Sequence[Stimulus]
    labels: Labels  # the category of each stimulus
    order: Array  # the stimulus of each trial
    learn: Array  # for each trial, whether it changes the weights

    def part(self, start: int, stop: int | None) -> Self:
        """Some of the trials, in a row."""
        return self._replace(order=self.order[start:stop], learn=self.learn[start:stop])


@dataclass(frozen=True)
class Phase:
    """A stretch of an experiment, which says what trial comes next and when to stop.

    Use a subclass, such as `Train` or `Test`. When a phase begins, all but the weights return to
    rest.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    manipulation
        A lesion or the like, which lasts as long as the phase.
    pulses
        A list of `Pulse`, each of which silences or stimulates some cells within some trials.
    continuous
        Whether its trials follow each other without any return to rest. Each answer then comes from
        the same pass that learns, so one trial can bias the next.
    record
        The trials and signals to record.
    track
        Measures to take while it runs.
    rules
        Other values of the learning rules while it lasts, such as `{"feedforward.rate": 0.001}`.
    same_draw_as
        The name of a phase whose random numbers a function that draws the stimuli gets again.
    """

    SETTINGS: ClassVar[tuple[str, ...]] = (
        *Manipulation.model_fields,
        *PULSE_SETTINGS,
        "continuous",
        "record",
        "signals",
    )
    MARKS: ClassVar[tuple[str, ...]] = ()  # numbers that it may note of a trial
    PLAYS: ClassVar[bool] = False  # whether `play` presents its trials one by one

    name: str
    _: KW_ONLY
    manipulation: Manipulation | None = None
    pulses: Sequence[Pulse] = ()
    continuous: bool = False
    record: Record | None = None
    track: Sequence[Track] = ()
    rules: Mapping[str, float] = field(default_factory=dict)  # the rules' values while it lasts
    same_draw_as: str | None = None  # a phase whose random numbers `stimuli` gets again

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ProtocolError('A phase starts with its name, as in Test("after", stimuli).')
        object.__setattr__(self, "track", tuple(self.track))
        object.__setattr__(self, "pulses", pulses_in(self.pulses))

    @property
    def marks(self) -> tuple[str, ...]:
        """The numbers that it notes of its trials, which become columns of `trials.csv`."""
        return (*self.MARKS, PULSED) if self.pulses else self.MARKS

    @property
    def is_fixed(self) -> bool:
        """Whether its trials are known ahead. They then run as a batch, and not through `play`."""
        return not self.PLAYS

    @property
    def answers(self) -> bool:
        """Whether its trials keep their responses."""
        return True

    @property
    def outputs(self) -> list[str]:
        """The categories that the circuit needs an output for."""
        return []

    def draw(self, rng: np.random.Generator) -> tuple[tuple[Stimulus, ...], Labels]:
        """One participant's stimuli, and the category of each."""
        return (), ()

    def examples(self, rng: np.random.Generator) -> tuple[Stimulus, ...]:
        """Stimuli such as it shows, to be checked before anything runs."""
        return self.draw(rng)[0]

    def trial_count(self, stimuli: int) -> int:
        """Unless it is fixed, the most that it may have."""
        return stimuli

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        """The stimulus of each trial."""
        return np.arange(stimuli)

    def learning(self, stimuli: int) -> Array:
        """For each trial, whether it changes the weights."""
        return np.zeros(self.trial_count(stimuli), bool)

    def play(self, participant: Any, lineup: Lineup) -> None:
        """Present the trials one by one."""
        raise NotImplementedError

    def measures(self) -> dict[str, Callable[[Any], float]]:
        """What it reports of each participant, by name."""
        if self.is_fixed:
            return {}
        return {
            "trials": lambda participant: participant.history[self.name].count,
            "reached the cap": lambda participant: participant.capped(self.name),
        }

    def check_trials(self, trials: int) -> None:
        """Raise a `ProtocolError` if a pulse or the record names a trial beyond these `trials`."""
        last = max((trial for pulse in self.pulses for trial in pulse.trials or ()), default=-1)
        if last >= trials:
            raise ProtocolError(
                f"{self.name!r} has {trials} trials, numbered from 0. A pulse cannot reach {last}."
            )
        if self.record and self.record.trials != "all":
            first = -trials if self.is_fixed else 0  # otherwise its end is not known ahead
            for trial in self.record.trials:
                if not first <= trial < trials:
                    raise ProtocolError(
                        f"{self.name!r} has {trials} trials; cannot record {trial}."
                    )

    def check_draw(self, others: Iterable["Phase"]) -> None:
        """Refuse a `same_draw_as` that names one of the `others` which borrows its draw too."""
        if not self.same_draw_as:
            return
        for other in others:
            if other.name == self.same_draw_as and other.same_draw_as not in (None, other.name):
                raise ProtocolError(
                    f"{other.name!r} has the draw of {other.same_draw_as!r}, so give {self.name!r} "
                    f"same_draw_as={other.same_draw_as!r} too."
                )

    def circuit(self, usual: Circuit) -> Circuit:
        """As it is during this phase."""
        for name in self.rules:
            if "." not in name or not isinstance(getattr(usual, name.split(".")[0], None), Rule):
                raise ProtocolError(f"{self.name!r} can change rules only, and {name} is of none.")
        return usual.changed(self.rules) if self.rules else usual

    def columns(self) -> Mapping[str, Sequence[str]]:
        """Text for each trial that passes through to `trials.csv`."""
        return {}

    def changed(self, setting: str, value: Any) -> Self:
        """A copy in which one of the phase's `SETTINGS` has another `value`."""
        if setting in ("record", "signals"):
            name = "trials" if setting == "record" else setting
            return replace(self, record=(self.record or Record()).changed({name: value}))
        if setting in Manipulation.model_fields:
            changed = (self.manipulation or Manipulation()).changed({setting: value})
            return replace(self, manipulation=changed)
        if setting in PULSE_SETTINGS:
            if len(self.pulses) > 1:
                raise ProtocolError(f"{self.name!r} has several pulses. Change them in the script.")
            pulse = self.pulses[0] if self.pulses else Pulse()
            return replace(self, pulses=[pulse.changed({PULSE_SETTINGS[setting]: value})])
        if setting == "continuous":
            if str(value).lower() not in ("true", "false", "1", "0"):
                raise ProtocolError(f"{self.name}.continuous is true or false, not {value!r}.")
            return replace(self, continuous=str(value).lower() in ("true", "1"))
        try:
            number = int(value) if str(value).isdecimal() else float(value)
        except (TypeError, ValueError):
            raise ProtocolError(f"{self.name}.{setting} needs a number, not {value!r}.") from None
        return replace(self, **{setting: number})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Presented(Phase):
    """The trials that a participant is shown one by one, outside any `run`."""

    PLAYS = True


@dataclass(frozen=True)
class Adaptive(Phase):
    """A phase in which your own function chooses each trial, from the answers so far.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    function
        It gets the participant, and calls their `present` or `look` as often as it likes.
    labels
        All the categories that it may use.
    most
        The number of trials after which it is stopped.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.

    Examples
    --------
    >>> from perceptlab.stimuli import text
    >>> def until_right(participant):
    ...     while not participant.present(text("马"), "horse").correct:
    ...         pass
    >>> phase = Adaptive("naming", until_right, labels=["horse", "ox"], most=100)
    """

    SETTINGS = (*Phase.SETTINGS, "most")
    MARKS = LOOKING_MARKS
    PLAYS = True

    function: Callable[[Any], Any]
    labels: Sequence[str] = ()  # all the categories that it may use
    most: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))
        if not callable(self.function) or not isinstance(self.most, Integral) or self.most < 1:
            raise ProtocolError(
                f"The phase {self.name!r} needs a function of a participant, and most= from 1 up."
            )

    @property
    def outputs(self) -> list[str]:
        return list(self.labels)

    def trial_count(self, stimuli: int) -> int:
        return self.most

    def play(self, participant: Any, lineup: Lineup) -> None:
        with blamed_on(f"The phase {self.name!r}"):
            self.function(participant)


@dataclass(frozen=True)
class WithStimuli(Phase):
    """`stimuli` may be a function that draws each participant's own from a random generator."""

    stimuli: Stimuli
    _: KW_ONLY
    categories: Sequence[str | None] | Mapping[str, str | None] | None = None  # or by name

    def __post_init__(self) -> None:
        super().__post_init__()
        stimuli = [self.stimuli] if isinstance(self.stimuli, Stimulus) else self.stimuli
        if self.categories is not None and not isinstance(self.categories, Mapping):
            object.__setattr__(self, "categories", tuple(self.categories))
        if not callable(stimuli):
            object.__setattr__(self, "stimuli", self._checked(stimuli))

    def _checked(self, stimuli: Sequence[Stimulus]) -> tuple[Stimulus, ...]:
        stimuli = tuple(stimuli)
        if not stimuli or not all(isinstance(stimulus, Stimulus) for stimulus in stimuli):
            raise ProtocolError(
                f"The phase {self.name!r} needs one or more stimuli. Draw a shape with "
                ".draw(name, size), and load a file with read_image."
            )
        if isinstance(self.categories, tuple) and len(self.categories) != len(stimuli):
            raise ProtocolError(
                f"The phase {self.name!r} has {len(stimuli)} stimuli and {len(self.categories)} "
                "categories. Give one category per stimulus."
            )
        return stimuli

    def _stimuli(self, rng: np.random.Generator) -> tuple[Stimulus, ...]:
        if not callable(self.stimuli):
            return tuple(self.stimuli)
        with blamed_on(f"Drawing the stimuli of {self.name!r}"):
            return self._checked(self.stimuli(rng))

    @cached_property
    def labelling(self) -> Mapping[Any, str | None] | None:
        """The label of each stimulus or name, unless labels go by position."""
        if isinstance(self.categories, Mapping):
            return self.categories
        if self.categories is None or not callable(self.stimuli):
            return None
        return labels_that_travel(self.name, self._stimuli, self.categories)

    @property
    def outputs(self) -> list[str]:
        given = self.categories or ()
        labels = given.values() if isinstance(given, Mapping) else given
        return [str(label) for label in labels if label is not None]

    def draw(self, rng: np.random.Generator) -> tuple[tuple[Stimulus, ...], Labels]:
        stimuli = self._stimuli(rng)
        labels: Iterable[Any] = self.categories or [None] * len(stimuli)
        if self.labelling is not None:
            labels = [label_of(stimulus, self.labelling) for stimulus in stimuli]
        return stimuli, tuple(None if label is None else str(label) for label in labels)


@dataclass(frozen=True)
class Test(WithStimuli):
    """A phase that shows the stimuli in order, without learning, and keeps the responses.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    stimuli
        The pictures, or a function that draws each participant's own from a NumPy generator.
    categories
        A label for each stimulus, or a dictionary of labels by the stimuli's names.
    repeats
        How many times in a row each stimulus is shown. Each time is a trial of its own.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.

    Examples
    --------
    >>> from perceptlab.stimuli import text
    >>> phase = Test("recall", [text("蓝马")])
    """

    __test__ = False  # not for pytest to collect
    SETTINGS = (*Phase.SETTINGS, "repeats")

    repeats: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(f"The phase {self.name!r}", repeats=self.repeats)

    def trial_count(self, stimuli: int) -> int:
        return stimuli * self.repeats

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        return np.arange(stimuli).repeat(self.repeats)


@dataclass(frozen=True, kw_only=True)
class Teaching(WithStimuli):
    """With `until` it ends at that criterion, and the trials that it plans are the cap."""

    until: Correct | None = None
    preview: Sequence[Stimulus] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.until is not None and not (isinstance(self.until, Correct) and self.outputs):
            raise ProtocolError(
                f"To stop at a criterion, {self.name!r} needs categories and until=Correct(n)."
            )

    @property
    def is_fixed(self) -> bool:
        return self.until is None and not self.PLAYS

    def studied(self, lineup: Lineup) -> list[Stimulus]:
        """The pictures that a circuit may look over before the trials of this `lineup`."""
        taught = np.unique(lineup.order[lineup.learn])
        return [*(lineup.stimuli[at] for at in taught), *self.preview]


@dataclass(frozen=True, kw_only=True)
class Train(Teaching):
    """A phase of learning from a set of stimuli. It keeps responses only if it needs them.

    That is with `until`, or when it is `continuous`.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    stimuli
        The pictures, or a function that draws each participant's own from a NumPy generator.
    categories
        A label for each stimulus, or a dictionary of labels by the stimuli's names.
    cycles
        The number of passes through all the stimuli.
    draws
        Or else the number of trials, for each of which a stimulus is drawn independently.
    shuffled
        Whether each pass has an order of its own.
    until
        A criterion such as `Correct(8)` that ends it early. The trials planned are then its cap.
    preview
        Pictures of later phases, which a circuit such as `Wholes` looks over with this one's own.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.

    Examples
    --------
    >>> from perceptlab.stimuli import text
    >>> phase = Train("learning", [text("马"), text("牛")], categories=["horse", "ox"], cycles=20)
    """

    SETTINGS = (*Phase.SETTINGS, "cycles", "draws")

    cycles: int | None = None
    draws: int | None = None
    shuffled: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.until and self.cycles is None and self.draws is None:
            object.__setattr__(self, "cycles", USUAL_CAP)
        given = [count for count in (self.cycles, self.draws) if count is not None]
        if len(given) != 1 or not isinstance(given[0], Integral) or given[0] < 0:
            raise ProtocolError(
                f"The phase {self.name!r} needs either cycles or draws, as a whole number from "
                f"0 up; it has {given or 'neither'}."
            )

    def trial_count(self, stimuli: int) -> int:
        return self.draws or (self.cycles or 0) * stimuli

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        if self.draws:
            return rng.integers(stimuli, size=self.draws)
        passes = np.tile(np.arange(stimuli), (self.cycles or 0, 1))
        return (rng.permuted(passes, axis=1) if self.shuffled else passes).ravel()

    def learning(self, stimuli: int) -> Array:
        return np.ones(self.trial_count(stimuli), bool)

    @property
    def answers(self) -> bool:
        return self.continuous or not self.is_fixed

    def changed(self, setting: str, value: Any) -> Self:
        if setting not in ("cycles", "draws"):
            return super().changed(setting, value)
        count = int(value) if str(value).isdecimal() else value
        cycles, draws = (count, None) if setting == "cycles" else (None, count)
        return replace(self, cycles=cycles, draws=draws)


@dataclass(frozen=True, kw_only=True)
class TrialList(Teaching):
    """A phase that shows the stimuli in order. Each trial keeps the answer from before it learned.

    Parameters
    ----------
    name
        The phase's name, by which results and settings know it.
    stimuli
        The pictures, or a function that draws each participant's own from a NumPy generator.
    categories
        A label for each stimulus, or a dictionary of labels by the stimuli's names.
    learn
        Whether the trials change the weights: one value, or one for each stimulus.
    repeats
        How many times in a row a stimulus is shown: one number, or one for each.
    notes
        Further columns for `trials.csv`, by name, with a text for each stimulus.
    until
        A criterion such as `Correct(8)` that ends it early. The trials planned are then its cap.
    preview
        Pictures of later phases, which a circuit such as `Wholes` looks over with this one's own.

    Other Parameters
    ----------------
    manipulation, pulses, continuous, record, track, rules, same_draw_as
        As in every `Phase`.

    Examples
    --------
    >>> from perceptlab.stimuli import text
    >>> phase = TrialList("session", [text("马"), text("牛")], learn=[True, False])
    """

    learn: bool | Sequence[bool] = True
    repeats: int | Sequence[int] = 1
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def trial_count(self, stimuli: int) -> int:
        for name, given in (("learn", self.learn), ("repeats", self.repeats)):
            values = np.asarray(given)
            is_whole = values.dtype.kind in "biu" and (values >= 0).all()
            if not is_whole or values.shape not in ((), (stimuli,)):
                raise ProtocolError(
                    f"In {self.name!r}, give {name} one value, or one for each of the {stimuli} "
                    "stimuli: True or False to learn, and whole numbers to repeat."
                )
        for name, cells in self.notes.items():
            if isinstance(cells, str) or len(cells) != stimuli:
                raise ProtocolError(f"In {self.name!r}, give the note {name!r} {stimuli} texts.")
        return int(np.broadcast_to(self.repeats, stimuli).sum())

    def order(self, stimuli: int, rng: np.random.Generator) -> Array:
        self.trial_count(stimuli)
        return np.repeat(np.arange(stimuli), self.repeats)

    def learning(self, stimuli: int) -> Array:
        return np.repeat(np.broadcast_to(self.learn, stimuli).astype(bool), self.repeats)

    def columns(self) -> Mapping[str, Sequence[str]]:
        notes = self.notes.items()
        return {n: np.repeat(np.array(cells, object), self.repeats).tolist() for n, cells in notes}
