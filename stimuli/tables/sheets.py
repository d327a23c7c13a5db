"""Spreadsheet files as rows of text."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import webencodings

from perceptlab.stimuli.stimulus import StimulusError

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

MAX_BYTES = 250_000_000  # of a file, and of a workbook once it is unpacked
MAX_ROWS = 500_000
MAX_SHEET_ROWS = 2**20 + 2  # Excel may export all of its rows, though they are empty.
MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 128_000_000
HEADER_WITHIN = 100  # rows from the top
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".xlsx", ".xls", ".ods")

Rows = list[list[str]]
HeaderScore = Callable[[Sequence[str]], int]  # how much a row looks like the header; 0 is not

_SEPARATORS = "\t,;|"  # Tab wins a tie, so that commas in a table of one column stay text.
_END = "\0"  # A last line that an unclosed quotation mark swallows.
_REMEDY = 'Save it as "CSV UTF-8" or as .xlsx.'
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".fods", ".numbers", ".gsheet")


class NoTrialsError(StimulusError):
    """A file has no trials. In a folder, it is skipped."""


def read_sheet(path: Path, header_score: HeaderScore) -> Rows:
    """All rows, from row 1 on, under the separator or of the sheet that has the header."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise StimulusError(f"{path}: {path.suffix} files cannot be read. {_REMEDY}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large(path, f"{MAX_BYTES // 10**6} MB")
        data = path.read_bytes()
    except OSError as error:
        raise StimulusError(
            f"{path}: cannot be read ({error.strerror}). Check the path."
        ) from error
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise StimulusError(f"{path}: is an old or a password-protected Excel file. {_REMEDY}")
    if data.startswith(b"PK\x03\x04"):
        return _workbook_rows(path, data, header_score)
    if path.suffix.lower() == ".json":
        return _json_rows(path, data)
    return _text_rows(path, data, header_score)


def too_large(path: Path, limit: str) -> StimulusError:
    return StimulusError(
        f"{path}: is past the limit of {limit} for a table. Remove what the experiment does not "
        "need, and use the column 'repeats' for identical rows."
    )


def check_extent(path: Path, rows: int, columns: int) -> None:
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for count, (what, most) in zip((rows, columns, rows * columns), limits.items(), strict=True):
        if count > most:
            raise too_large(path, f"{most:,} {what}")


def _json_rows(path: Path, data: bytes) -> Rows:
    """A list of an object per row, as jsPsych saves it, bare or under the name "trials"."""
    try:
        content = json.loads(data) if data.strip() else []
    except (ValueError, RecursionError) as error:
        raise StimulusError(f"{path}: is not JSON ({error}). Save it again.") from None
    entries = content.get("trials") if isinstance(content, dict) else content
    if not isinstance(entries, list) or {type(entry) for entry in entries} != {dict}:
        raise NoTrialsError(f"{path}: has no trials. It should be a list with an object for each.")
    names = list(dict.fromkeys(chain.from_iterable(entries)))
    check_extent(path, len(entries), len(names))
    values = ([entry.get(name, "") for name in names] for entry in entries)
    as_text = json.JSONEncoder(ensure_ascii=False).encode
    return [names, *([v if isinstance(v, str) else as_text(v) for v in row] for row in values)]


