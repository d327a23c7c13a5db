"""What was found, on one screen of the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from perceptlab.protocols.figures.sheet import printable
from perceptlab.protocols.report.findings import Findings, Rank, findings_of
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import verdicts
from perceptlab.protocols.report.words import counted
from perceptlab.protocols.results.collection import Collection

STYLES = {"holds": "green", "fails": "red", "mixed": "yellow", "not scored": "dim"}
COLUMNS, ROWS = 80, 23  # one more is the progress bar's
WIDTH_IN_FILES = 140
ALWAYS, WARNING_ROWS = 0, 6
Cell = tuple[str, str]  # text and style


class Part(NamedTuple):
    lines: list[Text]
    rank: float

    @property
    def rows(self) -> int:
        return sum(max(1, -(-line.cell_len // COLUMNS)) for line in self.lines)


def console() -> Console:
    """Prints users' text as it is, without reading markup into it."""
    width = None if Console().is_terminal else WIDTH_IN_FILES
    return Console(markup=False, highlight=False, emoji=False, width=width, force_jupyter=False)


def _wrapped(text: str, rank: float, style: str = "") -> Part:
    lines = list(Text(printable(text), style).wrap(console(), COLUMNS))
    for line in lines:
        line.rstrip()
    return Part(lines, rank)


def table(rows: Sequence[Sequence[Cell]], rank: float) -> Iterator[Part]:
    """Nothing if it is wider than the screen."""
    rows = [[(" ".join(printable(text).split()), style) for text, style in row] for row in rows]
    widths = [max(cell_len(text) for text, _ in column) + 2 for column in zip(*rows, strict=True)]
    lines = [Text()]
    for row in rows:
        cells = zip(row, widths, strict=True)
        lines.append(Text.assemble(*((set_cell_size(t, n), style) for (t, style), n in cells)))
        lines[-1].rstrip()
    if rows and max(line.cell_len for line in lines) <= COLUMNS:
        yield Part(lines, rank)


def _claims(runs: Sequence[Summary]) -> Iterator[Part]:
    """Claims by conditions; in a sweep, the first condition's claims by points."""
    if not (tables := verdicts(runs)):
        return
    if runs[1:]:
        corner, columns, rows = tables[0].condition, tables[0].columns, tables[0].rows
    else:
        found = {(row["claim"], row["condition"]): row for row in runs[0].claims}
        corner, columns = "", [table.condition for table in tables]
        names = dict.fromkeys(claim for claim, _ in found)
        rows = [(name, None, [found.get((name, c)) for c in columns]) for name in names]
    for count in range(len(columns), 0, -1):  # as many as there is room for
        lines = [[(name, "bold") for name in (corner, *columns[:count])]]
        for label, _, cells in rows:
            shares = [
                (f"{c['passed']}/{c['n']}", STYLES[c["verdict"]]) if c else ("", "") for c in cells
            ]
            lines.append([(label, ""), *shares[:count]])
        for line in lines if columns[count:] else ():
            line.append(("…", ""))
        if fitting := list(table(lines, Rank.DETAIL - 0.5)):
            yield from fitting
            return


def show(title: str, found: Findings, tables: Sequence[Part], folder: Path) -> None:
    """What does not fit is left to the page."""
    parts = [_wrapped(title, ALWAYS, "bold")]
    # They are not wrapped, so that a message can be searched for whole.
    warnings = Part([Text(printable(line), "red") for line in found.warnings], ALWAYS)
    while warnings.lines[1:] and warnings.rows > WARNING_ROWS:
        warnings.lines.pop()
    parts.append(warnings)
    if left := len(found.warnings) - len(warnings.lines):
        parts.append(_wrapped(f"The report has {counted(left, 'more warning')}.", ALWAYS, "red"))
    parts.append(_wrapped(found.setting, ALWAYS))
    for lead in found.leads:
        heading = [Text(lead.heading, "bold")] if lead.heading else []
        parts.append(Part([Text(), *heading], ALWAYS))
        for text, rank, command in lead.findings:
            parts.append(_wrapped(text, rank))
            if command:
                parts[-1].lines.append(Text(printable(command)))  # whole, to be copied
    address = printable(str(folder / "report.html"))
    parts += [*tables, Part([Text(), Text(f"Report: {address}")], ALWAYS)]
    room, kept = ROWS, set()
    for place, part in sorted(enumerate(parts), key=lambda each: each[1].rank):
        if part.rank == ALWAYS or part.rows <= room:
            room -= part.rows
            kept.add(place)
    lines = [line for place in sorted(kept) for line in parts[place].lines]
    console().print(*lines, sep="\n", soft_wrap=True)


def announce(
    summaries: Sequence[Summary], folder: Path, collection: Collection | None = None
) -> None:
    has_table = not collection or collection.is_sweep
    tables = list(_claims(summaries)) if has_table else []
    if not collection and any(summaries[0].recall):
        tables = []
        for drawing in summaries[0].recall.drawings:
            console().print(drawing, soft_wrap=True)
    title = collection.title if collection else summaries[0].about["title"]
    show(title, findings_of(summaries, collection), tables, folder)
