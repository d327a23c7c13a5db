"""One file of a trial table, as named columns of tidy text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from perceptlab.stimuli.folders import names_an_image
from perceptlab.stimuli.sheets import HEADER_WITHIN, Rows, read_sheet
from perceptlab.stimuli.stimulus import StimulusError
from perceptlab.stimuli.table_cells import (
    COLUMNS,
    check_known_cell,
    check_other_cell,
    column_key,
    column_names,
    header_score,
    image_in,
    is_markup,
    tidy,
)
from perceptlab.stimuli.table_roles import assign_roles


class TableFile(NamedTuple):
    rows: list[int]  # their numbers, as a spreadsheet shows them
    columns: dict[str, Sequence[str]]
    roles: dict[str, str]
    notes: list[str]


@contextmanager
def at_row(path: Path, row: int) -> Iterator[None]:
    try:
        yield
    except StimulusError as error:
        raise StimulusError(f"{path}, row {row}: {error}") from error


def read_columns(path: Path, asked: Mapping[str, str]) -> TableFile:
    image_column = column_key(asked.get("stimulus", "stimulus"))
    rows = read_sheet(path, partial(header_score, image_column))
    header_row = _header(path, rows, image_column) + 1
    with at_row(path, header_row):
        names = column_names(rows[header_row - 1])
    keys, tidied = [column_key(name) for name in names], cache(tidy)
    body: dict[int, list[str]] = {}
    for row, raw in enumerate(rows[header_row:], header_row + 1):
        cells = [*map(tidied, raw)] + [""] * (len(names) - len(raw))
        if not any(cells):
            continue
        with at_row(path, row):
            if any(cells[len(names) :]):
                raise StimulusError(
                    f"has more cells than the header in row {header_row}. Name every column, and "
                    "put quotation marks round a cell that holds the separator."
                )
            for name, cell in zip(names, raw, strict=False):
                if ("\n" in cell or "\r" in cell or "#" in cell) and not is_markup(cell):
                    check_known_cell(name, cell) if name in COLUMNS else check_other_cell(cell)
        # Tables pasted one below the other repeat their header.
        if not all(column_key(c) == key for c, key in zip(cells, keys, strict=False)):
            body[row] = cells
    if not body:
        raise StimulusError(f"{path}: has no trials below its header. Add a row for each trial.")
    columns: dict[str, Sequence[str]] = {}
    by_column = zip(*body.values(), strict=False)
    for index, (name, own) in enumerate(zip(names, by_column, strict=False)):
        if name or any(own):
            name = name or f"column {index + 1}"
            while name in columns:
                name += "'"
            columns[name] = own
    with at_row(path, header_row):
        return TableFile(list(body), columns, *assign_roles(columns, asked))


def _header(path: Path, rows: Rows, image_column: str) -> int:
    """The first row that names the image column, unless it is a title over a fuller one.

    Where none does, it is the fullest row above the first image file.
    """
    top = rows[:HEADER_WITHIN]
    scores = [header_score(image_column, cells) for cells in top]
    if any(scores):
        first, best = next(i for i, score in enumerate(scores) if score), scores.index(max(scores))
        column = [column_key(cell) for cell in rows[first]].index(image_column)
        has_trials = any(cells[column:] and tidy(cells[column]) for cells in rows[first + 1 : best])
        return first if has_trials else best
    showing = (
        i for i, row in enumerate(top) if any(names_an_image(image_in(tidy(c))) for c in row)
    )
    filled = [sum(map(bool, cells)) for cells in top[: next(showing, len(top))]]
    if not any(filled):
        raise StimulusError(
            f"{path}: has no column named {image_column!r} in its first {HEADER_WITHIN} rows. Put "
            "that name above the image paths, and separate columns with commas, semicolons or tabs."
        )
    return filled.index(max(filled))
