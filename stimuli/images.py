"""One image file on a retina: as a drawing, or with its tones."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from perceptlab.stimuli.ink import Inked, find_ink, flattened, is_deep
from perceptlab.stimuli.resizing import fit, fit_tones
from perceptlab.stimuli.stimulus import Pixels, StimulusError

MAX_PIXELS = 64_000_000

_TOO_LARGE = f"has more than {MAX_PIXELS // 10**6} million pixels. Save a smaller copy."
_ONE_PICTURE = ("MPO", "PSD")  # Their further frames are previews or layers.


class Drawing(NamedTuple):
    pixels: Pixels
    is_marked: bool  # before it was fitted to the retina
    is_light: bool
    is_drawing: bool
    colours: tuple[int, ...]
    digest: bytes  # the same for copies of a picture
    span: float  # from its darkest to its lightest, in 0..1


def read_drawing(path: Path, shape: tuple[int, int] | None, ink: str | None) -> Drawing:
    try:
        image = _decode(path)
        flat = flattened(image, ink)
        if image.format == "PPM" and image.mode == "1":  # PBM defines black as ink.
            found = Inked(np.asarray(flat) == 255 * (ink == "light"), ink == "light", True)
        else:
            found = find_ink(flat, ink)
    except StimulusError as error:
        raise StimulusError(f"{path}: {error}") from error
    marks, values = found.marks, np.asarray(image if is_deep(image) else flat.convert("RGB"))
    digest = hashlib.sha256(np.ascontiguousarray(values).data).digest()
    pixels = marks if shape is None else fit(marks, shape)
    return Drawing(pixels, bool(marks.any()), *found[1:], digest, np.ptp(np.asarray(flat)) / 255)


def read_tones(path: Path, shape: tuple[int, int] | None, ink: str) -> NDArray[np.float32]:
    return tones_of(_decode(path), shape, ink)


def tones_of(image: Image.Image, shape: tuple[int, int] | None, ink: str) -> NDArray[np.float32]:
    """How dark each pixel is, or how light if that is the ink. Only colour has a third axis."""
    white = 1 if image.mode == "F" else 65535
    values = np.asarray(image, np.float32) if is_deep(image) else None
    if values is not None and 0 <= values.min() <= values.max() <= white:
        light = values / white
    else:
        light = np.asarray(flattened(image, None), np.float32) / 255
    if light.ndim == 3 and (light == light[..., :1]).all():
        light = light[..., 0]
    fitted = light if shape is None else fit_tones(light.astype(np.float32), shape)
    return np.asarray(fitted if ink == "light" else 1 - fitted, np.float32).clip(0, 1)


def _decode(path: Path) -> Image.Image:
    """The file's one picture, turned upright."""
    with _opened(path) as image:
        if _is_animated(image):
            raise StimulusError(
                "has several frames or pages. Save each as its own image, or use read_movie."
            )
        ImageOps.exif_transpose(image, in_place=True)
        image.load()
        return image


def frames_in(path: Path) -> Iterator[Image.Image]:
    """Each of the file's frames as it looks on the screen, turned upright."""
    try:
        with _opened(path) as image:
            # Pillow takes a GIF that was cut off between two frames for a shorter one.
            if image.format == "GIF" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b";"):
                raise StimulusError(
                    "does not end as a GIF does, and may be cut off. Save it again."
                )
            for frame in ImageSequence.Iterator(image) if _is_animated(image) else [image]:
                yield ImageOps.exif_transpose(frame)
    except StimulusError as error:
        raise StimulusError(f"{path}: {error}") from error


def _is_animated(image: Image.Image) -> bool:
    return getattr(image, "is_animated", False) and image.format not in _ONE_PICTURE


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong in decoding the file becomes a `StimulusError`."""
    try:
        # Pillow warns of odd metadata, which is harmless, and of sizes that are refused here.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise StimulusError(_TOO_LARGE)
            yield image
    except StimulusError:
        raise
    except Image.DecompressionBombError as error:
        raise StimulusError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise StimulusError("is not an image of a known format. Export it as PNG.") from error
    except Exception as error:  # Decoders raise errors of many types for a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise StimulusError(f"cannot be read ({error.strerror}). Check the path.") from error
        raise StimulusError(f"cannot be decoded ({error}). Export it again as PNG.") from error
