"""Textbook learning rules, to put in the place of the papers' own."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from perceptlab.circuits.plasticity import Rule, Tuned


class Delta(Rule):
    """The delta rule: weights change by what their unit missed of its target.

    After Widrow and Hoff (1960). It is for the `output` projection, whose units have a teacher.

    Parameters
    ----------
    rate
        The change per trial, for a fully active input and a full miss.
    low, high
        The bounds of a weight. By default there are none, which needs discrete dynamics.
    """

    equation = "dw = rate * miss_post * a_pre"

    rate: float = Field(default=0.3, ge=0, description="learning rate")
    low: float | None = Field(default=None, description="lower bound of a weight, or none")
    high: float | None = Field(default=None, description="upper bound of a weight, or none")


class Oja(Rule):
    """Hebbian growth that normalises itself. A linear unit finds the first principal component.

    After Oja (1982).

    Parameters
    ----------
    rate
        The learning rate, per trial.

    Examples
    --------
    >>> from perceptlab.circuits import Perceptual
    >>> circuit = Perceptual(horizontal=Oja(rate=0.02))
    """

    equation = "dw = rate * a_post * (a_pre - a_post * w)"

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate")


class BCM(Rule):
    """Growth above a sliding threshold and loss below it, which makes a unit selective.

    After Bienenstock, Cooper and Munro (1982). The threshold is a running mean of the unit's
    squared activity, divided by `target`.

    Parameters
    ----------
    rate
        The learning rate, per trial.
    target
        The mean activity that the threshold seeks, from 0 to 1.
    window
        The number of trials that the threshold averages.
    """

    equation = """
        dw = rate * a_pre * a_post * (a_post - sliding)
        dsliding = (a_post**2 / target - sliding) / window
    """
    memory: ClassVar[Mapping[str, float]] = {"sliding": 0.0}
    tuned: ClassVar[Tuned] = {
        "feedforward": {"rate": 0.087, "target": 0.19, "window": 100},
        "horizontal": {"rate": 0.21, "target": 0.32, "window": 1300},
        "recurrent": {"rate": 0.012, "target": 0.062, "window": 33},
    }

    rate: float = Field(default=0.05, ge=0, le=1, description="learning rate")
    target: float = Field(
        default=0.25, gt=0, description="the mean activity that the threshold seeks"
    )
    window: float = Field(default=20, ge=1, description="presentations that the threshold averages")


class Covariance(Rule):
    """Weights follow the covariance of the two activities.

    After Sejnowski (1977). Each activity is taken relative to its running mean.

    Parameters
    ----------
    rate
        The learning rate, per trial.
    window
        The number of trials that the means average.
    """

    equation = """
        dw = rate * (a_pre - usual_in) * (a_post - usual_out)
        dusual_in = (a_pre - usual_in) / window
        dusual_out = (a_post - usual_out) / window
    """
    memory: ClassVar[Mapping[str, float]] = {"usual_in": 0.0, "usual_out": 0.0}
    tuned: ClassVar[Tuned] = {"feedforward": {"rate": 1, "window": 1.8}}

    rate: float = Field(default=0.1, ge=0, le=1, description="learning rate")
    window: float = Field(default=20, ge=1, description="presentations that the means average")
