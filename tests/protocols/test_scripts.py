"""What a user's script may hold, and what the report then says."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlab.circuits import Perceptual
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import (
    Participant,
    Protocol,
    ProtocolError,
    Record,
    Test,
    Train,
    TrialList,
    novelty,
    run,
)
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.design import episode, limits, resources
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import plan
from perceptlab.protocols.results.statistics import estimate
from perceptlab.stimuli import gabor, noisy, paper_set, read_folder, text

pytestmark = pytest.mark.usefixtures("no_figures")
PATTERNS = read_folder(paper_set("categories"))[:4]
CIRCUIT = Perceptual(size=16, field=8, units=4)
QUICK = {"participants": 4, "jobs": 1}


def study(*phases, **how):
    protocol = Protocol("study", CIRCUIT, **how)
    protocol.condition("main", phases or [Test("test", PATTERNS)])
    return protocol


def in_place(rng):
    rng.shuffle(shuffled := list(PATTERNS))
    return shuffled


@pytest.mark.parametrize(
    "stimuli",
    [
        in_place,
        lambda rng: [PATTERNS[at] for at in rng.permutation(4)],
        lambda rng: list(rng.choice(PATTERNS, 4, replace=False)),
        lambda rng: [noisy(each, 0.1, rng) for each in in_place(rng)],
        lambda rng: [noisy(each, 0.1, rng) for each in PATTERNS],
        lambda rng: [PATTERNS[at + rng.integers(2)] for at in (0, 0, 2, 2)],
    ],
)
def test_labels_travel_with_their_stimuli(stimuli):
    phase = Test("test", stimuli, categories=list("xxyy"))
    for seed in range(100, 110):
        drawn, labels = phase.draw(np.random.default_rng(seed))
        assert list(labels) == ["x" if each.name[0] in "AB" else "y" for each in drawn]


def test_an_order_that_cannot_be_undone_needs_labels_by_name():
    def stimuli(rng):
        return sorted(PATTERNS, key=lambda _: rng.random())

    with pytest.raises(ProtocolError, match="by name"):
        Test("test", stimuli, categories=list("xxyy")).draw(np.random.default_rng(0))
    by_name = Test("test", stimuli, categories=dict(zip("ABCD", "xxyy", strict=True)))
    drawn, labels = by_name.draw(np.random.default_rng(0))
    assert {each.name for each, label in zip(drawn, labels, strict=True) if label == "x"} == {*"AB"}


def test_a_claim_over_no_trials_is_an_error(tmp_path):
    protocol = study(Train("learning", PATTERNS, cycles=1))
    protocol.claim("empty", "")(lambda p: all(t["active"].any() for t in p.trials("learning")))
    with pytest.raises(ProtocolError, match="keeps no responses"):
        run(protocol, tmp_path, **QUICK)


@pytest.mark.parametrize(
    ("labels", "said"), [("xxyy", False), ("xyyx", True), ("xyzz", True)], ids=str
)
def test_a_circuit_that_did_not_learn_says_so_first(labels, said, tmp_path, capsys):
    results = run(
        study(Train("learning", PATTERNS, categories=list(labels), cycles=50)), tmp_path, **QUICK
    )
    page = results.report.read_text("utf-8")
    assert ("did not learn" in capsys.readouterr().out) == said
    assert ("did not learn" in page[: page.index("simulated participants")]) == said


def test_missing_and_infinite_values_are_counted(tmp_path, capsys):
    protocol = study()
    protocol.measure("some")(lambda p: [1.5, 2.5, np.inf, np.nan][p.index])
    protocol.measure("none")(lambda p: np.nan)
    results = run(protocol, tmp_path, **QUICK)
    for shown in (capsys.readouterr().out, results.report.read_text("utf-8")):
        assert (
            "1 missing, 1 infinite" in shown and "4 missing" in shown and "nan" not in shown.split()
        )
    assert len(results.measures) == 8


@given(
    st.lists(st.sampled_from([0, 0.01, 0.5, 0.98, 1]), min_size=1, max_size=9),
    st.sampled_from([1, 100]),
)
def test_a_proportions_interval_stays_in_range(values, whole):
    found = estimate(whole * np.array(values, float))
    assert "nan" not in str(found)
    assert (
        len(values) == 1 or 0 <= found.low <= found.mean + 1e-9 <= found.high + 2e-9 <= whole + 1e-8
    )


def test_comparisons_give_effect_sizes_and_no_p(tmp_path):
    protocol = study()
    protocol.condition("other", [Test("test", PATTERNS[:2])])
    protocol.measure("m")(lambda p: len(p.trials("test")) + p.index)
    (row,) = run(protocol, tmp_path, **QUICK).comparisons.to_dict("records")
    assert (row["difference"], row["share_greater"]) == (2, 1) and "p" not in row
    assert row["effect_size"] == pytest.approx(2 / np.std(range(4), ddof=1))


def test_a_trial_list_has_defaults():
    learner = Participant(CIRCUIT).run(TrialList("list", PATTERNS))
    assert len(learner.trials("list")) == 4 and learner.weights("horizontal").any()
    with pytest.raises(ProtocolError, match="one for each of the 4"):
        Participant(CIRCUIT).run(TrialList("list", PATTERNS, repeats=[1, 2]))


def test_materials_may_be_an_array(tmp_path):
    protocol = Protocol("study", CIRCUIT, materials=lambda setup: np.arange(2))
    protocol.condition("main", lambda chosen: [Test("test", [PATTERNS[at] for at in chosen])])
    assert set(run(protocol, tmp_path, **QUICK).trials["stimulus"]) == {"A", "B"}


@pytest.mark.parametrize("axes", [["row"], ["participant"], ["unit"], ["a", "b"], ["active"]])
def test_wrong_axes_stop_at_the_first_participant(axes, tmp_path):
    protocol = study()
    protocol.measure("mine", axes=axes)(lambda p: np.ones(3) / (p.index == 0))
    with pytest.raises(ProtocolError, match="axes="):
        run(protocol, tmp_path / "out", **QUICK)
    assert not list(tmp_path.iterdir())


def test_a_novelty_column_looks_at_each_trial_once(tmp_path, monkeypatch):
    made, trial = [], episode.Trial
    monkeypatch.setattr(episode, "Trial", lambda *given: made.append(1) or trial(*given))
    protocol = study(Test("test", [each.named(str(n)) for n, each in enumerate(PATTERNS * 50)]))
    protocol.column("novelty")(lambda p, trial: novelty(p, "test", trial.stimulus, PATTERNS[0]))
    run(protocol, tmp_path, participants=1)
    assert len(made) == 200


@pytest.mark.parametrize("order", [1, -1])
def test_the_setting_that_names_a_phase_wins(order):
    settings = dict([("recall.silence", 0.5), ("silence", 0.1)][::order])
    phases = plan(load_protocol("three"), Options(settings=settings))["main"].phases
    assert [phase.manipulation.silence for phase in phases] == [0.1, 0.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep infant --vary reading=gated --reading literal", "both set and varied"),
        ("sweep three --vary dynamics=rate --dynamics spiking", "both set and varied"),
        ("run three --set learning.cycles=2 --set learning.draws=9", "not both"),
        ("run three --set samples=三人,三牛 --stimuli own", "takes the place of samples"),
        ("run three --set theta_share=0.5", "no effect"),
        ("run three --set noise=1 --set learning.noise=0 --set recall.noise=0", "override noise"),
    ],
)
def test_options_that_contradict_each_other_are_refused(arguments, message, perceptlab):
    Path("own/samples").mkdir(parents=True)
    for name, drawn in (("samples/a", "白马"), ("samples/b", "黑马"), ("novel", "蓝马")):
        text(drawn).save(f"own/{name}.pbm")
    ran = perceptlab(*arguments.split())
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize("limit", ["cgroup 1", "cgroup 2", "SLURM"])
def test_a_containers_or_batch_jobs_memory_is_respected(limit, tmp_path, monkeypatch, perceptlab):
    controller = "memory" if limit == "cgroup 1" else ""
    (job := tmp_path / controller / "job").mkdir(parents=True)
    (tmp_path / "membership").write_text(f"0:{controller}:/job/step\n")
    if limit == "SLURM":
        monkeypatch.setenv("SLURM_MEM_PER_NODE", "400")
    else:
        (job / resources.MEMORY_FILES[controller][0]).write_text("400000000\n")
        (job / "memory.stat").write_text("anon 1000\ntotal_rss 1000\n")
    monkeypatch.setattr(resources, "GROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    assert "GB of memory" in perceptlab("concept", "马" * 16, "牛" * 16).err


def test_a_batch_jobs_cores_are_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert resources.core_count() == 1


def test_a_setting_for_a_part_that_is_never_built_is_refused():
    with pytest.raises(ProtocolError, match="builds nothing from output"):
        run("infant", settings={"output.rate": 0.5}, participants=1)


@pytest.mark.parametrize(
    ("phases", "message"),
    [
        ([Test("test", PATTERNS, record=Record(trials=[5]))], "4 trials; cannot record 5"),
        ([TrialList("list", PATTERNS, repeats=[1, 1, 1, -1])], "whole numbers to repeat"),
        ([TrialList("list", PATTERNS, notes={"block": ["1", "2"]})], "'block' 4 texts"),
        (
            [Test(name, in_place, same_draw_as=other) for name, other in ("aa", "ba", "cb")],
            "give 'c' same_draw_as='a'",
        ),
    ],
)
def test_a_phase_is_checked_alike_in_a_protocol_and_outside_one(phases, message):
    with pytest.raises(ProtocolError, match=message):
        plan(study(*phases), Options())
    with pytest.raises(ProtocolError, match=message):
        Participant(CIRCUIT).run(*phases)


def test_a_draw_that_is_shared_with_no_phase_is_named():
    protocol = study(Test("first", in_place), Test("second", in_place, same_draw_as="frist"))
    (note,) = plan(protocol, Options())["main"].notes
    assert "'frist', which is no phase" in note


def test_stimuli_that_cannot_be_stacked_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 2e9)
    protocol = Protocol("large", Wholes(size=1024))
    protocol.condition("main", [TrialList("list", [gabor(1024)] * 1000)])
    with pytest.raises(ProtocolError, match=r"1,000 stimuli, needs about 4\.2 GB"):
        plan(protocol, Options())
