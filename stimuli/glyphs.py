"""Text as a row of 16x16 cells."""

import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.ImageFont import FreeTypeFont, Layout, truetype

from perceptlab.stimuli.stimulus import MAX_SIDE, FilePath, Pixels, Stimulus, StimulusError, ink_at

CELL = 16  # the side of a character, in pixels
MAX_CHARACTERS = MAX_SIDE // CELL
_UNASSIGNED = "\U0010ffff"  # Not a character, so a font draws its missing-glyph box for it.


def label_font() -> Path:
    """Give the path of the bundled subset of GNU Unifont, for Matplotlib's `font=`."""
    return Path(__file__).parent / "data" / "font" / "glyphs.otf"


def text(string: str, font: FilePath | None = None) -> Stimulus:
    """Draw a text as a row of 16x16 cells, with a character centred in each.

    Parameters
    ----------
    string : str
        From 1 to 256 characters, which also name the stimulus. A space is an empty cell.
    font : str or Path, optional
        A TTF, OTF or TTC file. The bundled font has Chinese, Latin and Greek characters.

    Examples
    --------
    >>> text("白马").shape
    (16, 32)
    """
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
    try:
        # The basic layout is in every Pillow build, so all machines draw the same pixels.
        with path.open("rb") as file:
            return truetype(file, CELL, layout_engine=Layout.BASIC)
    except OSError as error:
        raise StimulusError(
            f"{path}: cannot be read as a font ({error.strerror or error}). "
            "Give the path of a TTF, OTF or TTC file."
        ) from error


def _draw(character: str, face: FreeTypeFont) -> Pixels | None:
    """One character's cell, or None if the font lacks it."""
    cell = np.zeros((CELL, CELL), bool)
    category = unicodedata.category(character)
    if category == "Zs":
        return cell
    if category in ("Cc", "Cf", "Cs") or _look(character, face) == _look(_UNASSIGNED, face):
        return None
    for height in range(CELL, 3, -1):
        points = _ink(character, face if height == CELL else face.font_variant(size=height))
        if not len(points):
            return None
        if np.ptp(points, axis=0).max() < CELL:
            # Outline fonts overhang their em square. Nudge such a glyph in rather than cut it.
            points -= np.minimum(points.min(axis=0), 0)
            points -= np.maximum(points.max(axis=0) - (CELL - 1), 0)
            return ink_at(points, (CELL, CELL))
    return None


def _look(character: str, face: FreeTypeFont) -> tuple[object, ...]:
    return face.getbbox(character), bytes(face.getmask(character))


def _ink(character: str, face: FreeTypeFont) -> NDArray[np.intp]:
    """A character's (row, col) points relative to its cell, which they may overhang."""
    mask, (right, down) = face.getmask2(character, mode="1", anchor="ls")
    left = (CELL - round(face.getlength(character, mode="1"))) // 2
    baseline = CELL - max(2, int(face.getbbox("gjpqy", mode="1", anchor="ls")[3]))
    drawn = np.frombuffer(bytes(mask), np.uint8).reshape(mask.size[::-1])
    return np.asarray(np.add(np.argwhere(drawn), (baseline + down, left + right)))
