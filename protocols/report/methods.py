"""A methods paragraph, its references and the command that repeats a run, from the saved files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.report.circuit_words import Model, circuit_sentences, name_of
from perceptlab.protocols.report.references import cited_in
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import by_protocol
from perceptlab.protocols.report.words import counted, distinct, listed, value_text
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.statistics import FAILS_UP_TO, HOLDS_FROM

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
    known = [each for each in commands if each]
    lines = [str(each) for each in known if not each.obstacles]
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
    own = {n: listed(each[n] for each in versions) for n in ("perceptlab", "brian2", "numpy")}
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
            circuit = [each for each in circuit[1:] if each not in said]
            circuit.insert(0, f"The protocol {name} ran on {name_of(runs[0].header['circuit'])}")
            circuit[0] = circuit[0].removesuffix(".") + "."
            said.update(circuit)
            paragraphs.append([])
        paragraphs[-1] += circuit + design
    paragraphs[-1 if len(protocols) == 1 else 0] += _scoring(summaries)
    commands = [collection.command] if collection else _commands(summaries[0])
    return methods_from([" ".join(each) for each in paragraphs], commands)


def _commands(run: Summary) -> list[Command | None]:
    """One for each size of cohort that the folder has."""
    sizes: dict[tuple[int, int], list[str]] = {}
    for name, about in run.conditions.items():
        sizes.setdefault((about["participants"], about["kept"]), []).append(name)
    return [
        run.command
        and run.command.with_options(
            {
                "conditions": names * (names != run.about.get("usual_conditions")),
                "participants": size,
                "keep": kept if kept != min(size, USUAL_KEEP) else None,
                "seed": run.header["seed"],
            }
        )
        for (size, kept), names in sizes.items()
    ]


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
    for kind in distinct(run.header["circuit"] for run in runs):
        own = [run for run in runs if run.header["circuit"] == kind]
        models = [Model(kind, run.header["reading"], run.about["parameters"]) for run in own]
        yield from circuit_sentences(
            models, [*own[0].about["rules"]], own[0].about.get("asked", ())
        )


def _phases(schedules: Sequence[Sequence[Mapping[str, Any]]]) -> str:
    """Of one condition in several runs."""
    parts = []
    for place, phase in enumerate(schedules[0]):
        own = [each[place] for each in schedules if len(each) > place]
        *fewer, most = sorted({each["trials"] for each in own})
        trials = f"{fewer[0]:,} to " if fewer else ""
        trials = "up to " * (phase.get("fixed") is False) + trials + counted(most, "trial")
        changes = [{**(each["manipulation"] or {}), **each.get("rules", {})} for each in own]
        values = (
            f", {name} = {listed((value_text(c[name]) for c in changes if name in c), 'or')}"
            for name in distinct(name for each in changes for name in each)
        )
        testing = " without learning" * (phase["kind"] == "Test")
        parts.append(f"{phase['name']} ({trials}{testing}{''.join(values)})")
    return listed(parts, most=2 * MOST_LISTED)


def _differences(about: Mapping[str, Any], first: Mapping[str, Any]) -> list[str]:
    if about["circuit"] != first["circuit"]:
        rules = listed(about["parameters"][name] for name in about["rules"])
        return [name_of(about["circuit"]).partition(", ")[0] + f" (rules: {rules})" * bool(rules)]
    pairs = about["parameters"].items()
    return [f"{n} = {value_text(v)}" for n, v in pairs if first["parameters"].get(n, v) != v]


def _design(runs: Sequence[Summary]) -> Iterator[str]:
    run, first = runs[0], runs[0].about
    phases = {
        name: _phases([r.conditions[name]["phases"] for r in runs if name in r.conditions])
        for name in run.conditions
    }
    (main, usual), *others = phases.items()
    where = f"In the condition {main}" * bool(others) or "In order"
    yield f"{where}, the phases were {usual}."
    if first.get("orders"):
        yield f"Their order was counterbalanced over {len(first['orders'])} groups."
    alike: dict[str, list[str]] = {}
    for name, own in others:
        about = run.conditions[name]
        changes = _differences(about, first) + [f"the phases {own}"] * (own != usual)
        words = re.sub(r"(?<! al)\.$", "", about["description"])
        label = name + " (a control)" * about["control"] + f' ("{words}")' * bool(words)
        alike.setdefault(listed(changes), []).append(label.replace(") (", ": "))
    for differences, labels in alike.items():
        had = differences.removesuffix(".") or "the same circuit and numbers of trials"
        yield f"The condition{'s' * (len(labels) > 1)} {listed(labels)} had {had}."
    if others:
        pools = len({about["pool"] for about in run.conditions.values()})
        if pools == 1:
            yield "All conditions had the same participants."
        else:
            yield f"{'All' if pools == len(phases) else 'Some'} conditions had separate cohorts."
    if named := [n for n in first.get("own_parameters", ()) if n not in run.varied]:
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
        yield " ".join(run.against_people[:1]).replace("The people are", "The human data were")
    yield from (f"In {fault.replace(': ', ', ', 1)}" for fault in run.faults if not runs[1:])


def _scoring(runs: Sequence[Summary]) -> Iterator[str]:
    if sources := {row["source"] for run in runs for row in run.claims}:
        yield (
            f"Each claim was scored for each participant. It was taken to hold if {HOLDS_FROM:.0%} "
            f"or more passed, and to fail if {FAILS_UP_TO:.0%} or fewer did; intervals are "
            "Wilson's, at 95%."
        )
    if "paper" in sources and runs[0].header["protocol"] in RECONSTRUCTED:
        yield "The criteria and the controls are perceptlab's, not the papers'."
