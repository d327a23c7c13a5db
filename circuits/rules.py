"""The rules that ship: the papers' three, then textbook ones to put in their place."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from perceptlab.circuits.parameters import Milliseconds
from perceptlab.circuits.plasticity import Rule, SpikeRule


class Competitive(Rule):
    """Leaky competitive learning: weights move towards the input (Gerganov et al.)."""

    equation = "dw = (rate * a_post + loser_rate * (1 - a_post)) * (a_pre - w)"

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate of a winner")
    loser_rate: float = Field(default=0.001, ge=0, le=1, description="learning rate of the others")


class Hebb(Rule):
    """Hebbian growth against a constant decay (Gerganov et al.)."""

    equation = "dw = rate * a_pre * a_post - decay * (1 - gated * (1 - a_pre) * (1 - a_post))"
    prunes = "while silent"

    rate: float = Field(default=0.05, ge=0, le=1, description="gain when both units are active")
    decay: float = Field(default=0.009, ge=0, le=1, description="loss per presentation")
    gated: bool = Field(
        default=False, description="decay only where one of the two units is active"
    )


class Chen(Rule):
    """Growth where both neurons are on, loss where one is, and a constant decay (Chen et al.)."""

    equation = "dw = (3 * a_pre * a_post - a_pre - a_post) * rate * w - decay"
    prunes = "for good"

    rate: float = Field(default=0.25, ge=0, le=1, description="share of a weight gained or lost")
    decay: float = Field(default=0.05, ge=0, le=1, description="loss per presentation")


class Delta(Rule):
    """Error-driven: weights change by what their unit missed of its target (Widrow and Hoff)."""

    equation = "dw = rate * miss_post * a_pre"

    rate: float = Field(default=0.3, ge=0, description="learning rate")
    low: float | None = Field(default=None, description="lower bound of a weight, or none")
    high: float | None = Field(default=None, description="upper bound of a weight, or none")


class Oja(Rule):
    """Hebbian growth that normalises itself. A linear unit finds the first principal component."""

    equation = "dw = rate * a_post * (a_pre - a_post * w)"

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate")


class BCM(Rule):
    """Growth above a sliding threshold and loss below it, which makes a unit selective."""

    equation = """
        dw = rate * a_pre * a_post * (a_post - sliding)
        dsliding = (a_post**2 / target - sliding) / window
    """
    memory: ClassVar[Mapping[str, float]] = {"sliding": 0.0}

    rate: float = Field(default=0.05, ge=0, le=1, description="learning rate")
    target: float = Field(
        default=0.25, gt=0, description="the mean activity that the threshold seeks"
    )
    window: float = Field(default=20, ge=1, description="presentations that the threshold averages")


class Covariance(Rule):
    """Weights follow the covariance of the two activities."""

    equation = """
        dw = rate * (a_pre - usual_in) * (a_post - usual_out)
        dusual_in = (a_pre - usual_in) / window
        dusual_out = (a_post - usual_out) / window
    """
    memory: ClassVar[Mapping[str, float]] = {"usual_in": 0.0, "usual_out": 0.0}

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate")
    window: float = Field(default=20, ge=1, description="presentations that the means average")


class PairSTDP(SpikeRule):
    """Spike timing: growth when the input leads, loss when it lags; all pairs count."""

    traces = """
        dlead/dt = -lead / (tau_plus * ms) : 1 (event-driven)
        dlag/dt = -lag / (tau_minus * ms) : 1 (event-driven)
    """
    on_pre = """
        dw = -depression * lag
        lead += 1
    """
    on_post = """
        dw = potentiation * lead - offset
        lag += 1
    """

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
    """Spike timing in which a recent earlier spike adds to the effect, so fast pairing gains."""

    traces = """
        dlead/dt = -lead / (tau_plus * ms) : 1 (event-driven)
        dlag/dt = -lag / (tau_minus * ms) : 1 (event-driven)
        dslow_lead/dt = -slow_lead / (tau_x * ms) : 1 (event-driven)
        dslow_lag/dt = -slow_lag / (tau_y * ms) : 1 (event-driven)
    """
    on_pre = """
        dw = -lag * (depression + triplet_depression * slow_lead)
        lead += 1
        slow_lead += 1
    """
    on_post = """
        dw = lead * (potentiation + triplet_potentiation * slow_lag)
        lag += 1
        slow_lag += 1
    """

    potentiation: float = Field(default=0, ge=0, le=1, description="gain of a lone pair")
    depression: float = Field(default=0.007, ge=0, le=1, description="loss of a lone pair")
    triplet_potentiation: float = Field(
        default=0.0062, ge=0, le=1, description="gain per recent output"
    )
    triplet_depression: float = Field(
        default=0.00023, ge=0, le=1, description="loss per recent input"
    )
    tau_plus: Milliseconds = Field(default=16.8, gt=0, description="width of the gain window, ms")
    tau_minus: Milliseconds = Field(default=33.7, gt=0, description="width of the loss window, ms")
    tau_x: Milliseconds = Field(default=101, gt=0, description="memory for input spikes, ms")
    tau_y: Milliseconds = Field(default=125, gt=0, description="memory for output spikes, ms")
