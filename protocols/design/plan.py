"""A protocol with its options applied and checked: all that a worker needs to run a condition."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from perceptlab.circuits import Circuit, Classifier, Manipulation, Wiring
from perceptlab.circuits.catalogue import configured, in_place_of
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.circuits.parameters import unknown
from perceptlab.circuits.running.machine import machine_for
from perceptlab.circuits.running.recording import variables_for
from perceptlab.circuits.running.sharing import unchanging
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.groups import Groups, check_alike
from perceptlab.protocols.design.limits import bytes_saved, check_size
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.participant import INITIAL, Participant, seed_words
from perceptlab.protocols.design.phases import Phase, Record, Test
from perceptlab.protocols.design.protocol import Claim, Condition, Measure, Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.design.variation import variation
from perceptlab.stimuli import Stimulus

FOLLOW_THE_STIMULI = ("outputs", "rows", "cols")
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
        return {each.name: getattr(self, each.name) for each in fields(self)}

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
        places = [{phase.name for phase in each} for each in zip(*self.schedules, strict=True)]
        return [min(each) if len(each) == 1 else f"phase {n}" for n, each in enumerate(places, 1)]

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
        } | {axis: values for each in self.measures for axis, values in each.coordinates.items()}


def plan(protocol: Protocol, options: Options) -> dict[str, Plan]:
    """The chosen conditions. Every error that can be found without simulating is raised here."""
    with importable(*neighbours_of(options), protocol.neighbours), unchanging(object()):
        return _plans(protocol, options)


def with_fallback(
    protocol: Protocol, options: Options, named: Iterable[str]
) -> tuple[Protocol, list[str]]:
    """Any dynamics or reading counts, so that all the points of a sweep get one circuit."""
    usual, other = protocol.circuit, protocol.fallback
    if not other or isinstance(options.circuit, type(usual)):
        return protocol, []
    only_there = type(other).model_fields.keys() - type(usual).model_fields.keys()
    asked = [name for name in named if name.split(".")[0] in only_there]
    asked += ["dynamics"] * bool(options.dynamics) + ["a reading"] * (
        not options.is_open("reading")
    )
    if not (asked or options.circuit):
        return protocol, []
    (protocol := copy(protocol)).circuit = other
    return protocol, [] if options.circuit else [
        f"You chose {asked[0]}, so this runs on the {other.kind()} circuit, not on {usual.kind()}."
    ]


def _plans(protocol: Protocol, options: Options) -> dict[str, Plan]:
    if not protocol.conditions:
        raise ProtocolError(f"{protocol.name} has no conditions. Add one with .condition(...).")
    protocol, notes = with_fallback(protocol, options, options.settings)
    # Left to choose, skip the conditions whose circuit lacks the dynamics, reading or settings.
    if options.circuit:
        protocol, usual = copy(protocol), protocol.circuit
        protocol.circuit = in_place_of(usual, options.circuit)
        lost = type(usual).model_fields.keys() - type(options.circuit).model_fields.keys()
    level = (options.dynamics or protocol.circuit.dynamics).level
    circuits = {
        name: each.circuit or protocol.circuit for name, each in protocol.conditions.items()
    }
    able = [n for n, c in circuits.items() if level in c.levels and options.reading in c.readings]
    if options.circuit:
        able = [
            n for n in able if not lost & {s.split(".")[0] for s in protocol.conditions[n].settings}
        ]
    able = able if next(iter(circuits)) in able else []
    chosen = options.conditions or able or tuple(protocol.conditions)
    scoped = [*protocol.claims.values(), *protocol.measures.values()]
    partners = [each.partner for each in protocol.conditions.values() if each.partner]
    for name in (*chosen, *partners, *(name for each in scoped for name in each.conditions or ())):  # type: ignore[attr-defined]
        if name not in protocol.conditions:
            raise ProtocolError(unknown("condition", name, protocol.conditions))
    plans, used = dict[str, Plan](), set[str]()
    for name in chosen:
        condition = protocol.conditions[name]
        is_wanted = condition.only_if if plans and not options.conditions else None
        if is_wanted and not is_wanted(next(iter(plans.values())).circuit):
            continue
        planned = _plan(protocol, condition, options, used)
        plans[name] = replace(planned, notes=(*notes, *planned.notes))
        if condition.partner:
            partner = _plan(protocol, protocol.conditions[condition.partner], options, set())
            plans[name] = replace(plans[name], partner=partner)
    if options.stimuli and STIMULUS_FOLDER not in used:
        raise ProtocolError(f"{protocol.name} reads no stimulus folder. Leave out --stimuli.")
    for name in options.settings.keys() - used:
        if name in FOLLOW_THE_STIMULI:
            raise ProtocolError(f"{name} follows from the stimuli and cannot be set.")
        if any(name in protocol.conditions[each].settings for each in chosen):
            raise ProtocolError(f"The chosen conditions fix {name}. Choose others, or leave it.")
        if name in protocol.parameters:
            raise ProtocolError(f"--stimuli takes the place of {name}. Give one or the other.")
        known = {key: 0 for each in plans.values() for key in setting_names(each)}
        if name in (*known, *Manipulation.model_fields):
            raise ProtocolError(f"Other settings override {name} everywhere. Leave it out.")
        raise ProtocolError(unknown("parameter", name, known))
    return plans


def setting_names(planned: Plan) -> list[str]:
    circuit = [n for n in planned.circuit.flattened() if n not in (*FOLLOW_THE_STIMULI, "dynamics")]
    phases = [f"{p.name}.{name}" for each in planned.schedules for p in each for name in p.SETTINGS]
    return [*circuit, *planned.parameters, *phases]


def presets(protocol: Protocol, circuit: Circuit) -> dict[str, Any]:
    """What the circuit's dynamics change from the papers' values."""
    dynamics, own = circuit.dynamics, type(circuit).model_fields
    usual = dynamics.presets.get(circuit.family, {}).items()
    return {
        **{name: value for name, value in usual if name.split(".")[0] in own},
        **protocol.presets_for(dynamics),
    }


def _plan(protocol: Protocol, condition: Condition, options: Options, used: set[str]) -> Plan:
    circuit = condition.circuit or protocol.circuit
    circuit = circuit.changed({"dynamics": options.dynamics or circuit.dynamics})
    # A condition's own settings come last, since they are what makes it that condition.
    layers = protocol.presets_for(circuit.dynamics), options.settings, condition.settings
    settings = {name: value for layer in layers for name, value in layer.items()}
    for_circuit = {
        name: value
        for name, value in settings.items()
        if name.split(".")[0] in type(circuit).model_fields
        and name not in (*FOLLOW_THE_STIMULI, "dynamics")
    }
    drawn = {name: draw for name, value in for_circuit.items() if (draw := variation(value))}
    examples = {name: float(draw(np.random.default_rng(0))) for name, draw in drawn.items()}
    for name in (each for each in drawn if type(circuit.flattened().get(each)) in (bool, str)):
        raise ProtocolError(f"{name} is no number, so participants cannot draw it.")
    circuit = configured(circuit, for_circuit | examples, options.reading)
    for name in circuit.ignored().keys() & options.settings.keys():
        raise ProtocolError(f"{name} has no effect while {circuit.ignored()[name]}.")
    check_size(circuit)
    parameters = {
        name: _typed(name, settings.get(name, default), type(default))
        for name, default in protocol.parameters.items()
    }
    folder = options.stimuli or protocol.stimuli
    root = Path(folder) if folder else None
    setup = Setup(circuit, parameters, root, options.ink, options.seed, options.columns)

    def prepare() -> tuple[Any, Sequence[Phase] | Groups]:
        materials = protocol.materials(setup) if protocol.materials else None
        schedule, given = condition.schedule, setup if materials is None else materials
        return materials, schedule(given) if callable(schedule) else schedule

    with blamed_on(f"Preparing the condition {condition.name!r}"):
        materials, made = setup.gather(prepare)
        named = made.schedules if isinstance(made, Groups) else {"": made}
        schedules = {str(name): list(phases) for name, phases in named.items()}
    if options.columns and not setup.columns_were_read:
        raise ProtocolError(f"{protocol.name} reads no trial table. Leave out --column.")
    taken = {*for_circuit, *parameters}
    known = {*taken, *Manipulation.model_fields}
    for phases in schedules.values():
        _check_names(condition.name, phases)
        for place, phase in enumerate(phases):
            chosen = _phase_settings(
                phase, [{k: v for k, v in each.items() if k not in taken} for each in layers]
            )
            for name, value in chosen.items():
                phases[place] = phases[place].changed(name.rpartition(".")[2], value)
            used |= chosen.keys() - condition.settings.keys()
            known |= {f"{phase.name}.{name}" for name in phase.SETTINGS}
    check_alike(schedules)
    for name in condition.settings.keys() - known:
        raise ProtocolError(
            f"The condition {condition.name!r} sets an unknown parameter, {name!r}."
        )

    everyone = [phase for phases in schedules.values() for phase in phases]
    stimuli = [phase.examples(np.random.default_rng(0)) for phase in everyone]
    if setup.folder_was_read:
        used.add(STIMULUS_FOLDER)
    replaced = setup.unread if options.stimuli and setup.folder_was_read else ()
    used |= taken - {*condition.settings, *replaced}
    categories = tuple(dict.fromkeys(label for phase in everyone for label in phase.outputs))
    circuit = setup.circuit.fitted(
        next((s[0].shape for s in stimuli if s), circuit.shape), len(categories)
    ).labelled(categories)
    if isinstance(circuit, Classifier) and any(s.pixels.ndim == 3 for own in stimuli for s in own):
        circuit = circuit.changed({"channels": 3})
    check_size(circuit)
    with importable(*neighbours_of(circuit)):
        objects = machine_for(circuit)
    if not objects.uses_dynamics and (
        options.dynamics or any("dynamics." in n for n in for_circuit)
    ):
        raise ProtocolError(
            f"The {circuit.kind()} circuit has its own dynamics. Leave out --dynamics."
        )
    for phase, shown in zip(everyone, stimuli, strict=True):
        _check_phase(phase, shown, circuit, objects.wiring)
    signals = circuit.dynamics.usual_signals if objects.uses_dynamics else ("spikes",)
    is_usual = variables_for(objects.wiring, signals) and not any(p.record for p in everyone)
    for phases in schedules.values() if is_usual else ():
        tests = [place for place, phase in enumerate(phases) if isinstance(phase, Test)]
        for place in tests[:2]:
            phases[place] = replace(phases[place], record=Record(signals=signals))
    counts = [each.trial_count(len(shown)) for each, shown in zip(everyone, stimuli, strict=True)]
    most = np.reshape(counts, (len(schedules), -1)).max(axis=0).tolist()
    first = next(iter(schedules.values()))
    reported = {
        name: Measure(name, partial(_of_phase, phase.name, kind), (), {}, None)
        for phase in everyone
        for kind in phase.measures()
        if (name := f"{phase.name}: {kind}") not in protocol.measures
    }

    def applies(each: Claim | Measure) -> bool:
        return each.conditions is None or condition.name in each.conditions

    return Plan(
        condition.name,
        circuit,
        tuple(first),
        tuple(most),
        categories,
        materials,
        parameters,
        options.seed,
        condition.name if condition.independent else "",
        options.keep,
        options.reading,
        tuple(filter(applies, protocol.claims.values())),
        (*filter(applies, protocol.measures.values()), *reported.values()),
        protocol.columns,
        drawn,
        circuit.dynamics.kind() if objects.uses_dynamics else "own",
        objects.axes,
        objects.wiring.units,
        objects.synapse_count,
        bytes_saved(objects, list(zip(first, most, strict=True)), len(categories)),
        tuple(setup.notes),
        not all(phase.is_fixed for phase in everyone),
        tuple(dict.fromkeys(mark for phase in everyone for mark in phase.MARKS)),
        replace(made, schedules=schedules) if isinstance(made, Groups) else None,
    )


def _of_phase(name: str, kind: str, participant: Participant) -> float:
    """One of a phase's own measures. Another group may lack the phase."""
    phase = getattr(participant.history.get(name), "phase", None)
    take = phase.measures().get(kind) if phase else None
    return take(participant) if take else np.nan


