"""Pasted cells, the synapses and wiring of a projection, and what can be recorded of them."""

from pathlib import Path

import numpy as np
import pytest
from brian2 import ms, mV, nA

from perceptlab.circuits import (
    Adex,
    Attractor,
    CircuitError,
    Connections,
    Cortical,
    Hebb,
    Izhikevich,
    Learner,
    Perceptual,
    SpikeRule,
    Spiking,
    Transmission,
)
from perceptlab.circuits.catalogue import configured, find, restored
from perceptlab.circuits.checks import check, differs_from_brian2
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network
from perceptlab.protocols import Participant

CELLS, INK = Path(__file__).with_name("cells.py"), np.ones((10, 10), bool)


def small(dynamics="spiking", **settings):
    named = {name.replace("__", "."): value for name, value in settings.items()}
    level = find(Spiking, dynamics)
    return configured(Perceptual(size=10, units=4, dynamics=level), named, "completed")


def learner_of(circuit, seed=0):
    return Learner(circuit, circuit.initial_weights(np.random.default_rng(0)), seed)


def recorded(circuit, *signals):
    return learner_of(circuit).record(INK, signals)


def test_the_measured_response_is_the_one_that_theory_gives():
    found = find(Spiking, f"{CELLS}:leaky").response()
    assert found.first == pytest.approx(float(0.2 * nA), rel=0.04)
    assert found.rest == pytest.approx(float(-70 * mV))
    drive = found.currents[found.rates > 20] * 1e8
    period = 5e-3 + 10e-3 * np.log((drive - 0.01) / (drive - 0.02))
    np.testing.assert_allclose(found.rates[found.rates > 20], 1 / period, rtol=0.03, atol=2)


def test_a_cell_that_cannot_serve_is_explained():
    class Sluggish(Izhikevich):
        refractory = 200 * ms

    *passing, failing = check(Sluggish)
    assert passing and "steadily" in failing.requirement and "12 Hz" in failing.problem
    with pytest.raises(CircuitError, match="cannot serve"):
        learner_of(Perceptual().under(dynamics=Sluggish()))


def test_a_constant_is_set_with_its_unit_and_the_cell_is_measured_again():
    assert Adex(gL="60 nS").response().first > 1.5 * Adex().response().first
    with pytest.raises(CircuitError, match="with its unit"):
        Adex(gL=60)
    with pytest.raises(CircuitError, match="one value"):
        Adex(DeltaT=[1, 2] * mV)
    with pytest.raises(CircuitError, match="dt can have no spread"):
        Adex(cell_spread={"dt": 0.1})


