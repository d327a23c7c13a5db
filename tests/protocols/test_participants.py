"""A participant owns their state, whoever else uses the same objects and whatever interrupts."""

import copy
import linecache
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptlab import circuits, protocols
from perceptlab.circuits import (
    Attractor,
    CircuitError,
    Manipulation,
    Perceptual,
    Pulse,
    Rule,
    Spiking,
)
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import (
    Adaptive,
    Participant,
    Protocol,
    ProtocolError,
    Test,
    Track,
    Train,
    TrialList,
    run,
)
from perceptlab.stimuli import Movie, Stimulus

PICTURES = np.random.default_rng(0).random((4, 8, 8)) < 0.4
STIMULI = [Stimulus(f"picture {n}", pixels) for n, pixels in enumerate(PICTURES)]
LABELS = ["a", "b", "a", "b"]
SMALL = Perceptual(size=8, field=4, units=3)
PRODUCT = tuple(str(Path(package.__file__).parent) for package in (circuits, protocols))


class Reinforce(Rule):
    equation = "dw = 0.2 * reward * a_pre * a_post"


# Each with a value to change. Between them they draw every kind of random number, keep spikes in
# transit, settle, calibrate and reward.
CIRCUITS = {
    "noisy": (SMALL.changed({"retinal_noise": 0.2, "choice": "softmax"}), "feedforward.rate"),
    "plain": (SMALL, "eta"),
    "rewarded": (SMALL.changed({"output": Reinforce()}), "eta"),
    "wholes": (Wholes(size=8, units=4, wholes=8), "rate"),
    "attractor": (Attractor(rows=8, cols=8), "recurrent.rate"),
    "spiking": (
        SMALL.changed({"horizontal_synapses.delay": 3}).under(dynamics=Spiking()),
        "feedforward.rate",
    ),
}


def person(kind, index=0):
    categories = () if kind == "attractor" else "ab"
    return Participant(CIRCUITS[kind][0], index=index, categories=categories)


def present(participant, number, learn=True):
    label = LABELS[number % 4] if participant.categories else None
    if not participant.circuit.dynamics.has_spikes:
        return participant.present(STIMULI[number % 4], label, learn, continuous=number % 3 == 0)
    movie = Movie("movie", STIMULI[: 1 + number % 4], 40 + number % 7)
    return participant.present(
        movie if number % 2 else STIMULI[number % 4],
        label,
        learn,
        record=["units.spikes"] * (number % 7 < 2),
        pulses=[Pulse(group="interneurons", cells=[0], start=number % 100)] * (number % 6 < 2),
        continuous=number % 3 > 0,
    )


def answers(trials):
    return [
        {name: np.asarray(trial[name]).tobytes() for name in trial.responses} for trial in trials
    ]


def all_about(participant):
    """Their weights and trials, and what they would do next."""
    phases = [name for name, past in participant.history.items() if past.phase]
    trials = {name: answers(participant.trials(name)) for name in phases}
    ahead = answers([*participant.probe(STIMULI), *(present(participant, n) for n in range(3))])
    weights = {name: values.tobytes() for name, values in participant.learner.weights.items()}
    return {name: had for name, had in trials.items() if had}, ahead, weights


@contextmanager
def interrupted_at(line):
    """Ctrl+C, once so many lines of the product have run."""

    def trace(frame, event, _):
        nonlocal line
        if not frame.f_code.co_filename.startswith(PRODUCT):
            return None
        line -= event == "line"
        # Python hears no signal between the end of a block and the release of its lock.
        source = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if line < 0 and not source.lstrip().startswith("with "):
            raise KeyboardInterrupt
        return trace

    earlier = sys.gettrace()
    with suppress(KeyboardInterrupt):
        try:
            sys.settrace(trace)
            yield
        finally:
            sys.settrace(earlier)


