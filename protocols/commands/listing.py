"""`perceptlab list`: what is built in, and the parameters of a protocol or of a part."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.table import Table

from perceptlab.circuits import Circuit, Connections, Dynamics, Manipulation, Rule
from perceptlab.circuits.catalogue import by_name
from perceptlab.circuits.parameters import Parameters, unknown
from perceptlab.protocols.cohorts.loading import (
    BENCHMARKS,
    BUILT_IN,
    EXTENSIONS,
    FEATURE_LEARNING,
    PAPERS,
    load_protocol,
)
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.looking import Looking
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.phases import Phase
from perceptlab.protocols.design.plan import Plan, plan
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.settings import FOLLOW_THE_STIMULI
from perceptlab.protocols.report.terminal import console

Row = tuple[str, str]  # a name or a setting, and what it means

PROTOCOLS = {
    "Protocols of the two papers": PAPERS,
    "Protocols that go beyond them": EXTENSIONS,
    "Protocols in which concepts create features": FEATURE_LEARNING,
    "Protocols that are compared with people": BENCHMARKS,
}
FAMILIES: dict[str, type[Parameters]] = {
    "Circuits, for --circuit": Circuit,
    "Dynamics, for --dynamics": Dynamics,
    "Rules, as in --set horizontal=oja": Rule,
}
PHASE_MEANINGS = {
    "cycles": "shuffled passes through the stimuli",
    "draws": "independent draws of a stimulus, in place of cycles",
    "repeats": "how many times in a row each stimulus is tested",
    "most": "the most trials that it may take; in habituation, the most looks",
    "criterion": "it ends once the last looks are this share of the first ones",
    "window": "how many looks count as the first ones, and as the last",
    "longest": "the longest that one look may last, in seconds",
    "duration": "how long the pair is shown each time, in seconds",
    "trials": "how many times the pair is shown",
    "start": "the staircase's first level",
    "step": "the factor by which the level changes",
    "down": "right answers in a row that lower the level",
    "up": "wrong answers in a row that raise the level",
    "reversals": "it ends after so many changes of direction",
}


def _section(title: str, rows: Iterable[Row], wraps: bool = True) -> None:
    table = Table(box=None, show_header=False, expand=True)
    table.add_column(style="cyan", overflow="fold", max_width=42)
    table.add_column(ratio=1, no_wrap=not wraps)
    for row in rows:
        table.add_row(*row)
    if table.rows:
        console().print(f"\n{title}", style="bold")
        console().print(table)


def _summary(kind: type) -> str:
    return (inspect.getdoc(kind) or "").partition("\n")[0]


def show_overview() -> None:
    """A line for each name. The protocols come last, so that they stay on the screen."""
    for title, family in FAMILIES.items():
        rows = [(name, _summary(kind)) for name, kind in by_name(family).items()]
        _section(title, rows, wraps=False)
    for title, names in PROTOCOLS.items():
        _section(title, [(name, load_protocol(name).title) for name in names], wraps=False)
    console().print("\n`perceptlab list NAME` shows the parameters of any of these.")


def show_one(name: str) -> None:
    """Show all that has this name. A built-in name wins over a file's, as it does in `run`."""
    parts = by_name(Parameters)
    path = Path(name)
    if name not in (*BUILT_IN, *parts) and not path.exists() and not path.suffix:
        choices = unknown("protocol, circuit, dynamics or rule", name, sorted({*BUILT_IN, *parts}))
        raise ProtocolError(f"{choices} Or give the path of a script or of a trial table.")
    if name in BUILT_IN or name not in parts:
        _show_protocol(load_protocol(name))
    if name in parts:
        part = parts[name]()
        console().print(f"\n{name}: {_summary(type(part))}")
        if isinstance(part, Rule):
            _show_parameters("Its parameters, as in horizontal.high", part, "PROJECTION.")
        elif isinstance(part, Dynamics):
            _show_parameters("Its parameters", part, "dynamics.")
        else:
            _show_parameters("Its parameters", part)


