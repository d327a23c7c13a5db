"""A page's Chinese characters as an embedded font, for machines that have none."""

import base64
import io
import re
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from perceptlab.protocols.figures.sheet import CHINESE
from perceptlab.stimuli import label_font

CELL, ASCENT, UNITS = 16, 14, 64  # pixels, and the font's units per pixel
FAMILY = "Report Glyphs"
CREDITS = 0, 13, 14  # in a font's table of names: the copyright and the licence


def font_face(page: str) -> str:
    characters = "".join(sorted(set(re.findall(f"[{CHINESE}]", page))))
    if not characters:
        return ""
    address = f"data:font/ttf;base64,{base64.b64encode(_font(characters)).decode()}"
    return f'@font-face {{ font-family: "{FAMILY}"; src: url({address}); }}'


def _outline(character: str, source: Any) -> Any:
    """A rectangle for each stretch of pixels in a row."""
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    cell, pen = Image.new("1", (CELL, CELL)), TTGlyphPen(None)
    ImageDraw.Draw(cell).text((0, ASCENT), character, 1, source, "ls")
    for row, pixels in enumerate(np.asarray(cell)):
        top, bottom = UNITS * (ASCENT - row), UNITS * (ASCENT - row - 1)
        edges = UNITS * np.flatnonzero(np.diff(pixels, prepend=False, append=False))
        for left, right in edges.reshape(-1, 2).tolist():
            pen.moveTo((left, bottom))
            for corner in (left, top), (right, top), (right, bottom):
                pen.lineTo(corner)
            pen.closePath()
    return pen.glyph()


@cache
def _font(characters: str) -> bytes:
    """Traced from the bundled pixel font, which is ten times faster than taking a subset of it."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.ttLib import TTFont

    source, names = (
        ImageFont.truetype(label_font(), CELL),
        {ord(c): f"u{ord(c):X}" for c in characters},
    )
    glyphs = {".notdef": _outline(" ", source)} | {
        n: _outline(chr(c), source) for c, n in names.items()
    }
    builder = FontBuilder(UNITS * CELL)
    builder.updateHead(created=0, modified=0)  # so that the same results give the same page
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(
        {n: (UNITS * CELL, getattr(g, "xMin", 0)) for n, g in glyphs.items()}
    )
    builder.setupHorizontalHeader(ascent=UNITS * ASCENT, descent=UNITS * (ASCENT - CELL))
    with TTFont(label_font(), lazy=True) as font:
        credits = {number: font["name"].getDebugName(number) or "" for number in CREDITS}
    builder.setupNameTable({1: FAMILY, 2: "Regular", **credits}, mac=False)
    builder.setupOS2()
    builder.setupPost()
    with io.BytesIO() as file:
        builder.save(file)
        return file.getvalue()
