"""Rebuild the bundled font from GNU Unifont. Needs the package cffsubr.

Usage: python tests/stimuli/build_font.py PATH/TO/unifont.otf
"""

import sys
from pathlib import Path

import cffsubr
from fontTools import subset

TARGET = Path(__file__).parents[2] / "stimuli" / "data" / "font" / "glyphs.otf"
RANGES = [
    (0x0020, 0x007E),  # ASCII
    (0x00A0, 0x024F),  # Latin-1, Latin Extended A and B
    (0x0370, 0x03FF),  # Greek, for symbols in figure labels
    (0x1E00, 0x1EFF),  # Latin Extended Additional
    (0x2010, 0x2027),  # dashes and quotation marks
    (0x2030, 0x205E),  # other general punctuation
    (0x2190, 0x22FF),  # arrows and mathematical operators
    (0x25A0, 0x25FF),  # geometric shapes
    (0x3000, 0x3029),  # CJK punctuation
    (0x3030, 0x303D),
    (0x4E00, 0x9FFF),  # CJK Unified Ideographs
    (0xFF01, 0xFF65),  # full-width forms
    (0xFFE0, 0xFFE6),
]
FAMILY = "Perceptlab Glyphs"  # A subset must not pass for the whole font.


def build(source: str) -> None:
    options = subset.Options(name_IDs=["*"], layout_features=[], notdef_outline=True)
    font = subset.load_font(source, options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=[c for low, high in RANGES for c in range(low, high + 1)])
    subsetter.subset(font)
    for record in font["name"].names:
        if record.nameID in (1, 3, 4, 6):
            record.string = FAMILY.replace(" ", "") if record.nameID == 6 else FAMILY
    cff = font["CFF "].cff
    cff.fontNames = [FAMILY.replace(" ", "")]
    cff.topDictIndex[0].FamilyName = cff.topDictIndex[0].FullName = FAMILY
    cffsubr.subroutinize(font)  # Sharing outlines halves the file. Matplotlib cannot load WOFF.
    subset.save_font(font, str(TARGET), options)


if __name__ == "__main__":
    build(sys.argv[1])
