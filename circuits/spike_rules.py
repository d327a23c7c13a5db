"""Rules that act on spikes, and those that keep a cell's input in bounds."""

from collections.abc import Mapping
from typing import ClassVar

from brian2 import ms
from pydantic import Field

from perceptlab.circuits.parameters import Milliseconds
from perceptlab.circuits.plasticity import Rule, SpikeRule, Tuned

PAIR_TRACES = """
    dlead/dt = -lead / (tau_plus * ms) : 1 (event-driven)
    dlag/dt = -lag / (tau_minus * ms) : 1 (event-driven)
"""
TRIPLET_AMPLITUDES = (
    "potentiation",
    "depression",
    "triplet_potentiation",
    "triplet_depression",
    "offset",
)


class PairSTDP(SpikeRule):
    """Spike timing: growth when the input leads, loss when it lags; all pairs count.

    After Song, Miller and Abbott (2000). The change falls exponentially with the time between
    the two spikes.

    Parameters
    ----------
    potentiation, depression
        The gain for an input just before an output spike, and the loss for one just after.
    offset
        The loss at every output spike. It weakens synapses from inputs that hardly fire.
    tau_plus, tau_minus
        The time constants of gain and loss, in ms.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual, Spiking
    >>> circuit = Perceptual(horizontal=PairSTDP(tau_plus=15)).under(dynamics=Spiking())
    """

    traces = PAIR_TRACES
    on_pre = """
        dw = -depression * lag
        lead += 1
    """
    on_post = """
        dw = potentiation * lead - offset
        lag += 1
    """
    tuned: ClassVar[Tuned] = {
        "feedforward": {"potentiation": 0.0034, "depression": 0.00036, "offset": 0.0066},
        "horizontal": {"potentiation": 0.021, "depression": 0.016},
        "output": {"potentiation": 0.027, "depression": 0.0015, "offset": 0.026},
        "recurrent": {"potentiation": 0.05, "depression": 0.005, "offset": 0.03},
    }

    potentiation: float = Field(
        default=0.01, ge=0, le=1, description="gain for an input just before"
    )
    depression: float = Field(
        default=0.0105, ge=0, le=1, description="loss for an input just after"
    )
    offset: float = Field(default=0, ge=0, le=1, description="loss at every output spike")
    tau_plus: Milliseconds = Field(default=20, gt=0, description="width of the gain window, ms")
    tau_minus: Milliseconds = Field(default=20, gt=0, description="width of the loss window, ms")


class TripletSTDP(SpikeRule):
    """Spike timing in which a recent earlier spike adds to the effect, so fast pairing gains.

    After Pfister and Gerstner (2006), with all spikes interacting.

    Parameters
    ----------
    potentiation, depression
        The gain and the loss of a lone pair of spikes.
    triplet_potentiation, triplet_depression
        The further gain for each recent output spike, and the further loss for each recent input.
    offset
        The loss at every output spike. It weakens synapses from inputs that hardly fire.
    tau_plus, tau_minus
        The time constants of a pair's gain and loss, in ms.
    tau_x, tau_y
        The time constants with which earlier input and output spikes are forgotten, in ms.
    """

    traces = f"""{PAIR_TRACES}
        dslow_lead/dt = -slow_lead / (tau_x * ms) : 1 (event-driven)
        dslow_lag/dt = -slow_lag / (tau_y * ms) : 1 (event-driven)
    """
    on_pre = """
        dw = -lag * (depression + triplet_depression * slow_lead)
        lead += 1
        slow_lead += 1
    """
    on_post = """
        dw = lead * (potentiation + triplet_potentiation * slow_lag) - offset
        lag += 1
        slow_lag += 1
    """
    tuned: ClassVar[Tuned] = {
        projection: dict(zip(TRIPLET_AMPLITUDES, values, strict=True))
        for projection, values in {
            "feedforward": (0.002, 0.0003, 0.0003, 0.00001, 0.004),
            "horizontal": (0, 0.014, 0.017, 0.00035, 0),
            "output": (0.03, 0.001, 0.006, 0.0002, 0.025),
            "recurrent": (0.04, 0.003, 0.006, 0.0002, 0.03),
        }.items()
    }

    potentiation: float = Field(default=0, ge=0, le=1, description="gain of a lone pair")
    depression: float = Field(default=0.007, ge=0, le=1, description="loss of a lone pair")
    triplet_potentiation: float = Field(
        default=0.0062, ge=0, le=1, description="gain per recent output"
    )
    triplet_depression: float = Field(
        default=0.00023, ge=0, le=1, description="loss per recent input"
    )
    offset: float = Field(default=0, ge=0, le=1, description="loss at every output spike")
    tau_plus: Milliseconds = Field(default=16.8, gt=0, description="width of the gain window, ms")
    tau_minus: Milliseconds = Field(default=33.7, gt=0, description="width of the loss window, ms")
    tau_x: Milliseconds = Field(default=101, gt=0, description="memory for input spikes, ms")
    tau_y: Milliseconds = Field(default=125, gt=0, description="memory for output spikes, ms")


