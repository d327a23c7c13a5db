"""An experiment as its author describes it: conditions, claims, measures and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from perceptlab.circuits import Circuit, Dynamics
from perceptlab.circuits.neighbours import Neighbours
from perceptlab.protocols.design.command import PER_FOLDER, Command
from perceptlab.protocols.design.effect import Effect
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.groups import Groups
from perceptlab.protocols.design.human import Human
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Phase, names_in
from perceptlab.protocols.design.setup import Setup

Function = TypeVar("Function", bound=Callable[..., Any])
Source = Literal["paper", "ours", "own"]  # who makes a claim: a paper, perceptlab, or the user
Schedule = Sequence[Phase] | Groups | Callable[[Any], Sequence[Phase] | Groups]


@dataclass(frozen=True)
class Condition:
    name: str
    schedule: Schedule
    description: str
    settings: Mapping[str, Any]
    control: bool
    independent: bool
    partner: str | None
    circuit: Circuit | None
    only_if: Callable[[Circuit], bool] | None


@dataclass(frozen=True)
class Claim:
    name: str
    words: str
    holds: Callable[[Participant], Any]
    source: Source
    conditions: tuple[str, ...] | None


@dataclass(frozen=True)
class Measure:
    name: str
    take: Callable[[Participant], Any]
    axes: tuple[str, ...]
    coordinates: Mapping[str, Any]
    conditions: tuple[str, ...] | None


@dataclass(frozen=True)
class Illustration:
    name: str
    caption: str
    draw: Callable[[Any, Any], None]  # gets the `Results`, and a Matplotlib figure or a `Sheet`
    built_in: bool = False
    needs: Measure | None = None
    on_sheet: bool = False


@dataclass(eq=False)
class Protocol:
    """An experiment: its conditions, and the claims, measures and figures that it is judged by.

    Make one, add conditions with `condition`, and give it to `run`, or call `main` in a script.

    Parameters
    ----------
    name
        A short name, which is also that of its results folder.
    circuit
        The network that each participant is, unless a run or a condition chooses another.
    title
        The heading of its report.
    notes
        Sentences on its choices and limits, which the report states.
    stimuli
        The folder of its images, which `--stimuli` replaces.
    parameters, meanings
        Its own parameters with their defaults, which `--set` changes, and a few words on each
        for `perceptlab list`.
    materials
        A function that turns the `Setup` into whatever the schedules and claims need.
    presets
        Settings that hold only under some dynamics, by the name or the level of those dynamics.
    participants
        The size of its cohort, unless a run gives another. By default it is 30.
    human
        People's published results, against which the report draws the simulated ones.
    effects
        The published findings that `perceptlab score` looks for in it, each an `Effect`.
    fallback
        The circuit for a run that asks for dynamics or settings that `circuit` lacks.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual
    >>> from perceptlab.protocols import Train
    >>> from perceptlab.stimuli import circle
    >>> protocol = Protocol("rings", Perceptual())
    >>> protocol.condition("main", [Train("study", [circle((7, 7), 4).draw("ring", 15)], cycles=5)])
    """

    name: str
    circuit: Circuit
    _: KW_ONLY
    title: str = ""
    notes: Sequence[str] = ()
    stimuli: str | Path | None = None
    parameters: Mapping[str, str | int | float | bool] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)
    materials: Callable[[Setup], Any] | None = None
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    participants: int | None = None
    human: Human | None = None
    effects: Sequence[Effect] = ()
    fallback: Circuit | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.circuit, Circuit):
            raise ProtocolError(
                'A protocol needs a name and a circuit: Protocol("x", Perceptual()).'
            )
        self.neighbours: Neighbours | None = None  # of its script, once it is loaded
        self.command = Command(obstacles=["its protocol"])  # that runs it, once it is loaded
        self.conditions: dict[str, Condition] = {}
        self.claims: dict[str, Claim] = {}
        self.headline: list[str] = []  # of the claims
        self.measures: dict[str, Measure] = {}
        self.columns: dict[str, Callable[[Participant, Trial], float]] = {}
        self.figures: dict[str, Illustration] = {}

    def presets_for(self, dynamics: Dynamics) -> dict[str, Any]:
        """The settings among its `presets` that hold under these `dynamics`."""
        return {**self.presets.get(dynamics.level, {}), **self.presets.get(dynamics.kind(), {})}

    def asked_for(self, options: Mapping[str, Any]) -> "Protocol":
        """A copy whose command has these options of a run, as they were given."""
        if not self.command.program:
            return self
        asked = copy(self)
        asked.command = self.command.with_options(options, PER_FOLDER)
        return asked

    def condition(
        self,
        name: str,
        schedule: Schedule,
        description: str = "",
        *,
        settings: Mapping[str, Any] | None = None,
        control: bool = False,
        independent: bool = False,
        partner: str | None = None,
        circuit: Circuit | None = None,
        only_if: Callable[[Circuit], bool] | None = None,
    ) -> None:
        """Add a group. All groups get the same participants, unless one is `independent`.

        `schedule` is a list of phases or `Groups`, or a function from the materials to one. Claims
        see the same participant in the `partner` condition as `participant.partner`. Unless it is
        asked for by name, a later condition runs `only_if` that is true of the first one's circuit.
        """
        options = dict(settings or {}), control, independent, partner, circuit, only_if
        _add(self.conditions, "condition", name, Condition(name, schedule, description, *options))

    def claim(
        self,
        name: str,
        words: str,
        *,
        source: Source = "own",
        conditions: Sequence[str] | None = None,
        headline: bool = False,
    ) -> Callable[[Function], Function]:
        """Decorates a function that says whether the claim holds for one participant.

        The report leads with the `headline` claims, or else with the first ones.
        """

        def register(holds: Function) -> Function:
            _add(self.claims, "claim", name, Claim(name, words, holds, source, _names(conditions)))
            self.headline += [name] * headline
            return holds

        return register

    def measure(
        self,
        name: str,
        *,
        axes: Sequence[str] | Mapping[str, Any] = (),
        conditions: Sequence[str] | None = None,
    ) -> Callable[[Function], Function]:
        """Decorates a function that gives a number, or an array with `axes`, per participant.

        As a dictionary, `axes` also gives the values along each, or None.
        """
        given = axes.items() if isinstance(axes, Mapping) else ()
        coordinates = {axis: list(values) for axis, values in given if values is not None}

        def register(take: Function) -> Function:
            measure = Measure(name, take, names_in(axes), coordinates, _names(conditions))
            _add(self.measures, "measure", name, measure)
            return take

        return register

    def column(self, name: str) -> Callable[[Function], Function]:
        """Decorates a function of a participant and a trial: a column of `trials.csv`."""

        def register(take: Function) -> Function:
            _add(self.columns, "column", name, take)
            return take

        return register

    def figure(self, name: str, caption: str) -> Callable[[Function], Function]:
        """Decorates a function that draws the results on the Matplotlib figure it is given."""

        def register(draw: Function) -> Function:
            _add(self.figures, "figure", name, Illustration(name, caption, draw))
            return draw

        return register

    def show(self, *figures: Illustration) -> None:
        """Add ready-made figures from `perceptlab.protocols.figures`."""
        for figure in figures:
            _add(self.figures, "figure", figure.name, figure)
            if figure.needs and figure.needs not in self.measures.values():
                _add(self.measures, "measure", figure.needs.name, figure.needs)

    def main(self) -> None:
        """Run as a script, with the options of `perceptlab run`."""
        from perceptlab.protocols.commands import run_as_script

        run_as_script(self)


def _names(names: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if names is None else names_in(names)


def _add(known: dict[str, Any], kind: str, name: str, item: Any) -> None:
    if not isinstance(name, str) or not name.strip() or len(name.encode()) > 80:
        raise ProtocolError(f"A {kind} needs a name of 1 to 80 bytes, not {name!r}.")
    # Names become file names, and most file systems ignore case.
    if name.casefold() in (taken.casefold() for taken in known):
        raise ProtocolError(f"There are two of the {kind} {name!r}. Rename one.")
    known[name] = item