def _text_rows(path: Path, data: bytes, header_score: HeaderScore) -> Rows:
    try:
        content, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise StimulusError(f"{path}, line {line}: is not UTF-8 text. {_REMEDY}") from error
    if _END in content:
        raise StimulusError(f"{path}: has zero bytes, so it is not UTF-8 text. {_REMEDY}")

    separators = _SEPARATORS
    # Excel obeys this line and does not show it, so it is not a row.
    declared = re.match(r'"?sep=([^"\r\n])[^\r\n]*(\r\n|\r|\n)', content, re.IGNORECASE)
    if declared:
        separators, content = declared[1], content[declared.end() :]

    def rows_under(separator: str, count: int, length: int | None = None) -> Rows:
        lines = chain(io.StringIO(f"{content[:length]}\n", newline=""), [_END])
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        rows: Rows = []
        try:
            rows.extend(islice(reader, count))
        except csv.Error:  # A cell has outgrown the csv module's limit.
            rows.append(["", _END])
        return rows

    def merit(separator: str) -> tuple[int, int]:
        rows = rows_under(separator, HEADER_WITHIN, 1_000_000)
        return max((header_score(row), len(row)) for row in rows)

    rows = rows_under(max(separators, key=merit), MAX_SHEET_ROWS)
    if rows[-1] != [_END] and len(rows) < MAX_SHEET_ROWS:
        raise StimulusError(
            f"{path}, row {len(rows)}: a quotation mark is not closed, or a cell is far too "
            'long. Close it, or write it as "" inside a quoted cell.'
        )
    if rows.pop() != [_END]:
        raise too_large(path, f"{MAX_ROWS:,} rows")
    while rows and not any(map(str.strip, rows[-1])):
        rows.pop()
    return rows


def _workbook_rows(path: Path, data: bytes, header_score: HeaderScore) -> Rows:
    workbook = _load_workbook(path, data, formulas=False)
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    tables = [s for s in sheets if any(map(header_score, _sheet_rows(path, s, HEADER_WITHIN)))]
    if len(tables) > 1:
        names = ", ".join(repr(sheet.title) for sheet in tables)
        raise StimulusError(
            f"{path}: the sheets {names} each hold a table. Hide or delete all but one."
        )
    if not sheets:
        return []
    sheet = (tables or sheets)[0]

    # A formula that a script wrote has no stored result, and would pass for an empty cell.
    empty = [cell for cell in _cells(sheet) if cell.value is None and cell.data_type == "n"]
    if empty:
        written = _load_workbook(path, data, formulas=True)[sheet.title]
        for cell in empty:
            if written[cell.coordinate].data_type == "f":
                raise StimulusError(
                    f"{path}, row {cell.row}: the formula in {cell.coordinate} has no stored "
                    "result. Open the file in a spreadsheet program and save it."
                )
    return _sheet_rows(path, sheet, MAX_SHEET_ROWS)


def _load_workbook(path: Path, data: bytes, formulas: bool) -> "Workbook":
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                return openpyxl.load_workbook(io.BytesIO(data), data_only=not formulas)
    except Exception as error:  # openpyxl raises errors of many types for a damaged file.
        raise StimulusError(f"{path}: is damaged or not an .xlsx workbook. {_REMEDY}") from error
    raise too_large(path, f"{MAX_BYTES // 10**6} MB unpacked")


def _cells(sheet: "Worksheet") -> list["Cell"]:
    # The public iterators create every cell up to the last formatted one, often millions.
    return list(sheet._cells.values())


def _sheet_rows(path: Path, sheet: "Worksheet", count: int) -> Rows:
    """The first `count` rows as text, all equally wide."""
    texts = {(c.row, c.column): _shown(c) for c in _cells(sheet) if c.value is not None}
    for merged in sheet.merged_cells.ranges:  # A label that spans rows holds for each of them.
        label = texts.get((merged.min_row, merged.min_col))
        if label:
            for row in range(merged.min_row, min(merged.max_row, count) + 1):
                texts[row, merged.min_col] = label
    height = min(max((row for row, _ in texts), default=0), count)
    width = max((column for _, column in texts), default=0)
    check_extent(path, height - HEADER_WITHIN, width)
    return [[texts.get((r, c), "") for c in range(1, width + 1)] for r in range(1, height + 1)]


def _shown(cell: "Cell") -> str:
    """A cell's value as text, close to what the spreadsheet shows."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        padded = set(cell.number_format) == {"0"} and digits.isdigit()  # 7 shown as 007
        return digits.zfill(len(cell.number_format)) if padded else digits
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
