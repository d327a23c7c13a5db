"""Clusters that see contrast and answer by degrees. It is ours, and in neither paper."""

from typing import Any

import numpy as np
from brian2 import NeuronGroup, defaultclock
from pydantic import Field

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.choice import ChoiceRule
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.connections import Connections
from perceptlab.circuits.dynamics.contract import needs_of
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parts import Transmission, connect_blocks, declared
from perceptlab.circuits.perceptual import Competitive, output_layer, wire
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.rules import Delta
from perceptlab.circuits.wiring import Wiring

MATCH = Transmission("drive_post = w * a_pre : 1 (summed)\nsquares_post = w**2 : 1 (summed)")
POOL = Transmission("pool_post = excitation_pre : 1 (summed)")
EXCITE = """
    cosine = drive / sqrt(squares + 1e-12)
    excitation = alive * int(drive > 0) * exp((cosine + jitter - 1) / softness)
"""
SHARE = "a = excitation / (1e-300 + excitation + inhibition * (pool - excitation))\nresponse = a"
# Under rate dynamics, one winner takes all of a trial's learning.
SLOWER = {"feedforward.rate": 0.03, "feedforward.loser_rate": 0.0005, "output.rate": 0.004}


class Tuned(Clusters):
    """Clusters that see contrast and answer by degrees.

    This circuit is ours, for gratings and other grey stimuli. Each field gets its departures from
    its mean, as darker (ON) and lighter (OFF) inputs. In discrete time a cluster shares out its
    activity by a softmax of the units' cosines. In continuous time the units compete through their
    interneuron.

    Parameters
    ----------
    softness
        The temperature of that softmax. Less is nearer to a single winner.
    choice, temperature
        As in `Classifier`, with a softmax by default.
    feedforward, output
        The learning rules from the retina to the units, and from those to the outputs.
    """

    family = "perceptual"
    builds_from_parameters = True

    softness: float = Field(default=0.03, ge=0.002, description="discrete: of the competition")
    choice: ChoiceRule = Field(default="softmax", description="or most-active, or ratio")
    temperature: float = Field(default=0.05, gt=0, description="softmax: more is more random")
    feedforward: Rule = Competitive(loser_rate=0).as_default()
    output: Rule = Delta(rate=0.05).as_default()

    def presets(self, reading: str) -> dict[str, Any]:
        has_rates = self.dynamics.is_graded and not self.dynamics.has_spikes
        return super().presets(reading) | (SLOWER if has_rates else {})

    @property
    def field_inputs(self) -> int:
        return 2 * super().field_inputs

    def encode(self, images: Array) -> Array:
        fields = super().encode(images).reshape(len(images) * self.glimpses, self.clusters, -1)
        contrast = fields - fields.mean(axis=2, keepdims=True)
        both = np.concatenate([contrast, -contrast], axis=2).clip(0)
        # Firing rates have a ceiling, so in continuous time the strongest input sets the scale.
        scale = np.linalg.norm(both, np.inf if self.dynamics.is_graded else 2, 2, keepdims=True)
        return np.asarray(both / np.maximum(scale, 1e-6)).reshape(len(fields), -1)

    def _sharing_layer(self) -> NeuronGroup:
        model = declared("a response drive squares excitation pool") + LESIONS
        units = NeuronGroup(self.clusters * self.units, model, name="units")
        units.alive = units.inhibition = 1
        add_noise(units)
        units.run_regularly(EXCITE)
        pooling = connect_blocks(POOL.synapses(units, units, "inhibitory"), self.clusters)
        units.contained_objects.append(pooling)
        units.run_regularly(SHARE)
        return units

    def build(self) -> Wiring:
        """The paper's wiring, without horizontal synapses."""
        dynamics = self.dynamics
        defaultclock.dt = dynamics.cluster_timing().step
        retina = dynamics.retina(self.clusters * self.field_inputs)
        if dynamics.is_graded:
            needs = needs_of((self.feedforward, Connections()), (self.output, Connections()))
            units = dynamics.layer("units", self.clusters, self.units, needs=needs)
            driving = dynamics.driving()
        else:
            units, driving = self._sharing_layer(), MATCH
        feedforward = self.feedforward.synapses(
            retina, units, driving, "feedforward", blocks=self.clusters
        )
        path = [retina, feedforward, units]
        if self.outputs:
            path += output_layer(self, units, self.output, Connections())
        return wire(self, path)

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        if self.feedforward.gives_first_weights:
            return {}
        shape = self.clusters, self.units, self.field_inputs
        scale = 1 if self.dynamics.is_graded else 0.1  # about as long as an input
        return {"w_feedforward": rng.uniform(0.5, 1, shape) * scale}
