"""What a result file says about the experiment that made it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from perceptlab.circuits import Circuit, Rule
from perceptlab.protocols.design.phases import Phase
from perceptlab.protocols.design.plan import Plan, presets
from perceptlab.protocols.design.protocol import Illustration, Protocol
from perceptlab.protocols.results.origins import origins_of

IDENTITY = ("protocol", "condition", "reading", "dynamics", "circuit", "seed")


def _notes(protocol: Protocol, circuit: Circuit) -> list[str]:
    """The protocol's, without the choices behind a circuit that another has replaced."""
    notes = [protocol.notes] if isinstance(protocol.notes, str) else protocol.notes
    foreign = set(protocol.circuit.choices) - set(circuit.choices)
    return [note for note in notes if note not in foreign]


def attributes_of(
    protocol: Protocol, planned: Plan, figures: Iterable[Illustration], asked: Iterable[str]
) -> dict[str, Any]:
    circuit, condition = planned.circuit, protocol.conditions[planned.condition]
    drawn = {name: f"drawn from {getattr(d, '__name__', d)}" for name, d in planned.drawn.items()}
    settings, overridden = circuit.flattened() | drawn, {*asked, *condition.settings}
    is_reordered = planned.phase_names != [phase.name for phase in planned.phases]
    description = {
        "title": protocol.title or protocol.name,
        "notes": _notes(protocol, circuit),
        "files": list(planned.notes),
        "orders": [[phase.name for phase in order] for order in planned.schedules] * is_reordered,
        "position": list(protocol.conditions).index(condition.name),
        "description": condition.description,
        "control": condition.control,
        "pool": planned.pool,
        "phases": [
            {
                "name": name,
                "kind": type(phase).__name__,
                "trials": int(count),
                "fixed": phase.is_fixed,
                "rules": dict(phase.rules),
                "manipulation": _manipulations(phase) or None,
            }
            for name, phase, count in zip(
                planned.phase_names, planned.phases, planned.trial_counts, strict=True
            )
        ],
        "rules": {name: str(rule) for name, rule in circuit if isinstance(rule, Rule)},
        "presets": {
            name: value
            for name, value in presets(protocol, circuit).items()
            if name not in overridden and settings.get(name, value) == value
        },
        "claims": [{"name": c.name, "words": c.words, "source": c.source} for c in planned.claims],
        "figures": [
            {"name": figure.name, "caption": figure.caption, "built_in": figure.built_in}
            for figure in figures
        ],
    }
    description |= {
        "asked": sorted(asked),
        "origins": origins_of(circuit),
        "own_parameters": list(planned.parameters),
        "headline": protocol.headline,
        "command": protocol.command.model_dump(),
        # With all of these in its folder, the command need not name them.
        "usual_conditions": [n for n, other in protocol.conditions.items() if not other.only_if],
    }
    if human := protocol.human and protocol.human.of(condition.name):
        is_usual = isinstance(circuit, type(condition.circuit or protocol.circuit))
        fitted = "What this protocol sets was chosen for its usual circuit, and not for this one."
        description["human"] = human if is_usual else human | {"fitted": fitted}
    named = protocol.name, planned.condition, planned.reading, planned.dynamics
    attributes = dict(zip(IDENTITY, (*named, circuit.kind(), planned.seed), strict=True))
    attributes["parameters"] = json.dumps({**planned.parameters, **settings})
    settled = json.dumps([attributes, description["phases"]]).encode()
    fingerprint = hashlib.sha256(settled).hexdigest()[:24]
    return attributes | {"description": json.dumps(description), "fingerprint": fingerprint}


def first_difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """A setting in which two results differ. One that only one of them has does not count."""

    def settings(header: Mapping[str, Any]) -> dict[str, Any]:
        phases = json.loads(header["description"])["phases"]
        return {
            **json.loads(header["parameters"]),
            **{name: header[name] for name in IDENTITY},
            "schedule": ", ".join(f"{phase['name']} ({phase['trials']})" for phase in phases),
        }

    was, now = settings(stored), settings(wanted)
    differing = (name for name in (*IDENTITY, *now) if was.get(name, now[name]) != now[name])
    return next((f"its {name} is {was[name]}, not {now[name]}" for name in differing), None)


def _manipulations(phase: Phase) -> dict[str, object]:
    """What is done to the circuit during a phase."""
    done = phase.manipulation.model_dump(exclude_defaults=True) if phase.manipulation else {}
    if phase.pulses:
        done["pulses"] = "; ".join(map(str, phase.pulses))
    return done | ({"continuous": True} if phase.continuous else {})
