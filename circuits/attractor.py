"""The circuit of Chen et al.: one neuron per pixel, all connected, holding a concept."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from brian2 import defaultclock
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from perceptlab.circuits.arrays import Array, Labelled, Weights
from perceptlab.circuits.circuit import Circuit, Fault
from perceptlab.circuits.connections import Connections, squared_distance
from perceptlab.circuits.dynamics.contract import needs_of
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.plasticity import Rule
from perceptlab.circuits.rules import Chen
from perceptlab.circuits.wiring import Wiring

BAND, MARGIN = 64, 8
ABOVE_THE_DIAGONAL = 1 - np.tri(BAND)


def symmetric_uniform(rng: np.random.Generator, size: int, low: float) -> Array:
    """Result files hold just the seeds of these weights, so the draws must never change."""
    weights = np.empty((size, size))
    for row in range(0, size, BAND):  # mirrored a band at a time, while that is in the cache
        height, width = min(BAND, size - row), size - row
        starts = np.cumsum([0, *range(width - 2, width - 1 - height, -1)])
        # With a margin, the rows of a band do not all fall on the same lines of the cache.
        drawn = np.zeros(starts[-1] + width + MARGIN)
        own = rng.random(out=drawn[1 : starts[-1] + width])
        own *= 1 - low
        own += low
        band = sliding_window_view(drawn, width + MARGIN)[starts, :][:, :width]
        corner = band[:, :height]
        corner *= ABOVE_THE_DIAGONAL[:height, :height]
        corner += corner.T
        weights[row : row + height, row:] = band
        weights[row + height :, row : row + height] = band[:, height:].T
    return weights.T  # the same matrix, in Brian2's order


class PixelMemory(Circuit):
    """A circuit that takes its size from the stimuli and answers with a picture, its `units`."""

    size: int | None = Field(default=None, ge=1, description="side that image files are fitted to")
    rows: int = Field(default=16, ge=1, description="follows the stimuli")
    cols: int = Field(default=32, ge=1, description="follows the stimuli")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def image_size(self) -> int | None:
        return self.size

    @property
    def synapse_count(self) -> int:
        return (self.rows * self.cols) ** 2

    def fitted(self, shape: tuple[int, int], categories: int) -> Self:
        if categories:
            raise CircuitError(f"The {self.kind()} circuit learns without categories; remove them.")
        if self.size and shape != (self.size, self.size):
            raise CircuitError(f"size applies to image files, and these stimuli are {shape}.")
        return self.changed({"rows": shape[0], "cols": shape[1]})

    def read_out(self, raw: Mapping[str, Array]) -> dict[str, Labelled]:
        activity, above = raw["units"].reshape(-1, *self.shape), self.dynamics.active_above
        responses = super().read_out({n: raw[n] for n in raw if n not in ("units", "film")})
        responses["recalled"] = Labelled(("row", "col"), activity > above)
        if "film" in raw:
            film = raw["film"].reshape(len(activity), -1, *self.shape)
            responses["settling"] = Labelled(("frame", "row", "col"), film > above)
            responses |= {name: Labelled((), raw[name]) for name in ("steps", "cycled")}
        if self.dynamics.is_graded:
            responses["activity"] = Labelled(("row", "col"), activity.astype(np.float32))
        return responses


class Attractor(PixelMemory):
    family = "attractor"
    choices = (
        "Our text of Chen et al. lost its characters and the operators of equation 2. The samples "
        "are ours, and the rule is the one reading out of five that gives the paper's results.",
        "Samples are drawn independently, since shuffled passes keep pixels that most share.",
    )

    theta: float | None = Field(default=None, gt=0, description="threshold, or auto")
    theta_share: float = Field(
        default=0.6, gt=0, le=1, description="auto: share of the largest row sum"
    )
    updating: Literal["together", "one-at-a-time"] = Field(
        default="together", description="in recall"
    )
    initial_low: float = Field(
        default=0.2, ge=0, le=1, description="least initial weight; the most is 1"
    )
    recurrent: Rule = Chen()
    recurrent_synapses: Connections = Connections()

    def build(self) -> Wiring:
        size, dynamics = self.rows * self.cols, self.dynamics
        one_at_a_time = self.updating == "one-at-a-time"
        timing = dynamics.attractor_timing(size, one_at_a_time)
        defaultclock.dt = timing.step

        cells = dynamics.assembly(
            size, one_at_a_time, needs=needs_of((self.recurrent, self.recurrent_synapses))
        )
        recurrent = self.recurrent.synapses(
            cells.units,
            cells.units,
            dynamics.recurring(),
            "recurrent",
            connections=self.recurrent_synapses,
            squared_distance=squared_distance(self.cols),
            only_where="i != j",
        )
        return Wiring(
            [*cells.objects, recurrent],
            stimulus=cells.stimulus,
            responses={"units": cells.units.response},
            settling=cells.state,
            training=timing.training,
            testing=timing.testing,
        )

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        return {"w_recurrent": symmetric_uniform(rng, self.rows * self.cols, self.initial_low)}

    def ignored(self) -> Mapping[str, str]:
        return {"theta_share": "theta is fixed. Set theta=auto too"} if self.theta else {}

    def calibration(self, weights: Weights) -> dict[str, float]:
        if self.theta:
            return {"theta": self.theta}
        return {"theta": self.theta_share * float(weights["w_recurrent"].sum(axis=1).max())}

    def diagnose(self, raw: Mapping[str, Array], given: Array) -> Fault | None:
        """Silence after a cue is an answer. Silence while it is shown is a fault."""
        response, is_test, dynamics = raw["units"], "film" in raw, self.dynamics
        if (response > dynamics.active_above).sum() > max(given.size / 2, given.sum()):
            return "runaway"
        if is_test and response.max() > dynamics.runaway_above:
            return "runaway"
        while_shown = (raw["film"][0] if is_test else response)[given > 0]
        return "silent" if (while_shown > dynamics.active_above).mean() < 0.1 else None
