"""The verdict tables that the page and the terminal share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from perceptlab.circuits.circuit import DEFAULT_READING
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.words import grouped
from perceptlab.protocols.results.tables import Row

MOST_COLUMNS = 6  # with more runs than this, each gets a row instead


class Verdicts(NamedTuple):
    """One condition's claims across runs."""

    condition: str
    about: dict[str, Any]
    columns: list[str]
    rows: list[tuple[str, Row | None, list[Row | None]]]  # label, the claim if a row is one, cells


def by_protocol(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    return grouped(summaries, lambda run: run.header["protocol"])


def verdicts(runs: Sequence[Summary]) -> list[Verdicts]:
    tables = []
    for condition, about in {k: v for run in runs for k, v in run.conditions.items()}.items():
        found = [{r["claim"]: r for r in run.claims if r["condition"] == condition} for run in runs]
        claims = {name: row for own in found for name, row in own.items()}
        rows: list[tuple[str, Row | None, list[Row | None]]]
        if len(runs) > MOST_COLUMNS:
            columns, pairs = list(claims), zip(runs, found, strict=True)
            rows = [(run.label, None, [own.get(name) for name in claims]) for run, own in pairs]
        else:
            columns = [run.label for run in runs]
            rows = [(name, row, [own.get(name) for own in found]) for name, row in claims.items()]
        if claims:
            tables.append(Verdicts(condition, about, columns, rows))
    return tables


def share(row: Row | None) -> str:
    if not row or not row["n"]:
        return "not scored" if row else ""
    return f"{row['passed'] / row['n']:.0%} [{100 * row['ci_low']:.0f}-{100 * row['ci_high']:.0f}]"


def main_run(runs: Sequence[Summary]) -> Summary:
    return next((run for run in runs if run.header["reading"] == DEFAULT_READING), runs[0])


def shortfalls(runs: Sequence[Summary]) -> list[str]:
    """The papers' claims that do not hold outside the controls, in full for the main run."""
    lines, main = [], main_run(runs)
    for run in sorted(runs, key=lambda other: other is not main):
        missed: dict[str, Row] = {}
        for row in run.claims:
            is_claimed = row["source"] == "paper" and not row["control"]
            if is_claimed and row["n"] and row["verdict"] != "holds":
                missed.setdefault(row["claim"], row)
        if run is main:
            for row in missed.values():
                words, count = row["words"].rstrip("."), f"{row['passed']} of {row['n']}"
                lines.append(f'In {row["condition"]}, "{words}" is true for {count}.')
        elif missed:
            counts = (
                f"{n} ({r['passed']} of {r['n']} in {r['condition']})" for n, r in missed.items()
            )
            lines.append(f"Under the {run.label} reading, {', '.join(counts)}.")
    return lines
