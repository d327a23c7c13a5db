"""Trials that unfold in time: their clock, movies, continuous sessions, pulses and recordings."""

import numpy as np
import pytest
from brian2 import (
    Network,
    NeuronGroup,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    TimedArray,
    defaultclock,
    ms,
    mV,
    prefs,
)

from perceptlab.circuits import (
    Adex,
    Attractor,
    CircuitError,
    Classifier,
    Cortical,
    Manipulation,
    Perceptual,
    Period,
    Pulse,
    Rate,
    Spiking,
    Wiring,
)
from perceptlab.circuits.checks import differs_from_brian2
from perceptlab.circuits.extensions import PixelsToConcepts, Tuned
from perceptlab.circuits.timing import stopwatch
from perceptlab.protocols import Participant, ProtocolError, Record, Test, Track, Train, TrialList
from perceptlab.stimuli import Movie, Stimulus, blank

LEFT, RIGHT = Stimulus("left", [[1, 0], [1, 0]]), Stimulus("right", [[0, 1], [0, 1]])
PICTURES = np.random.default_rng(0).random((2, 8, 8)) < 0.4
A, B = Stimulus("a", PICTURES[0]), Stimulus("b", PICTURES[1])
DYNAMICS = {"rate": Rate(), "spiking": Spiking(), "cortical": Cortical()}
STEPS = 30  # of a trial of `Timed`
WAVE = np.arange(STEPS) % 7 / 20


def small(kind):
    circuit = Perceptual(size=8, field=4, units=3).under(dynamics=DYNAMICS[kind])
    return Participant(circuit, categories="ab", signals=["spikes", "rates"])  # so one build serves


def timed_objects(trials):
    """With time-locked input for so many trials, and all that can straddle two of them."""
    wave = TimedArray(np.tile(WAVE, trials), dt=1 * ms)
    starts = STEPS * np.arange(trials)[:, None]
    times = (starts + np.array([3, 26, 28])).ravel() * ms
    inputs = SpikeGeneratorGroup(2, np.tile([0, 1, 0], trials), times, name="inputs")
    gate = "t >= 20 * ms" if trials == 1 else f"t_in_timesteps % {STEPS} >= 20"
    cells = NeuronGroup(
        4,
        f"""dv/dt = (x + I + 9 * wave(t) + int({gate}) - v) / (5 * ms) : 1 (unless refractory)
        x : 1
        I : 1
        ticks : 1
        burst : 1
        fired : second""",
        "euler",
        threshold="v > 1",
        reset="v = 0; burst += exp((fired - t) / (9 * ms)); fired = t",
        refractory=7 * ms,
        namespace={"wave": wave},
        name="cells",
    )
    cells.run_regularly("ticks += 1", dt=43 * ms, name="slowly")
    synapses = Synapses(
        inputs,
        cells,
        "w : 1\ndseen/dt = -seen / (20 * ms) : 1 (event-driven)",
        on_pre="v += 0.2; seen += 1",
        on_post="w += seen + burst_post + ticks_post",
        delay=5 * ms,
        name="synapses",
    )
    synapses.connect()
    return inputs, cells, synapses, SpikeMonitor(cells, record=False, name="counter")


class Timed(Classifier):
    builds_from_parameters = True
    size: int = 2

    def build(self):
        defaultclock.dt = 1 * ms
        inputs, cells, synapses, counter = timed_objects(trials=1)
        return Wiring(
            [inputs, cells, synapses, counter],
            stimulus=cells.x,
            responses={"count": counter.count},
            learned=[synapses.w],
            training=[Period(STEPS * ms)],
        )


@pytest.fixture(scope="module")
def unbroken():
    """Six trials of `Timed` as one run of stock Brian2: the spikes in ms, and the weights."""
    usual = prefs.codegen.target, defaultclock.dt
    prefs.codegen.target, defaultclock.dt = "numpy", 1 * ms
    try:
        inputs, cells, synapses, counter = timed_objects(trials=6)
        spikes = SpikeMonitor(cells)
        cells.x = LEFT.pixels.ravel()
        Network(inputs, cells, synapses, counter, spikes).run(6 * STEPS * ms, namespace={})
    finally:
        prefs.codegen.target, defaultclock.dt = usual
    return np.round(spikes.t / ms), spikes.i[:], synapses.w[:].reshape(2, 4).T


