"""Brian2 networks: the circuits, their dynamics and their learning rules."""

# ruff: noqa: E402
from perceptlab.circuits.importing import import_brian2

import_brian2()

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.attractor import Attractor, Chen
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.contract import Dynamics
from perceptlab.circuits.dynamics.cortical import Cortical
from perceptlab.circuits.dynamics.discrete import Discrete
from perceptlab.circuits.dynamics.published import Adex, HodgkinHuxley, Izhikevich
from perceptlab.circuits.dynamics.rate import Rate
from perceptlab.circuits.dynamics.spiking import Spiking
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.parts import Transmission, connect_blocks, in_order, only_while
from perceptlab.circuits.perceptual import Competitive, Hebb, Perceptual
from perceptlab.circuits.pixel_memory import PixelMemory
from perceptlab.circuits.plasticity import Rule, SpikeRule
from perceptlab.circuits.pulses import Pulse
from perceptlab.circuits.rules import BCM, Covariance, Delta, Oja
from perceptlab.circuits.running.learner import Learner
from perceptlab.circuits.spike_rules import (
    InhibitorySTDP,
    PairSTDP,
    RewardSTDP,
    SoftSTDP,
    SymmetricSTDP,
    SynapticScaling,
    TripletSTDP,
    VoltageSTDP,
)
from perceptlab.circuits.v1 import V1
from perceptlab.circuits.wiring import Period, Wiring

__all__ = [
    "BCM",
    "V1",
    "Adex",
    "Array",
    "Attractor",
    "Chen",
    "Circuit",
    "CircuitError",
    "Classifier",
    "Clusters",
    "Competitive",
    "Connections",
    "Cortical",
    "Covariance",
    "Delta",
    "Discrete",
    "Dynamics",
    "Hebb",
    "HodgkinHuxley",
    "InhibitorySTDP",
    "Izhikevich",
    "Labelled",
    "Learner",
    "Manipulation",
    "Oja",
    "PairSTDP",
    "Perceptual",
    "Period",
    "PixelMemory",
    "Pulse",
    "Rate",
    "RewardSTDP",
    "Rule",
    "SoftSTDP",
    "SpikeRule",
    "Spiking",
    "SymmetricSTDP",
    "SynapticScaling",
    "Transmission",
    "TripletSTDP",
    "VoltageSTDP",
    "Weights",
    "Wiring",
    "connect_blocks",
    "in_order",
    "only_while",
]
