"""A table while it is being read: the rows that are left, and what became of the others."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from perceptlab.stimuli.stimulus import StimulusError
from perceptlab.stimuli.tables.cells import MISSING, listed, parse_number
from perceptlab.stimuli.tables.remedies import in_expression, option

_USED_AS_TEXT = r"""`?\s*(\.str\.|(==|!=|(not )?in|\.isin)\s*[\[(]*\s*["'])"""


def converted(cells: pd.Series, convert: Callable[[str], object]) -> pd.Series:
    """Convert each distinct cell once."""
    return cells.map({cell: convert(cell) for cell in cells.unique()})


def is_filled(cells: pd.Series) -> pd.Series:
    return ~cells.isin([cell for cell in cells.unique() if cell.casefold() in MISSING])


def numbers(cells: pd.Series) -> pd.Series:
    return converted(cells, parse_number).astype(float)


def changes(cells: pd.DataFrame) -> pd.Series:
    """Whether each row differs from the one before it."""
    return (cells != cells.shift()).any(axis=1)


@dataclass(eq=False)
class Log:
    path: Path
    cells: pd.DataFrame  # the columns as written
    trials: pd.DataFrame  # the file, the row and each role
    asked: Mapping[str, Sequence[str]]  # the columns that the user named for each role
    needs_responses: bool
    taken: dict[str, list[str]] = field(default_factory=dict)  # the columns of each role
    skipped: dict[str, pd.DataFrame] = field(default_factory=dict)  # files and rows, by the reason
    notes: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        """The categories, in the order of their first trials."""
        return [label for label in self.trials["category"].unique() if label]

    def column(self, name: str) -> pd.Series:
        """One of the table's own, or else `file` or `row`."""
        return self.cells[name] if name in self.cells else self.trials[name].astype(str)

    def spare_columns(self) -> list[str]:
        used = {name for names in self.taken.values() for name in names}
        return [name for name in self.cells.columns if name not in used]

    def keep(self, index: pd.Index) -> None:
        self.cells, self.trials = self.cells.loc[index], self.trials.loc[index]

    def skip(self, rows: pd.Series, reason: str) -> None:
        if rows.any():
            self.skipped[reason] = self.trials.loc[rows, ["file", "row"]]
            self.keep(self.trials.index[~rows])

    def error(self, cause: str, *remedies: str, rows: pd.Series | None = None) -> StimulusError:
        """It names the first of the `rows`. Each remedy is an option and when to use it."""
        place = str(self.path)
        if rows is not None:
            first = self.trials[rows].iloc[0]
            file = self.path / first["file"] if self.path.is_dir() else self.path
            place = f"{file}, row {first['row']}"
        return StimulusError("\n  ".join([f"{place}: {cause}", *remedies]))

    def doubt(self, cause: str, *remedies: str, rows: pd.Series | None = None) -> None:
        """A fault in people's responses stops a fit. A run does not use them, and only says so."""
        if self.needs_responses:
            raise self.error(cause, *remedies, rows=rows)
        self.notes.append(" ".join([f"A fit would stop: {cause}", "; ".join(remedies)]).strip())

    def parsed(self, role: str, parse: Callable[[str], object]) -> pd.Series:
        """Convert the cells of a role, and name the row of one that is refused."""
        cells = self.trials[role]

        def parse_or_blame(cell: str) -> object:
            try:
                return parse(cell)
            except StimulusError as error:
                raise self.error(error.args[0], rows=cells == cell) from None

        return converted(cells, parse_or_blame)

    def holds(self, expression: str, flag: str) -> pd.Series:
        """The rows for which a pandas expression is true. Where it has no value, it is false."""
        known = dict.fromkeys([*self.cells.columns, "file", "row"])
        values = pd.DataFrame(index=self.cells.index)
        for name in (name for name in known if name in expression):
            is_text = re.search(re.escape(name) + _USED_AS_TEXT, expression)
            values[name] = self.column(name) if is_text else converted(self.column(name), _value)
        try:
            result = values.eval(expression, engine="python", local_dict={}, global_dict={})
            truth = pd.Series(result, values.index).fillna(False)
            if not truth.isin([True, False]).all():
                raise ValueError("it is not true or false for each row")
        except Exception as error:  # pandas raises errors of many types for a faulty expression
            names = listed(map(in_expression, self.cells.columns), str)
            raise self.error(
                f"{option(flag, expression)} cannot be used ({error}). Compare with == or !=, and "
                f"put text in quotation marks. Write the columns as {names}."
            ) from None
        return truth.astype(bool)


def _value(cell: str) -> object:
    """What an expression sees in a cell."""
    word = cell.casefold()
    if word in MISSING:
        return math.nan
    if word in ("true", "false"):
        return word == "true"
    number = parse_number(cell)
    return cell if number is None else number