def _show_protocol(protocol: Protocol) -> None:
    plans = plan(protocol, Options())
    first = next(iter(plans.values()))
    console().print(f"{protocol.name}: {protocol.title}".removesuffix(": "))
    _section("Conditions", [(name, _outline(protocol, plans[name])) for name in plans])
    _section("Claims", [(claim.name, claim.words) for claim in protocol.claims.values()])
    own = protocol.parameters.items()
    _section(
        "Parameters of the protocol",
        [(f"{name}={value}", protocol.meanings.get(name, "")) for name, value in own],
    )
    title = f"Parameters of its {first.circuit.kind()} circuit, in the condition {first.condition}"
    _show_parameters(title, first.circuit)
    phases: dict[str, Phase] = {}
    for planned in plans.values():
        for phase in planned.phases:
            phases.setdefault(phase.name, phase)
    _section("Parameters of its phases, where they first occur", _phase_rows(phases.values()))


def _outline(protocol: Protocol, planned: Plan) -> str:
    """A condition's description, and below it the phases with their lengths."""
    schedule = ", ".join(
        f"{phase.name} ({'' if phase.is_fixed else 'up to '}{trials} trials)"
        for phase, trials in zip(planned.phases, planned.trial_counts, strict=True)
    )
    return f"{protocol.conditions[planned.condition].description}\n{schedule}".strip()


def _phase_rows(phases: Iterable[Phase]) -> Iterator[Row]:
    for phase in phases:
        for name in phase.SETTINGS:
            if name in PHASE_MEANINGS:
                yield f"{phase.name}.{name}={getattr(phase, name)}", PHASE_MEANINGS[name]
        if isinstance(phase, Looking):
            yield from _rows(phase.gaze, f"{phase.name}.")
        if phase.manipulation:
            yield from _rows(phase.manipulation, f"{phase.name}.")
    yield from _rows(Manipulation(), "PHASE.")
    yield "PHASE.record=0,-1", "which trials to record, or all; negative ones count from the end"
    yield "PHASE.signals=spikes,rates", "also voltages, weights, field, or one such as units.gi"
    yield "PHASE.continuous=true", "nothing returns to rest between its trials"
    yield "PHASE.pulse_start=800", "silence cells from then to pulse_stop, in ms; see pulse_drive"
    yield "PHASE.pulse_drive=2", "stimulate them instead; also pulse_cells, _group and _trials"


def _show_parameters(title: str, part: Parameters, prefix: str = "") -> None:
    _section(title, _rows(part, prefix))
    if any(isinstance(value, Connections) for _, value in part):
        _section("Parameters of synapses, for NAME above, by default", _rows(Connections()))
    if isinstance(part, Circuit) and len(part.readings) > 1:
        changes = {
            reading: ", ".join(f"{name}={value}" for name, value in settings.items())
            for reading, settings in part.readings.items()
        }
        rows = [(reading, text or "the default") for reading, text in changes.items()]
        _section("Readings, for --reading", rows)


def _rows(part: Parameters, prefix: str = "") -> Iterator[Row]:
    """Each parameter as `--set` takes it, with its meaning."""
    for name, value in part:
        setting = prefix + name
        if isinstance(value, Rule):
            yield f"{setting}={value.kind()}", "the rule of this projection"
            yield from _rows(value, f"{setting}.")
        elif isinstance(value, Dynamics):
            yield from _rows(value, f"{setting}.")
        elif isinstance(value, Connections):
            yield f"{setting}.NAME", "one of the parameters of synapses"
        elif name == "cell_values":
            constants = ", ".join(["dt", *getattr(part, "namespace", ())])
            yield f"{prefix}NAME", f"a constant of the cell, with its unit: {constants}"
        elif name == "cell_spread":
            if getattr(part, "namespace", None):
                yield f"{setting}.NAME", "that constant's relative spread across cells"
        elif name == "bias":
            yield "bias.CATEGORY=1", "softmax and ratio: multiplies the odds of that answer"
        elif name not in FOLLOW_THE_STIMULI:
            yield f"{setting}={value}", type(part).model_fields[name].description or ""
