"""The simulated means beside the published ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.results.folder import HUMAN_TABLES
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.tables import write_rows

COLUMNS = "condition", "point", "human", "model"


class Match(NamedTuple):
    condition: str  # of the people
    is_control: bool
    points: list[str]
    human: Array
    model: Array


def matches(results: Results) -> list[Match]:
    found = []
    for condition, data in results.items():
        if about := results.descriptions[condition].get("human"):
            taken = data[about["measure"]]
            points = [str(point) for point in taken[taken.dims[1]].values]
            means = taken.mean("participant").values
            is_control = about["condition"] != condition
            found.append(
                Match(about["condition"], is_control, points, np.array(about["values"]), means)
            )
    return found


def write_human(ledger: Ledger, found: list[Match]) -> None:
    for is_control in {match.is_control for match in found}:
        rows = [
            dict(zip(COLUMNS, (match.condition, *cells), strict=True))
            for match in found
            if match.is_control == is_control
            for cells in zip(match.points, match.human.tolist(), match.model.tolist(), strict=True)
        ]
        write_rows(ledger, HUMAN_TABLES[is_control], COLUMNS, rows)


def errors(*found: Match) -> tuple[float, float]:
    """The summed squared error, and the correlation, which is NaN where nothing varies."""
    human, model = np.concatenate([(match.human, match.model) for match in found], axis=1)
    varies = min(np.ptp(human), np.ptp(model)) > 1e-12
    r = np.corrcoef(human, model)[0, 1] if varies else np.nan
    return float(((human - model) ** 2).sum()), float(r)


def agreement(*found: Match) -> str:
    sse, r = errors(*found)
    return f"SSE = {sse:.3f}" + ("" if np.isnan(r) else f", r = {r:.2f}")


def against_people(results: Results) -> Iterator[str]:
    found = matches(results)
    for about in results.descriptions.values():
        if about.get("human"):
            yield f"The people are those of {about['human']['source']}. {about['human']['fitted']}"
            break
    for is_control, name in ((False, "The circuit"), (True, "The control")):
        if own := [match for match in found if match.is_control == is_control]:
            yield f"{name}: {agreement(*own)}, over {sum(len(m.points) for m in own)} points."
