"""Compiled code against Brian2's own templates, and the build cache."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from perceptlab.circuits import (
    Attractor,
    Manipulation,
    Network,
    PairSTDP,
    Perceptual,
    Rate,
    Spiking,
)
from perceptlab.circuits.engine import builds
from perceptlab.circuits.engine.interpreted import InterpretedSimulator
from perceptlab.circuits.extensions import Assemblies, Bipolar, PartsToConcepts, Search, Storkey

TINY = Attractor(rows=2, cols=4)
CATEGORIES = {"size": 16, "field": 8, "units": 4, "outputs": 2}
needs_compiler = pytest.mark.skipif(not builds.find_compiler(), reason="no C++ compiler")


@needs_compiler
@pytest.mark.parametrize(
    "circuit",
    [
        Perceptual(**CATEGORIES).under(dynamics=Rate()),
        Perceptual(**CATEGORIES).under(dynamics=Spiking()),
        Perceptual(size=10, units=4, feedforward=PairSTDP()).under(dynamics=Spiking()),
        Attractor(rows=10, cols=10, dynamics=Rate()),
        Attractor(rows=10, cols=10, dynamics=Spiking()),
        Search(**CATEGORIES),
        Assemblies(mature=1),
        Bipolar(recurrent=Storkey()),
        PartsToConcepts(size=8, field=4, stride=2, units=32, outputs=10),
    ],
    ids=lambda circuit: f"{circuit.kind()}-{circuit.dynamics.kind()}",
)
def test_block_loops_equal_the_stock_templates(circuit):
    images, ends = np.random.default_rng(0).random((2, *circuit.shape)) < 0.3, []
    outputs = getattr(circuit, "outputs", 0)
    for how in ({}, {"simulator": InterpretedSimulator}):
        rng = np.random.default_rng(1)
        network = Network(circuit, circuit.initial_weights(rng), **how)
        network.begin(rng, Manipulation(noise=0.05, silence=0.1))
        network.train(images, np.array([0, 1]))
        network.train(images, np.array([1, 0]), np.eye(outputs)[:2] if outputs else None)
        responses, _ = network.test(images[:1])
        ends.append(network.weights | {name: each.values for name, each in responses.items()})
    for name, compiled in ends[0].items():
        np.testing.assert_allclose(compiled, ends[1][name], rtol=0, atol=1e-9, err_msg=name)


def test_values_do_not_shape_the_build():
    changed = Perceptual(eta=0.7).under("literal").changed({"horizontal.gated": True})
    assert changed.blueprint.structure == Perceptual().blueprint.structure
    assert Perceptual(units=9).blueprint.structure != Perceptual().blueprint.structure


SCRIPT = """
import sys, numpy
from perceptlab.circuits import Attractor, Network
network = Network(Attractor(rows=2, cols=4), {"w_recurrent": numpy.ones((8, 8))})
responses, _ = network.test(numpy.ones((1, 2, 4), bool))
print(responses["recalled"].values.sum(), "brian2" in sys.modules)
"""


@needs_compiler
def test_runs_share_the_cache_and_mend_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "a cache 马"))

    def together(count):
        command = [sys.executable, "-c", SCRIPT]
        runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(count)]
        assert [run.communicate()[0] for run in runs] == ["8 False\n"] * count
        (library,) = tmp_path.glob("*/*/library.so")
        return library, library.stat().st_mtime_ns

    library, built = together(2)
    assert together(1) == (library, built)
    library.write_bytes(library.read_bytes()[:1000])
    assert together(1)[0].stat().st_size > 1000


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_a_missing_or_broken_compiler_means_the_numpy_target(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    assert builds.load_build(TINY.blueprint) is None
    assert Network(TINY, {}).test(np.ones((1, 2, 4), bool))[0]["steps"].values[0] == 1


def test_the_numpy_target_leaves_global_state_alone():
    script = """
import signal, sys, numpy
numpy.random.seed(1); expected = numpy.random.rand(); numpy.random.seed(1)
before = signal.getsignal(signal.SIGINT), sys.excepthook
from perceptlab.circuits import Attractor, Manipulation, Network
from perceptlab.circuits.engine.interpreted import InterpretedSimulator
network = Network(Attractor(rows=2, cols=4), {}, InterpretedSimulator)
network.begin(numpy.random.default_rng(), Manipulation(noise=1))
network.test(numpy.ones((1, 2, 4), bool))
assert before == (signal.getsignal(signal.SIGINT), sys.excepthook)
assert numpy.random.rand() == expected
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent).returncode == 0
