"""Trial tables: a row per trial, in CSV, TSV or xlsx."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from perceptlab.stimuli.folders import locate_image
from perceptlab.stimuli.images import check_ink, read_image
from perceptlab.stimuli.sheets import HEADER_WITHIN, Rows, read_sheet
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, blank
from perceptlab.stimuli.table_cells import (
    COLUMNS,
    MAX_TRIALS,
    check_known_cell,
    check_other_cell,
    check_spelling,
    column_key,
    column_names,
    header_score,
    parse_learn,
    parse_repeats,
    resembled_column,
    tidy,
)

BLANK_CELL = "(blank)"


@dataclass(frozen=True)
class TableRow:
    """One row of a trial table. `row` is its number as a spreadsheet shows it."""

    row: int
    stimulus: Stimulus
    category: str | None
    phase: str | None
    learn: bool
    repeats: int
    extra: dict[str, str]


def read_trial_table(path: FilePath, size: Size, ink: str | None = None) -> tuple[TableRow, ...]:
    """Read a table and its images. Rows that show one file share one stimulus."""
    path = Path(path)
    nothing = blank(size)
    check_ink(ink)
    records = _records(path, read_sheet(path, header_score))
    # All cells are checked before the first image is read, which is the slow part.
    trials = _trials(path, records, nothing)

    locate = cache(lambda cell: locate_image(path.parent, cell))
    files: dict[int, Path] = {}
    images: dict[Path, Stimulus] = {}
    for row, cells in records.items():
        if column_key(cells["stimulus"]) != BLANK_CELL:
            with _at_row(path, row):
                file = files[row] = locate(cells["stimulus"])
                if file not in images:
                    images[file] = read_image(file, size, ink)
    taken = [nothing.name] if len(files) < len(records) else []
    for file, name in _distinct_names(list(images), path.parent.resolve(), taken).items():
        images[file] = images[file].named(name)
    return tuple(replace(t, stimulus=images[files[t.row]]) if t.row in files else t for t in trials)


@contextmanager
def _at_row(path: Path, row: int) -> Iterator[None]:
    try:
        yield
    except StimulusError as error:
        raise StimulusError(f"{path}, row {row}: {error}") from error


def _header_row(path: Path, rows: Rows) -> int:
    scores = [header_score(cells) for cells in rows[:HEADER_WITHIN]]
    if any(scores):
        return _first_header(rows, scores) + 1
    for row, cells in enumerate(rows[:HEADER_WITHIN], 1):
        for cell in cells:
            if resembled_column(cell) == "stimulus":
                raise StimulusError(
                    f"{path}, row {row}: no column is named 'stimulus'. Rename {tidy(cell)!r}."
                )
    raise StimulusError(
        f"{path}: has no column named 'stimulus' in its first {HEADER_WITHIN} rows. Put that name "
        "above the image paths, and separate columns with commas, semicolons or tabs."
    )


def _first_header(rows: Rows, scores: list[int]) -> int:
    """The index of the first row that names `stimulus`, unless it is a title over a fuller one."""
    first, best = next(i for i, score in enumerate(scores) if score), scores.index(max(scores))
    column = [column_key(cell) for cell in rows[first]].index("stimulus")
    has_trials = any(cells[column:] and tidy(cells[column]) for cells in rows[first + 1 : best])
    return first if has_trials else best


def _records(path: Path, rows: Rows) -> dict[int, dict[str, str]]:
    """The rows below the header by number, each as cells by column name."""
    header_row = _header_row(path, rows)
    with _at_row(path, header_row):
        names = column_names(rows[header_row - 1])
    keys = [column_key(name) for name in names]
    body: dict[int, list[str]] = {}
    for row, raw in enumerate(rows[header_row:], header_row + 1):
        cells = [tidy(cell) for cell in raw] + [""] * (len(names) - len(raw))
        if any(cells[len(names) :]):
            raise StimulusError(
                f"{path}, row {row}: has more cells than the header in row {header_row}. Name "
                "every column, and put quotation marks round a cell that holds the separator."
            )
        with _at_row(path, row):
            for name, cell in zip(names, raw, strict=False):
                if name in COLUMNS:
                    check_known_cell(name, cell)
                else:
                    check_other_cell(cell)
        # Tables pasted one below the other repeat their header.
        repeats_header = all(column_key(c) == key for c, key in zip(cells, keys, strict=False))
        if any(cells) and not repeats_header:
            body[row] = cells
    if not body:
        raise StimulusError(f"{path}: has no trials below its header. Add a row for each trial.")

    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name or any(cells[index] for cells in body.values()):
            name = name or f"column {index + 1}"
            while name in columns:
                name += "'"
            columns[name] = index
    return {row: {name: cells[i] for name, i in columns.items()} for row, cells in body.items()}


def _trials(path: Path, records: dict[int, dict[str, str]], stimulus: Stimulus) -> list[TableRow]:
    """The rows with their cells parsed, and a stand-in for the stimulus."""
    trials = []
    first_row_saying: dict[bool | None, int] = {}
    spellings: dict[str, dict[str, str]] = {"category": {}, "phase": {}}
    total = 0
    for row, cells in records.items():
        with _at_row(path, row):
            for column, seen in spellings.items():
                check_spelling(column, cells.get(column, ""), seen)
            if not cells["stimulus"]:
                raise StimulusError(
                    f"stimulus is empty. Give an image's path or {BLANK_CELL}, or delete the row."
                )
            learn = parse_learn(cells.get("learn", ""))
            repeats = parse_repeats(cells.get("repeats", ""))
            total += repeats
            if total > MAX_TRIALS:
                raise StimulusError(f"the table passes {MAX_TRIALS:,} trials. Lower the repeats.")
        first_row_saying.setdefault(learn, row)
        trials.append(
            TableRow(
                row=row,
                stimulus=stimulus,
                category=cells.get("category") or None,
                phase=cells.get("phase") or None,
                learn=learn is not False,
                repeats=repeats,
                extra={name: cell for name, cell in cells.items() if name not in COLUMNS},
            )
        )
    if set(first_row_saying) == {True, None}:
        raise StimulusError(
            f"{path}, row {first_row_saying[None]}: learn is empty while other rows only say yes, "
            "so it could mean no or the default, yes. Write yes or no in every row."
        )
    return trials


def _distinct_names(files: Sequence[Path], folder: Path, taken: list[str]) -> dict[Path, str]:
    """Stems, or where those clash, paths from the table's folder without or with the extension."""
    names = {file: unicodedata.normalize("NFC", file.stem) for file in files}
    for keep_extension in (False, True):
        counts = Counter([*names.values(), *taken])
        for file in [file for file, name in names.items() if counts[name] > 1]:
            relative = Path(os.path.relpath(file, folder))
            names[file] = (relative if keep_extension else relative.with_suffix("")).as_posix()
    return names
