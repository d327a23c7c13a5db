"""`report`: tables, figures and pages again, from the saved files alone."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from perceptlab.protocols.cohorts.description import attributes_of, first_difference
from perceptlab.protocols.cohorts.loading import BUILT_IN, load_protocol
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import FOLLOW_THE_STIMULI, plan
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.run_report import write_report
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import Collection, read_collection
from perceptlab.protocols.results.folder import FIGURES, RunFolder
from perceptlab.protocols.results.reading import Report, Results


def rebuild_report(folder: str | Path, *, quiet: bool = False) -> Report:
    """Write the tables, figures and page again from the result files alone."""
    path, own = Path(folder), RunFolder(Path(folder))
    if not (collection := read_collection(own)):
        own.check_finished()
        summaries = [write_report(own, {}, infer=_inferred)]
    elif not collection.finished:
        raise ProtocolError(f"The run in {path} is unfinished. Repeat its command first.")
    else:
        summaries = []
        own.recognise((), collection.figures)
        for member in (each for each in collection.members if not each.error):
            illustrated = not collection.is_sweep or (path / member.folder / FIGURES).exists()
            figures: Any = {} if illustrated else None
            summaries.append(
                write_report(RunFolder(path / member.folder), figures, infer=_inferred)
            )
            summaries[-1].varied = member.varied
        collection.command = collection.command or _inferred_for_all(collection, summaries)
        write_overview(own, collection, summaries)
    if not quiet:
        announce(summaries, path, collection)
    return Report(path) if collection else Results(path)


def _differing(stored: dict[str, Any], usual: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The settings that would turn the usual attributes into the stored ones."""
    was, now = (json.loads(each["parameters"]) for each in (stored, usual))
    for name, value in was.items():
        is_new_rule = now.get(part := name.split(".")[0]) != was.get(part)
        if (is_new_rule or now.get(name, value) != value) and name not in FOLLOW_THE_STIMULI:
            yield name, "none" if value is None else value


def _inferred(results: Results) -> Command | None:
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
                stored = results.descriptions[name]["phases"]
                for was, phase, now in zip(
                    stored, plans[name].phases, plans[name].trial_counts, strict=False
                ):
                    for unit in ("cycles", "draws") if was["trials"] != now else ():
                        if length := getattr(phase, unit, None):
                            settings[f"{phase.name}.{unit}"] = was["trials"] * length // now
    return None


def _inferred_for_all(collection: Collection, runs: list[Summary]) -> Command | None:
    if not runs or not (first := runs[0].command) or not all(run.command for run in runs):
        return None
    about, names = runs[0].about, list(runs[0].varied)
    shared = {"participants": about["participants"], "seed": runs[0].header["seed"]}
    if not collection.is_sweep:
        only = {run.header["reading"] for run in runs if run.header["circuit"] == "perceptual"}
        shared |= {"dynamics": runs[0].header["dynamics"]}
        shared |= {"reading": only.pop()} if len(only) == 1 else {}
        return Command(program=["perceptlab", "replicate"], is_inferred=True).with_options(shared)
    axes = {n: {m.varied[n]: m.varied[n] for m in collection.members} for n in names}
    command = first.as_sweep(axes, figures=bool(runs[0].pictures))
    for flag, value in zip(first.options[::2], first.options[1::2], strict=True):
        if not {
            flag.removeprefix("--"),
            value.partition("=")[0].split(".")[0],
            value.partition("=")[0],
        } & {*names}:
            command.options += [flag, value]
    return command.with_options(shared | {"conditions": [*runs[0].conditions]})
