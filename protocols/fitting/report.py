"""A fit's folder: its tables, figures and page, and how users read them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.fitting.estimates import Estimate
from perceptlab.protocols.fitting.figures import FIGURES
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.findings import Findings, Rank
from perceptlab.protocols.report.methods import Methods
from perceptlab.protocols.report.page import write_template
from perceptlab.protocols.report.terminal import Part, show, table
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.reading import Report
from perceptlab.protocols.results.tables import Row, write_rows

SETTINGS = "settings.json"
CAPTIONS = {  # of the tables that the page shows
    "fit": "nll is the negative log likelihood per response, and lower is better, as for BIC. It "
    "is that of the best single set of values. held_out_nll allows held-out people their own.",
    "comparison": "How far each model is behind the first in loss per response, with its 95% "
    "interval over people.",
    "parameters": "Estimates, with 95% intervals.",
    "differences": "Each condition minus each other, with 95% intervals.",
    "recovered-models": "Each fitted model simulates the same trials, and all are fitted again.",
    "power": "The share of studies in which the model that simulated them came first, with its "
    "95% interval, and the shares in which it or another was named the winner.",
    "recovery": "The values that were simulated, and those recovered.",
}
TABLES = *CAPTIONS, "individuals", "subjects", "curves"
IN_THE_TERMINAL = {"fit": Rank.RESULT, "power": Rank.RESULT, "parameters": Rank.NOTE}


class Power(Report):
    """The results of `power`, read from their `folder`."""

    @property
    def wins(self) -> pd.DataFrame:
        """`power.csv`: how often the model that made the responses won, by the number of people."""
        return self._table("power.csv")

    @property
    def recovery(self) -> pd.DataFrame:
        """`recovery.csv`: how well each parameter was recovered, by the number of people."""
        return self._table("recovery.csv")


class Fit(Report):
    """The results of `fit`, read from their `folder`. `docs/fitting.md` explains the columns."""

    @property
    def models(self) -> pd.DataFrame:
        """`fit.csv`: each model's losses and BIC."""
        return self.table("fit")

    @property
    def parameters(self) -> pd.DataFrame:
        """`parameters.csv`: each model's estimates, with their intervals."""
        return self.table("parameters")

    def table(self, name: str) -> pd.DataFrame:
        """The table with this `name`, such as "comparison", "individuals" or "curves"."""
        return self._table(f"{name}.csv")

    @property
    def settings(self) -> dict[str, Any]:
        """The fitted circuit, for the `settings` of `run`."""
        return self.settings_of(None)

    def settings_of(self, subject: str | None) -> dict[str, Any]:
        """The circuit with one `subject`'s values, for the `settings` of `run`."""
        saved = json.loads((self.folder / SETTINGS).read_bytes())
        people = saved.get("subjects")
        if subject is not None and (self.folder / "individuals.csv").exists():
            rows = self.table("individuals").query("model == 'circuit'")
            people = {
                name: saved | own.groupby("parameter")["estimate"].quantile(0.5, "lower").to_dict()
                for name, own in rows.groupby("subject")
            }
        if people and subject not in people:
            raise ProtocolError(f"Use settings_of, with one of: {', '.join(people)}.")
        return dict(people[subject] if people else saved)


def files_of(folder: RunFolder) -> list[Path]:
    names = "report.html", SETTINGS, *(f"{name}.csv" for name in TABLES)
    figures = [path for name in FIGURES for path in folder.figure_files(name)]
    return [*(folder.path / name for name in names), *figures]


def command_for(words: Sequence[str], settings: Mapping[str, Any]) -> str | None:
    """The command that runs the circuit with these `settings`, unless each person has their own."""
    if "subjects" in settings:
        return None
    pairs = (f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v}" for n, v in settings.items())
    return shlex.join(["perceptlab", "run", *words, *(w for p in pairs for w in ("--set", p))])


def _text(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    form = ".1f" if name == "bic" else ".4f" if name.endswith("nll") else ".3g"
    return "" if value != value else format(value, form)


def write_report(
    folder: RunFolder,
    title: str,
    tables: Mapping[str, Sequence[Row]],
    found: Findings,
    methods: Methods,
    quiet: bool,
) -> None:
    """Write the figures, the page and the tables, and unless `quiet`, print the gist."""
    frames, pictures = {name: pd.DataFrame(rows) for name, rows in tables.items()}, []
    for name, (drawer, needed, caption) in FIGURES.items():
        if needed in frames:
            figure = Illustration(name, caption, drawer)
            picture = draw(figure, frames, folder.figure_files(name), folder.ledger)
            pictures += [picture] if picture else []
    # Only the table of parameters may have no rows.
    columns = {name: [*frame] or ["model", *Estimate._fields] for name, frame in frames.items()}
    texts = {
        name: [[_text(column, row.get(column, "")) for column in columns[name]] for row in rows]
        for name, rows in tables.items()
    }
    shown = [(n, caption, columns[n], texts[n]) for n, caption in CAPTIONS.items() if texts.get(n)]
    key = next((picture for picture in pictures if not picture.problem), None)
    lead = found.leads[0]._replace(picture=key)
    page = {"found": found._replace(leads=[lead]), "tables": shown, "pictures": pictures}
    write_template(folder.ledger, "fit.html", title=title, methods=methods, **page)
    for name in reversed(columns):  # the first table comes last, and so marks finished work
        write_rows(folder.ledger, f"{name}.csv", columns[name], tables[name])
    if not quiet:
        parts: list[Part] = []
        for name, _, header, rows in shown:
            cells = [[(text, "bold") for text in header], *([(t, "") for t in r] for r in rows)]
            parts += table(cells, IN_THE_TERMINAL[name]) if name in IN_THE_TERMINAL else ()
        # The notes were printed before the work began.
        lead = lead._replace(findings=[f for f in lead.findings if f.rank != Rank.NOTE])
        show(title, found._replace(leads=[lead]), parts, folder.path)
