"""A cell's firing rate against a steady input."""

from typing import TYPE_CHECKING

import numpy as np
from brian2 import Equations

from perceptlab.circuits import Spiking
from perceptlab.circuits.quantities import unit_symbol

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def rate_against_input(dynamics: Spiking, figure: "Figure") -> None:
    found, cell, axes = dynamics.response(), dynamics.cell, figure.gca()
    unit = unit_symbol(Equations(cell.neuron)[cell.input].dim)
    if np.isnan(found.most):
        axes.set_xscale("symlog", linthresh=1e-15)
        shown = np.ones(len(found.rates), bool)
    else:
        shown = abs(found.currents - found.idle) <= 1.3 * abs(found.most - found.idle)
        axes.axvspan(found.steady, found.most, color="0.85", label="the range that circuits use")
        axes.axvline(found.first, color="C1", linestyle=":", label="first spike")
        axes.legend(loc="lower right", frameon=True)
    axes.plot(found.currents[shown], found.rates[shown], ".-", markersize=3)
    axes.set(xlabel=f"{cell.input} ({unit})".removesuffix(" (1)"), ylabel="steady rate (Hz)")
    axes.set_title(f"{dynamics.kind()}. {found.problem}" if found.problem else dynamics.kind())
