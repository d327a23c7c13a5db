"""A file or a data frame as the trial table of a fit."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.stimuli import Stimulus, StimulusError, TrialTable, read_trials
from perceptlab.stimuli.resizing import fit, fit_tones
from perceptlab.stimuli.tables.trial_tables import Pictures


def read_table(
    source: str | Path | pd.DataFrame, shape: tuple[int, int], options: FitOptions
) -> TrialTable:
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, shape, options)
    return _read(Path(source), shape, options, options.stimuli)


def _read(
    path: Path, shape: tuple[int, int], options: FitOptions, images: Pictures | None
) -> TrialTable:
    given: dict[str, Any] = options.of_table | {"needs_responses": options.needs_responses}
    return read_trials(path, shape, options.ink, images=images, **given)


def _read_frame(frame: pd.DataFrame, shape: tuple[int, int], options: FitOptions) -> TrialTable:
    """It goes through the reader of files, so that one set of rules holds for both."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    if levels or frame.index.inferred_type in ("string", "mixed", "categorical"):
        frame = frame.reset_index(levels or None)
    names: dict[Stimulus, str] = {}

    def as_text(cell: object) -> object:
        if not isinstance(cell, Stimulus | np.ndarray):
            return cell
        stimulus = cell if isinstance(cell, Stimulus) else Stimulus("picture", cell)
        return names.setdefault(stimulus, f"picture{len(names)}.png")

    text = frame.apply(lambda cells: cells.map(as_text) if cells.dtype == object else cells)
    pictures = {name: _on_retina(stimulus, shape) for stimulus, name in names.items()}
    with TemporaryDirectory() as folder:
        path = Path(folder) / "frame.csv"
        # Whole numbers with gaps are floats to pandas.
        text.to_csv(path, index=False, float_format="%.15g")
        try:
            return _read(path, shape, options, pictures or options.stimuli or Path.cwd())
        except StimulusError as error:
            where = "The data frame (whose header is row 1)"
            raise StimulusError(error.args[0].replace(str(path), where)) from None


def _on_retina(stimulus: Stimulus, shape: tuple[int, int]) -> Stimulus:
    if stimulus.shape == shape:
        return stimulus
    pixels = stimulus.pixels
    fitted = fit(pixels, shape) if pixels.dtype == bool else fit_tones(pixels, shape).clip(0, 1)
    return Stimulus(stimulus.name, fitted)
