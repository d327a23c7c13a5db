"""A protocol with its options applied and checked: all that a worker needs to run a condition."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits import Circuit, Connections, Manipulation, Rule
from perceptlab.circuits.catalogue import in_place_of
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.machine import Machine, machine_for
from perceptlab.circuits.running.recording import variables_for
from perceptlab.circuits.running.sharing import unchanging
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.groups import Groups, check_alike
from perceptlab.protocols.design.inputs import with_input
from perceptlab.protocols.design.limits import bytes_saved, check_size, check_stimuli
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.participant import Participant, seed_words
from perceptlab.protocols.design.phases import Phase, Record, Test
from perceptlab.protocols.design.protocol import Claim, Condition, Measure, Protocol
from perceptlab.protocols.design.room import with_room
from perceptlab.protocols.design.schedules import check_names, check_phase
from perceptlab.protocols.design.settings import (
    FOLLOW_THE_STIMULI,
    Settings,
    of_phases,
    require_effect,
)
from perceptlab.protocols.design.setup import Setup

FIXED = *FOLLOW_THE_STIMULI, "dynamics"  # of a circuit's parameters, those that are no settings
STIMULUS_FOLDER = "--stimuli"  # listed beside the settings that some condition used


@dataclass(frozen=True, eq=False)
class Plan:
    condition: str
    circuit: Circuit
    phases: tuple[Phase, ...]
    trial_counts: tuple[int, ...]  # per phase: the most that anyone may have
    categories: tuple[str, ...]
    materials: Any
    parameters: Mapping[str, Any]
    seed: int
    pool: str
    keep: int
    reading: str
    claims: tuple[Claim, ...]
    measures: tuple[Measure, ...]
    columns: Mapping[str, Callable[[Participant, Trial], float]]
    drawn: Mapping[str, Callable[[np.random.Generator], float]]  # the circuit's, per participant
    dynamics: str
    weight_axes: Mapping[str, tuple[str, ...]]
    units: Mapping[str, str]  # of the responses and learned variables that have one
    synapse_count: int
    bytes_saved: float
    notes: tuple[str, ...]  # on how its files were read
    has_caps: bool
    marks: tuple[str, ...]
    groups: Groups | None  # `phases` are then the first group's
    partner: "Plan | None" = None
    group: str | None = None  # in the plan of one participant

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, or its digest would depend on what has been looked at."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def group_names(self) -> list[str]:
        return list(self.groups.schedules) if self.groups else []

    @cached_property
    def schedules(self) -> list[Sequence[Phase]]:
        return list(self.groups.schedules.values()) if self.groups else [self.phases]

    @property
    def subject_count(self) -> int:
        """How many subjects a trial table gives their own sequences."""
        return len(self.schedules) if self.groups and self.groups.column == "subject" else 0

    @cached_property
    def phase_names(self) -> list[str]:
        """A place at which the groups have different phases is known by its number."""
        places = [{phase.name for phase in alike} for alike in zip(*self.schedules, strict=True)]
        return [
            min(names) if len(names) == 1 else f"phase {n}" for n, names in enumerate(places, 1)
        ]

    def of(self, index: int) -> "Plan":
        """Without the other groups."""
        if not self.groups:
            return self
        at = index % len(self.schedules)
        return replace(self, phases=(*self.schedules[at],), groups=None, group=self.group_names[at])

    def values_of(self, index: int) -> dict[str, float]:
        """The drawn parameters of one participant."""
        words = {
            name: seed_words(self.seed, index, self.pool, "drawn", name) for name in self.drawn
        }
        return {n: float(draw(np.random.default_rng(words[n]))) for n, draw in self.drawn.items()}

    @property
    def signals(self) -> list[str]:
        return [signal for phase in self.phases if phase.record for signal in phase.record.signals]

    @property
    def labels(self) -> dict[str, Sequence[str]]:
        """The names along some axes of the result file."""
        return {
            "output": self.categories,
            "claim": [claim.name for claim in self.claims],
            "measure": [measure.name for measure in self.measures if not measure.axes],
            "score": list(self.columns),
            "parameter": list(self.drawn),
            **{axis: values for m in self.measures for axis, values in m.coordinates.items()},
        }


def plan(protocol: Protocol, options: Options) -> dict[str, Plan]:
    """The chosen conditions. Every error that can be found without simulating is raised here."""
    with importable(*neighbours_of(options), protocol.neighbours), unchanging(object()):
        return _plans(protocol, options)


def with_fallback(
    protocol: Protocol, options: Options, named: Iterable[str]
) -> tuple[Circuit, list[str]]:
    """The protocol's circuit, or its fallback with a note on why.

    Any dynamics or reading counts, so that all the points of a sweep get one circuit.
    """
    usual, other = protocol.circuit, protocol.fallback
    if not other or isinstance(options.circuit, type(usual)):
        return usual, []
    if options.circuit:
        return (options.circuit if options.circuit.keeps_its_size else other), []
    only_there = type(other).model_fields.keys() - type(usual).model_fields.keys()
    asked = [name for name in named if name.split(".")[0] in only_there]
    asked += ["dynamics"] if options.dynamics else []
    asked += [] if options.is_open("reading") else ["a reading"]
    if not asked:
        return usual, []
    note = f"so this runs on the {other.kind()} circuit, not on {usual.kind()}"
    return other, [f"You chose {asked[0]}, {note}."]


def presets(protocol: Protocol, circuit: Circuit) -> dict[str, Any]:
    """What the circuit's dynamics change from the papers' values."""
    dynamics, own = circuit.dynamics, type(circuit).model_fields
    usual = dynamics.presets.get(circuit.family, {}).items()
    return {
        **{name: value for name, value in usual if name.split(".")[0] in own},
        **protocol.presets_for(dynamics),
    }


def _plans(protocol: Protocol, options: Options) -> dict[str, Plan]:
    if not protocol.conditions:
        raise ProtocolError(f"{protocol.name} has no conditions. Add one with .condition(...).")
    usual, notes = with_fallback(protocol, options, options.settings)
    protocol = copy(protocol)
    protocol.circuit = in_place_of(usual, options.circuit) if options.circuit else usual
    chosen = options.conditions or _able_conditions(protocol, usual, options)
    scoped: list[Claim | Measure] = [*protocol.claims.values(), *protocol.measures.values()]
    partners = [other.partner for other in protocol.conditions.values() if other.partner]
    scopes = [name for taken in scoped for name in taken.conditions or ()]
    for name in (*chosen, *partners, *scopes):
        if name not in protocol.conditions:
            raise ProtocolError(unknown("condition", name, protocol.conditions))
    plans, used = dict[str, Plan](), set[str]()
    for name in chosen:
        condition = protocol.conditions[name]
        is_wanted = condition.only_if if plans and not options.conditions else None
        if is_wanted and not is_wanted(next(iter(plans.values())).circuit):
            continue
        planned = _plan(protocol, condition, options, used)
        partner = _partner(protocol, condition, options, set())
        plans[name] = replace(planned, notes=(*notes, *planned.notes), partner=partner)
    if options.stimuli and STIMULUS_FOLDER not in used:
        raise ProtocolError(f"{protocol.name} reads no stimulus folder. Leave out --stimuli.")
    for name in options.settings:
        if name not in used:
            raise ProtocolError(_why_unused(name, protocol, plans.values()))
    return plans


def _partner(
    protocol: Protocol, condition: Condition, options: Options, met: set[str]
) -> Plan | None:
    """The plan of a condition's partner, with its own partner in turn, until one was `met`."""
    if not condition.partner or condition.partner in met:
        return None
    other = protocol.conditions[condition.partner]
    further = _partner(protocol, other, options, {*met, condition.name})
    return replace(_plan(protocol, other, options, set()), partner=further)


