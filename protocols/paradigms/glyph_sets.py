"""Sets of glyphs, from a parameter or from a folder of images."""

import re

from perceptlab import stimuli
from perceptlab.protocols import ProtocolError, Setup
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.folders import images_in
from perceptlab.stimuli.glyphs import CELL

CJK_BLOCK = range(0x4E00, 0x9FA6)


def read_glyphs(setup: Setup, parameter: str) -> tuple[Stimulus, ...]:
    """The images of `--stimuli`, or else the characters of a parameter."""
    if setup.has_folder:
        glyphs = setup.read_drawings(images_in(setup.root), CELL)
    else:
        glyphs = tuple(map(stimuli.text, re.sub(r"[\s,，、]", "", setup[parameter])))
    if not glyphs or len({glyph.pixels.tobytes() for glyph in glyphs}) < len(glyphs):
        raise ProtocolError(f"The {parameter} must be one or more pictures that all differ.")
    return glyphs
