"""`sweep` and `replicate`: several experiments under one report."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from perceptlab.circuits.description import Description, unknown
from perceptlab.protocols.cohorts.conductor import build, conduct, holding, refuse_conflicts
from perceptlab.protocols.cohorts.experiment import Experiment
from perceptlab.protocols.cohorts.single import RESULTS
from perceptlab.protocols.design.errors import BAD_INPUT, ProtocolError
from perceptlab.protocols.design.loading import PAPERS, load_protocol
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.report.overview import write_overview
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import announce
from perceptlab.protocols.results.collection import Collection, Member, clear, read_collection
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.folder import DERIVED, REMEDY, RunFolder
from perceptlab.protocols.results.reading import Report

MOST_POINTS = 10_000
LONGEST_NAME = 120


def sweep(
    protocol: Protocol | str | Path,
    vary: Mapping[str, Iterable[Any]],
    out: str | Path | None = None,
    *,
    client: Any = None,
    figures: bool = False,
    **options: Any,
) -> Report:
    """Run the same participants at every combination of the values in `vary`.

    Its names are `reading`, `dynamics` or anything that `settings` takes. With `figures`, each
    point gets the protocol's own figures too. The other options are those of `run`.
    """
    chosen, loaded = Options(**options), load_protocol(protocol)
    axes = {
        name: {_label(value): value for value in _listed(values)} for name, values in vary.items()
    }
    if not axes or not all(axes.values()):
        raise ProtocolError("A sweep needs a parameter and its values, as in --vary eta=0,0.1.")
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise ProtocolError(f"This sweep has {count:,} points; the limit is {MOST_POINTS:,}.")
    for name in axes.keys() & chosen.settings.keys():
        raise ProtocolError(f"{name} is both set and varied. Do one or the other.")
    folder = Path(out) if out else RESULTS / file_name(f"{loaded.name}-sweep")

    def experiment(member: Member) -> Experiment:
        values = {name: axes[name].get(label, label) for name, label in member.varied.items()}
        whole: dict[str, Any] = {
            name: values.pop(name) for name in ("reading", "dynamics") if name in values
        }
        point = chosen.changed({**whole, "settings": chosen.settings | values})
        return Experiment(loaded, point, (folder / member.folder).absolute(), figures)

    points = [dict(zip(axes, labels, strict=True)) for labels in product(*axes.values())]
    members = [
        Member(folder=_folder_name(each), protocol=loaded.name, varied=each) for each in points
    ]
    title = f"{loaded.name} against {' and '.join(axes)}"
    identity = repr((loaded.name, sorted(axes)))
    collection = Collection(title=title, identity=identity, is_sweep=True, members=members)
    return _collect(collection, experiment, folder, chosen, client)


def replicate(out: str | Path | None = None, *, client: Any = None, **options: Any) -> Report:
    """Every protocol of the two papers, under every reading, with its controls."""
    chosen, folder = Options(**options), Path(out) if out else RESULTS / "replication"
    members = []
    for name in PAPERS:
        readings = load_protocol(name).circuit.readings
        if "reading" in options and len(readings) > 1:
            if chosen.reading not in readings:
                raise ProtocolError(unknown("reading", chosen.reading, readings))
            readings = {chosen.reading: {}}
        for reading in readings:
            place = f"{name}-{reading}" if len(load_protocol(name).circuit.readings) > 1 else name
            members.append(Member(folder=place, protocol=name, varied={"reading": reading}))

    def experiment(member: Member) -> Experiment:
        protocol, place = load_protocol(member.protocol), (folder / member.folder).absolute()
        return Experiment(protocol, chosen.changed(member.varied), place)

    title = "Replication of Gerganov et al. and Chen et al."
    collection = Collection(title=title, identity="replicate", is_sweep=False, members=members)
    return _collect(collection, experiment, folder, chosen, client)


def _listed(values: Iterable[Any]) -> Iterable[Any]:
    return [values] if isinstance(values, str) else values


def _label(value: Any) -> str:
    if isinstance(value, Description):
        changed = ", ".join(f"{k}={v}" for k, v in value.model_dump(exclude_unset=True).items())
        return value.kind() + (f"({changed})" if changed else "")
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _folder_name(varied: Mapping[str, str]) -> str:
    name = file_name(",".join(f"{name}={value}" for name, value in sorted(varied.items())))
    if len(name.encode()) > LONGEST_NAME:
        return f"{name[:30]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return name


def _collect(
    collection: Collection,
    experiment: Callable[[Member], Experiment],
    folder: Path,
    options: Options,
    client: Any,
) -> Report:
    ready = _prepare(collection, experiment, options, client)
    experiments = [each for _, each in ready]
    with holding(folder):
        stored = read_collection(folder)
        if stored:
            now = {member.folder for member in collection.members}
            collection.earlier = [
                m for m in (*stored.members, *stored.earlier) if m.folder not in now
            ]
        reason = _conflict(folder, stored, collection, experiment)
        if options.force and (reason or any(each.conflict() for each in experiments)):
            clear(folder)
            collection.earlier = []
            for each in experiments:
                each.folder.clear()
        elif reason:
            raise ProtocolError(f"{folder} {reason}. {REMEDY}")
        else:
            refuse_conflicts(experiments)
        RunFolder(folder).withdraw_report()
        RunFolder(folder).remove_figures(stored.figures if stored else ())
        collection.save(folder)
        summaries = []
        ends = conduct(experiments, options, client, go_on=collection.is_sweep)
        for (member, _), end in zip(ready, ends, strict=True):
            if isinstance(end, Summary):
                end.varied = member.varied
                summaries.append(end)
            else:
                member.error = _cause(end)
        collection.finished = True
        write_overview(folder, collection, summaries)
    if not options.quiet:
        announce(summaries, folder, collection)
    return Report(folder.absolute())


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, BAD_INPUT) else f"{type(error).__name__}: {error}"


def _prepare(
    collection: Collection,
    experiment: Callable[[Member], Experiment],
    options: Options,
    client: Any,
) -> list[tuple[Member, Experiment]]:
    """The members that can run. In a sweep the others keep their error, unless all have one."""
    planned, errors = [], []
    for member in collection.members:
        try:
            planned.append((member, experiment(member)))
        except BAD_INPUT as error:
            errors.append((member, error))
    built: Sequence[Any] = (
        [None] * len(planned) if client else build([e for _, e in planned], options)
    )
    errors += [(member, error) for (member, _), error in zip(planned, built, strict=True) if error]
    for member, cause in errors:
        if len(errors) == len(collection.members) or not collection.is_sweep:
            raise cause
        member.error = _cause(cause)
    return [(member, each) for member, each in planned if not member.error]


def _conflict(
    folder: Path,
    stored: Collection | None,
    wanted: Collection,
    experiment: Callable[[Member], Experiment],
) -> str | None:
    if stored is None:
        run = RunFolder(folder)
        taken = run.headers() or run.is_unfinished or any((folder / n).exists() for n in DERIVED)
        return "holds other results" if taken else None
    if stored.identity != wanted.identity:
        return f"holds a different experiment ({stored.title})"
    for member in wanted.earlier:
        try:
            if reason := experiment(member).conflict():
                return f"has a point, {member.folder}, that {reason}"
        except BAD_INPUT:
            continue  # it failed then too, or was a Python object that a label cannot bring back
    return None
