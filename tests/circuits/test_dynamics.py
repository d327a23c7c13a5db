"""Rate and spiking dynamics, and experiments on the circuit."""

import numpy as np
import pytest

from perceptlab.circuits import (
    Attractor,
    Discrete,
    Learner,
    Manipulation,
    Perceptual,
    Rate,
    Spiking,
)
from perceptlab.circuits.running.batch import Batch
from perceptlab.stimuli import paper_set, read_folder, text

LINES = np.array([each.pixels for each in read_folder(paper_set("infant") / "pretraining")])
every_level = pytest.mark.parametrize(
    "dynamics", [Discrete(), Rate(), Spiking()], ids=lambda d: d.kind()
)
continuous = pytest.mark.parametrize("dynamics", [Rate(), Spiking()], ids=lambda d: d.kind())


def trained(circuit, images, trials, manipulation=None):
    rng = np.random.default_rng(7)
    learner = Learner(circuit, circuit.initial_weights(rng))
    learner.begin(rng, manipulation)
    learner.train(images, rng.integers(len(images), size=trials))
    return learner


def after(learner, manipulation, images):
    learner.begin(np.random.default_rng(8), manipulation)
    return learner.test(images)


@continuous
@pytest.mark.parametrize("noun", "人马囊")
def test_concepts_of_any_size_persist(dynamics, noun):
    samples = np.array([text(first + noun).pixels for first in "白黑红黄灰棕"])
    learner, concept = trained(Attractor(dynamics=dynamics), samples, 150), text(" " + noun).pixels
    cue = Batch(text("蓝" + noun).pixels[None], np.array([0]), np.array([False]))
    responses = learner.run(cue._replace(signals=("spikes", "rates")))
    recording = responses.recording
    np.testing.assert_array_equal(responses["recalled"].values[0, :, 16:], concept[:, 16:])
    assert learner.fault() is None
    if dynamics.level == "spiking":
        times, neurons = (recording[f"units_spike_{each}"].values for each in ("time", "neuron"))
        quarters = np.arange(350, 2351, 500)  # the cue ends at 350 ms
        counts, _, _ = np.histogram2d(neurons, times, [np.arange(513), quarters])
        rates = 2 * counts[concept.ravel()]
        assert 10 <= rates.min() <= rates.max() <= 60


@continuous
def test_competition_comes_from_the_interneurons(dynamics):
    learner = trained(Perceptual().under(dynamics=dynamics), LINES, 400)
    lit = learner.snapshot.circuit.retina.fragments(LINES).any(axis=2)
    assert (after(learner, None, LINES)["active"].values.sum(axis=2) == lit).mean() > 0.95
    assert learner.fault() is None
    for lesion in (Manipulation(cut="inhibitory"), Manipulation(inhibition=0)):
        assert after(learner, lesion, LINES)["active"].values.sum(axis=2)[lit].mean() > 4
        assert "runaway" in learner.fault()


@continuous
def test_silence_is_reported(dynamics):
    weak = Perceptual().under(dynamics=dynamics).changed({"dynamics.gain": 0})
    assert "silent" in trained(weak, LINES, 5).fault()
    samples = text("白马").pixels[None]
    assert (
        "silent"
        in trained(Attractor(dynamics=dynamics), samples, 2, Manipulation(silence=1)).fault()
    )


@continuous
def test_an_untrained_attractor_runs_away(dynamics):
    learner = trained(Attractor(dynamics=dynamics, theta=30), text("白马").pixels[None], 0)
    learner.test(text("白马").pixels[None])
    assert "runaway" in learner.fault()


@every_level
def test_silenced_units_never_win_and_others_take_over(dynamics):
    learner = trained(Perceptual().under(dynamics=dynamics), LINES, 200, Manipulation(silence=0.25))
    silenced = np.random.default_rng(0).permutation(72)[:18]
    active = learner.test(LINES)["active"].values.reshape(len(LINES), -1)
    assert not active[:, silenced].any() and active.any(axis=1).all()
    assert not learner.weights["w_horizontal"][silenced].any()


@every_level
def test_a_cut_projection_neither_learns_nor_transmits(dynamics):
    learner = trained(
        Perceptual().under(dynamics=dynamics), LINES, 20, Manipulation(cut="horizontal")
    )
    assert not learner.weights["w_horizontal"].any()
    assert not after(learner, Manipulation(cut="feedforward"), LINES)["active"].values.any()
    assert after(learner, None, LINES)["active"].values.any()


@every_level
def test_noise_changes_the_winners(dynamics):
    learner = trained(Perceptual().under(dynamics=dynamics), LINES, 200)
    quiet, noisy = (after(learner, Manipulation(noise=n), LINES)["active"].values for n in (0, 20))
    assert (quiet != noisy).any(axis=(1, 2)).all()


def test_halved_inhibition_lets_two_discrete_units_win():
    active = after(trained(Perceptual(), LINES, 0), Manipulation(inhibition=0.5), LINES)["active"]
    assert set(active.values.sum(axis=2).ravel()) == {0, 2}


def test_recording_changes_nothing_and_matches_the_response():
    circuit = Perceptual().under(dynamics=Spiking())
    plain, watched = trained(circuit, LINES, 0), trained(circuit, LINES, 0)
    plain.train(LINES, np.array([0]))
    recording = watched.record(LINES[0], ["spikes", "voltages", "weights"], learn=True)
    np.testing.assert_array_equal(recording["w_feedforward"].values, plain.weights["w_feedforward"])
    ticks, neurons = (recording[f"units_spike_{each}"].values for each in ("time", "neuron"))
    # As in a `StateMonitor`, the reset shows one step after the spike.
    voltages = np.pad(recording["units_v"].values, [(0, 1), (0, 0)])
    assert len(ticks) and not voltages[ticks.astype(int) + 1, neurons].any()
    assert voltages[ticks.astype(int), neurons].all() and not voltages[0].any()