def _able_conditions(protocol: Protocol, usual: Circuit, options: Options) -> list[str]:
    """Those whose circuit has the dynamics, the reading and their settings, if the first's has."""
    lost = type(usual).model_fields.keys() - type(protocol.circuit).model_fields.keys()
    level = (options.dynamics or protocol.circuit.dynamics).level

    def is_able(condition: Condition) -> bool:
        circuit = condition.circuit or protocol.circuit
        parts = {name.split(".")[0] for name in condition.settings}
        return level in circuit.levels and options.reading in circuit.readings and not lost & parts

    able = [name for name, condition in protocol.conditions.items() if is_able(condition)]
    return able if next(iter(protocol.conditions)) in able else list(protocol.conditions)


def _why_unused(name: str, protocol: Protocol, plans: Collection[Plan]) -> str:
    if name in FOLLOW_THE_STIMULI:
        return f"{name} follows from the stimuli and cannot be set."
    if any(name in protocol.conditions[planned.condition].settings for planned in plans):
        return f"The chosen conditions fix {name}. Choose others, or leave it."
    if name in protocol.parameters:
        return f"--stimuli takes the place of {name}. Give one or the other."
    known: list[str] = []
    for planned in plans:
        part = name.split(".")[0]
        if isinstance(getattr(planned.circuit, part, None), Connections | Rule):
            return f"{name} has no effect, since the circuit builds nothing from {part} here."
        known += [n for n in planned.circuit.flattened() if n not in FIXED]
        known += [*planned.parameters, *of_phases([*chain(*planned.schedules)])]
    if name in (*known, *Manipulation.model_fields):
        return f"Other settings override {name} everywhere. Leave it out."
    return unknown("parameter", name, dict.fromkeys(known))


