"""The classical attractor, whose neurons are +1 or -1, and its two classical rules."""

from brian2 import defaultclock
from pydantic import Field

from perceptlab.circuits import PixelMemory, Rule, Transmission, Wiring, in_order, only_while
from perceptlab.circuits.parts import add_equations, declared

TIE = 1e-9  # an input below this is zero but for rounding, and leaves its neuron off
SEND = """
    sign_change = 2 * a - 1 - sign_sent
    sign_sent += sign_change
"""
PASS_ON = "recurrence_change_post = w * sign_change_pre : 1 (summed)"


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
    """The classical Hopfield network, of neurons that are +1 or -1.

    It serves as a control. A neuron's input is the sum of `w * (2 * a_pre - 1)`. While a cue
    settles few neurons change, so only those are heard again.

    Parameters
    ----------
    recurrent
        The learning rule, such as `Hopfield()` or `Storkey()`.
    """

    levels = ("discrete",)
    builds_from_parameters = True

    recurrent: Rule = Hopfield()

    def build(self) -> Wiring:
        timing = self.dynamics.attractor_timing(self.rows * self.cols, one_at_a_time=False)
        defaultclock.dt = timing.step
        units = self.dynamics.assembly(self.rows * self.cols).units
        units.theta = TIE
        add_equations(units, declared("sign_sent sign_change recurrence_change"))
        afresh = units.run_regularly("sign_sent = 0\nrecurrence = 0", name="units_forget")
        send = units.run_regularly(SEND, name="units_send")
        hear = units.run_regularly("recurrence += recurrence_change", name="units_hear")
        needs_input = self.recurrent.reads("recurrence", "recurrence_pre", "recurrence_post")
        when = "" if needs_input else "free"  # Storkey's rule needs it in lessons too
        only_while(when, send)
        only_while(when, hear)
        # A rule with `every` changes the weights while a cue settles, too.
        only_while("clamped" if self.recurrent.every is None else "", afresh)
        acts = Transmission(PASS_ON, only_while=when)
        recurrent = self.recurrent.synapses(units, units, acts, "recurrent", only_where="i != j")
        in_order(afresh, send, recurrent, hear)
        return Wiring(
            [units, recurrent],
            stimulus=units.x,
            responses={"units": units.response},
            settling=units.a,
            training=timing.training,
            testing=timing.testing,
        )
