"""Beside perceptlab, Brian2 is as it is alone."""

import subprocess
import sys

import brian2

from perceptlab.circuits import Perceptual, Spiking

NAMES = """
names = {}
exec("from brian2 import *", names)
for name, each in sorted(names.items()):
    print(name, type(each), getattr(each, "__module__", ""))
"""


def printed(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


def test_a_star_import_gives_all_its_names():
    ours, stock = (printed(first + NAMES) for first in ("import perceptlab.circuits", ""))
    assert set(ours.splitlines()) >= set(stock.splitlines())
    assert b"plot " in stock


def test_the_standalone_device_gets_all_the_synapses(tmp_path):
    brian2.set_device("cpp_standalone", build_on_run=False)
    try:
        objects = Perceptual().under(dynamics=Spiking()).to_brian2()
        brian2.Network(*objects).run(objects.enter(objects.training[0]), namespace={})
        brian2.device.build(str(tmp_path), compile=False, run=False)
    finally:
        brian2.device.reinit()
        brian2.set_device("runtime")
    declared = (tmp_path / "objects.h").read_text()
    for name in ("feedforward", "horizontal", "inhibitory", "to_interneurons"):
        assert f"SynapticPathway {name}_transmit;" in declared
