import pytest
from brian2 import ms, mV, second

from perceptlab.circuits import (
    Attractor,
    CircuitError,
    Competitive,
    Hebb,
    Oja,
    PairSTDP,
    Perceptual,
    Rate,
    Spiking,
)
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


def test_a_reading_sets_whatever_was_not_asked_for():
    own = Perceptual(initial_low=0.3, horizontal=Hebb(rate=0.2, high=2), output=Hebb(rate=0.3))
    literal, gated = own.under("literal"), own.under("gated")
    assert (literal.initial_low, literal.horizontal) == (0.3, Hebb(rate=0.2, low=None, high=2))
    assert literal.blank_wins and literal.output.low is None
    assert gated.horizontal.gated and gated.output == Hebb(rate=0.3, low=-1, high=None, gated=True)
    assert Perceptual(feedforward=Competitive(rate=0.2)).under(dynamics=Rate()).feedforward == (
        Competitive(rate=0.2, loser_rate=0.003)
    )
    assert configured(Perceptual(), {"horizontal": "oja"}, "literal").horizontal.low is None


def test_a_time_keeps_its_unit():
    assert PairSTDP(tau_plus=20 * ms, tau_minus=0.03 * second) == PairSTDP(
        tau_plus=20, tau_minus=30
    )
    for wrong in ({"tau_plus": 20 * mV}, {"potentiation": 1 * ms}):
        with pytest.raises(CircuitError, match="plain number"):
            PairSTDP(**wrong)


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
