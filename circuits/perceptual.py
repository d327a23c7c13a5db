"""The circuit of Gerganov et al.: a retina, competitive clusters, and Hebbian synapses.

The paper prints four equations in its section "The Model", without numbers. We number them in the
order in which they stand there. In its symbols, for unit i of cluster d:

    (1)  A_i(t)     = sum_j I_j W_ij                          input from the retina
    (2)  A_i(t + 1) = A_i(t) + eta sum_(p != d, l) W_il A_l   and from the other clusters
    (3)  dW_ij      = L (I_j - W_ij) in the winner, M (I_j - W_ij) in the others
    (4)  dW_il      = alpha A_i A_l - D                       horizontal and output weights

The Brian2 code below is what runs under `Discrete` dynamics, one presentation per time step.
Other dynamics keep the rules and the wiring, and bring cells of their own.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from brian2 import BrianObject, NeuronGroup, Synapses, defaultclock
from brian2.core.variables import VariableView
from pydantic import Field, model_validator

from perceptlab.circuits.arrays import Weights
from perceptlab.circuits.clusters import Clusters
from perceptlab.circuits.connections import Connections, squared_distance
from perceptlab.circuits.dynamics.contract import Names, bias_of, inhibitory_name, needs_of
from perceptlab.circuits.lesions import LESIONS, add_noise
from perceptlab.circuits.parameters import CircuitError, Constants
from perceptlab.circuits.parts import connect_blocks, declared
from perceptlab.circuits.plasticity import Rule, Tuned
from perceptlab.circuits.timing import stopwatch
from perceptlab.circuits.wiring import Period, Wiring

# Equation 1. We also count a field's lit pixels, since the paper is silent on blank fields.
BOTTOM_UP = """
    drive_post = w * a_pre : 1 (summed)
    ink_post = a_pre : 1 (summed)
"""
# The sum in equation 2. It runs over the other clusters' A(t), before they compete.
HORIZONTAL = "{context}_post = w * (alive_pre * drive_pre) : 1 (summed)"
BETWEEN_CLUSTERS = "cluster_pre != cluster_post"


def retina_cells(size: int, name: str) -> NeuronGroup:
    """One cell for each pixel. Its activity `a` is the paper's I."""
    retina = NeuronGroup(size, "x : 1\na : 1", name=name)
    retina.run_regularly("a = x", name=f"{name}_see")
    return retina


def competing_units(
    name: str, clusters: int, size: int, contexts: Mapping[str, str], model: str, namespace: Names
) -> NeuronGroup:
    """Clusters of units, of which the most active wins. The arguments are `Dynamics.layer`'s.

    `alive`, `jitter` and `inhibition` are our additions, and change nothing without a lesion.
    """
    equations = """
        drive : 1     # A(t), the input from the retina
        net : 1       # A(t + 1), with the input from the other clusters
        ink : 1       # lit pixels in the unit's receptive field
        rivals : 1    # units of its cluster that beat it
        a : 1         # 1 in the winner, and 0 in the others
        response : 1  # what a test reads
        cluster : 1
    """
    equations += declared(" ".join(contexts)) + LESIONS + model
    units = NeuronGroup(clusters * size, equations, "euler", namespace=namespace, name=name)
    units.cluster = np.arange(clusters * size) // size
    add_noise(units)

    # Equation 2. In the paper's circuit, the bias is `eta * context`.
    units.run_regularly(f"net = alive * drive + {bias_of(contexts)} + jitter", name=f"{name}_sum")

    # The winner's activation becomes 1, and the losers are inhibited to 0.
    add_rivalry(units, clusters)
    has_winner = "ink + blank_wins > 0" if "blank_wins" in namespace else "ink > 0"
    competition = f"""
        a = alive * int({has_winner}) * int(inhibition * rivals < 1)
        response = a
    """
    units.run_regularly(competition, name=f"{name}_compete")
    return units


def add_rivalry(cells: NeuronGroup, clusters: int, name: str = "", model: str = "") -> Synapses:
    """Inhibitory synapses that count, as `rivals`, the units of a cluster that beat one's `net`."""
    # The paper is silent on ties. We give them to the lower index.
    beats = "(int(net_pre > net_post) + int(net_pre == net_post) * int(i < j))"
    if "alive" in cells.variables:
        beats += " * alive_pre"
    model += f"\nrivals_post = {beats} : 1 (summed)"
    synapses = Synapses(cells, cells, model, name=name or inhibitory_name(cells.name))
    cells.contained_objects.append(connect_blocks(synapses, clusters))
    return synapses


