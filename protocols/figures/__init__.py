"""Ready-made figures for `Protocol.show`."""

from perceptlab.protocols.figures.activity import recordings
from perceptlab.protocols.figures.attractor import (
    abstraction,
    basin,
    concept,
    encoding,
    pruning,
    settling,
    weight_matrix,
)
from perceptlab.protocols.figures.behaviour import looking, thresholds
from perceptlab.protocols.figures.extensions import capacity, completion, latencies
from perceptlab.protocols.figures.feature_learning import features, practice
from perceptlab.protocols.figures.general import accuracy, measures, stimuli
from perceptlab.protocols.figures.human import people
from perceptlab.protocols.figures.memory import (
    attention,
    attention_shifts,
    dimensions,
    parts,
    wholes,
)
from perceptlab.protocols.figures.perceptual import (
    detectors,
    error_curve,
    filmstrip,
    flip,
    output_weights,
    percepts,
    unit_weights,
)
from perceptlab.protocols.figures.representations import representations

# The protocol's own follow the first.
ALWAYS = stimuli, features, looking, thresholds, measures, recordings

__all__ = [
    "ALWAYS",
    "abstraction",
    "accuracy",
    "attention",
    "attention_shifts",
    "basin",
    "capacity",
    "completion",
    "concept",
    "detectors",
    "dimensions",
    "encoding",
    "error_curve",
    "filmstrip",
    "flip",
    "latencies",
    "output_weights",
    "parts",
    "people",
    "percepts",
    "practice",
    "pruning",
    "representations",
    "settling",
    "unit_weights",
    "weight_matrix",
    "wholes",
]
