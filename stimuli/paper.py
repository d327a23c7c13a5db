"""The paper under a drawing: its colour, lighting and grain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perceptlab.stimuli.stimulus import Pixels

Values = NDArray[np.float64]

_SAMPLE_SIDE = 96
_MAX_MISFIT = 12  # grey levels; a worse fit has followed the drawing, not the light


@dataclass(frozen=True)
class Paper:
    colour: Image.Image  # a small picture of the bare sheet
    evening: Image.Image  # what to multiply contrasts by, as if all lay in the deepest shade
    noise: float  # standard deviation in grey levels


def estimate_paper(image: Image.Image) -> Paper:
    """Take the paper from the border of an L or RGB image, and follow smooth light inwards."""
    size = (min(image.width, _SAMPLE_SIDE), min(image.height, _SAMPLE_SIDE))
    sample = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.NEAREST), float))
    border = on_border(sample.shape)
    edge = sample[border]
    typical = edge[np.argsort(edge.sum(axis=1), kind="stable")[len(edge) // 2]]
    sheet = np.broadcast_to(typical, sample.shape)
    noise = _spread((sample - sheet)[border])
    if noise > 0 and min(size) >= 12:
        lit = _smooth_fit(sample, border, degree=2)
        misfit = _spread((sample - lit)[border])
        if misfit <= min(noise + 0.5, _MAX_MISFIT):
            sheet, noise = lit, misfit
            for _ in range(4 if min(size) >= 48 else 0):
                bare = np.abs(sample - sheet).max(axis=2) <= 3 + 4 * noise
                sheet = _smooth_fit(sample, bare, degree=4)
            noise = _spread((sample - sheet)[border])

    sheet = sheet.clip(0, 255)
    light = sheet.mean(axis=2) + 32  # The offset keeps black paper from dividing by zero.
    colour = sheet.round().astype(np.uint8)
    return Paper(
        colour=Image.fromarray(colour if image.mode == "RGB" else colour[..., 0]),
        evening=Image.fromarray((255 * light.min() / light).round().astype(np.uint8)),
        noise=noise,
    )


def on_border(shape: tuple[int, ...]) -> Pixels:
    """The outer twentieth of each side, which a scanner's thin dark edge does not fill."""
    rows, cols = shape[:2]
    down, right = max(1, rows // 20), max(1, cols // 20)
    border = np.ones((rows, cols), bool)
    border[down:-down, right:-right] = False
    return border


def _spread(residuals: Values) -> float:
    """The standard deviation of the paper's pixels, even if half of the residuals are ink."""
    return float(np.quantile(np.abs(residuals), 0.4, axis=0, method="lower").max() / 0.524)


def _smooth_fit(sample: Values, where: Pixels, degree: int) -> Values:
    """A polynomial surface of least absolute deviation, which strokes hardly pull."""
    rows, cols, _ = sample.shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, cols), indexing="ij")
    terms = np.dstack([y**i * x**j for i in range(degree + 1) for j in range(degree + 1 - i)])
    design, values = terms[where], sample[where]
    weights = np.ones((len(values), 1))
    for _ in range(12):
        weighted = (design * weights).T
        coefficients = np.linalg.lstsq(weighted @ design, weighted @ values)[0]
        weights = 1 / np.abs(values - design @ coefficients).max(axis=1, keepdims=True).clip(0.5)
    return np.asarray(terms @ coefficients, np.float64)
