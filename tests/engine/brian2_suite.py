"""Points Brian2's own tests at the engine: `python tests/engine/brian2_suite.py [PYTEST OPTIONS]`.

Every `Network.run` goes to the engine, unless it asks for what only Brian2's runtime offers. Only
the tests in which something ran compiled are counted.
"""

import sys
from collections import Counter
from pathlib import Path

import brian2
import pytest
from brian2.core.namespace import get_local_namespace

from perceptlab.circuits.engine import CompiledSimulator
from perceptlab.circuits.engine.builds import NotCompilableError

FILES = """network neurongroup synapses subgroup monitor refractory thresholder timedarray functions
    poissongroup poissoninput spikegenerator stateupdaters complex_examples clocks namespaces"""
stock_run, compiled_runs = brian2.Network.run, []


def run(self, duration, report=None, report_period=None, namespace=None, profile=None, level=0):
    namespace = get_local_namespace(level + 1) if namespace is None else namespace
    if self.objects and not (report or profile) and duration >= 0:
        try:
            simulator = CompiledSimulator(self, namespace)
        except NotCompilableError:
            pass
        else:
            compiled_runs.append(1)
            simulator.run(duration)
            for each in self.sorted_objects:
                getattr(each, "_check_for_invalid_states", int)()
            return
    how = {"report_period": report_period} if report_period else {}
    stock_run(self, duration, report, namespace=namespace, profile=profile, **how)


class Tally:
    def __init__(self):
        self.counts = Counter()

    def pytest_configure(self, config):
        config.brian_prefs = dict(brian2.prefs) | {"codegen.target": "numpy"}
        config.device, config.device_options, config.fail_for_not_implemented = "runtime", {}, True

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self.counts[
                report.outcome if compiled_runs else f"nothing compiled, {report.outcome}"
            ] += 1
            compiled_runs.clear()


if __name__ == "__main__":
    brian2.Network.run, tally, tests = run, Tally(), Path(brian2.__file__).with_name("tests")
    options = ["-q", "-p", "no:cacheprovider", "-c", tests / "pytest.ini"]
    options += ["--confcutdir", tests.parent, "-m"]
    options += ["not (long or standalone_only or cpp_standalone or openmp or gsl)"]
    files = [tests / f"test_{name}.py" for name in FILES.split()]
    status = pytest.main([*map(str, options + files), *sys.argv[1:]], [tally])
    print(dict(tally.counts))
    sys.exit(status)
