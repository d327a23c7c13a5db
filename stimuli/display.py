"""Pictures as a notebook or a web page shows them."""

import base64
import html
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 128  # of a picture in a notebook, in the screen's pixels


def as_png(ink: NDArray[Any]) -> str:
    """The data address of a picture whose `ink` runs from 0 to 1, perhaps in three colours."""
    light = 255.5 - 255 * np.nan_to_num(ink.astype(np.float32)).clip(0, 1)
    with io.BytesIO() as file:
        Image.fromarray(light.astype(np.uint8)).save(file, "PNG", compress_level=1)
        return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def as_html(words: str, pictures: Iterable[tuple[str, str]], height: int = SIDE) -> str:
    """Some `words` over a row of `pictures`, each a caption and an address from `as_png`."""
    style = f"height:{height}px;object-fit:contain;image-rendering:pixelated;border:1px solid #ccc"
    figures = "".join(
        f'<figure style="display:inline-block;margin:0 8px 0 0;text-align:center">'
        f'<img src="{png}" alt="" style="{style}"><br>{html.escape(caption)}</figure>'
        for caption, png in pictures
    )
    return f"<div><p>{html.escape(words)}</p>{figures}</div>"
