"""Runs a blueprint on Brian2. Only this package imports Brian2, and only when it must."""

from perceptlab.circuits.blueprint import Blueprint
from perceptlab.circuits.engine.builds import find_compiler, load_build
from perceptlab.circuits.engine.compiled import CompiledSimulator
from perceptlab.circuits.engine.simulator import Feed, Simulator

__all__ = ["Feed", "Simulator", "find_compiler", "load_build", "simulator_for"]


def simulator_for(blueprint: Blueprint) -> Simulator:
    if build := load_build(blueprint):
        return CompiledSimulator(blueprint, build)
    from perceptlab.circuits.engine.interpreted import InterpretedSimulator

    return InterpretedSimulator(blueprint)
