"""`sweep`: one protocol over a grid of values."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.cohorts.cohort import Cohort
from perceptlab.protocols.cohorts.collecting import collect
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.results.collection import Collection, Member
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.reading import Report

MOST_POINTS = 10_000
LONGEST_NAME = 120
WHOLE_OPTIONS = {"reading", "dynamics", "circuit"}  # varied like parameters, though they are none


@interruptible()
def sweep(
    protocol: Protocol | str | Path,
    vary: Mapping[str, Iterable[Any]],
    out: str | Path | None = None,
    *,
    client: Any = None,
    figures: bool = False,
    **options: Any,
) -> Report:
    """Run the same participants at every combination of some values, and map where claims hold.

    Parameters
    ----------
    protocol
        A `Protocol`, the name of a built-in one, or the path of a script or of a trial table.
    vary
        The values to try, by name: `reading`, `dynamics`, `circuit` or anything that `settings`
        takes, as in `{"eta": [0, 0.1]}`.
    out
        The folder to write into. By default it is `results/NAME-sweep`.
    figures
        Whether each combination gets the protocol's own figures too.
    client, **options
        As for `run`.
    """
    chosen, loaded = Options(**options), load_protocol(protocol)
    options = {name: value for name, value in options.items() if value is not None}
    axes = {
        name: {_label(value): value for value in _listed(values)} for name, values in vary.items()
    }
    if not axes or not all(axes.values()):
        raise ProtocolError("A sweep needs a parameter and its values, as in --vary eta=0,0.1.")
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise ProtocolError(f"This sweep has {count:,} points; the limit is {MOST_POINTS:,}.")
    if both := axes.keys() & {*chosen.settings, *(options.keys() & WHOLE_OPTIONS)}:
        raise ProtocolError(f"{min(both)} is both set and varied. Do one or the other.")
    folder = Path(out) if out else RESULTS / file_name(f"{loaded.name}-sweep")

    def cohort_of(member: Member) -> Cohort:
        values = {name: axes[name].get(label, label) for name, label in member.varied.items()}
        whole: dict[str, Any] = {name: values.pop(name) for name in WHOLE_OPTIONS if name in values}
        point = chosen.changed({**whole, "settings": chosen.settings | values})
        asked = loaded.asked_for(options | whole | {"settings": point.settings})
        return Cohort(asked, point, figures)

    points = [dict(zip(axes, labels, strict=True)) for labels in product(*axes.values())]
    members = [
        Member(folder=_folder_name(point), protocol=loaded.name, varied=point) for point in points
    ]
    title = f"{loaded.name} against {' and '.join(axes)}"
    identity = repr((loaded.name, sorted(axes)))
    collection = Collection(title=title, identity=identity, is_sweep=True, members=members)
    collection.command = loaded.command.as_sweep(axes, figures).with_options(options)
    return collect(collection, cohort_of, folder, chosen, client)


def _listed(values: Iterable[Any]) -> Iterable[Any]:
    return [values] if isinstance(values, str) else values


def _label(value: Any) -> str:
    if isinstance(value, Parameters):
        changed = ", ".join(f"{k}={v}" for k, v in value.model_dump(exclude_unset=True).items())
        return value.kind() + (f"({changed})" if changed else "")
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _folder_name(varied: Mapping[str, str]) -> str:
    name = file_name(",".join(f"{name}={value}" for name, value in sorted(varied.items())))
    if len(name.encode()) > LONGEST_NAME:
        return f"{name[:30]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return name
