"""A methods paragraph, its references and the command that repeats a run, from the saved files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.report.circuit_words import Variant, circuit_sentences
from perceptlab.protocols.report.references import cited_in
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import by_protocol
from perceptlab.protocols.report.words import (
    bracketed,
    counted,
    distinct,
    grouped,
    listed,
    value_text,
)
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.statistics import FAILS_UP_TO, HOLDS_FROM
from perceptlab.protocols.results.tables import Row

MOST_LISTED = 8
USUAL_KEEP = 5
# The designs whose pictures stand in for a paper's.
RECONSTRUCTED = "infant", "categories", "horse", "three", "addition"


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[str]
    commands: list[str]
    remark: str  # on the commands, or on why there are none


def methods_from(paragraphs: list[str], commands: Sequence[Command | None]) -> Methods:
    known = [command for command in commands if command]
    lines = [str(command) for command in known if not command.obstacles]
    if not known:
        remark = "These files do not record their command. Their settings are under Parameters."
    elif not lines:
        remark = (
            f"No command repeats this, since {listed(known[0].obstacles)} came from Python. Run "
            "the same Python code again, with the same seed."
        )
    elif known[0].is_inferred:
        remark = (
            "These files do not record their command. This one gives the same parameters and "
            "numbers of trials; add --stimuli if you used your own."
        )
    else:
        remark = "Run it in the same place, with the same input files. --out chooses the folder."
    return Methods(paragraphs, cited_in(" ".join(paragraphs)), lines, remark)


def software(versions: Sequence[Mapping[str, str]]) -> str:
    own = {n: listed(used[n] for used in versions) for n in ("perceptlab", "brian2", "numpy")}
    return (
        f"perceptlab {own['perceptlab']}, on Brian2 {own['brian2']} (Stimberg et al., 2019) and "
        f"NumPy {own['numpy']}"
    )


def methods_of(summaries: Sequence[Summary], collection: Collection | None) -> Methods:
    protocols, said = by_protocol(summaries), set[str]()
    paragraphs = [list(_cohorts(summaries, collection))]
    for name, runs in protocols.items():
        circuit, design = list(_circuit(runs)), list(_design(runs))
        if len(protocols) > 1:
            opening = circuit[0].replace("The circuit was", f"The protocol {name} ran on")
            circuit = [opening, *(sentence for sentence in circuit[1:] if sentence not in said)]
            said.update(circuit)
            paragraphs.append([])
        paragraphs[-1] += circuit + design
    paragraphs[-1 if len(protocols) == 1 else 0] += _scoring(summaries)
    commands = [collection.command] if collection else list(_commands(summaries[0]))
    return methods_from([" ".join(sentences) for sentences in paragraphs], commands)


def _commands(run: Summary) -> Iterator[Command]:
    """One for each size of cohort that the folder has."""
    if not run.command:
        return
    sizes = {name: (about["participants"], about["kept"]) for name, about in run.conditions.items()}
    for (size, kept), names in grouped(sizes, sizes.__getitem__).items():
        options = {
            "conditions": [] if names == run.about.get("usual_conditions") else names,
            "participants": size,
            "keep": kept if kept != min(size, USUAL_KEEP) else None,
            "seed": run.header["seed"],
        }
        yield run.command.with_options(options)


def _cohorts(runs: Sequence[Summary], collection: Collection | None) -> Iterator[str]:
    conditions = [about for run in runs for about in run.conditions.values()]
    *fewer, most = sorted({about["participants"] for about in conditions})
    people = "".join(f"{size:,} or " for size in fewer) + counted(most, "participant")
    yield (
        f"We simulated {people} per condition (seed {runs[0].header['seed']}) with "
        f"{software([about['versions'] for about in conditions])}."
    )
    if collection and collection.is_sweep:
        axes = (
            f"{name} ({listed((run.varied[name] for run in runs), most=2 * MOST_LISTED)})"
            for name in runs[0].varied
        )
        yield f"We varied {listed(axes)}, with the same participants at every point."


def _circuit(runs: Sequence[Summary]) -> Iterator[str]:
    for own in grouped(runs, lambda run: run.circuit.name).values():
        rules, asked = own[0].about["rules"], own[0].about.get("asked", ())
        yield from circuit_sentences([run.circuit for run in own], list(rules), asked)


def _phases(schedules: Sequence[Sequence[Row]]) -> str:
    """Of one condition in several runs."""
    parts = []
    for place, phase in enumerate(schedules[0]):
        versions = [schedule[place] for schedule in schedules if len(schedule) > place]
        *fewer, most = sorted({version["trials"] for version in versions})
        trials = "up to " if phase.get("fixed") is False else ""
        trials += f"{fewer[0]:,} to " if fewer else ""
        trials += counted(most, "trial")
        if most and not any(version["learns"] for version in versions):
            trials += " without learning"
        changes = [{**(v["manipulation"] or {}), **v.get("rules", {})} for v in versions]
        for name in distinct(chain(*changes)):
            values = (value_text(change[name]) for change in changes if name in change)
            trials += f", {name} = {listed(values, 'or')}"
        parts.append(f"{phase['name']} ({trials})")
    return listed(parts, most=2 * MOST_LISTED)


def _differences(about: Row, first: Variant) -> list[str]:
    circuit: Variant = about["circuit"]
    if circuit.name != first.name:
        rules = listed(about["parameters"][name] for name in about["rules"])
        return [circuit.name.partition(", ")[0] + bracketed(rules and f"rules: {rules}")]
    pairs = circuit.parameters.items()
    return [f"{n} = {value_text(v)}" for n, v in pairs if first.parameters.get(n, v) != v]


def _conditions(runs: Sequence[Summary]) -> Iterator[str]:
    run = runs[0]
    phases = {
        name: _phases([r.conditions[name]["phases"] for r in runs if name in r.conditions])
        for name in run.conditions
    }
    (main, usual), *others = phases.items()
    yield f"{f'In the condition {main}' if others else 'In order'}, the phases were {usual}."
    if run.about.get("orders"):
        yield f"Their order was counterbalanced over {len(run.about['orders'])} groups."
    alike: dict[str, list[str]] = {}
    for name, own in others:
        about = run.conditions[name]
        changes = _differences(about, run.circuit)
        if own != usual:
            changes.append(f"the phases {own}")
        words = re.sub(r"(?<! al)\.$", "", about["description"])
        remarks = "a control" if about["control"] else "", f'"{words}"' if words else ""
        label = name + bracketed(": ".join(filter(None, remarks)))
        alike.setdefault(listed(changes), []).append(label)
    for differences, labels in alike.items():
        had = differences.removesuffix(".") or "the same circuit and numbers of trials"
        yield f"The {'conditions' if labels[1:] else 'condition'} {listed(labels)} had {had}."
    pools = len({about["pool"] for about in run.conditions.values()})
    if pools > 1:
        yield f"{'All' if pools == len(phases) else 'Some'} conditions had separate cohorts."
    elif others:
        yield "All conditions had the same participants."


def _design(runs: Sequence[Summary]) -> Iterator[str]:
    run, first = runs[0], runs[0].about
    yield from _conditions(runs)
    if named := [name for name in first.get("own_parameters", ()) if name not in run.varied]:
        pairs = (f"{name} = {value_text(first['parameters'][name])}" for name in named)
        yield f"The protocol had {listed(pairs)}."
    for dynamics, presets in {r.header["dynamics"]: r.about["presets"] for r in runs}.items():
        if presets:
            yield f"For {dynamics} dynamics, perceptlab adjusts {listed(presets)}."
    command, is_papers = run.command, any(row["source"] == "paper" for row in run.claims)
    if command and command.program and not command.is_inferred:  # or the stimuli are not known
        if "--stimuli" in command.options:
            yield "The stimuli were our own."
        elif is_papers and run.header["protocol"] in RECONSTRUCTED:
            yield "The stimuli stand in for the paper's, which were not available."
    if first.get("human"):
        yield f"The human data were those of {first['human']['source']}. {first['human']['fitted']}"
    if len(runs) == 1:
        yield from (f"In {fault.replace(': ', ', ', 1)}" for fault in run.faults)


def _scoring(runs: Sequence[Summary]) -> Iterator[str]:
    if sources := {row["source"] for run in runs for row in run.claims}:
        yield (
            f"Each claim was scored for each participant. It was taken to hold if {HOLDS_FROM:.0%} "
            f"or more passed, and to fail if {FAILS_UP_TO:.0%} or fewer did; intervals are "
            "Wilson's, at 95%."
        )
    if "paper" in sources and runs[0].header["protocol"] in RECONSTRUCTED:
        yield "The criteria and the controls are perceptlab's, not the papers'."
