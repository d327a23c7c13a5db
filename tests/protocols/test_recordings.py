"""Movies, pulses and recordings in result files, as counts, and in NWB."""

import numpy as np
import pytest

from perceptlab.circuits import Perceptual, Spiking
from perceptlab.protocols import (
    Groups,
    Participant,
    Protocol,
    ProtocolError,
    Record,
    Staircase,
    Test,
    Train,
    export,
    run,
)
from perceptlab.stimuli import Movie, Stimulus, masked

PICTURES = np.random.default_rng(0).random((3, 8, 8)) < 0.4
A, B, MASK = map(Stimulus, ["a", "b", "mask"], PICTURES)
CIRCUIT = Perceptual(size=8, field=4, units=3).under(dynamics=Spiking())
SHOWN = [A, Movie("b", [B, MASK], [450, 20]), Movie("b", [B, MASK], [480, 20])]
LEARNING = Train("learning", [A, B], categories="ab", cycles=20, record=Record(signals=["spikes"]))
TEST = Test("test", SHOWN, categories="abb", repeats=2)
SETTINGS = {"test.record": "all", "test.signals": "spikes,units.v", "test.pulse_trials": "1"}
SETTINGS |= {"test.pulse_cells": "0-11", "test.pulse_start": "0.1 second"}


def study():
    protocol = Protocol("study", CIRCUIT)
    protocol.condition("main", [LEARNING, TEST])
    return protocol


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for participants in (1, 2):  # the first is read back from the file, and compared
        made = run(
            study(), folder, participants=participants, settings=SETTINGS, jobs=1, quiet=True
        )
    return made


def test_result_files_keep_movies_and_say_which_trials_had_a_pulse(results):
    stimuli, shown = results.stimuli(), results["main"]["shown"].values[1, -6::2]
    assert [stimuli[number] for number in shown] == SHOWN
    trials = results.trials.query("participant == 1")
    assert trials["pulsed"].tolist() == [0, 1, 0, 0, 0, 0]
    assert trials["correct"].tolist() == [1, 0, 1, 1, 1, 1]
    assert "silence in 12 of the units from 100 ms" in results.report.read_text("utf-8")


def test_spike_counts_are_those_of_each_trials_own_activity(results):
    counts = results.spike_counts("test", window=(150, 1000), participant=1)
    seconds = np.repeat([0.3, 0.37, 0.4], 2)[:, None]
    activity = results["main"]["activity"].values[1].reshape(6, -1)
    np.testing.assert_allclose(counts, activity * seconds)
    assert counts["choice"].values.tolist() == ["a", "", "b", "b", "b", "b"]
    assert "".join(counts["category"].values) == "aabbbb" and counts.dims == ("trial", "cell")
    phase = TEST
    for name, value in SETTINGS.items():
        phase = phase.changed(name.removeprefix("test."), value)
    live = Participant(CIRCUIT, index=1, categories="ab").run(LEARNING, phase)
    assert live.spike_counts("test", window=(150, 1000)).identical(counts)
    stored = results.recordings(participant=1)[-1]
    assert live.trials("test")[-1].recording.equals(stored)
    assert live.spike_counts("learning").identical(results.spike_counts("learning", participant=1))
    with pytest.raises(ProtocolError, match="Did you mean 'units'"):
        results.spike_counts("test", "unit")


@pytest.mark.filterwarnings("ignore:::pynapple.core.base_class")  # of a cell that fires once
def test_nwb_has_what_happened_in_each_trial_and_opens_in_pynapple(results):
    import pynapple

    session = pynapple.load_file(export(results.folder)[0])
    trials, units = session["trials"][1:], session["units"]
    table = results.trials.query("participant == 0").fillna({"choice": ""})
    for column in ("stimulus", "category", "choice"):
        assert trials.metadata[column].tolist() == table[column].tolist()
    np.testing.assert_allclose(trials.metadata["response_time"], table["response_time"])
    counts = units[units.metadata["population"] == "units"].count(ep=trials)
    np.testing.assert_array_equal(counts.values, results.spike_counts("test"))
    session.close()


def test_a_staircase_varies_the_timing_of_movies_in_each_group(tmp_path, no_figures):
    def make(gap, label, rng):
        return masked({"a": A, "b": B}[label], 30, gap, MASK, 100)

    def stairs(name):
        return Staircase(
            name, make, "ab", start=200, most=12, learn=False, record=Record(trials=[3])
        )

    protocol = Protocol("stairs", CIRCUIT)
    protocol.condition("main", Groups({"x": [LEARNING, stairs("x")], "y": [LEARNING, stairs("y")]}))
    results = run(protocol, tmp_path, participants=2, jobs=1, quiet=True)
    data, stimuli = results["main"].isel(participant=1), results.stimuli()
    gaps = [stimuli[number].durations[1] for number in data["shown"].values[-12:]]
    np.testing.assert_allclose(gaps, data["level"])
    assert len(set(gaps)) > 1
    counts = results.spike_counts("y", participant=1)
    assert counts["stimulus"].item() == stimuli[data["shown"].values[-9]].name
