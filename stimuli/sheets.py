"""Spreadsheet files as rows of text."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

from perceptlab.stimuli.stimulus import StimulusError

MAX_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 256
HEADER_WITHIN = 100  # rows from the top

Rows = list[list[str]]
IsHeader = Callable[[Sequence[str]], bool]

_SEPARATORS = ",;\t|"
_REMEDY = 'Save it as "CSV UTF-8" or as .xlsx.'
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".fods", ".numbers", ".gsheet")


def read_sheet(path: Path, is_header: IsHeader) -> Rows:
    """All rows, from row 1 on. `is_header` picks out the separator, or the workbook's sheet."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise StimulusError(f"{path}: {path.suffix} files cannot be read. {_REMEDY}")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StimulusError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(data) > MAX_BYTES:
        raise StimulusError(
            f"{path}: is larger than the {MAX_BYTES // 10**6} MB that a table may have. "
            "Remove what the experiment does not need."
        )
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise StimulusError(f"{path}: is an old or a password-protected Excel file. {_REMEDY}")
    if data.startswith(b"PK\x03\x04"):
        return _workbook_rows(path, data, is_header)
    return _text_rows(path, data, is_header)


def _text_rows(path: Path, data: bytes, is_header: IsHeader) -> Rows:
    import webencodings

    try:
        content, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise StimulusError(f"{path}: is not UTF-8 text. {_REMEDY}") from error
    for separator in _SEPARATORS:
        rows = list(csv.reader(io.StringIO(content, newline=""), delimiter=separator))
        if any(map(is_header, rows[:HEADER_WITHIN])):
            break
    return rows


def _workbook_rows(path: Path, data: bytes, is_header: IsHeader) -> Rows:
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(data), data_only=True).active
    return [["" if v is None else str(v) for v in row] for row in sheet.values]
