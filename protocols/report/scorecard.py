"""The scorecard as a page, as a table and in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.table import Table

from perceptlab.circuits import Circuit
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.figures.sheet import printable
from perceptlab.protocols.report.drawing import Picture
from perceptlab.protocols.report.page import write_template
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.terminal import STYLES, console
from perceptlab.protocols.report.words import counted, grouped, listed
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.folder import SCORECARD, RunFolder
from perceptlab.protocols.results.tables import Row, write_rows

CANNOT_RUN, ERROR = "cannot be run", "error"
COLUMNS = "effect", "model", "passed", "n", "verdict", "sse", "r"
EXPLANATIONS = "source", "people", "result", "criterion", "reason"


class Section(NamedTuple):
    """The effects of one protocol on one circuit."""

    title: str
    circuit: Circuit
    folder: str
    rows: list[Row]
    run: Summary | None

    @property
    def changed(self) -> dict[str, object]:
        """The values that the protocol or the options gave the circuit."""
        own = self.circuit.flattened()
        used = self.run.about["parameters"] if self.run else {}
        return {n: v for n, v in used.items() if own.get(n, v) != v and n != "outputs"}

    @property
    def picture(self) -> Picture | None:
        pictures = self.run.pictures if self.run else ()
        return next((picture for picture in pictures if picture.name == "people"), None)


def _tallies(rows: Sequence[Row]) -> Iterator[str]:
    for model, own in grouped(rows, lambda row: row["model"]).items():
        verdicts = Counter(row["verdict"] for row in own)
        impossible, held = verdicts.pop(CANNOT_RUN, 0), verdicts.pop("holds", 0)
        tried = f"{held} of the {counted(len(own) - impossible, 'effect')} that it was run on"
        others = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common())
        yield (
            f"{model} shows {tried}{f' ({others})' if verdicts else ''}."
            + (f" {impossible} more cannot be run on it." if impossible else "")
        )


def write_scorecard(
    folder: RunFolder, collection: Collection, sections: Sequence[Section], options: Options
) -> None:
    """Write the page and the table, and unless the options are quiet, print the verdicts."""
    rows = [row for section in sections for row in section.rows]
    write_template(
        folder.ledger,
        "scorecard.html",
        title=collection.title,
        tallies=list(_tallies(rows)),
        sections=sorted(sections, key=lambda section: not section.run),
        has_several=len({row["model"] for row in rows}) > 1,
        options=options,
        command=collection.command,
    )
    write_rows(folder.ledger, SCORECARD, (*COLUMNS, *EXPLANATIONS), rows)
    collection.save(folder)
    if not options.quiet:
        _announce(rows)
        console().print(f"\nReport: {printable(str(folder.path / 'report.html'))}", soft_wrap=True)


def _announce(rows: Sequence[Row]) -> None:
    table = Table("effect", "model", "passed", "verdict", "SSE", box=None, pad_edge=False)
    for row in (row for row in rows if row["verdict"] != CANNOT_RUN):
        sse = f"{row['sse']:.3f}" if "sse" in row else ""
        cells = row["effect"], row["model"], f"{row['passed']}/{row['n']}", row["verdict"], sse
        table.add_row(*map(printable, cells), style=STYLES.get(row["verdict"], "red"))
    console().print(table)
    unrun = [row for row in rows if row["verdict"] in (CANNOT_RUN, ERROR)]
    by_reason = grouped(unrun, lambda row: (row["verdict"], row["reason"]))
    for (verdict, reason), own in by_reason.items():
        protocols = listed(row["effect"].rpartition("/")[0] for row in own)
        where = f"{verdict.capitalize()}: {counted(len(own), 'effect')} of {protocols}."
        console().print("", printable(f"{where} {reason}"), sep="\n", soft_wrap=True)
    console().print("", *map(printable, _tallies(rows)), sep="\n", style="bold")
