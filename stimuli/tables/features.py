"""Columns that describe a stimulus, and pictures of them for a table that has none."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from perceptlab.stimuli.stimulus import Stimulus, StimulusError
from perceptlab.stimuli.tables.cells import listed
from perceptlab.stimuli.tables.log import Log, converted, is_filled, numbers
from perceptlab.stimuli.tables.remedies import in_expression, option, quoted

LEAST_TILE = 3  # pixels a side
MOST_WORDS = 200


def check_features(log: Log, names: Sequence[str]) -> None:
    """Every trial needs a value. Afterwards, numbers have decimal points."""
    for name in names:
        cells = log.column(name)
        values, filled = numbers(cells), is_filled(cells)
        is_numeric = values[filled].notna().mean() > 0.5
        # Among words, "none" is a word like any other.
        faulty = values.isna() if is_numeric else ~filled & (cells.str.casefold() != "none")
        if faulty.any():
            others = f"{in_expression(name)} not in {quoted([*cells[faulty].unique()][:10])}"
            raise log.error(
                f"the feature {name!r} has no value, but {cells[faulty].iloc[0]!r}. Add:",
                f"{option('where', others)} to leave out such trials",
                rows=faulty,
            )
        if is_numeric:
            log.cells[name] = converted(cells, lambda cell: cell.strip("[]").replace(",", "."))


def name_by_features(cells: pd.DataFrame) -> pd.Series:
    named = [f"{name}=" + column for name, column in cells.items()]
    return reduce(lambda words, more: words + " " + more, named)


def coded_features(cells: pd.DataFrame) -> dict[str, np.ndarray]:
    """As (trial, value). Numbers are standardised, and two words are as far apart as -1 and 1."""
    coded = {}
    for name, column in cells.items():
        values, (codes, words) = numbers(column).to_numpy(), column.factorize(sort=True)
        if not np.isnan(values).any():
            coded[str(name)] = (values - values.mean())[:, None] / (values.std() or 1) / 2**0.5
        elif len(words) <= MOST_WORDS:
            coded[str(name)] = np.eye(len(words))[codes]
        else:
            raise StimulusError(f"The feature {name!r} is text of {len(words):,} kinds.")
    return coded


def drawing_note(cells: pd.DataFrame) -> str:
    """It gives the scale, which any one row can stretch for everyone."""
    values = cells.apply(numbers).dropna(axis=1)
    spans = [f"{name} from {own.min():g} to {own.max():g}" for name, own in values.items()]
    scale = f" All people share one scale: {listed(spans, str)}." * bool(spans)
    return f"The table has no pictures, so the circuit sees each feature as a bar or a mark.{scale}"


def draw_features(cells: pd.DataFrame, shape: tuple[int, int]) -> dict[str, Stimulus]:
    """Each feature gets a tile: a number is a bar that grows with it, and a word is a place."""
    cells = cells.drop_duplicates()
    across = math.ceil(math.sqrt(cells.shape[1]))
    height, width = shape[0] // across, shape[1] // across
    pixels = np.zeros((len(cells), *shape), np.float32)
    for place, (name, column) in enumerate(cells.items()):
        values, (codes, words) = numbers(column).to_numpy(), column.factorize(sort=True)
        is_numeric = not np.isnan(values).any()
        if min(height, width) < LEAST_TILE or not (is_numeric or len(words) <= height * width):
            raise StimulusError(f"The retina has no room for {name!r}. Give it a greater size.")
        top, left = place // across * height, place % across * width
        tile = pixels[:, top : top + height, left : left + width]
        if is_numeric:
            lengths = 1 + (width - 2) * (values - values.min()) / (np.ptp(values) or 1)
            tile[:, 1:-1] = (lengths[:, None, None] - np.arange(width)).clip(0, 1)
        else:
            owners = np.arange(height * width).reshape(height, width) * len(words) // tile[0].size
            tile[:] = owners == codes[:, None, None]
    names = name_by_features(cells)
    return {name: Stimulus(name, picture) for name, picture in zip(names, pixels, strict=True)}
