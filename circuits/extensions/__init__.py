"""Circuits that are in neither paper, wired from the same public parts."""

from perceptlab.circuits.extensions.assemblies import Assemblies, Reciprocal
from perceptlab.circuits.extensions.bipolar import Bipolar, Hopfield, Storkey
from perceptlab.circuits.extensions.chunks import Chunks
from perceptlab.circuits.extensions.labelling import Labelling, PartsToConcepts, PixelsToConcepts
from perceptlab.circuits.extensions.recruiting import Recruiting, RunningMean
from perceptlab.circuits.extensions.search import Search
from perceptlab.circuits.extensions.tuned import Tuned
from perceptlab.circuits.extensions.wholes import Wholes

__all__ = [
    "Assemblies",
    "Bipolar",
    "Chunks",
    "Hopfield",
    "Labelling",
    "PartsToConcepts",
    "PixelsToConcepts",
    "Reciprocal",
    "Recruiting",
    "RunningMean",
    "Search",
    "Storkey",
    "Tuned",
    "Wholes",
]
