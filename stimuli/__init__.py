"""Pictures for the retina: the papers' sets, shapes, text, image files, cues and trial tables."""

from perceptlab.stimuli.corruptions import noisy, partial
from perceptlab.stimuli.folders import find_image, paper_set, read_folder
from perceptlab.stimuli.glyphs import label_font, text
from perceptlab.stimuli.image_sets import read_image, read_images
from perceptlab.stimuli.movies import Movie, drifting_grating, masked, read_movie
from perceptlab.stimuli.patterns import (
    Dots,
    dot_pattern,
    gabor,
    grating,
    noise,
    vernier,
    with_noise,
)
from perceptlab.stimuli.shapes import Shape, arc, circle, line, pacman, polygon
from perceptlab.stimuli.stimulus import Stimulus, StimulusError, blank
from perceptlab.stimuli.tables.trial_tables import (
    TableRow,
    TrialTable,
    read_trial_table,
    read_trials,
)

__all__ = [
    "Dots",
    "Movie",
    "Shape",
    "Stimulus",
    "StimulusError",
    "TableRow",
    "TrialTable",
    "arc",
    "blank",
    "circle",
    "dot_pattern",
    "drifting_grating",
    "find_image",
    "gabor",
    "grating",
    "label_font",
    "line",
    "masked",
    "noise",
    "noisy",
    "pacman",
    "paper_set",
    "partial",
    "polygon",
    "read_folder",
    "read_image",
    "read_images",
    "read_movie",
    "read_trial_table",
    "read_trials",
    "text",
    "vernier",
    "with_noise",
]
