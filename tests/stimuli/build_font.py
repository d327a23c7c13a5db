"""Rebuild the bundled font: python tests/stimuli/build_font.py PATH/TO/unifont.otf"""

import sys

from fontTools import subset

from perceptlab.stimuli import label_font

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
    # WOFF is compressed with zlib, which every FreeType build can read.
    options = subset.Options(
        flavor="woff", name_IDs=["*"], layout_features=[], notdef_outline=True, desubroutinize=True
    )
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
    subset.save_font(font, str(label_font()), options)


if __name__ == "__main__":
    build(sys.argv[1])
