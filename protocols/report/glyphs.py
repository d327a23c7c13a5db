"""A page's Chinese characters as an embedded font, for machines that have none."""

import base64
import io
import re
from functools import cache

from perceptlab.protocols.figures.sheet import CHINESE
from perceptlab.stimuli import label_font

FAMILY = "Report Glyphs"


def font_face(page: str) -> str:
    """The CSS rule for the characters on this page, if it has any."""
    characters = frozenset(re.findall(f"[{CHINESE}]", page))
    if not characters:
        return ""
    address = f"data:font/otf;base64,{base64.b64encode(_subset(characters)).decode()}"
    return f'@font-face {{ font-family: "{FAMILY}"; src: url({address}); }}'


@cache
def _subset(characters: frozenset[str]) -> bytes:
    from fontTools import subset  # slow to import

    # The names hold the copyright and the licence. Shared outlines would be slow to sort out.
    options = subset.Options(name_IDs=["*"], desubroutinize=True)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=map(ord, characters))
    with subset.load_font(label_font(), options) as font, io.BytesIO() as file:
        subsetter.subset(font)
        subset.save_font(font, file, options)
        return file.getvalue()