def sigmoid_outputs(size: int, name: str, model: str, namespace: Names) -> NeuronGroup:
    """One unit per category. It answers with a sigmoid, and learns with the teacher's value."""
    equations = """
        drive : 1     # the input from the winners
        ink : 1       # how many winners there are
        response : 1
        teacher : 1   # 1 for the category of a learning trial
        a : 1         # the activation that equation 4 sees
        miss : 1      # for the delta rule, which is our addition
    """
    outputs = NeuronGroup(size, equations + model, "euler", namespace=namespace, name=name)
    answer = """
        response = 1 / (1 + exp(-drive))
        a = teacher
        miss = a - response
    """
    outputs.run_regularly(answer, name=f"{name}_answer")
    return outputs


class Competitive(Rule):
    """Leaky competitive learning: weights move towards the input (Gerganov et al., equation 3).

    Parameters
    ----------
    rate, loser_rate
        The paper's L and M: the share of the way that the weights of a winner, and those of the
        other units, move in one presentation.
    """

    equation = "dw = (rate * a_post + loser_rate * (1 - a_post)) * (a_pre - w)"

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate of a winner")
    loser_rate: float = Field(default=0.001, ge=0, le=1, description="learning rate of the others")


class Hebb(Rule):
    """Hebbian growth against a constant decay (Gerganov et al., equation 4).

    Parameters
    ----------
    rate, decay
        The paper's alpha and D, per presentation.
    gated
        Our addition: a weight decays only while one of its two units is active. Without it, the
        equation is the printed `rate * a_pre * a_post - decay`.
    """

    equation = "dw = rate * a_pre * a_post - decay * (1 - gated * (1 - a_pre) * (1 - a_post))"
    prunes = "while silent"
    tuned: ClassVar[Tuned] = {"recurrent": {"rate": 0.057, "decay": 0.048}}

    rate: float = Field(default=0.05, ge=0, le=1, description="gain when both units are active")
    decay: float = Field(default=0.009, ge=0, le=1, description="loss per presentation")
    gated: bool = Field(
        default=False, description="decay only where one of the two units is active"
    )


