"""Text as a row of 16x16 cells."""

from __future__ import annotations

import unicodedata
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.stimuli.stimulus import MAX_SIDE, FilePath, Pixels, Stimulus, StimulusError

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

CELL = 16
MAX_CHARACTERS = MAX_SIDE // CELL
_UNASSIGNED = "\U0010ffff"  # Not a character, so a font draws its missing-glyph box for it.


def label_font() -> Path:
    """The bundled subset of GNU Unifont, as a file that Matplotlib and browsers can load."""
    return Path(__file__).parent / "data" / "font" / "glyphs.woff"


def text(string: str, font: FilePath | None = None) -> Stimulus:
    """Draw each character centred in a 16x16 cell, from the bundled font or a font file."""
    string = unicodedata.normalize("NFC", string)
    if not 1 <= len(string) <= MAX_CHARACTERS:
        raise StimulusError(
            f"A text needs 1 to {MAX_CHARACTERS} characters, and this one has {len(string)}."
        )
    face = _bundled_face() if font is None else _open_face(Path(font))
    cells = []
    for character in string:
        cell = _draw(character, face)
        if cell is None:
            source = "The bundled font" if font is None else f"The font {font}"
            described = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
            raise StimulusError(
                f"{source} has no glyph for {character!r} ({described}) in {string!r}. "
                "Remove the character, or give a font that has it (--font FILE)."
            )
        cells.append(cell)
    return Stimulus(string, np.hstack(cells))


@cache
def _bundled_face() -> FreeTypeFont:
    return _open_face(label_font())


def _open_face(path: Path) -> FreeTypeFont:
    from PIL import ImageFont

    try:
        # The basic layout is in every Pillow build, so all machines draw the same pixels.
        with path.open("rb") as file:
            return ImageFont.truetype(file, CELL, layout_engine=ImageFont.Layout.BASIC)
    except OSError as error:
        raise StimulusError(
            f"{path}: cannot be read as a font ({error.strerror or error}). "
            "Give the path of a TTF, OTF or TTC file."
        ) from error


def _draw(character: str, face: FreeTypeFont) -> Pixels | None:
    """One character's cell, or None if the font lacks it."""
    if unicodedata.category(character) == "Zs":
        return np.zeros((CELL, CELL), bool)
    if unicodedata.category(character) in ("Cc", "Cf", "Cs"):
        return None
    canvas = _canvas(character, face)
    if not canvas.any() or np.array_equal(canvas, _canvas(_UNASSIGNED, face)):
        return None
    return canvas[CELL : 2 * CELL, CELL : 2 * CELL]


def _canvas(character: str, face: FreeTypeFont) -> Pixels:
    """A character in the middle cell of three by three, with room to overhang."""
    from PIL import Image, ImageDraw

    image = Image.new("1", (3 * CELL, 3 * CELL))
    left = CELL + (CELL - round(face.getlength(character, mode="1"))) // 2
    ImageDraw.Draw(image).text((left, 2 * CELL - 2), character, fill=1, font=face, anchor="ls")
    return np.asarray(image.convert("L")) > 0
