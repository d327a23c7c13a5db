"""Image files as stimuli."""

from __future__ import annotations

import unicodedata
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.stimuli.resizing import fit
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, rows_and_cols

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 64_000_000

_TOO_LARGE = f"has more than {MAX_PIXELS // 10**6} million pixels. Save a smaller copy."
_ONE_PICTURE = ("MPO", "PSD")  # Their further frames are previews or layers.


def read_image(
    path: FilePath, size: Size | None = None, ink: str | None = None, allow_blank: bool = False
) -> Stimulus:
    """Read an image as a stimulus named by the file's stem.

    `size` fits it on a retina without stretching; None keeps its own size. `ink` is "dark" or
    "light"; None works it out from the picture.
    """
    from perceptlab.stimuli.ink import find_ink  # This loads Pillow.

    path = Path(path)
    shape = None if size is None else rows_and_cols(size)
    check_ink(ink)
    try:
        image = _decode(path)
        if image.format == "PPM" and image.mode == "1":  # PBM defines black as ink.
            drawn = np.asarray(image.convert("L")) == (255 if ink == "light" else 0)
        else:
            drawn = find_ink(image, ink)
    except StimulusError as error:
        raise StimulusError(f"{path}: {error}") from error
    pixels = drawn if shape is None else fit(drawn, shape)
    if not (pixels.any() or allow_blank):
        cause = (
            "its marks are too small for the retina. Crop it, or draw larger"
            if drawn.any()
            else f"no {ink + ' ' if ink else ''}ink stands out from the paper. Check the file"
        )
        raise StimulusError(f"{path}: comes out blank, as {cause}, or ask for a blank stimulus.")
    return Stimulus(unicodedata.normalize("NFC", path.stem), pixels)


def check_ink(ink: str | None) -> None:
    if ink not in (None, "dark", "light"):
        raise StimulusError(f"The ink {ink!r} is unknown. Use dark or light, or leave it out.")


def _decode(path: Path) -> Image:
    """The file's one picture, turned upright."""
    import PIL.Image
    from PIL import ImageOps

    try:
        # Pillow warns of odd metadata, which is harmless, and of sizes that are refused here.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            image = PIL.Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise StimulusError(_TOO_LARGE)
            if getattr(image, "is_animated", False) and image.format not in _ONE_PICTURE:
                raise StimulusError("has several frames or pages. Save each as its own image.")
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
            return image
    except StimulusError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise StimulusError(_TOO_LARGE) from error
    except PIL.UnidentifiedImageError as error:
        raise StimulusError("is not an image of a known format. Export it as PNG.") from error
    except Exception as error:  # Decoders raise errors of many types for a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise StimulusError(f"cannot be read ({error.strerror}). Check the path.") from error
        raise StimulusError(f"cannot be decoded ({error}). Export it again as PNG.") from error
