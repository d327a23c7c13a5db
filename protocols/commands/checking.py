"""`perceptlab check`."""

from pathlib import Path

from perceptlab.circuits import CircuitError, Spiking
from perceptlab.circuits.catalogue import defined_in
from perceptlab.circuits.checks import SERVES, check
from perceptlab.circuits.importing import interruptible
from perceptlab.circuits.neighbours import importable, neighbours_of
from perceptlab.protocols.figures.cells import rate_against_input
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.results.ledger import Ledger


def _plot(cell: Spiking, out: Path) -> None:
    path = out / f"{cell.kind()}.png"
    out.mkdir(parents=True, exist_ok=True)
    problem = draw(rate_against_input, cell, [path], Ledger(out))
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
