"""`perceptlab check`."""

from pathlib import Path

from perceptlab.circuits import CircuitError
from perceptlab.circuits.catalogue import defined_in
from perceptlab.circuits.checks import check


def check_file(file: Path) -> None:
    if not (kinds := defined_in(file)):
        raise CircuitError(
            f"{file} defines no subclass of Rule, SpikeRule, Rate, Spiking, Dynamics or Circuit."
        )
    problems = []
    for kind in kinds:
        print(kind.kind())
        for requirement, problem in check(kind):
            print(f"  {'FAILS' if problem else 'ok':6}{requirement}")
            if problem:
                problems.append(f"{kind.kind()} in {file}: {problem}")
    if problems:
        raise CircuitError("\n".join(problems))