def _plan(protocol: Protocol, condition: Condition, options: Options, used: set[str]) -> Plan:
    """Adds to `used` the names of the options' settings that have an effect in this condition."""
    circuit = condition.circuit or protocol.circuit
    circuit = circuit.changed({"dynamics": options.dynamics or circuit.dynamics})
    # A condition's own settings come last, since they are what makes it that condition.
    settings = Settings(
        protocol.presets_for(circuit.dynamics), options.settings, condition.settings
    )
    circuit = settings.for_circuit(circuit, options.reading)
    check_size(circuit)
    parameters = settings.for_protocol(protocol.parameters)
    folder = options.stimuli or protocol.stimuli
    root = Path(folder) if folder else None
    setup = Setup(circuit, parameters, root, options.ink, options.seed, options.of_table)
    materials, groups, schedules = _prepared(protocol, condition, setup, settings)
    if options.of_table and not setup.table_was_read:
        flag = next(iter(options.of_table)).replace("columns", "column")
        raise ProtocolError(f"{protocol.name} reads no trial table. Leave out --{flag}.")

    phases = [*chain(*schedules.values())]
    examples = [
        [(phase, phase.examples(np.random.default_rng(0))) for phase in own]
        for own in schedules.values()
    ]
    stimuli = [stimulus for _, shown in chain(*examples) for stimulus in shown]
    categories = tuple(dict.fromkeys(label for phase in phases for label in phase.outputs))
    circuit = with_input(setup.circuit, stimuli, setup.notes)
    require_effect(circuit, options.settings)
    circuit = with_room(circuit, examples, categories)
    check_size(circuit)
    with importable(*neighbours_of(circuit)):
        machine = machine_for(circuit)
    has_dynamics = options.dynamics or any("dynamics." in name for name in settings.taken)
    if has_dynamics and not machine.uses_dynamics:
        raise ProtocolError(
            f"The {circuit.kind()} circuit has its own dynamics. Leave out --dynamics."
        )
    for phase, shown in chain(*examples):
        check_stimuli(phase.name, shown)
        check_phase(phase, shown, circuit, machine)
    _record_first_tests(schedules.values(), circuit, machine)

    parts = {name for name, value in circuit if isinstance(value, Connections | Rule)}
    unbuilt = parts - machine.shaping
    replaced = setup.unread if options.stimuli and setup.folder_was_read else set()
    effective = (settings.taken | settings.in_phases) - replaced - condition.settings.keys()
    used.update(name for name in effective if name.split(".")[0] not in unbuilt)
    if setup.folder_was_read:
        used.add(STIMULUS_FOLDER)

    counts = [[phase.trial_count(len(shown)) for phase, shown in own] for own in examples]
    most = np.max(counts, axis=0).tolist()
    first = next(iter(schedules.values()))

    def applies(taken: Claim | Measure) -> bool:
        return taken.conditions is None or condition.name in taken.conditions

    return Plan(
        condition=condition.name,
        circuit=circuit,
        phases=tuple(first),
        trial_counts=tuple(most),
        categories=categories,
        materials=materials,
        parameters=parameters,
        seed=options.seed,
        pool=condition.name if condition.independent else "",
        keep=options.keep,
        reading=options.reading,
        claims=tuple(filter(applies, protocol.claims.values())),
        measures=(*filter(applies, protocol.measures.values()), *_reported(phases, protocol)),
        columns=protocol.columns,
        drawn=settings.drawn,
        dynamics=circuit.dynamics.kind() if machine.uses_dynamics else "own",
        weight_axes=machine.axes,
        units=machine.wiring.units,
        synapse_count=machine.synapse_count,
        bytes_saved=bytes_saved(machine, list(zip(first, most, strict=True)), len(categories)),
        notes=tuple(setup.notes),
        has_caps=not all(phase.is_fixed for phase in phases),
        marks=tuple(dict.fromkeys(mark for phase in phases for mark in phase.marks)),
        groups=replace(groups, schedules=schedules) if groups else None,
    )