class Perceptual(Clusters):
    """The perceptual learning model of Gerganov, Grinberg, Quinn and Goldstone.

    A retina is tiled by receptive fields. In each, a cluster of units competes for the fragment
    that it sees, and the winner's weights move towards that fragment. Horizontal Hebbian synapses
    join the winners of different clusters, and bias later competitions. With categories, Hebbian
    synapses join the winners to one output for each. The module has the equations.

    The defaults are those of the paper's infant simulation, with its gaps filled. `under` gives
    another reading of the paper, or other dynamics. `Clusters` has the sizes, and `Classifier` the
    choice of an answer.

    Parameters
    ----------
    eta
        The strength of horizontal input, against that from the retina (equation 2).
    initial_low, initial_high
        The range from which feed-forward weights are drawn. The paper gives none.
    blank_wins
        Whether a field without ink has a winner. The paper does not say.
    feedforward, horizontal, output
        The learning rule of each projection.
    feedforward_synapses, horizontal_synapses, output_synapses
        How each projection is wired. In the paper, all are complete and have no delay.

    Examples
    --------
    >>> circuit = Perceptual(size=16, field=8, units=4).changed({"horizontal.rate": 0.1})
    >>> circuit.clusters, circuit.under("gated").horizontal.gated
    (4, True)
    """

    family = "perceptual"
    builds_from_parameters = True
    answers_as_it_learns = True
    readings: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "literal": {
            "initial_low": 0,
            "blank_wins": True,
            "horizontal.low": None,
            "horizontal.high": None,
            "output.low": None,
            "output.high": None,
        },
        "completed": {},
        "gated": {"horizontal.gated": True, "output.gated": True},
    }
    contexts: ClassVar[Mapping[str, str]] = {"context": "eta"}  # the inputs that bias the units
    choices = (
        "Gerganov et al. leave choices open. The literal reading adds nothing. The completed one "
        "starts feed-forward weights at 0.9 to 1, gives a blank field no winner, and bounds the "
        "Hebbian weights. The gated one also lets a weight decay only while one of its units is "
        "active, which departs from the printed rule.",
        "We lack that paper's figures. The shipped stimuli and the choices above are ours, and "
        "were selected because they reproduce its results.",
    )

    eta: float = Field(default=0.1, ge=0, description="strength of horizontal input")
    initial_low: float = Field(
        default=0.9, ge=0, le=1, description="least initial feed-forward weight"
    )
    initial_high: float = Field(default=1.0, ge=0, le=1, description="greatest one")
    blank_wins: bool = Field(default=False, description="whether a blank field has a winner")
    feedforward: Rule = Competitive()
    horizontal: Rule = Hebb()
    output: Rule = Hebb(rate=0.1, decay=0.04, low=-1, high=None).as_default()
    feedforward_synapses: Connections = Connections()
    horizontal_synapses: Connections = Connections()
    output_synapses: Connections = Connections()

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.initial_low > self.initial_high:
            raise ValueError("initial_low must not exceed initial_high.")
        return self

    def presets(self, reading: str) -> dict[str, Any]:
        """The bounds of V complete the paper's rule. Another rule brings its own."""
        bounds = {"output.low": -1, "output.high": None} if isinstance(self.output, Hebb) else {}
        return bounds | super().presets(reading)

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Feed-forward weights, drawn with `rng`. The Hebbian ones start at 0, as in the paper."""
        if self.feedforward.gives_first_weights:
            return {}
        shape = self.clusters, self.units, self.field_inputs
        return {"w_feedforward": rng.uniform(self.initial_low, self.initial_high, shape)}

    def build(self) -> Wiring:
        """Join the retina to the units, the units to each other, and the units to any outputs."""
        dynamics = self.dynamics
        if dynamics.is_graded and self.blank_wins:
            raise CircuitError("Without input no unit is active here. Leave blank_wins off.")
        defaultclock.dt = dynamics.cluster_timing().step

        retina = dynamics.retina(self.clusters * self.field_inputs)
        units = self.unit_layer()
        feedforward = self.feedforward.synapses(  # equations 1 and 3
            retina,
            units,
            dynamics.driving(),
            "feedforward",
            blocks=self.clusters,
            connections=self.feedforward_synapses,
            squared_distance=self._from_the_centre,
        )
        horizontal = self.horizontal.synapses(  # equations 2 and 4
            units,
            units,
            dynamics.biasing("context"),
            "horizontal",
            connections=self.horizontal_synapses,
            squared_distance=self._between_fields,
            only_where=BETWEEN_CLUSTERS,
        )
        path = [retina, feedforward, horizontal, units, *self.additions(retina, units)]
        if self.outputs:
            path += self.output_layer(units)
        return self.wire(path)

    def unit_layer(self, model: str = "") -> NeuronGroup:
        """The competing units, with any further equations in `model`."""
        needs = needs_of(
            (self.feedforward, self.feedforward_synapses),
            (self.horizontal, self.horizontal_synapses),
        )
        return self.dynamics.layer(
            "units", self.clusters, self.units, self.contexts, model, self.constants, needs
        )

    def output_layer(self, units: NeuronGroup) -> list[BrianObject]:
        """The synapses from `units` to the outputs (equation 4 again), and the outputs."""
        return output_layer(self, units, self.output, self.output_synapses)

    def additions(self, retina: NeuronGroup, units: NeuronGroup) -> list[BrianObject]:
        """A subclass's further Brian2 objects, which it may join to the `retina` and the `units`.

        Their equations see the subclass's parameters, and the names in its file.
        """
        return []

    def wire(self, path: list[BrianObject]) -> Wiring:
        """The wiring of the objects in `path`, which a stimulus passes through in that order."""
        return wire(self, path, type(self).additions.__globals__)

    @property
    def _from_the_centre(self) -> str:
        pixel, middle = f"i % {self.field**2}", (self.field - 1) / 2
        return f"({pixel} // {self.field} - {middle})**2 + (i % {self.field} - {middle})**2"

    @property
    def _between_fields(self) -> str:
        source, target = f"i // {self.units}", f"j // {self.units}"
        return squared_distance(self.retina.side, source, target, self.retina.stride)


def output_layer(
    circuit: Clusters, units: NeuronGroup, rule: Rule, connections: Connections
) -> list[BrianObject]:
    """Synapses that learn only in trials with a category, and the outputs that they reach."""
    dynamics = circuit.dynamics
    outputs = dynamics.outputs(circuit.outputs, needs=needs_of((rule, connections)))
    synapses = rule.synapses(
        units, outputs, dynamics.driving(), "output", connections=connections, only_while="taught"
    )
    return [synapses, outputs]


def wire(
    circuit: Clusters,
    path: list[BrianObject],
    namespace: Names | None = None,
    responses: Mapping[str, VariableView] | None = None,
    testing: Sequence[Period] | None = None,
) -> Wiring:
    """The wiring of a path through groups called "retina", "units" and perhaps "outputs".

    `responses` adds to those of the two layers, and `testing` replaces the dynamics' own periods.
    """
    groups = {group.name: group for group in path}
    read, teacher = {"units": groups["units"].response}, None
    if circuit.outputs:
        read["out"], teacher = groups["outputs"].response, groups["outputs"].teacher
        read |= stopwatch(groups["outputs"], circuit.dynamics)
    circuit.dynamics.pass_through(*path)
    timing = circuit.dynamics.cluster_timing()
    return Wiring(
        path,
        stimulus=groups["retina"].x,
        teacher=teacher,
        responses={**read, **(responses or {})},
        training=timing.training,
        testing=testing or timing.testing,
        axes=circuit.weight_axes,
        namespace=Constants(dict(namespace or {}), circuit),
    )
