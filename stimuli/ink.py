"""Telling ink from paper in a decoded image, and a drawing from a picture in many tones.

The paper is what lies along the border. Ink is what differs from it, in any colour channel.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter

from perceptlab.stimuli.paper import estimate_paper, on_border
from perceptlab.stimuli.stimulus import Pixels, StimulusError

INK_CONTRAST = 0.4  # of the strongest ink; below a half, so that a blurred hairline counts
_NEAR_WHITE = 200
_BLUR_FROM_SIDE = 100
# The spread of the border in grey levels: of a photographed sheet, a texture, and no sheet at all.
_GRAINY, _TEXTURED, _NO_PAPER = 1.5, 4, 20
_OTHER_TONES = 0.03  # the share of an image, edges apart, that a drawing may have in further tones


class Inked(NamedTuple):
    marks: Pixels
    is_light: bool
    is_drawing: bool
    colours: tuple[int, ...] = ()  # of paper and ink, unless they depend on the lighting


def find_ink(image: Image.Image, ink: str | None) -> Inked:
    """Where the ink is, in a `flattened` image. `ink` is "dark", "light" or None."""
    paper = estimate_paper(image)
    is_grainy = paper.noise > _GRAINY
    if is_grainy and min(image.size) >= _BLUR_FROM_SIDE:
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
    strongest = _ink_level(levels[visible], min(image.size))
    marks = visible & (levels > INK_CONTRAST * strongest)
    if paper.noise > (_NO_PAPER if marks.any() else _TEXTURED):
        return _by_tone(image, ink)

    pale = ~marks & (levels > 12 + 10 * paper.noise)
    has_tones = _covers(pale | _off_colour(image, marks, strongest))
    marks = marks | pale if _covers(pale) and not is_grainy else marks
    dark_marks = marks & (np.asarray(darker) >= np.asarray(lighter))
    light_marks = marks & ~dark_marks
    fewer, more = sorted((dark_marks.sum(), light_marks.sum()))
    is_drawing = bool(fewer <= 0.15 * more) and not has_tones
    is_light = ink == "light" if ink else bool(light_marks.sum() > dark_marks.sum())
    if not ink and is_light and not _lies_on_dark_paper(marks):
        ink, is_light = "dark", False
    if ink and marks.any():
        asked, other = (light_marks, dark_marks) if is_light else (dark_marks, light_marks)
        # If all the marks have the paper's tone, then what lies along the border is the ink.
        marks = asked if asked.sum() > 0.02 * other.sum() else ~other
    return Inked(marks, is_light, is_drawing, () if is_grainy else _colours(image, marks))


def _by_tone(image: Image.Image, ink: str | None) -> Inked:
    """Without a sheet to go by, the darker or the lighter half of the tones is the ink."""
    grey = np.asarray(image.convert("L"))
    least, most = float(grey.min()), float(grey.max())
    marks = (grey < (least + most) / 2) ^ (ink == "light")
    between = np.abs(grey - (least + most) / 2) < 0.3 * (most - least)
    return Inked(marks, ink == "light", bool(between.mean() < 0.1), _colours(image, marks))


def _sample(image: Image.Image, where: Pixels) -> NDArray[np.int16]:
    """Up to a few thousand of those pixels, as rows of channels."""
    places = np.flatnonzero(where)
    values = np.asarray(image).reshape(where.size, -1)
    return values[places[:: len(places) // 4000 + 1]].astype(np.int16)


def _colours(image: Image.Image, marks: Pixels) -> tuple[int, ...]:
    """The paper's usual colour, and the ink's where it is strong."""
    paper = np.median(_sample(image, ~marks | marks.all()), axis=0)
    inks = _sample(image, marks) if marks.any() else paper[None]
    strong = inks[np.abs(inks - paper).max(axis=1).argsort()[int(0.95 * len(inks))]]
    return tuple(int(level) for colour in (paper, strong) for level in np.resize(colour, 3))


def _off_colour(image: Image.Image, marks: Pixels, strongest: float) -> Pixels:
    """The marks that are unlike the usual ink."""
    if not marks.any():
        return marks
    usual = tuple(np.median(_sample(image, marks), axis=0).astype(int).tolist())
    unlike = ImageChops.difference(image, Image.new(image.mode, image.size, usual))
    return marks & (np.asarray(_strongest_channel(unlike)) > 12 + 0.15 * strongest)


def _covers(where: Pixels) -> bool:
    """Whether it is an area, and not just the edges of strokes or thin ruling."""
    if where.mean() <= _OTHER_TONES:
        return False
    from scipy.ndimage import minimum_filter

    return bool(minimum_filter(where, max(3, min(where.shape) // 50)).mean() > _OTHER_TONES)


def _lies_on_dark_paper(marks: Pixels) -> bool:
    """Dark on light is the convention, so light marks may be the gaps round a large silhouette."""
    border, area = 1 - marks[on_border(marks.shape)].mean(), 1 - marks.mean()
    if border + area < 1.15 or area < (0.35 if border >= 0.95 else 0.6):
        return False
    rows, cols = (slice(side // 4, side - side // 4) for side in marks.shape)
    return not marks[[0, 0, -1, -1], [0, -1, 0, -1]].any() or marks[rows, cols].mean() >= 1 - border


def is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def flattened(image: Image.Image, ink: str | None) -> Image.Image:
    """The image as L or RGB."""
    if is_deep(image):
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
        return _on_paper(image.convert("RGBA"), ink)
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _on_paper(image: Image.Image, ink: str | None) -> Image.Image:
    """Put paper behind the image: white, unless the ink is."""
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() > alpha.max() // 2:
        return image.convert("RGB")
    colours = np.asarray(image)[alpha > alpha.max() // 2, :3]
    backdrop = (0, 0, 0) if ink == "light" else (255, 255, 255)
    if len(colours):
        step = len(colours) // 100_000 + 1
        left, top, right, bottom = image.getbbox() or (0, 0, 1, 1)
        is_card = len(colours) > max(alpha.size / 2, 0.9 * (right - left) * (bottom - top))
        if is_card and np.ptp(colours, axis=0).max() > 32:
            # A drawing on its own paper, with transparent margins or corners.
            red, green, blue = np.median(colours[::step], axis=0).astype(int).tolist()
            backdrop = (red, green, blue)
        elif ink is None and colours.min() > _NEAR_WHITE:
            backdrop = (0, 0, 0)
    flat = Image.new("RGB", image.size, backdrop)
    flat.paste(image, mask=image)
    return flat


def _strongest_channel(image: Image.Image) -> Image.Image:
    return reduce(ImageChops.lighter, image.split())


def _ink_level(contrasts: NDArray[np.uint8], side: int) -> float:
    """The contrast of the strongest ink, passing over a few darker specks."""
    if not contrasts.size:
        return 0
    rank = contrasts.size - 1 - min(side // 4, contrasts.size // 20)
    return float(np.partition(contrasts, rank)[rank])
