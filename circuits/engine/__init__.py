"""Runs any Brian2 network, a stretch at a time, with the meaning that it has in Brian2."""

import os
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from typing import Any

from perceptlab.circuits.engine.blocks import Promises
from perceptlab.circuits.engine.builds import NoCompilerError, NotCompilableError, find_compiler
from perceptlab.circuits.engine.compiled import CompiledSimulator
from perceptlab.circuits.engine.runtime import RuntimeSimulator
from perceptlab.circuits.engine.simulator import Simulator

__all__ = ["CompiledSimulator", "RuntimeSimulator", "Simulator", "find_compiler", "simulator_for"]


def simulator_for(
    network: Any,
    namespace: Mapping[str, Any] | None = None,
    lasting: Collection[Any] = (),
    promises: Promises | None = None,
) -> Simulator:
    """Compiled if that is possible. If not, its `notice` says why."""
    try:
        return CompiledSimulator(network, namespace or {}, lasting, promises)
    except (NoCompilerError, NotCompilableError) as reason:
        notice = f"{reason}, so Brian2's numpy target runs instead. It takes far longer."
        is_chosen = os.environ.get("PERCEPTLAB_TARGET") == "numpy"
        if isinstance(reason, NoCompilerError) and not (is_chosen or find_spec("ziglang")):
            notice += ' In perceptlab\'s folder, `pip install ".[compiler]"` adds one.'
    simulator = RuntimeSimulator(network, namespace or {}, lasting)
    simulator.notice = notice
    return simulator
