"""The files of a trial table, as named columns of tidy text."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from perceptlab.stimuli.folders import names_an_image, natural_order
from perceptlab.stimuli.stimulus import StimulusError
from perceptlab.stimuli.tables.cells import (
    COLUMNS,
    check_known_cell,
    check_other_cell,
    column_key,
    header_score,
    image_in,
    is_markup,
    parse_number,
    tidy,
)
from perceptlab.stimuli.tables.log import Log
from perceptlab.stimuli.tables.sheets import (
    HEADER_WITHIN,
    TABLE_SUFFIXES,
    NoTrialsError,
    Rows,
    check_extent,
    read_sheet,
)


def read_files(
    path: Path, asked: Mapping[str, Sequence[str]], needs_responses: bool
) -> tuple[Log, list[str]]:
    """All files as one table, and their names. A column that a file lacks is empty there."""
    image_column = column_key(asked.get("stimulus", ["stimulus"])[0])
    files, tables = _files(path), {}
    rows, columns = 0, set[str]()
    for file in files:
        try:
            table = tables[file.name] = _read_file(file, image_column)
        except NoTrialsError:
            if file == path:
                raise
            continue
        rows, columns = rows + len(table), columns.union(table.columns)
        check_extent(file, rows, len(columns))
    if not tables:
        raise StimulusError(f"{path}: the folder has no tables. Put a CSV file per person in it.")
    joined = pd.concat(tables, names=["file", "row"])
    cells = joined.reset_index(drop=True).fillna("")
    log = Log(path, cells, joined.index.to_frame(index=False), asked, needs_responses)
    return log, [file.name for file in files]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        p for p in path.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~"
    ]
    return sorted(found, key=lambda table: natural_order(table.name))


def _read_file(path: Path, image_column: str) -> pd.DataFrame:
    """Its index has the numbers of the rows, as a spreadsheet shows them."""
    rows = read_sheet(path, partial(header_score, image_column))
    is_json = path.suffix.lower() == ".json"
    header_row = 1 if is_json else _header(path, rows, image_column) + 1
    names, tidied = [tidy(cell) for cell in rows[header_row - 1]], cache(tidy)
    keys = [column_key(name) for name in names]
    check_extent(path, len(rows) - header_row, len(names))
    body: dict[int, list[str]] = {}
    for row, raw in enumerate(rows[header_row:], header_row + 1):
        cells = [*map(tidied, raw)] + [""] * (len(names) - len(raw))
        if not any(cells):
            continue
        try:
            if any(cells[len(names) :]):
                raise StimulusError(
                    f"has more cells than the header in row {header_row}. Name every column, and "
                    "put quotation marks round a cell that holds the separator."
                )
            for key, cell in zip(keys, () if is_json else raw, strict=False):
                if ("\n" in cell or "\r" in cell or "#" in cell) and not is_markup(cell):
                    check_known_cell(key, cell) if key in COLUMNS else check_other_cell(cell)
        except StimulusError as error:
            raise StimulusError(f"{path}, row {row}: {error}") from None
        # Tables pasted one below the other repeat their header.
        if not all(column_key(c) == key for c, key in zip(cells, keys, strict=False)):
            body[row] = cells
    if not body:
        raise NoTrialsError(f"{path}: has no trials below its header. Add a row for each trial.")
    columns: dict[str, Sequence[str]] = {}
    by_column = zip(*body.values(), strict=False)
    for index, (name, own) in enumerate(zip(names, by_column, strict=False)):
        if name or any(own):
            name = name or f"column {index + 1}"
            while name in columns:
                name += "'"
            columns[name] = own
    return pd.DataFrame(columns, list(body), dtype=object)


def _header(path: Path, rows: Rows, image_column: str) -> int:
    """The first row that names the image column, unless it is a title over a fuller one.

    Where none does, it is the widest row without numbers above the first image file.
    """
    top = rows[:HEADER_WITHIN]
    scores = [header_score(image_column, cells) for cells in top]
    if any(scores):
        first, best = next(i for i, score in enumerate(scores) if score), scores.index(max(scores))
        column = [column_key(cell) for cell in rows[first]].index(image_column)
        has_trials = any(cells[column:] and tidy(cells[column]) for cells in rows[first + 1 : best])
        return first if has_trials else best
    merits = {}
    for place, cells in enumerate(top):
        filled = {at: cell for at, cell in enumerate(cells) if cell.strip("\0 ")}
        if any(names_an_image(image_in(tidy(cell))) for cell in filled.values()):
            break
        if filled:
            has_numbers = any(parse_number(cell) is not None for cell in filled.values())
            merits[place] = len(filled) > 1 and not has_numbers, max(filled)
    if not merits:
        raise (StimulusError if any(map(any, rows)) else NoTrialsError)(
            f"{path}: has no column named {image_column!r} in its first {HEADER_WITHIN} rows. Put "
            "that name above the image paths, and separate columns with commas, semicolons or tabs."
        )
    return max(merits, key=merits.__getitem__)