def act(participant, kind, action, number):
    """Returns the participant who goes on."""
    if action == "present":
        present(participant, number, learn=number % 5 > 0)
    elif action == "probe":
        participant.probe(STIMULI[:2], "initial" if number % 2 else None)
    elif action == "run":
        labels = LABELS if participant.categories else None
        lesion = Manipulation(silence=0.3) if number % 2 else None
        name = f"phase {len(participant.history)}"
        how = {"manipulation": lesion, "continuous": number % 3 == 0}
        pulses = [Pulse(cells=[0, 1], trials=[2])] * (number % 4 == 0 and kind != "wholes")
        participant.run(TrialList(name, STIMULI, categories=labels, pulses=pulses, **how))
    elif action == "change":
        return participant.changed({CIRCUITS[kind][1]: 0.05 + number % 5 / 20})
    return participant


def trials_done(participant):
    return sum(past.count for past in participant.history.values())


COPIES = copy.copy, copy.deepcopy, lambda participant: pickle.loads(pickle.dumps(participant))
ACTIONS = "present", "present", "probe", "run", "change", "copy", "cut present", "cut run"
STEPS = st.tuples(st.integers(0, 5), st.sampled_from(ACTIONS), st.integers(0, 400))


@pytest.mark.parametrize("kind", CIRCUITS)
@settings(max_examples=15)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_any_sequence_over_several_participants_is_as_each_alone(kind, steps):
    people, lives = [person(kind, index) for index in (0, 1)], [[], []]
    for who, action, number in steps:
        who %= len(people)
        if action == "copy":
            people.append(COPIES[number % 3](people[who]))
            lives.append([*lives[who]])
        elif action.startswith("cut"):
            action, before = action.removeprefix("cut "), trials_done(people[who])
            if (
                action == "present"
            ):  # so that what is cut is a trial, and not the opening of a phase
                present(people[who], 1)
                lives[who].append((action, 1))
                before += 1
            with interrupted_at(number if action == "run" else number // 3):
                act(people[who], kind, action, number)
            if trials_done(people[who]) > before:
                lives[who].append((action, number))
        else:
            people[who] = act(people[who], kind, action, number)
            lives[who].append((action, number))
    found = [all_about(participant) for participant in people]
    for participant, life, together in zip(people, lives, found, strict=True):
        alone = person(kind, participant.index)
        for action, number in life:
            alone = act(alone, kind, action, number)
        assert all_about(alone) == together


@pytest.mark.parametrize("kind", ["plain", "rewarded", "attractor"])
def test_ctrl_c_at_any_line_leaves_whole_trials(kind, target):
    one, other, lives, outcomes = person(kind), person(kind, 1), ([], []), set()
    lines = [*range(200), *range(200, 4000, 19)]
    for line in lines if target == "compiled" else [*lines[::23], 10**6]:
        for participant, life in zip((one, other), lives, strict=True):
            present(one, 0)  # so the other is interrupted while it takes over the machine
            lives[0].append(0)
            with interrupted_at(line):
                present(participant, line)
            took_place = trials_done(participant) > len(life)
            life += [line] * took_place
            outcomes.add((participant.index, took_place))
    assert len(outcomes) == 4
    for participant, life in zip((one, other), lives, strict=True):
        alone = person(kind, participant.index)
        for number in life:
            present(alone, number)
        assert all_about(alone) == all_about(participant)


@pytest.mark.parametrize("kind", ["noisy", "spiking"])
def test_threads_give_what_a_serial_run_gives(kind):
    def live(participant):
        for number in range(20):
            present(participant, number)
        return participant.run(Train("learning", STIMULI, cycles=5))

    serial = [live(person(kind, index)).weights("feedforward") for index in range(8)]
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            threaded = list(pool.map(live, [person(kind, index) for index in range(8)]))
    finally:
        sys.setswitchinterval(usual)
    np.testing.assert_array_equal([each.weights("feedforward") for each in threaded], serial)


def test_threads_that_share_a_participant_take_turns():
    shared, alone = person("plain"), person("plain")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: present(shared, number), range(200)))
    for trial in shared.trials("presented"):
        alone.present(trial.stimulus, trial.category)
    assert len(shared.trials("presented")) == 200 and all_about(shared) == all_about(alone)


