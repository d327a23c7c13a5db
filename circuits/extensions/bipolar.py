"""The classical attractor, whose neurons are +1 or -1, and its two classical rules."""

from brian2 import defaultclock
from pydantic import Field

from perceptlab.circuits import PixelMemory, Rule, Transmission, Wiring


class Hopfield(Rule):
    """The outer product of the pattern, with off counted as -1."""

    equation = "dw = (2 * a_pre - 1) * (2 * a_post - 1) * (1.0 / N_pre)"

    low: float | None = Field(default=None, description="lower bound of a weight, or none")
    high: float | None = Field(default=None, description="upper bound of a weight, or none")


class Storkey(Hopfield):
    """Hopfield's rule, less what the other neurons already contribute (bipolar circuit)."""

    equation = """
        sender = 2 * a_pre - 1
        receiver = 2 * a_post - 1
        known = sender * recurrence_post + receiver * recurrence_pre - 2 * w
        dw = (sender * receiver - known) * (1.0 / N_pre)
    """


class Bipolar(PixelMemory):
    levels = ("discrete",)

    recurrent: Rule = Hopfield()

    def build(self) -> Wiring:
        timing = self.dynamics.attractor_timing(self.rows * self.cols, one_at_a_time=False)
        defaultclock.dt = timing.step
        units = self.dynamics.assembly(self.rows * self.cols).units
        units.theta = 0
        when = "" if "recurrence" in self.recurrent.equation else "free"  # as Storkey's needs it
        acts = Transmission("recurrence_post = w * (2 * a_pre - 1) : 1 (summed)", only_while=when)
        recurrent = self.recurrent.synapses(units, units, acts, "recurrent", only_where="i != j")
        return Wiring(
            [units, recurrent],
            stimulus=units.x,
            responses={"units": units.response},
            settling=units.a,
            training=timing.training,
            testing=timing.testing,
        )
