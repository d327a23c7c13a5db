"""Turns one run's result files into its tables, figures and page."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.gallery import BUILT_IN
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.page import write_page
from perceptlab.protocols.report.summary import Picture, Summary
from perceptlab.protocols.results import tables
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.statistics import estimate


def write_report(folder: Path, figures: Mapping[str, Illustration] | None) -> Summary:
    """Figures missing from `figures` are built-in ones, or reused as saved. None draws nothing."""
    with closing(Results(folder)) as results:
        header = next(iter(results.headers.values()))
        measured = tables.measured(results)
        summary = Summary(
            header=header | {"versions": json.loads(header["versions"])},
            conditions={
                name: about | {"parameters": results.parameters(name)}
                for name, about in results.descriptions.items()
            },
            claims=tables.claim_rows(results),
            measures={m: {c: estimate(v) for c, v in each.items()} for m, each in measured.items()},
            comparisons=tables.comparison_rows(results, measured),
            faults=_faults(results),
            pictures=[] if figures is None else _pictures(results, figures),
        )
        tables.write_trials(results)
        if measured:
            tables.write_measures(folder, measured, summary.comparisons)
    write_page(folder, summary.about["title"], [summary])
    tables.write_rows(folder / "claims.csv", tables.CLAIM_COLUMNS, summary.claims)
    return summary


def _faults(results: Results) -> list[str]:
    lines = []
    for condition, data in results.items():
        if faults := Counter(filter(None, data["fault"].values)):
            lines.append(
                f"{condition}: {faults.total()} of {data.sizes['participant']} participants were "
                f"not scored (most often {faults.most_common(1)[0][0]})."
            )
    return lines


def _pictures(results: Results, figures: Mapping[str, Illustration]) -> list[Picture]:
    pictures = []
    for listed in next(iter(results.descriptions.values()))["figures"]:
        name, caption = listed["name"], listed["caption"]
        files = RunFolder(results.folder).figure_files(name)
        known = figures.get(name) or (BUILT_IN.get(name) if listed["built_in"] else None)
        if known:
            problem = draw(known.draw, results, files)
        else:
            problem = None if files[0].exists() else "Only the protocol's script can redraw it."
        if problem or files[0].exists():
            pictures.append(Picture(name, caption, files[0], problem))
    return pictures
