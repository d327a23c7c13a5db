"""How a projection is wired and what its synapses are like, whatever rule they learn by."""

from typing import Self

from brian2 import Quantity, Synapses, ms
from pydantic import Field, model_validator

from perceptlab.circuits.parameters import CircuitError, Constants, Milliseconds, Parameters
from perceptlab.circuits.parts import Transmission, connect_blocks
from perceptlab.circuits.pasting.brian_code import renamed
from perceptlab.circuits.roles import role_of

RECEPTORS = ("ampa", "nmda", "gaba")


class Connections(Parameters):
    """How a projection is wired and what its synapses are like, whatever rule they learn by.

    By default every synapse exists and acts at once. Delays, depletion and receptors need
    spiking dynamics.

    Parameters
    ----------
    density
        The chance that a synapse exists. The synapses are drawn afresh for each participant.
    reach
        The distance in pixels over which that chance falls: the standard deviation of a Gaussian.
    delay, delay_spread
        The least delay, and the most that is added to it at random, both in ms.
    depletion, recovery
        Short-term depression: the share of its vesicles that a spike uses, and the time constant
        in ms with which they come back.
    ampa, nmda, gaba
        Conductances in units of the leak, which replace the usual transmission. NMDA has its
        magnesium block. Only interneurons release GABA.
    homeostasis
        A second rule on the same synapses, such as `SynapticScaling`.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual, Spiking
    >>> sparse = Connections(density=0.5, delay=2, nmda=0.2)
    >>> circuit = Perceptual(horizontal_synapses=sparse).under(dynamics=Spiking())
    """

    is_a_choice = False
    builds_from_parameters = True

    density: float = Field(default=1, gt=0, le=1, description="chance that a synapse exists")
    reach: float | None = Field(
        default=None, gt=0, description="pixels over which that chance falls, as a Gaussian"
    )
    delay: Milliseconds = Field(default=0, ge=0, le=1000, description="in ms")
    delay_spread: Milliseconds = Field(default=0, ge=0, le=1000, description="up to so much more")
    depletion: float = Field(
        default=0, ge=0, le=1, description="share of vesicles that a spike uses"
    )
    recovery: Milliseconds = Field(default=200, gt=0, description="their time constant, ms")
    ampa: float | None = Field(default=None, ge=0, description="conductance, in units of the leak")
    nmda: float | None = Field(default=None, ge=0, description="the same, with a magnesium block")
    gaba: float | None = Field(default=None, ge=0, description="the same; only from interneurons")
    homeostasis: Parameters | None = Field(default=None, description="a second rule")

    @model_validator(mode="after")
    def _is_a_rule(self) -> Self:
        if self.homeostasis is not None and not hasattr(self.homeostasis, "equation"):
            raise ValueError("homeostasis takes a rule, such as synaptic-scaling.")
        return self

    @property
    def receptors(self) -> list[str]:
        """The names of the receptors that have a conductance."""
        return [name for name in RECEPTORS if self.has(name)]

    @property
    def for_equations(self) -> Constants:
        """The parameters, as the `namespace` of the synapses."""
        return Constants(self, hidden=["delay"])  # which is a variable of Brian2's own

    @property
    def delays(self) -> Quantity | str:
        """The delay, or the expression that draws one for each synapse."""
        drawn = f"({self.delay} + {self.delay_spread} * rand()) * ms"
        return drawn if self.delay_spread else self.delay * ms

    def transmission(
        self, usual: Transmission, name: str, is_inhibitory: bool = False
    ) -> Transmission:
        """The `usual` transmission of the dynamics, with these receptors and this depletion.

        `name` is the projection's, for messages. `is_inhibitory` says that its source is an
        interneuron.
        """
        spiking = self.receptors or self.delay or self.delay_spread or self.depletion
        if spiking and not usual.on_pre:
            raise CircuitError(f"Delays, depletion and receptors of {name} need spiking dynamics.")
        if any((receptor == "gaba") != is_inhibitory for receptor in self.receptors):
            raise CircuitError(f"Only interneurons release GABA, and nothing else. Change {name}.")
        on_pre, model = usual.on_pre, usual.model
        if self.receptors:
            lines = (f"g_{r}_post += {r} * g_leak * w * released_pre" for r in self.receptors)
            on_pre = "\n".join(lines)
        if self.depletion:
            model += "\nddepleted/dt = -depleted / (recovery * ms) : 1 (event-driven)"
            used = "released_pre" if "released_pre" in on_pre else "w"
            on_pre = renamed(on_pre, {used: f"{used} * (1 - depleted)"})
            on_pre += "\ndepleted += depletion * (1 - depleted)"
        return usual._replace(model=model, on_pre=on_pre, spread_delays=self.delay_spread > 0)

    def connect(
        self,
        synapses: Synapses,
        blocks: int,
        squared_distance: str | None = None,
        only_where: str | None = None,
    ) -> Synapses:
        """Connect the synapses within `blocks` equal runs of cells, set their delays, return them.

        `squared_distance` is an expression in `i` and `j`, in squared pixels. `reach` needs it.
        `only_where` is a condition that every synapse meets.
        """
        if self.density == 1 and self.reach is None and not only_where:
            connect_blocks(synapses, blocks)
        else:
            if self.reach and not squared_distance:
                raise CircuitError(f"The cells of {synapses.name} have no places. Leave out reach.")
            pre, post = len(synapses.source) // blocks, len(synapses.target) // blocks
            falling = f" * exp(-({squared_distance}) / {2 * self.reach**2})" if self.reach else ""
            within = f"range(i // {pre} * {post}, (i // {pre} + 1) * {post})"
            drawn = f"rand() < {self.density}{falling}" if self.density < 1 or falling else None
            wanted = " and ".join(f"({test})" for test in (only_where, drawn) if test)
            synapses.connect(j=f"k for k in {within} if {wanted}", namespace={})
            role_of(synapses).sparse_blocks = blocks
        if hasattr(synapses, "transmit"):
            synapses.transmit.delay = self.delays
        return synapses


def squared_distance(across: int, source: str = "i", target: str = "j", apart: float = 1) -> str:
    """Between two places of a grid that is numbered row by row."""
    rows, cols = (f"(({source}) {how} {across} - ({target}) {how} {across})" for how in ("//", "%"))
    return f"{apart**2} * ({rows}**2 + {cols}**2)"