def _prepared(
    protocol: Protocol, condition: Condition, setup: Setup, settings: Settings
) -> tuple[Any, Groups | None, dict[str, list[Phase]]]:
    """The materials, the groups if there are any, and each group's phases under the settings."""

    def prepare() -> tuple[Any, Sequence[Phase] | Groups]:
        materials = protocol.materials(setup) if protocol.materials else None
        schedule, given = condition.schedule, setup if materials is None else materials
        return materials, schedule(given) if callable(schedule) else schedule

    with blamed_on(f"Preparing the condition {condition.name!r}"):
        materials, made = setup.gather(prepare)
        named = made.schedules if isinstance(made, Groups) else {"": made}
        schedules = {str(name): list(phases) for name, phases in named.items()}
    known = {*settings.taken, *Manipulation.model_fields}
    for phases in schedules.values():
        check_names(condition.name, phases)
        phases[:] = map(settings.for_phase, phases)
        known.update(of_phases(phases))
    check_alike(schedules)
    every = [*chain(*schedules.values())]
    for name in sorted({p.same_draw_as or p.name for p in every} - {p.name for p in every}):
        setup.notes.append(f"same_draw_as names {name!r}, which is no phase of {condition.name!r}.")
    for name in condition.settings:
        if name not in known:
            raise ProtocolError(
                f"The condition {condition.name!r} sets an unknown parameter, {name!r}."
            )
    return materials, made if isinstance(made, Groups) else None, schedules


def _record_first_tests(
    schedules: Collection[list[Phase]], circuit: Circuit, machine: Machine
) -> None:
    """Where nothing is recorded, two tests are, so that the report shows the cells' activity."""
    signals = circuit.dynamics.usual_signals if machine.uses_dynamics else ("spikes",)
    if variables_for(machine.wiring, signals) and not any(p.record for p in chain(*schedules)):
        for phases in schedules:
            tests = [place for place, phase in enumerate(phases) if isinstance(phase, Test)]
            for place in tests[:2]:
                phases[place] = replace(phases[place], record=Record(signals=signals))


def _reported(phases: Sequence[Phase], protocol: Protocol) -> list[Measure]:
    """The phases' own measures, such as a staircase's threshold."""
    takers = {
        f"{phase.name}: {kind}": partial(_of_phase, phase.name, kind)
        for phase in phases
        for kind in phase.measures()
    }
    return [
        Measure(n, take, (), {}, None) for n, take in takers.items() if n not in protocol.measures
    ]


def _of_phase(name: str, kind: str, participant: Participant) -> float:
    """One of a phase's own measures. Another group may lack the phase."""
    phase = getattr(participant.history.get(name), "phase", None)
    take = phase.measures().get(kind) if phase else None
    return take(participant) if take else np.nan
