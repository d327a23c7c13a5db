"""A data frame as a trial table."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.stimuli import Stimulus, StimulusError, TrialTable, read_trials
from perceptlab.stimuli.resizing import fit, fit_tones
from perceptlab.stimuli.table_cells import BLANK_CELL, column_key


def read_frame(frame: pd.DataFrame, shape: tuple[int, int], options: FitOptions) -> TrialTable:
    """It goes through the reader of files, so that one set of rules holds for both."""
    holding = [n for n, cells in frame.items() if any(map(_is_picture, cells.head(100)))]
    wanted = column_key(options.columns.get("stimulus", "stimulus"))
    names = [n for n in frame if column_key(str(n)) == wanted] or holding
    shown, columns, text = None, dict(options.columns), frame
    if names and names[0] in holding:
        shown = [*frame[names[0]]]
        text, columns["stimulus"] = frame.copy(), str(names[0])
        text[names[0]] = BLANK_CELL
    text = text.drop(columns=[name for name in holding if name not in names[:1]])
    with TemporaryDirectory() as folder:
        # Whole numbers with gaps are floats to pandas.
        text.to_csv(path := Path(folder) / "frame.csv", index=False, float_format="%.15g")
        try:
            table = read_trials(path, shape, options.ink, columns, options.stimuli or Path.cwd())
        except StimulusError as error:
            where = "The data frame (whose header is row 1)"
            raise StimulusError(str(error).replace(str(path), where)) from None
    if shown is None:
        return table
    fitted = cache(lambda stimulus: _on_retina(stimulus, shape))
    rows = (replace(r, stimulus=fitted(_stimulus(shown[r.row - 2], r.row))) for r in table.rows)
    return table._replace(rows=tuple(rows))


def _is_picture(cell: Any) -> bool:
    return isinstance(cell, Stimulus | np.ndarray)


def _stimulus(cell: Any, row: int) -> Stimulus:
    if not _is_picture(cell):
        raise StimulusError(f"Row {row} of the data frame has no Stimulus, but {cell!r}.")
    return cell if isinstance(cell, Stimulus) else Stimulus("picture", cell)


def _on_retina(stimulus: Stimulus, shape: tuple[int, int]) -> Stimulus:
    if stimulus.shape == shape:
        return stimulus
    pixels = stimulus.pixels
    fitted = fit(pixels, shape) if pixels.dtype == bool else fit_tones(pixels, shape).clip(0, 1)
    return Stimulus(stimulus.name, fitted)