def _phase_settings(phase: Phase, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Those that reach a phase. Later layers win, and within one, those that name the phase."""
    winners: dict[str, tuple[str, Any]] = {}
    for layer in layers:
        own = {name: name for name in Manipulation.model_fields if name in layer}
        own |= {s: name for s in phase.SETTINGS if (name := f"{phase.name}.{s}") in layer}
        if {"cycles", "draws"} <= own.keys():
            raise ProtocolError(f"Set either the cycles or the draws of {phase.name!r}, not both.")
        for setting, name in own.items():
            winners["cycles" if setting == "draws" else setting] = name, layer[name]
    return dict(winners.values())


def _typed(name: str, value: Any, kind: type) -> Any:
    try:
        return str(value) if kind is str else TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ProtocolError(f"Cannot set {name}={value}: {error.errors()[0]['msg']}.") from None


def _check_names(condition: str, phases: Sequence[Phase]) -> None:
    if not phases or not all(isinstance(phase, Phase) for phase in phases):
        raise ProtocolError(f"The condition {condition!r} needs a list of Train and Test phases.")
    tracks = [track.name for phase in phases for track in phase.track]
    for kind, names in (("phase", [INITIAL, *(p.name for p in phases)]), ("track", tracks)):
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ProtocolError(
                f"In {condition!r} the {kind} name {twice!r} is taken. Use another."
            )


def _check_phase(
    phase: Phase, stimuli: Sequence[Stimulus], circuit: Circuit, wiring: Wiring
) -> None:
    for stimulus in stimuli:
        if stimulus.shape != circuit.shape:
            raise ProtocolError(
                f"The stimulus {stimulus.name!r} in {phase.name!r} has {stimulus.shape} pixels, "
                f"but the circuit takes {circuit.shape}. Give all stimuli that size."
            )
    trials = phase.trial_count(len(stimuli))
    phase.circuit(circuit).check_rules()
    if phase.manipulation:
        phase.manipulation.check(wiring)
    if phase.record:
        if not variables_for(wiring, signals := phase.record.signals) and "weights" not in signals:
            raise ProtocolError(f"These dynamics have no {' or '.join(signals)} to record.")
        for trial in phase.record.trials:
            if not -trials * phase.is_fixed <= trial < trials:
                raise ProtocolError(f"{phase.name!r} has {trials} trials; cannot record {trial}.")