class VoltageSTDP(SpikeRule):
    """An input loses if it finds the cell depolarised, and gains if the cell then fires.

    After Clopath, Büsing, Vasilaki and Gerstner (2010), with a spike as the depolarisation that
    potentiates. Voltage runs from 0 at rest to 1 at threshold, and is smoothed over 10 ms.

    Parameters
    ----------
    potentiation, depression
        The gain at an output spike and the loss at an input spike, per unit of that voltage.
    offset
        The loss at every output spike. It weakens synapses from inputs that hardly fire.
    theta_minus
        The smoothed voltage below which spike timing changes nothing.
    tau_plus
        The time constant with which input spikes are forgotten, in ms.
    """

    traces = "dlead/dt = -lead / (tau_plus * ms) : 1 (event-driven)"
    on_pre = """
        dw = -depression * clip(smoothed_post - theta_minus, 0, inf)
        lead += 1
    """
    on_post = "dw = potentiation * lead * clip(smoothed_post - theta_minus, 0, inf) - offset"
    tuned: ClassVar[Tuned] = {
        "feedforward": {"potentiation": 0.0062, "depression": 0.00011, "offset": 0.0056},
        "horizontal": {"potentiation": 0.021, "depression": 0.0047},
        "output": {"potentiation": 0.15, "depression": 0.005, "offset": 0.02},
        "recurrent": {"potentiation": 0.15, "depression": 0.005, "offset": 0.03},
    }

    potentiation: float = Field(default=0.02, ge=0, le=1, description="gain at an output spike")
    depression: float = Field(default=0.005, ge=0, le=1, description="loss at an input spike")
    offset: float = Field(default=0, ge=0, le=1, description="loss at every output spike")
    theta_minus: float = Field(default=0.1, description="voltage below which nothing changes")
    tau_plus: Milliseconds = Field(default=15, gt=0, description="memory for input spikes, ms")


class InhibitorySTDP(SpikeRule):
    """Inhibition grows onto a cell that fires above a target rate, and shrinks onto one below.

    After Vogels, Sprekeler, Zenke, Clopath and Gerstner (2011). It is for the interneurons'
    synapses, whose weights start at 1.

    Parameters
    ----------
    rate
        The gain for two spikes at the same time.
    target
        The firing rate that it seeks, in Hz.
    tau
        The time constant of the window, in ms. It is the same for either order of the spikes.
    high
        The upper bound of a weight.

    Examples
    --------
    >>> from perceptlab.circuits import Spiking
    >>> dynamics = Spiking(inhibitory=InhibitorySTDP(target=15))
    """

    traces = """
        dlead/dt = -lead / (tau * ms) : 1 (event-driven)
        dlag/dt = -lag / (tau * ms) : 1 (event-driven)
    """
    on_pre = """
        dw = rate * (lag - 2 * target * Hz * tau * ms)
        lead += 1
    """
    on_post = """
        dw = rate * lead
        lag += 1
    """

    rate: float = Field(default=0.001, ge=0, le=1, description="learning rate")
    target: float = Field(default=10, ge=0, description="the rate that it seeks, Hz")
    tau: Milliseconds = Field(default=20, gt=0, description="width of the window, ms")
    high: float | None = Field(default=3.0, description="upper bound of a weight, or none")


