"""Image files."""

from pathlib import Path

import numpy as np

from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, rows_and_cols


def read_image(
    path: FilePath, size: Size | None = None, ink: str | None = None, allow_blank: bool = False
) -> Stimulus:
    """Read an image file."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            grey = image.convert("L")
    except OSError as error:
        raise StimulusError(f"{path}: cannot be read as an image ({error}).") from error
    if size is not None:
        grey = grey.resize(rows_and_cols(size)[::-1])
    return Stimulus(Path(path).stem, (np.asarray(grey) < 128) != (ink == "light"))