def test_cells_vary_by_participant():
    circuit = small("izhikevich", dynamics__cell_spread__d=0.2)
    first, again, other = (circuit.to_brian2(seed)["units"].d[:] / mV for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()
    assert first.mean() == pytest.approx(8, rel=0.2) and 0.1 < first.std() / 8 < 0.3


def test_sparse_wiring_is_drawn_per_participant_and_falls_with_distance():
    circuit = small(feedforward_synapses__reach=1.5)
    one, other = (circuit.to_brian2(seed)["feedforward"] for seed in (1, 2))
    assert len(one) < 0.6 * 400 and set(zip(one.i, one.j, strict=True)) != set(
        zip(other.i, other.j, strict=True)
    )
    per_pixel = np.bincount(one.i[:] % 25, minlength=25)
    assert per_pixel[12] == 16 and per_pixel[[0, 4, 20, 24]].mean() < 6


class Listed(Perceptual):
    """It has as many synapses under every seed, which result files list one by one."""

    def additions(self, retina, units):
        drawn = Hebb().synapses(units, units, Transmission(), "drawn", blocks=None)
        drawn.connect(i=np.arange(9), j=np.random.permutation(9))  # noqa: NPY002
        return [drawn]


@pytest.mark.parametrize(
    "circuit", [small(feedforward_synapses__density=0.5), Listed()], ids=["matrix", "list"]
)
def test_a_participants_weights_go_only_onto_its_own_synapses(circuit):
    participant = Participant(circuit)
    weights = participant.learner.weights
    with pytest.raises(CircuitError, match="seed_for"):
        circuit.to_brian2(weights=weights)
    objects = circuit.to_brian2(participant.seed_for("wiring"), weights)
    assert objects["feedforward"].w[:].sum() == pytest.approx(weights["w_feedforward"].sum())
    circuit.to_brian2(weights=circuit.initial_weights(np.random.default_rng(0)))  # they fit any


def test_the_threshold_follows_first_weights_that_a_rule_gives():
    class Even(SpikeRule):
        on_post, initial = "w += 0.01", dict(w=0.25)

    objects = Attractor(rows=3, cols=3, recurrent=Even()).under(dynamics=Spiking()).to_brian2()
    assert objects["units"].theta[:] == pytest.approx(0.6 * 8 * 0.25)


def test_synapses_that_a_user_connects_have_their_delay_and_cannot_have_a_density():
    def synapses(**wired):
        level, how = Spiking(), dict(blocks=None, connections=Connections(**wired))
        with fresh_brian2(1e-3), never_in_a_users_network():
            cells = level.retina(2), level.layer("units", 1, 2)
            return Hebb().synapses(*cells, level.driving(), "own", **how)

    assert synapses(delay=5).transmit.delay[:] == 5 * ms
    with pytest.raises(CircuitError, match="Give `blocks`"):
        synapses(density=0.5)


def test_delays_postpone_the_input():
    def onset(**settings):
        return recorded(small(**settings), "units.drive")["units_drive"].values.any(1).argmax()

    assert onset(feedforward_synapses__delay="12 ms") == onset() + 12


def test_depletion_weakens_a_steady_input_as_theory_says():
    plain, tired = (
        recorded(small(feedforward_synapses__depletion=share), "units.drive.mean")
        for share in (0, 0.1)
    )
    late = (each["units_drive_mean"].values[-150:].mean() for each in (tired, plain))
    assert np.divide(*late) == pytest.approx(1 / (1 + 0.1 * 200 * 0.2), rel=0.1)


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("feedforward_synapses__ampa", "g_ampa"),
        ("feedforward_synapses__nmda", "g_nmda"),
        ("dynamics__inhibitory_synapses__gaba", "g_gaba"),
    ],
)
def test_a_receptor_opens_its_conductance_alone(setting, name):
    conductances = "g_ampa", "g_nmda", "g_gaba"
    made = recorded(small(**{setting: 2}), "units.spikes", *(f"units.{n}" for n in conductances))
    assert [each for each in conductances if made[f"units_{each}"].values.any()] == [name]
    assert len(made["units_spike_time"].values)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"horizontal_synapses.delay": 2}, "need spiking"),
        (
            {"dynamics": Spiking(), "output.low": 0, "horizontal_synapses.gaba": 1},
            "Only interneurons",
        ),
    ],
)
def test_synapses_that_do_not_fit_are_refused(settings, reason):
    with pytest.raises(CircuitError, match=reason):
        Learner(Perceptual().changed(settings), {})


BUSY = {
    "dynamics__tauw": "100 ms",
    "dynamics__cell_spread__b": 0.1,
    "dynamics__inhibitory": "inhibitory-stdp",
    "dynamics__threshold_step": 0.001,
    "feedforward": "voltage-stdp",
    "feedforward_synapses__homeostasis": "synaptic-scaling",
    "feedforward_synapses__density": 0.8,
    "horizontal_synapses__delay_spread": 3,
}


def test_all_of_it_is_restored_from_its_settings():
    circuit = small("adex", **BUSY)
    assert restored("perceptual", circuit.flattened()).flattened() == circuit.flattened()


@pytest.mark.parametrize(
    "circuit",
    [small("cortical", outputs=2), Attractor(rows=5, cols=5).under(dynamics=Cortical())],
    ids=["clusters", "attractor"],
)
def test_the_cortical_circuits_run_as_in_stock_brian2(circuit):
    assert differs_from_brian2(circuit, 1) is None


@pytest.mark.parametrize("plain", [Perceptual(outputs=2), Attractor()], ids=lambda c: c.kind())
def test_no_cortical_rule_waits_for_the_clock_of_a_trial(plain):
    wiring = plain.under(dynamics=Cortical()).to_brian2()
    rules = [each for each in wiring.everything if "learn" in each.name]
    assert rules and all(role_of(each).switches <= {"taught"} for each in rules)
