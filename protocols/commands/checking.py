"""`perceptlab check`."""

from pathlib import Path

import numpy as np
from brian2 import Equations
from matplotlib.figure import Figure

from perceptlab.circuits import CircuitError, Spiking
from perceptlab.circuits.catalogue import defined_in
from perceptlab.circuits.checks import SERVES, check
from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.circuits.quantities import unit_symbol
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.results.ledger import Ledger


def _rate_against_input(dynamics: Spiking, figure: Figure) -> None:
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


def _plot(cell: Spiking, out: Path) -> None:
    path = out / f"{cell.kind()}.png"
    out.mkdir(parents=True, exist_ok=True)
    picture = draw(Illustration(path.stem, "", _rate_against_input), cell, [path], Ledger(out))
    problem = picture and picture.problem
    print(f"  {problem or f'Its rate against its input: {path}'}")


@interruptible()
def check_file(file: Path, out: Path) -> None:
    if not (kinds := defined_in(file)):
        raise CircuitError(
            f"{file} defines no subclass of Rule, SpikeRule, Rate, Spiking, Dynamics or Circuit."
        )
    problems = []
    for kind in kinds:
        print(kind.kind())
        with importable(*neighbours_of(kind)):
            for requirement, problem, is_adaptation in check(kind, kinds):
                verdict = "adapted" if is_adaptation else "FAILS" if problem else "ok"
                print(f"  {verdict:9}{requirement}")
                if problem:
                    problems.append(f"{kind.kind()} in {file}: {problem}")
                if requirement == SERVES and issubclass(kind, Spiking):
                    _plot(kind(), out)
    if problems:
        raise CircuitError("\n".join(problems))
