"""The library leaves by an exception or, without the C++ runtime, by a jump."""

from concurrent.futures import ThreadPoolExecutor

import brian2
import numpy as np
import pytest

from perceptlab.circuits.engine import CompiledSimulator, compiled, find_compiler
from perceptlab.circuits.scope import fresh_brian2


@pytest.mark.parametrize("cxx", ["the usual one", "Zig"])
def test_a_lack_of_memory_is_an_error_and_not_a_crash(cxx, monkeypatch):
    if cxx == "Zig":
        monkeypatch.setenv("CXX", "no-such-compiler")
    if not find_compiler():
        pytest.skip("no C++ compiler")

    def refuse(*_):
        raise MemoryError

    with fresh_brian2():
        cells = brian2.NeuronGroup(2, "dv/dt = 1 / second : 1", method="euler")
        monitor = brian2.StateMonitor(cells, "v", record=True)
        simulator = CompiledSimulator(brian2.Network(cells, monitor), {})
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as another_thread:
        patch.setattr(compiled, "resize", refuse)
        with pytest.raises(MemoryError):
            another_thread.submit(simulator.run, 1 * brian2.ms).result()
    simulator.run(1 * brian2.ms)
    np.testing.assert_allclose(cells.v[:], 1e-3)