class RewardSTDP(SpikeRule):
    """Spike pairs mark a synapse, and the reward that ends the trial turns the mark into change.

    After Izhikevich (2007). The reward is 1 for a right answer, and -1 for a wrong one.

    Parameters
    ----------
    rate
        The change of the weight for a mark of 1, which an input just before a spike leaves.
    depression
        How much an input just after a spike takes from the mark.
    tau_plus, tau_minus
        The time constants of these two windows, in ms.
    tau_mark
        The time constant with which a mark fades, in ms.
    """

    traces = PAIR_TRACES + "dmark/dt = -mark / (tau_mark * ms) : 1 (event-driven)"
    on_pre = """
        mark -= depression * lag
        lead += 1
    """
    on_post = """
        mark += lead
        lag += 1
    """
    equation = """
        dw = rate * reward * mark * exp((lastupdate - t) / (tau_mark * ms))
        mark = 0
    """

    rate: float = Field(default=0.02, ge=0, le=1, description="learning rate")
    depression: float = Field(
        default=0.3, ge=0, description="mark of a late input, against an early"
    )
    tau_plus: Milliseconds = Field(default=20, gt=0, description="width of the gain window, ms")
    tau_minus: Milliseconds = Field(default=20, gt=0, description="width of the loss window, ms")
    tau_mark: Milliseconds = Field(default=1000, gt=0, description="how long a mark lasts, ms")


class SoftSTDP(SpikeRule):
    """At an output spike, inputs that just fired gain, and all lose in proportion to their weight.

    It is the feed-forward rule of `Cortical` dynamics. It needs their cells' `spike_trace`, which
    a spike sets to 1 and which fades with a time constant of 20 ms.

    Parameters
    ----------
    rate
        The share of the way to its goal that a weight goes at each output spike.
    usual_trace
        The input's trace at which that goal is 1. The goal is in proportion to the trace.
    always
        Whether spikes count all through a learning trial, and not only in its response window.
    """

    on_post = "dw = rate * (spike_trace_pre / usual_trace - w)"
    tuned: ClassVar[Tuned] = {"output": {"rate": 0.015, "usual_trace": 0.4}}

    always: bool = Field(default=True, description="all the time, and not only in the lesson")
    rate: float = Field(default=0.02, ge=0, le=1, description="share of the way, per spike")
    usual_trace: float = Field(default=0.8, gt=0, description="the trace that makes a weight 1")


class SymmetricSTDP(SpikeRule):
    """Spikes close in time, in either order, strengthen a synapse, and a lone spike weakens it.

    It is the horizontal, recurrent and output rule of `Cortical` dynamics, and needs their cells'
    `spike_trace`. Changes are in proportion to the weight, which also fades.

    Parameters
    ----------
    rate
        The share of a weight by which it changes per spike, for each unit of the partner's trace.
    offset
        The partner's trace at which a spike changes nothing, from 0 to 1.
    head_start
        What is added to the weight before that share is taken, so that a zero weight can grow.
    fading
        The loss per second.
    always
        Whether spikes count all through a learning trial, and not only in its response window.
    """

    on_pre = "dw = rate * (w + head_start) * (spike_trace_post - offset)"
    on_post = "dw = rate * (w + head_start) * (spike_trace_pre - offset)"
    equation = "dw = -fading * every / second"
    every = 50 * ms
    tuned: ClassVar[Tuned] = {
        "horizontal": {"rate": 0.005, "head_start": 1, "fading": 0.01},
        "output": {"head_start": 0.5, "offset": 0.35, "fading": 0},
        "recurrent": {"rate": 0.04, "offset": 0.4, "fading": 0.25},
    }

    always: bool = Field(default=True, description="all the time, and not only in the lesson")
    rate: float = Field(default=0.02, ge=0, le=1, description="share of a weight, per spike")
    offset: float = Field(default=0.3, ge=0, le=1, description="the trace that changes nothing")
    head_start: float = Field(
        default=0, ge=0, description="added to the weight, so that zero can grow"
    )
    fading: float = Field(default=0.1, ge=0, description="loss per second")


class SynapticScaling(Rule):
    """All weights onto a cell change by one factor, until their sum is at a target.

    It acts every 50 ms, and goes beside another rule.

    Parameters
    ----------
    target
        The sum of the weights that it seeks.
    tau
        The time constant with which the sum gets there, in ms.

    Examples
    --------
    >>> from perceptlab.circuits import Connections
    >>> synapses = Connections(homeostasis=SynapticScaling(target=3))
    """

    equation = "dw = w * (target / (summed + 1e-9) - 1) * every / (tau * ms)"
    sums: ClassVar[Mapping[str, str]] = {"summed": "w"}
    every = 50 * ms

    target: float = Field(default=8, gt=0, description="the sum that it seeks")
    tau: Milliseconds = Field(default=50_000, ge=50, description="its time constant, ms")


ALL = (
    *(PairSTDP, TripletSTDP, VoltageSTDP, InhibitorySTDP, RewardSTDP),
    *(SoftSTDP, SymmetricSTDP, SynapticScaling),
)