@pytest.mark.parametrize("continuous", [False, True])
def test_each_trial_has_a_clock_and_all_carries_over_as_in_one_brian2_run(
    unbroken, continuous, target
):
    times, cells, weights = unbroken
    record = Record(trials="all", signals=["cells.spikes"])
    phase = Train("learning", [LEFT], cycles=6, continuous=continuous, record=record)
    participant = Participant(Timed()).run(phase)
    recordings = participant.history["learning"].recordings.items()
    found = [trial * STEPS + traces["cells_spike_time"].values for trial, traces in recordings]
    np.testing.assert_array_equal(np.concatenate(found), times)
    np.testing.assert_allclose(participant.weights("synapses"), weights, rtol=1e-12)
    assert (times % STEPS > STEPS - 7).any()  # a refractory period does straddle two trials
    if continuous:
        counts = np.histogram2d(times // STEPS, cells, [np.arange(7), np.arange(5)])[0]
        np.testing.assert_array_equal([t["count"] for t in participant.trials("learning")], counts)


def test_tests_between_lessons_leave_the_clock_alone(unbroken):
    participant = Participant(Timed())
    for _ in range(6):
        participant.present(LEFT)
    np.testing.assert_allclose(participant.weights("synapses"), unbroken[2], rtol=1e-12)


def test_a_movie_sets_the_input_and_the_length_of_its_trial_without_a_new_build(target):
    participant = Participant(Timed())
    participant.present(LEFT, record=["cells.x"])
    simulator = participant.learner.machine.simulator
    for first, second in ((3, 4), (40, 0.011 * 1000 * ms)):
        movie = Movie("two", [LEFT, RIGHT], [first, second])
        seen = participant.present(movie, record=["cells.x"]).recording["cells_x"]
        expected = movie.frames.reshape(2, 4).repeat(np.array(movie.durations, int), axis=0)
        np.testing.assert_array_equal(seen, expected)
    assert participant.learner.machine.simulator is simulator


@pytest.mark.parametrize("kind", DYNAMICS)
def test_a_movie_of_one_picture_is_that_picture(kind):
    still, moving = small(kind), small(kind)
    still.run(Train("learning", [A, B], categories="ab", cycles=2))
    movies = [Movie(s.name, [s, s], [70, 130]) for s in (A, B)]
    moving.run(Train("learning", movies, categories="ab", cycles=2))
    np.testing.assert_array_equal(moving.weights("feedforward"), still.weights("feedforward"))
    one, other = still.probe([A, B]), moving.probe([Movie("a", [A], 400), B])
    np.testing.assert_array_equal([t["activity"] for t in one], [t["activity"] for t in other])


def test_a_response_window_grows_with_a_movie_and_never_shrinks():
    participant = small("rate")
    trials = [
        participant.present(Movie("a", [A], time), learn=False, record=["rates"])
        for time in (30, 400, 1000)
    ]
    assert [trial.recording.sizes["time"] for trial in trials] == [450, 450, 1050]
    shown = trials[0].recording["retina_a"].any("retina")
    assert shown["time"][shown].values.tolist() == list(range(51, 81))
    assert trials[2]["activity"].max() == pytest.approx(trials[1]["activity"].max(), rel=0.05)


@pytest.mark.parametrize(
    ("circuit", "message"),
    [
        (Perceptual(size=2, field=2), "runs in time"),
        (Attractor(rows=2, cols=2), "runs in time"),
        (Timed(), "0.2 ms is shorter than the circuit's time step of 1 ms"),
    ],
)
def test_a_movie_that_cannot_be_shown_is_refused(circuit, message):
    with pytest.raises(CircuitError, match=message):
        Participant(circuit).present(Movie("brief", [LEFT, RIGHT], [5, 0.2]))


@pytest.mark.parametrize("kind", DYNAMICS)
def test_a_continuous_answer_comes_before_the_teacher(kind):
    answers = []
    for label in "ab":
        trial = small(kind).present(A, label, continuous=True)
        answers.append((trial["out"].tolist(), trial["activity"].tolist()))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("kind", DYNAMICS)
def test_a_continuous_session_learns_its_categories(kind):
    phase = Train("session", [A, B], categories="ab", cycles=25, continuous=True)
    trials = small(kind).run(phase).trials("session")
    assert np.mean([trial.correct for trial in trials[-20:]]) >= 0.9
    assert np.nanmax([trial.response_time for trial in trials[-20:]]) < 0.7


@pytest.mark.parametrize("kind", DYNAMICS)
def test_one_trial_biases_the_next_only_in_a_continuous_session(kind):
    concept = Stimulus("concept", np.arange(64).reshape(8, 8) < 26)
    circuit = Attractor(rows=8, cols=8).under(dynamics=DYNAMICS[kind])
    learned = Participant(circuit).run(Train("learning", [concept], cycles=60))
    weights = learned.weights("recurrent")
    for continuous in (False, True):
        name = f"test {continuous}"
        _, after = learned.run(Test(name, [concept, blank(8)], continuous=continuous)).trials(name)
        assert (after["recalled"] == (concept.pixels & continuous)).mean() > 0.95
    np.testing.assert_array_equal(learned.weights("recurrent"), weights)


def test_a_discrete_session_is_the_same_whether_or_not_it_is_continuous():
    found = []
    for continuous in (False, True):
        phase = TrialList("list", [A, B] * 4, categories="ab" * 4, continuous=continuous)
        participant = Participant(Perceptual(size=8, field=4), categories="ab").run(phase)
        found.append([trial["out"].tolist() for trial in participant.trials("list")])
    assert found[0] == found[1]


def spikes_of(trial, group, cells, start, stop):
    times, who = (trial.recording[f"{group}_spike_{part}"] for part in ("time", "neuron"))
    return int((who.isin(cells) & (times >= start) & (times < stop)).sum())


@pytest.mark.parametrize("kind", DYNAMICS)
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_pulse_acts_on_its_cells_in_its_window_of_its_trials(kind, noise):
    pulses = [
        Pulse(cells="0-5", start=200, stop=300, trials=[1]),
        Pulse(cells=[7], start=200, stop=300, trials=[2], drive=8),
    ]
    record = Record(trials="all", signals=["units.a" if kind == "rate" else "units.spikes"])
    how = {"pulses": pulses, "record": record, "manipulation": Manipulation(noise=noise)}
    plain, silenced, driven = small(kind).run(Test("t", [A, A, blank(8)], **how)).trials("t")

    def activity(trial, cells, start, stop):
        if kind != "rate":
            return spikes_of(trial, "units", cells, start, stop)
        return float(trial.recording["units_a"].sel(time=slice(start + 50, stop))[:, cells].sum())

    first, others = list(range(6)), list(range(6, 12))
    assert activity(silenced, first, 200, 300) == 0 < activity(plain, first, 200, 300)
    assert activity(silenced, others, 200, 300) and activity(silenced, first, 300, 450)
    assert activity(driven, [7], 200, 300) > 0
    assert activity(driven, [7], 0, 200) == activity(driven, [6, 8], 200, 300) == 0


def test_pulses_reach_the_cells_of_a_users_circuit_and_leave_nothing_behind(target):
    participant, record = Participant(Timed()), ["spikes", "cells.I"]
    before = participant.present(LEFT, learn=False, record=record)
    pulses = [
        Pulse(cells=[0, 2], stop=15),
        Pulse(cells=[1], start=4, stop=9, variable="I", drive=3),
    ]
    pulsed = participant.present(LEFT, learn=False, record=record, pulses=pulses)
    assert spikes_of(pulsed, "cells", [0, 2], 0, 15) == 0 < spikes_of(before, "cells", [0], 0, 15)
    assert spikes_of(pulsed, "cells", [0, 2], 15, 30)
    assert np.argwhere(pulsed.recording["cells_I"].values == 3).tolist() == [
        [step, 1] for step in range(4, 9)
    ]
    participant.present(LEFT, pulses=pulses)
    assert participant.present(LEFT, record=record).recording.identical(before.recording)
    assert not participant.present(LEFT, record=record, continuous=True).recording["cells_I"].any()


def test_interneurons_can_be_silenced_and_a_lesion_outlasts_a_pulse():
    participant = small("spiking")
    freed = participant.present(
        A, record=["spikes"], pulses=[Pulse(group="interneurons", start=200)]
    )
    assert spikes_of(freed, "interneurons", range(4), 200, 450) == 0
    assert spikes_of(freed, "interneurons", range(4), 0, 200) > 0
    how = {"manipulation": Manipulation(silence=1), "pulses": [Pulse(stop=100)]}
    assert not participant.run(Test("t", [A], **how)).trial("t", A)["activity"].any()


def test_a_silenced_cell_with_an_upswing_does_not_run_away():
    participant = Participant(
        Perceptual(size=8, field=8, units=2).under(dynamics=Adex()), signals=["spikes"]
    )
    participant.run(Test("lesioned", [A], manipulation=Manipulation(silence=0.5)))
    trial = participant.present(A, record=["spikes"], pulses=[Pulse(start=200, stop=300)])
    assert (
        spikes_of(trial, "units", [0, 1], 200, 300)
        == 0
        < spikes_of(trial, "units", [0, 1], 300, 450)
    )
    assert participant.fault is None


def test_discrete_cells_are_silenced_for_whole_trials():
    participant = Participant(Perceptual(size=8, field=4, units=3))
    phase = TrialList("list", [A] * 3, pulses=[Pulse(cells="0-2", trials=[1])])
    trials = participant.run(phase).trials("list")
    assert [trial["active"].any(axis=1).sum() for trial in trials] == [4, 3, 4]
    with pytest.raises(CircuitError, match="runs in time"):
        participant.present(A, pulses=[Pulse(start=5)])


@pytest.mark.parametrize(
    ("pulse", "message"),
    [
        ({"start": 30}, "over after 30 ms"),
        ({"start": 9, "stop": 9.2}, "less than the circuit's time step"),
        ({"cells": [4]}, "from 0 to 3"),
        ({"cells": "3-1"}, "as in 0-9,20"),
        ({"cells": [False] * 4}, "cells"),
        ({"group": "cell"}, "Did you mean 'cells'"),
        ({"group": "synapses"}, "are synapses"),
        ({"group": "inputs"}, "To be silenced"),
        ({"drive": 1}, "name the pulse's variable"),
        ({"drive": "much"}, "one number"),
        ({"drive": 1, "variable": "v"}, "itself changes cells.v"),
        ({"drive": 1 * mV, "variable": "I"}, "unit of I"),
        ({"variable": "I"}, "needs a drive"),
        ({"trials": [1]}, "cannot reach 1"),
    ],
)
def test_a_pulse_that_cannot_have_its_effect_is_refused(pulse, message):
    with pytest.raises((CircuitError, ProtocolError), match=message):
        Participant(Timed()).run(Test("test", [LEFT], pulses=[Pulse(**pulse)]))


@pytest.mark.parametrize("kind", ["spiking", "cortical"])
@pytest.mark.parametrize("how", [{"learn": False}, {}, {"continuous": True}])
def test_spikes_activity_answer_and_time_come_from_one_pass(kind, how):
    training = Train("learning", [A, B], categories="ab", cycles=40)
    recorded, unrecorded = small(kind).run(training), small(kind).run(training)
    for stimulus in (A, B):
        trial = recorded.present(stimulus, stimulus.name, record=["spikes", "outputs.a"], **how)
        counts = [spikes_of(trial, "units", [cell], 150, 450) for cell in range(12)]
        np.testing.assert_allclose(trial["activity"].ravel(), np.array(counts) / 0.3)
        outputs = [spikes_of(trial, "outputs", [cell], 150, 450) for cell in range(2)]
        assert trial.choice == "ab"[np.argmax(outputs)]
        winner = trial.recording["outputs_a"].isel(outputs=np.argmax(outputs))
        gathered = winner.sel(time=slice(50.1, None)).cumsum() * trial.recording["dt_ms"] >= 20
        waited = float(gathered.idxmax()) - 50
        assert trial.response_time == pytest.approx(0.3 + waited / 1000, abs=0.0011)
        other = unrecorded.present(stimulus, stimulus.name, **how)
        assert other.recording is None and (other["activity"] == trial["activity"]).all()
    assert recorded.trials("presented")[-1].recording.identical(trial.recording)


class Race(Classifier):
    size: int = 2
    timing: str = "none"

    def build(self):
        defaultclock.dt = 1 * ms
        model = "dr/dt = showing * x * Hz / (10 * ms) : Hz\nx : 1\nshowing : 1 (shared)"
        pools = NeuronGroup(4, model + "\nteacher : 1\nlatency : second", "euler")
        pools.latency = 123 * ms
        own = {"response_time": pools[:1].latency} if self.timing == "own" else {}
        timed = stopwatch(pools, until="r > 24.95 * Hz") if self.timing == "stopwatch" else {}
        return Wiring(
            [pools],
            stimulus=pools.x,
            teacher=pools[:2].teacher,
            responses={"out": pools[:2].r, **own, **timed},
            training=[Period(100 * ms), Period(700 * ms, "showing")],
        )


@pytest.mark.parametrize(
    ("timing", "seconds"), [("none", np.nan), ("stopwatch", 0.3 + 0.249), ("own", 0.123)]
)
def test_a_users_network_has_its_own_latency_or_none(timing, seconds):
    trial = Participant(Race(timing=timing), categories="ab").present(LEFT, "a")
    assert trial.choice == "a" and trial.response_time == pytest.approx(seconds, nan_ok=True)


def test_cutting_a_phase_into_single_trials_changes_no_bit():
    grey = [Stimulus(str(n), p) for n, p in enumerate(np.random.default_rng(0).random((5, 18, 18)))]
    tracks = [Track("nothing", lambda participant: 0, every=1)]
    circuit = Tuned(size=18, field=9, blur=0.7)
    whole, cut = (
        Participant(circuit).run(Train("t", grey, cycles=4, track=t)) for t in ([], tracks)
    )
    np.testing.assert_array_equal(cut.weights("feedforward"), whole.weights("feedforward"))


def test_check_does_not_take_the_trials_clock_for_a_fault():
    assert differs_from_brian2(Timed()) is None


class Racing(Classifier):
    """Each upper pixel drives one output, which then first fires after 7 ms."""

    builds_from_parameters = True
    size: int = 2

    def build(self):
        defaultclock.dt = 1 * ms
        eye = NeuronGroup(4, "x : 1")
        model = "dv/dt = (2 * seen - v) / (10 * ms) : 1\nseen : 1\nteacher : 1"
        cells = NeuronGroup(2, model, "euler", threshold="v > 1", reset="v = 0")
        sight = Synapses(eye, cells, "seen_post = x_pre : 1 (summed)")
        sight.connect(i=[0, 1], j=[0, 1])
        spikes = SpikeMonitor(cells, record=False)
        return Wiring(
            [eye, cells, sight, spikes],
            stimulus=eye.x,
            teacher=cells.teacher,
            responses={"out": spikes.count, **stopwatch(cells, until="v > 1")},
            testing=[Period(100 * ms)],
        )


def test_the_response_time_is_that_of_the_answer_and_of_no_prime_or_silenced_cell():
    participant = Participant(Racing(), categories="ab")
    plain = participant.present(RIGHT, learn=False)
    primed = participant.present(Movie("primed", [LEFT, RIGHT], [20, 80]), learn=False)
    assert primed["out"].all() and primed.choice == plain.choice == "b"
    assert primed.response_time == pytest.approx(plain.response_time + 0.02)
    assert participant.present(RIGHT, learn=False, pulses=[Pulse(stop=50)]).response_time >= 0.35


def test_two_pulses_may_not_drive_one_cell_at_once():
    def present(**second):
        first = Pulse(variable="I", drive=1, stop=9, cells=[1])
        pulses = [first, Pulse(variable="I", drive=1, **second)]
        Participant(Timed()).present(LEFT, pulses=pulses)

    present(start=9)
    present(cells=[0, 2])
    with pytest.raises(CircuitError, match="same cells at once"):
        present(start=8)


def test_a_discrete_circuit_of_several_steps_has_the_discrete_response_time():
    learning = Train("learning", [A, B], categories="ab", cycles=5)
    participant = Participant(PixelsToConcepts(size=A.shape[0]), categories="ab").run(learning)
    assert participant.present(A).response_time > participant.circuit.non_decision
