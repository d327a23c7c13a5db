"""The command behind result files that record none, as those of format 1."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from perceptlab.protocols.cohorts.description import attributes_of, first_difference
from perceptlab.protocols.cohorts.loading import BUILT_IN, load_protocol
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import Plan, plan
from perceptlab.protocols.design.settings import FOLLOW_THE_STIMULI
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.reading import Results


def _differing(stored: dict[str, Any], usual: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The settings that would turn the usual attributes into the stored ones."""
    was, now = (json.loads(header["parameters"]) for header in (stored, usual))
    for name, value in was.items():
        is_new_rule = now.get(part := name.split(".")[0]) != was.get(part)
        if (is_new_rule or now.get(name, value) != value) and name not in FOLLOW_THE_STIMULI:
            yield name, "none" if value is None else value


def _lengths(stored: list[dict[str, Any]], usual: Plan) -> Iterator[tuple[str, int]]:
    for was, phase, now in zip(stored, usual.phases, usual.trial_counts, strict=False):
        for unit in ("cycles", "draws") if was["trials"] != now else ():
            if length := getattr(phase, unit, None):
                yield f"{phase.name}.{unit}", was["trials"] * length // now


def command_of(results: Results) -> Command | None:
    """For a built-in protocol, the command whose plans have the settings in these files."""
    first = next(iter(results.headers.values()))
    if first["protocol"] not in BUILT_IN:
        return None
    protocol, settings = load_protocol(first["protocol"]), dict[str, Any]()
    given = {"reading": first["reading"], "dynamics": first["dynamics"]}
    with suppress(*BAD_INPUT):
        for _ in range(2):
            options = Options(
                **given, conditions=(*results,), seed=first["seed"], settings=settings
            )
            plans = plan(protocol, options)
            planned = {name: attributes_of(protocol, plans[name], (), ()) for name in results}
            if not any(first_difference(results.headers[n], planned[n]) for n in results):
                command = protocol.command.with_options(given | {"settings": settings})
                return command.model_copy(update={"is_inferred": True})
            for name, header in results.headers.items():
                settings |= _differing(header, planned[name])
                settings |= _lengths(results.descriptions[name]["phases"], plans[name])
    return None


def command_of_all(collection: Collection, runs: list[Summary]) -> Command | None:
    if not runs or not (first := runs[0].command) or not all(run.command for run in runs):
        return None
    about, names = runs[0].about, list(runs[0].varied)
    shared = {"participants": about["participants"], "seed": runs[0].header["seed"]}
    shared |= {"keep": about["kept"]} if about["kept"] < about["participants"] else {}
    if not collection.is_sweep:
        only = {run.header["reading"] for run in runs if run.header["circuit"] == "perceptual"}
        shared |= {"dynamics": runs[0].header["dynamics"]}
        shared |= {"reading": only.pop()} if len(only) == 1 else {}
        return Command(program=["perceptlab", "replicate"], is_inferred=True).with_options(shared)
    axes = {n: {m.varied[n]: m.varied[n] for m in collection.members} for n in names}
    command = first.as_sweep(axes, figures=bool(runs[0].pictures))
    for flag, value in zip(first.options[::2], first.options[1::2], strict=True):
        name = value.partition("=")[0] if flag == "--set" else flag.removeprefix("--")
        if name not in names and name.split(".")[0] not in names:
            command.options += [flag, value]
    return command.with_options(shared | {"conditions": [*runs[0].conditions]})
