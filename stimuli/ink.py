"""Telling ink from paper in a decoded image.

The paper is what lies along the border. Ink is what differs from it, in any colour channel.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter

from perceptlab.stimuli.paper import estimate_paper, on_border
from perceptlab.stimuli.stimulus import Pixels, StimulusError

INK_CONTRAST = 0.4  # of the strongest ink; below a half, so that a blurred hairline counts
_NEAR_WHITE = 200
_BLUR_FROM_SIDE = 100
_AMBIGUOUS = (
    "either the dark or the light parts could be the ink. Say which with --ink dark or "
    '--ink light (in Python, ink="dark" or ink="light").'
)


def find_ink(image: Image.Image, ink: str | None) -> Pixels:
    """Where the ink is, at the image's own size. `ink` is "dark", "light" or None."""
    image = _eight_bit(image)
    if image.mode == "RGBA":
        image, ink = _without_transparency(image, ink)
    paper = estimate_paper(image)
    if paper.noise > 1.5 and min(image.size) >= _BLUR_FROM_SIDE:
        image = image.filter(ImageFilter.BoxBlur(1))
        paper = estimate_paper(image)

    # Any difference counts in a two-colour image, such as a mask of zeros and ones.
    floor = 0 if image.getcolors(2) else 3 + 5 * paper.noise
    sheet = paper.colour.resize(image.size, Image.Resampling.BILINEAR)
    darker = _strongest_channel(ImageChops.subtract(sheet, image))
    lighter = _strongest_channel(ImageChops.subtract(image, sheet))
    contrast = ImageChops.lighter(darker, lighter)
    visible = np.asarray(contrast) > floor
    if np.asarray(darker).max() >= np.asarray(lighter).max():
        # Dark ink in the shade has less contrast, so weaken the well-lit ink to match.
        contrast = ImageChops.multiply(contrast, paper.evening.resize(image.size))
    levels = np.asarray(contrast)
    marks = visible & (levels > INK_CONTRAST * _ink_level(levels[visible], min(image.size)))
    if not marks.any():
        return marks

    dark_marks = marks & (np.asarray(darker) >= np.asarray(lighter))
    light_marks = marks & ~dark_marks
    if ink is None:
        if not _paper_is_clear(~marks, dark_ink=bool(dark_marks.sum() >= light_marks.sum())):
            raise StimulusError(_AMBIGUOUS)
        return marks
    asked, other = (dark_marks, light_marks) if ink == "dark" else (light_marks, dark_marks)
    # If all the marks have the paper's tone, then what lies along the border is the ink.
    return asked if asked.sum() > 0.02 * other.sum() else ~other


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image as L, RGB or RGBA."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Deep images rarely use their whole range, and Pillow's conversion would clip them.
        values = np.array(image, np.float32)
        if not np.isfinite(values).all():
            raise StimulusError("has pixels that are NaN or infinite. Replace them with numbers.")
        values -= values.min()
        values *= 255 / (values.max() or 1)
        return Image.fromarray(values.round().astype(np.uint8))
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _without_transparency(image: Image.Image, ink: str | None) -> tuple[Image.Image, str | None]:
    """Put paper behind the image. Also gives the ink's tone, if transparency settles it."""
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() > alpha.max() // 2:
        return image.convert("RGB"), ink
    colours = np.asarray(image)[alpha > alpha.max() // 2, :3]
    backdrop = (0, 0, 0) if ink == "light" else (255, 255, 255)
    if len(colours):
        step = len(colours) // 100_000 + 1
        white = colours.min(axis=1) > _NEAR_WHITE
        left, top, right, bottom = image.getbbox() or (0, 0, 1, 1)
        is_card = len(colours) > max(alpha.size / 2, 0.9 * (right - left) * (bottom - top))
        if is_card and np.ptp(colours, axis=0).max() > 32:
            # A drawing on its own paper, with transparent margins or corners.
            red, green, blue = np.median(colours[::step], axis=0).astype(int).tolist()
            backdrop = (red, green, blue)
        elif ink is None and white.all():
            backdrop, ink = (0, 0, 0), "light"
        elif ink is None and 0.01 < white.mean() < 0.5:
            raise StimulusError(_AMBIGUOUS)  # White strokes, or a white filling?
        elif ink is None:
            ink = "dark"
    flat = Image.new("RGB", image.size, backdrop)
    flat.paste(image, mask=image)
    return flat, ink


def _strongest_channel(image: Image.Image) -> Image.Image:
    return reduce(ImageChops.lighter, image.split())


def _ink_level(contrasts: NDArray[np.uint8], side: int) -> float:
    """The contrast of the strongest ink, passing over a few darker specks."""
    if not contrasts.size:
        return 0
    rank = contrasts.size - 1 - min(side // 4, contrasts.size // 20)
    return float(np.partition(contrasts, rank)[rank])


def _paper_is_clear(paper: Pixels, dark_ink: bool) -> bool:
    """Whether the supposed paper holds enough of both the border and the area."""
    border, area = paper[on_border(paper.shape)].mean(), paper.mean()
    # Dark on light is the convention, so a large dark silhouette needs less evidence.
    return bool(border + area >= 1.15 and area >= (0.35 if dark_ink else 0.6))
