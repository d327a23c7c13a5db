"""Fitting a picture on a retina without stretching it or losing thin strokes."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perceptlab.stimuli.paper import on_border
from perceptlab.stimuli.stimulus import Pixels

_MAX_DETAIL = 7  # samples along a retina pixel; odd, so that one of them is its middle


def _place(own: tuple[int, ...], shape: tuple[int, int]) -> tuple[int, int, tuple[slice, slice]]:
    """Scale both sides alike until the picture just fits, and centre it."""
    height, width = own[:2]
    scale = min(shape[0] / height, shape[1] / width)
    if math.floor(scale) >= 0.9 * scale:
        scale = math.floor(scale)  # A narrow margin is better than strokes of uneven width.
    rows, cols = max(1, round(height * scale)), max(1, round(width * scale))
    top, left = (shape[0] - rows) // 2, (shape[1] - cols) // 2
    return rows, cols, (slice(top, top + rows), slice(left, left + cols))


def fit(drawn: Pixels, shape: tuple[int, int]) -> Pixels:
    rows, cols, place = _place(drawn.shape, shape)
    is_enlarged = shape[0] >= drawn.shape[0] and shape[1] >= drawn.shape[1]
    pixels = np.zeros(shape, bool)
    pixels[place] = _enlarge(drawn, rows, cols) if is_enlarged else _shrink(drawn, rows, cols)
    return pixels


def fit_tones(tones: NDArray[np.float32], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Each pixel is the mean of what it covers. Margins get the tone of the border."""
    if tones.ndim == 3:
        return np.dstack([fit_tones(tones[..., channel], shape) for channel in range(3)])
    rows, cols, place = _place(tones.shape, shape)
    pixels = np.full(shape, np.median(tones[on_border(tones.shape)]), np.float32)
    pixels[place] = np.asarray(Image.fromarray(tones).resize((cols, rows), Image.Resampling.BOX))
    return pixels


def _enlarge(drawn: Pixels, rows: int, cols: int) -> Pixels:
    height, width = drawn.shape
    down = (2 * np.arange(rows) + 1) * height // (2 * rows)
    right = (2 * np.arange(cols) + 1) * width // (2 * cols)
    return np.asarray(drawn[np.ix_(down, right)])


def _shrink(drawn: Pixels, rows: int, cols: int) -> Pixels:
    """Ink the pixels that are mostly ink, then restore what that drops, as font renderers do."""
    from scipy import ndimage

    cover = Image.fromarray(drawn).convert("L").resize((cols, rows), Image.Resampling.BOX)
    solid = np.asarray(cover) > 128

    height, width = drawn.shape
    detail = min(_MAX_DETAIL, math.ceil(max(height / rows, width / cols)) | 1)
    fine = _any_ink(_any_ink(drawn, rows * detail).T, cols * detail).T
    labels, _ = ndimage.label(fine, np.ones((3, 3)))
    marks = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        points = np.argwhere(labels[box] == label) + np.array([box[0].start, box[1].start])
        if np.ptp(points, axis=0).max() + 1 < detail / 3:  # dust
            fine[tuple(points.T)] = False
        else:
            marks.append(points // detail)

    upright, along_rows = _crossings(fine, solid, detail)
    level, along_cols = _crossings(fine.T, solid.T, detail)
    corners = along_rows & along_cols.T
    pixels = solid | upright | level.T | corners
    for cells in marks:
        if not pixels[tuple(cells.T)].any():  # a dot or dash between the pixels' middles
            touched, counts = np.unique(cells, axis=0, return_counts=True)
            pixels[tuple(touched[counts.argmax()])] = True
    return pixels


def _any_ink(drawn: Pixels, rows: int) -> Pixels:
    """Resample to this many rows, each of which has ink if any row that it covers has."""
    return np.logical_or.reduceat(drawn, np.arange(rows) * len(drawn) // rows, axis=0)


def _crossings(fine: Pixels, solid: Pixels, detail: int) -> tuple[Pixels, Pixels]:
    """Scan along the rows of `fine` for strokes that ink no solid pixel.

    Gives one pixel for each stroke that crosses most of a retina row, and the pixels whose
    middle lies on a stroke that runs along the row.
    """
    steps = np.diff(np.pad(fine, ((0, 0), (1, 1))).astype(np.int8))
    lines, starts = np.nonzero(steps == 1)
    _, stops = np.nonzero(steps == -1)
    rows = lines // detail
    solid_before = np.pad(solid.cumsum(axis=1), ((0, 0), (1, 0)))
    dropped = solid_before[rows, (stops - 1) // detail + 1] == solid_before[rows, starts // detail]
    long = stops - starts > 1.5 * detail

    votes = np.zeros(solid.shape, int)
    np.add.at(votes, (rows, (starts + stops) // (2 * detail)), dropped & ~long)
    along = np.zeros_like(fine)
    for line, start, stop in zip(lines[long], starts[long], stops[long], strict=True):
        along[line, start:stop] = True
    return votes > detail // 2, along[detail // 2 :: detail, detail // 2 :: detail]
