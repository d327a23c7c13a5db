"""The self-contained HTML page, and the verdict tables that it shares with the terminal."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from perceptlab.circuits.circuit import DEFAULT_READING
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.files import write_bytes
from perceptlab.protocols.results.statistics import FAILS_UP_TO, HOLDS_FROM, Estimate
from perceptlab.protocols.results.tables import Row
from perceptlab.stimuli import label_font

MOST_COLUMNS = 6  # with more runs than this, each gets a row instead


class Picture(NamedTuple):
    name: str
    caption: str
    path: Path
    problem: str | None = None

    def embedded(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.path.read_bytes()).decode()


@dataclass
class Summary:
    """What a report says of one run."""

    folder: Path
    header: dict[str, Any]
    conditions: dict[str, dict[str, Any]]
    claims: list[Row]
    measures: dict[str, dict[str, Estimate]]
    comparisons: list[Row]
    faults: list[str]
    pictures: list[Picture]
    varied: dict[str, str] = field(default_factory=dict)

    @property
    def about(self) -> dict[str, Any]:
        return next(iter(self.conditions.values()))

    @property
    def label(self) -> str:
        varied = self.varied or {"reading": self.header["reading"]}
        return ", ".join(
            v if k in ("reading", "dynamics") else f"{k}={v}" for k, v in varied.items()
        )


class Verdicts(NamedTuple):
    """One condition's claims across runs."""

    condition: str
    about: dict[str, Any]
    columns: list[str]
    rows: list[tuple[str, Row | None, list[Row | None]]]  # label, the claim if a row is one, cells


def by_protocol(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    groups: dict[str, list[Summary]] = {}
    for summary in summaries:
        groups.setdefault(summary.header["protocol"], []).append(summary)
    return groups


def verdicts(runs: Sequence[Summary]) -> list[Verdicts]:
    tables = []
    for condition, about in {k: v for run in runs for k, v in run.conditions.items()}.items():
        found = [{r["claim"]: r for r in run.claims if r["condition"] == condition} for run in runs]
        claims = {name: row for each in found for name, row in each.items()}
        rows: list[tuple[str, Row | None, list[Row | None]]]
        if len(runs) > MOST_COLUMNS:
            columns, pairs = list(claims), zip(runs, found, strict=True)
            rows = [(run.label, None, [each.get(name) for name in claims]) for run, each in pairs]
        else:
            columns = [run.label for run in runs]
            rows = [(name, row, [each.get(name) for each in found]) for name, row in claims.items()]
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
    for run in sorted(runs, key=lambda each: each is not main):
        missed: dict[str, Row] = {}
        for row in run.claims:
            is_claimed = row["source"] == "paper" and not row["control"]
            if is_claimed and row["n"] and row["verdict"] != "holds":
                missed.setdefault(row["claim"], row)
        counts = {
            name: f"{r['passed']} of {r['n']} in {r['condition']}" for name, r in missed.items()
        }
        if run is main:
            lines += [
                f'"{missed[name]["words"]}" True for {count}.' for name, count in counts.items()
            ]
        elif counts:
            listed = ", ".join(f"{name} ({count})" for name, count in counts.items())
            lines.append(f"Under the {run.label} reading: {listed}.")
    return lines


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("perceptlab.protocols.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals.update(
        verdicts=verdicts, share=share, shortfalls=shortfalls, main_run=main_run
    )
    environment.filters["number"] = lambda value: "" if value != value else f"{value:.3g}"
    return environment.get_template("report.html")


def _font_face(page: str) -> str:
    """The page's Chinese characters as an embedded font, for machines that have none."""
    return _subset("".join(sorted(set(re.findall("[\u2e80-\uffef]", page)))))


@cache
def _subset(characters: str) -> str:
    if not characters:
        return ""
    from fontTools import subset, ttLib

    with ttLib.TTFont(label_font(), recalcTimestamp=False) as font, io.BytesIO() as file:
        subsetter = subset.Subsetter(subset.Options(name_IDs=["*"]))  # keeps the licence
        subsetter.populate(text=characters)
        subsetter.subset(font)
        font.save(file)
        data = base64.b64encode(file.getvalue()).decode()
    return f'@font-face {{ font-family: "Report Glyphs"; src: url(data:font/otf;base64,{data}); }}'


def write_page(
    folder: Path,
    title: str,
    summaries: Sequence[Summary],
    collection: Collection | None = None,
    maps: Sequence[Picture] = (),
) -> None:
    page = _template().render(
        title=title,
        protocols=by_protocol(summaries),
        is_sweep=bool(collection and collection.is_sweep),
        failures=[member for member in collection.members if member.error] if collection else [],
        maps=maps,
        holds_from=HOLDS_FROM,
        fails_up_to=FAILS_UP_TO,
    )
    page = page.replace("/* glyphs */", _font_face(page), 1)
    write_bytes(folder / "report.html", page.encode())
