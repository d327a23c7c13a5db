"""Brian2 networks: the circuits, their dynamics and their learning rules."""

from perceptlab.circuits.attractor import Attractor
from perceptlab.circuits.blueprint import (
    LEARNING,
    NOISE,
    TAUGHT,
    UNTAUGHT,
    Array,
    Blueprint,
    Epoch,
    Population,
    Projection,
    Step,
)
from perceptlab.circuits.circuit import Circuit, Labelled, Weights
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.dynamics.discrete import Discrete
from perceptlab.circuits.dynamics.rate import Rate
from perceptlab.circuits.dynamics.spiking import Spiking
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.network import Network
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.perceptual import Perceptual
from perceptlab.circuits.plasticity import Rule, SpikeRule
from perceptlab.circuits.rules import (
    BCM,
    Chen,
    Competitive,
    Covariance,
    Delta,
    Hebb,
    Oja,
    PairSTDP,
    TripletSTDP,
)

__all__ = [
    "BCM",
    "LEARNING",
    "NOISE",
    "TAUGHT",
    "UNTAUGHT",
    "Array",
    "Attractor",
    "Blueprint",
    "Chen",
    "Circuit",
    "CircuitError",
    "Clusters",
    "Competitive",
    "Covariance",
    "Delta",
    "Discrete",
    "Dynamics",
    "Epoch",
    "Hebb",
    "Labelled",
    "Manipulation",
    "Network",
    "Oja",
    "PairSTDP",
    "Perceptual",
    "Population",
    "Projection",
    "Rate",
    "Rule",
    "SpikeRule",
    "Spiking",
    "Step",
    "TripletSTDP",
    "Weights",
]
