"""Pictures for the retina: the papers' sets, shapes, text, image files, cues and trial tables."""

from perceptlab.stimuli.corruptions import noisy, partial
from perceptlab.stimuli.folders import find_image, paper_set, read_folder
from perceptlab.stimuli.glyphs import label_font, text
from perceptlab.stimuli.images import read_image
from perceptlab.stimuli.shapes import Shape, arc, circle, line, pacman, polygon
from perceptlab.stimuli.stimulus import Stimulus, StimulusError, blank
from perceptlab.stimuli.trial_tables import TableRow, read_trial_table

__all__ = [
    "Shape",
    "Stimulus",
    "StimulusError",
    "TableRow",
    "arc",
    "blank",
    "circle",
    "find_image",
    "label_font",
    "line",
    "noisy",
    "pacman",
    "paper_set",
    "partial",
    "polygon",
    "read_folder",
    "read_image",
    "read_trial_table",
    "text",
]
