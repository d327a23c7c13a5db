import pytest

from perceptlab.circuits import Attractor, CircuitError, Hebb, Oja, Perceptual, Rate, Spiking
from perceptlab.circuits.catalogue import configured, restored
from perceptlab.circuits.extensions import PartsToConcepts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"etta": 1}, "Did you mean 'eta'"),
        ({"horizontal.rat": 1}, "Did you mean 'rate'"),
        ({"field": 4}, "do not tile"),
        ({"stride": 6}, "do not tile"),
        ({"feedforward.rate": 1.5}, "less than or equal to 1"),
        ({"eta": "nan"}, "finite"),
        ({"units": "2.5"}, "units=2.5"),
        ({"horizontal.low": 2}, "below high"),
        ({"horizontal": "ojja"}, "Did you mean 'oja'"),
        ({"shared": True, "outputs": 2}, "cannot feed outputs"),
    ],
)
def test_bad_values_are_named(settings, message):
    with pytest.raises(CircuitError, match=message):
        configured(Perceptual(), settings)


def test_presets_yield_to_what_was_asked_for():
    circuit = Perceptual(initial_low=0.3, horizontal=Hebb(rate=0.2)).under("literal")
    assert (circuit.initial_low, circuit.horizontal) == (0.3, Hebb(rate=0.2))
    assert circuit.blank_wins and circuit.output.low is None


def test_naming_the_present_rule_keeps_its_values():
    assert configured(Perceptual(), {"output": "hebb"}).output == Perceptual().output
    assert configured(Perceptual(), {"output": "oja", "output.rate": "0.3"}).output == Oja(rate=0.3)


@pytest.mark.parametrize(
    "circuit",
    [
        Perceptual(output=Oja()).under("literal"),
        Perceptual().under("gated", Spiking(gain=5)),
        Attractor(dynamics=Rate(), theta=None),
        PartsToConcepts(outputs=3),
    ],
)
def test_a_circuit_comes_back_from_its_values(circuit):
    assert restored(circuit.kind(), circuit.flattened()).flattened() == circuit.flattened()
