"""Runs any Brian2 network, a stretch at a time, with the meaning that it has in Brian2."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from perceptlab.circuits.engine.builds import NoCompilerError, find_compiler
from perceptlab.circuits.engine.compiled import CompiledSimulator
from perceptlab.circuits.engine.runtime import RuntimeSimulator
from perceptlab.circuits.engine.simulator import Simulator
from perceptlab.circuits.engine.translation import NotCompilableError

__all__ = ["CompiledSimulator", "RuntimeSimulator", "Simulator", "find_compiler", "simulator_for"]


def simulator_for(
    network: Any, namespace: Mapping[str, Any] | None = None, lasting: Collection[Any] = ()
) -> Simulator:
    """Compiled if that is possible. If not, its `notice` says why."""
    try:
        return CompiledSimulator(network, namespace or {}, lasting)
    except (NoCompilerError, NotCompilableError) as reason:
        notice = f"{reason}, so Brian2's numpy target runs instead. It takes far longer."
        if isinstance(reason, NoCompilerError) and os.environ.get("PERCEPTLAB_TARGET") != "numpy":
            notice += ' In perceptlab\'s folder, `pip install ".[compiler]"` adds one.'
    simulator = RuntimeSimulator(network, namespace or {}, lasting)
    simulator.notice = notice
    return simulator
