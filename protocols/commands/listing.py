"""`perceptlab list`."""

import re
from collections.abc import Iterable

from rich.table import Table

from perceptlab.circuits import (
    Circuit,
    Classifier,
    Connections,
    Dynamics,
    Manipulation,
    Perceptual,
    Rule,
)
from perceptlab.circuits.catalogue import by_name
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.cohorts.loading import BENCHMARKS, EXTENSIONS, PAPERS, load_protocol
from perceptlab.protocols.design.gaze import Gaze
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import FOLLOW_THE_STIMULI, plan
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.report.terminal import console


def _section(title: str, rows: Iterable[tuple[str, str]]) -> None:
    table = Table(box=None, show_header=False)
    table.add_column(style="cyan", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    console().print(f"\n{title}", style="bold")
    console().print(table)


def _parameters(described: Parameters, prefix: str = "") -> Iterable[tuple[str, str]]:
    for name, value in described:
        if isinstance(value, Rule):
            yield f"{name}={value.kind()}", "the rule of this projection"
            yield from _parameters(value, f"{name}.")
        elif isinstance(value, Connections):
            yield f"{prefix}{name}.NAME", "see the parameters of synapses"
        elif name in ("cell_values", "cell_spread"):
            constants = ", ".join(getattr(described, "namespace", ()))
            if name == "cell_values":
                yield f"{prefix}NAME", f"with its unit: dt, {constants}".removesuffix(", ")
            elif constants:
                yield f"{prefix}{name}.NAME", "that constant's relative spread across cells"
        elif name == "bias":
            yield "bias.CATEGORY=1", "softmax and ratio: multiplies the odds of that answer"
        elif name not in (*FOLLOW_THE_STIMULI, "dynamics"):
            yield f"{prefix}{name}={value}", type(described).model_fields[name].description or ""


def _name(row: tuple[str, str]) -> str:
    return re.split("[.=]", row[0])[0]


def _about(kind: type) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def _conditions(protocol: Protocol) -> str:
    return f"{protocol.title}\nconditions: {', '.join(protocol.conditions)}"


def show_everything() -> None:
    """The protocols come last, so that they stay on the screen."""
    common = [row for row in _parameters(Perceptual()) if _name(row) in Classifier.model_fields]
    _section("Parameters of every circuit with a retina, unless it lists another value", common)
    for name, kind in by_name(Circuit).items():  # type: ignore[type-abstract]
        if len(kind.readings) > 1:
            changes = {
                r: ", ".join(f"{k}={v}" for k, v in s.items()) for r, s in kind.readings.items()
            }
            _section(
                f"Readings of the {name} circuit",
                [(r, c or "the default") for r, c in changes.items()],
            )
        own = (row for row in _parameters(kind()) if row not in common)
        _section(f"Parameters of the {name} circuit", own)
    levels = by_name(Dynamics)  # type: ignore[type-abstract]
    _section("Dynamics", [(name, _about(kind)) for name, kind in levels.items()])
    for name, level in levels.items():
        if level.model_fields:
            _section(f"Parameters of {name} dynamics", _parameters(level(), "dynamics."))
    _section("Parameters of synapses, as in horizontal_synapses.delay", _parameters(Connections()))
    _section(
        "Rules, as in --set horizontal=oja --set horizontal.rate=0.02",
        [(name, f"{_about(rule)}\n{rule()!r}") for name, rule in by_name(Rule).items()],
    )
    _section(
        "Parameters of a phase",
        [
            ("PHASE.cycles, PHASE.draws", "shuffled passes, or independent draws"),
            ("PHASE.most", "the cap of an adaptive phase"),
            *_parameters(Manipulation(), "PHASE."),
            *_parameters(Gaze(), "PHASE."),
            ("PHASE.record=0,-1", "trials to record"),
            (
                "PHASE.signals=spikes,rates",
                "also voltages, weights, field, or a variable such as units.gi",
            ),
        ],
    )
    for title, names in (
        ("Protocols of the papers", PAPERS),
        ("Our extensions", EXTENSIONS),
        ("Against people", BENCHMARKS),
    ):
        _section(title, [(name, _conditions(load_protocol(name))) for name in names])
    console().print("\n`perceptlab list PROTOCOL` shows one protocol's phases, claims and values.")


def show_protocol(source: str) -> None:
    protocol = load_protocol(source)
    plans, rows = plan(protocol, Options()), []
    for name, each in plans.items():
        phases = zip(each.phases, each.trial_counts, strict=True)
        schedule = ", ".join(
            f"{p.name} ({'up to ' * (not p.is_fixed)}{n} trials)" for p, n in phases
        )
        rows.append((name, f"{protocol.conditions[name].description}\n{schedule}".strip()))
    _section(f"Conditions of {protocol.name}", rows)
    _section("Claims", [(claim.name, claim.words) for claim in protocol.claims.values()])
    own = [(f"{name}={value}", "") for name, value in protocol.parameters.items()]
    _section("Parameters", [*own, *_parameters(next(iter(plans.values())).circuit)])
