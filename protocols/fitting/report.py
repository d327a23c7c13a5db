"""A fit's folder: its tables, figures and page, and how users read them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.fitting.figures import FIGURES
from perceptlab.protocols.fitting.tables import NAMES
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.findings import Findings, Rank
from perceptlab.protocols.report.methods import Methods
from perceptlab.protocols.report.page import write_template
from perceptlab.protocols.report.summary import Picture
from perceptlab.protocols.report.terminal import Part, show, table
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.reading import Report
from perceptlab.protocols.results.tables import Row, write_rows

SETTINGS = "settings.json"
CAPTIONS = {
    "fit": "Models. nll is the negative log likelihood per response; lower is better, as for BIC.",
    "parameters": "Estimates, with 95% intervals.",
    "recovered-models": "Each fitted model simulates the same trials, and all are fitted again.",
    "recovery": "The values that were simulated, and those recovered.",
}


class Fit(Report):
    """The folder of a fit."""

    @property
    def models(self) -> pd.DataFrame:
        return self.table("fit")

    @property
    def parameters(self) -> pd.DataFrame:
        return self.table("parameters")

    def table(self, name: str) -> pd.DataFrame:
        """fit, parameters, subjects or curves; after `recover`, recovery and recovered-models."""
        return self._table(f"{name}.csv")

    @property
    def settings(self) -> dict[str, Any]:
        """The fitted circuit, for the `settings` of `run`."""
        return self.settings_of(None)

    def settings_of(self, subject: str | None) -> dict[str, Any]:
        saved = json.loads((self.folder / SETTINGS).read_bytes())
        if "subjects" in saved and subject not in saved["subjects"]:
            raise ProtocolError(f"Use settings_of, with one of: {', '.join(saved['subjects'])}.")
        return dict(saved["subjects"][subject] if "subjects" in saved else saved)


def files_of(folder: RunFolder) -> list[Path]:
    paths = [folder.path / name for name in ("report.html", SETTINGS, *(f"{n}.csv" for n in NAMES))]
    return paths + [path for name in FIGURES for path in folder.figure_files(name)]


def command_for(words: Sequence[str], settings: Mapping[str, Any]) -> str:
    pairs = (f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v}" for n, v in settings.items())
    return shlex.join(["perceptlab", "run", *words, *(w for p in pairs for w in ("--set", p))])


def _text(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    form = ".1f" if name == "bic" else ".4f" if name.endswith("nll") else ".3g"
    return "" if value != value else format(value, form)


def write_fit(
    folder: RunFolder,
    title: str,
    tables: Mapping[str, Sequence[Row]],
    settings: Mapping[str, Any],
    found: Findings,
    methods: Methods,
    quiet: bool,
) -> None:
    ledger = folder.ledger
    columns = {n: list({c: 0 for row in rows for c in row}) for n, rows in tables.items() if rows}
    frames, pictures = {name: pd.DataFrame(tables[name]) for name in columns}, []
    for name, (drawer, caption) in FIGURES.items():
        files = folder.figure_files(name)
        if (problem := draw(drawer, frames, files, ledger)) or files[0].exists():
            pictures.append(Picture(name, caption, files[0], problem))
    shown = [
        (
            n,
            caption,
            columns[n],
            [[_text(c, row.get(c, "")) for c in columns[n]] for row in tables[n]],
        )
        for n, caption in CAPTIONS.items()
        if n in columns
    ]
    key = next((each for each in pictures if not each.problem), None)
    found = found._replace(leads=[found.leads[0]._replace(picture=key)])
    page = {"found": found, "methods": methods, "tables": shown, "pictures": pictures}
    write_template(ledger, "fit.html", title=title, **page)
    ledger.write(folder.path / SETTINGS, json.dumps(settings, indent=1, default=str).encode())
    for name in reversed(columns):  # fit.csv comes last, and so marks a finished fit
        write_rows(ledger, f"{name}.csv", columns[name], tables[name])
    if not quiet:
        parts: list[Part] = []
        for rank, (_, _, header, rows) in zip((Rank.RESULT, Rank.NOTE), shown, strict=False):
            cells = [[(name, "bold") for name in header], *([(c, "") for c in row] for row in rows)]
            parts += table(cells, rank)
        show(title, found, parts, folder.path)
