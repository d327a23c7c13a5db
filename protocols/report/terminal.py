"""The verdicts in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import by_protocol, share, shortfalls, verdicts
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.tables import Row

STYLES = {"holds": "green", "fails": "red", "mixed": "yellow", "not scored": "dim"}
WIDTH_IN_FILES = 140


def console() -> Console:
    """Prints users' text as it is, without reading markup into it."""
    width = None if Console().is_terminal else WIDTH_IN_FILES
    return Console(markup=False, highlight=False, emoji=False, width=width, force_jupyter=False)


def _cell(row: Row | None) -> Text:
    if not row:
        return Text()
    return Text(
        f"{share(row)} {row['verdict']}" if row["n"] else share(row), STYLES[row["verdict"]]
    )


def announce(
    summaries: Sequence[Summary], folder: Path, collection: Collection | None = None
) -> None:
    screen = console()
    for runs in by_protocol(summaries).values():
        screen.print(f"\n{runs[0].about['title']}", style="bold")
        for run in runs:
            for line in run.unlearned:
                screen.print(f"{run.label}, " * (len(runs) > 1) + line, style="red", soft_wrap=True)
        for condition, blocks in runs[0].blocks.items() if not collection else ():
            table = Table(
                Column(Text(condition)), "trials", "correct", box=box.SIMPLE_HEAD, pad_edge=False
            )
            for block in blocks:
                table.add_row(Text(block.label), str(block.trials), Text(block.percent))
            screen.print(table)
        explained = set()
        for each in verdicts(runs):
            heading = each.condition + (" (control)" if each.about["control"] else "")
            names = [Column(Text(name), overflow="fold") for name in (heading, *each.columns)]
            table = Table(*names, box=box.SIMPLE_HEAD, pad_edge=False)
            for label, claim, cells in each.rows:
                words = f"\n  {claim['words']}" if claim and label not in explained else ""
                explained.add(label)
                table.add_row(Text.assemble(label, (words, "dim")), *map(_cell, cells))
            screen.print(table)
        lines = [] if runs[0].claims else list(runs[0].about["notes"])
        if not (collection and collection.is_sweep):
            lines += [f"Does not reproduce: {line}" for line in shortfalls(runs)]
        for run in runs:
            for measure, groups in run.measures.items() if not collection else ():
                means = (f"{condition} {estimate}" for condition, estimate in groups.items())
                lines.append(f"{measure}: {'; '.join(means)}")
            lines += [f"{run.label}, {fault}" for fault in run.faults]
            lines += [f"{run.label}, " * (len(runs) > 1) + each for each in run.against_people]
            lines += [f"No figure {p.name}: {p.problem}" for p in run.pictures if p.problem]
        for line in lines:
            screen.print(line, soft_wrap=True)
    for member in collection.members if collection else ():
        if member.error:
            screen.print(f"Failed at {member.folder}: {member.error}", style="red", soft_wrap=True)
    screen.print(f"\nReport: {folder / 'report.html'}", soft_wrap=True)