def test_a_pickle_goes_on_under_another_simulator_with_its_lambdas(monkeypatch):
    track = Track("total", lambda participant: participant.weights("feedforward").sum())
    original = person("spiking").run(Train("first", lambda rng: STIMULI, cycles=1, track=[track]))
    present(original, 0)
    sent = pickle.dumps(original)
    monkeypatch.setenv("PERCEPTLAB_TARGET", "numpy")
    received = pickle.loads(sent)
    assert received.tracked("total") == original.tracked("total")
    np.testing.assert_allclose(present(received, 1)["activity"], present(original, 1)["activity"])
    np.testing.assert_allclose(received.weights("feedforward"), original.weights("feedforward"))


@pytest.mark.parametrize("kind", ["noisy", "spiking"])
def test_a_copy_can_look_ahead_within_a_phase(kind):
    def choose(participant):
        for number in range(4):
            ahead = present(copy.copy(participant), number)
            assert answers([ahead]) == answers([present(participant, number)])

    how = {"continuous": True, "pulses": [Pulse(cells="0-5", trials=[2])]}
    participant = person(kind).run(Adaptive("choosing", choose, labels="ab", most=4, **how))
    assert len(participant.trials("choosing")) == 4


def test_changed_has_the_weights_and_the_new_values():
    original = person("plain").run(Train("learning", STIMULI, categories=LABELS, cycles=3))
    weights = original.weights("feedforward")
    frozen = original.changed({"feedforward.rate": 0, "feedforward.loser_rate": 0})
    other_rule = original.changed({"feedforward": "oja"})
    spiking = Participant(SMALL).changed({"dynamics": "spiking"})
    np.testing.assert_array_equal(other_rule.weights("feedforward"), weights)
    for participant in (frozen, other_rule, original, spiking):
        present(participant, 0)
    np.testing.assert_array_equal(frozen.weights("feedforward"), weights)
    assert (original.weights("feedforward") != weights).any()
    assert (original.weights("feedforward") != other_rule.weights("feedforward")).any()
    assert original.circuit.feedforward.rate == 0.1 and "activity" in present(spiking, 0).responses


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"units": 5}, "no w_feedforward of shape"),
        ({"feedforward_synapses.density": 0.5}, "lacks synapses"),
        ({"etta": 1}, "Did you mean 'eta'"),
        ({"temperature": 1}, "no effect"),
        ({"outputs": 3}, "follows from the categories"),
    ],
)
def test_a_change_that_cannot_have_its_effect_is_refused(change, message):
    with pytest.raises((CircuitError, ProtocolError), match=message):
        person("plain").changed(change)


@pytest.mark.parametrize("name", ["circuit", "categories", "seed", "index"])
def test_what_a_participant_is_made_from_cannot_be_replaced(name):
    participant = person("plain")
    with pytest.raises(ProtocolError, match="changed"):
        setattr(participant, name, getattr(participant, name))


def test_each_probe_has_fresh_noise_and_leaves_no_trace():
    probed, spared = person("spiking"), person("spiking")
    noise = {repr(answers(probed.probe(STIMULI))) for _ in range(6)}
    assert len(noise) == 6
    assert answers([present(probed, 0)]) == answers([present(spared, 0)])


def test_a_measure_does_not_depend_on_which_others_are_taken(tmp_path, no_figures):
    def activity(participant):
        return sum(participant.probe(STIMULI)[0]["activity"].std() for _ in range(2))

    found = []
    for names in (["other", "wanted"], ["wanted"]):
        protocol = Protocol("probing", CIRCUITS["spiking"][0])
        protocol.condition("main", [Test("test", STIMULI)])
        for name in names:
            protocol.measure(name)(activity)
        results = run(protocol, tmp_path / names[0], participants=1, jobs=1, quiet=True)
        found.append(float(results["main"]["measured"].sel(measure="wanted")[0]))
    assert found[0] == found[1] > 0
