"""A fit's folder: its tables, figures and page, and how users read them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.fitting.figures import FIGURES
from perceptlab.protocols.fitting.tables import NAMES
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.page import write_template
from perceptlab.protocols.report.summary import Picture
from perceptlab.protocols.report.terminal import console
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
MOST_PRINTED = 60  # rows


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
    lines: Sequence[str],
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
        (caption, columns[n], [[_text(c, row.get(c, "")) for c in columns[n]] for row in tables[n]])
        for n, caption in CAPTIONS.items()
        if n in columns
    ]
    write_template(ledger, "fit.html", title=title, lines=lines, tables=shown, pictures=pictures)
    ledger.write(folder.path / SETTINGS, json.dumps(settings, indent=1, default=str).encode())
    for name in reversed(columns):  # fit.csv comes last, and so marks a finished fit
        write_rows(ledger, f"{name}.csv", columns[name], tables[name])
    if not quiet:
        screen = console()
        screen.print(f"\n{title}", style="bold")
        for caption, header, rows in (each for each in shown if len(each[2]) <= MOST_PRINTED):
            table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
            for row in rows:
                table.add_row(*map(Text, row))
            screen.print(caption, table)
        screen.print(*lines, f"\nReport: {folder.path / 'report.html'}", sep="\n", soft_wrap=True)
