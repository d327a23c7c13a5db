"""Fitting, on simulated subjects."""

import html
import re
import shlex
import shutil
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import Fit, ProtocolError, fit, run
from perceptlab.protocols.cohorts import scheduler
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.fitting import search
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import problem_of
from perceptlab.protocols.paradigms.benchmarks import shape

PATTERNS = ["".join(each) for each in product("01", repeat=3)]
LOOKS = "form", "size", "fill"
TRUE = {"sensitivity": 4.0, "gamma": 1.5}
FREE = {"sensitivity": (0.5, 20), "gamma": (0.3, 10)}
ONE_FORM = {"attend": "dimensions"}
QUIETLY = {"jobs": 1, "quiet": True}
QUICKLY = {"free": FREE, "rivals": "guessing", "starts": 1, "settings": ONE_FORM} | QUIETLY


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Six subjects learn XOR. `run` simulates them, and shares no code of the likelihood."""
    folder, rng = tmp_path_factory.mktemp("log"), np.random.default_rng(0)
    for pattern in PATTERNS:
        shape(pattern, LOOKS, 16).save(folder / f"{pattern}.png")
    rows = [
        (f"s{subject:02}", f"{each}.png", 1 + (each[0] != each[1]), block, *each)
        for subject, block in product(range(6), range(1, 11))
        for each in rng.permutation(PATTERNS)
    ]
    table = pd.DataFrame(rows, columns=["subject", "stimulus", "category", "block", *"abc"])
    table.to_csv(folder / "design.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("perceptlab.protocols.report.run_report.draw", lambda *_: None)
        simulated = run(
            folder / "design.csv", folder / "run", settings=TRUE | {"choice": "ratio"}, **QUIETLY
        )
    table["response"], table["p"] = (
        simulated.trials["choice"].astype(float),
        simulated.trials["p_correct"],
    )
    table.loc[::7, "response"] = np.nan
    table.to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


@pytest.fixture
def frame(log):
    table = pd.read_csv(log)
    return table.assign(stimulus=[shape(each[:3], LOOKS, 32) for each in table["stimulus"]])


@pytest.fixture(scope="module")
def pair(log):
    """The log of the first two."""
    pd.read_csv(log).head(160).to_csv(log.with_name("pair.csv"), index=False)
    return log.with_name("pair.csv")


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("perceptlab.protocols.fitting.report.draw", lambda *_: None)


def test_the_likelihood_is_that_of_a_run_and_missing_responses_teach(log):
    problem, table = problem_of(log, FitOptions(free=FREE)), pd.read_csv(log).dropna()
    expected = np.where(table["response"] == table["category"], table["p"], 1 - table["p"])
    model = problem.forms[0]

    def loss(values):
        return sum(p.loss(model.probabilities(p, [values]))[0] for p in problem.study.people)

    assert loss(TRUE) == pytest.approx(-np.log(expected).sum())

    events, is_watching = [], [True]
    watched = "open", "subprocess.Popen", "os.fork", "os.posix_spawn", "os.mkdir"
    sys.addaudithook(lambda event, _: is_watching and event in watched and events.append(event))
    changed = loss(TRUE | {"sensitivity": 1})
    is_watching.clear()
    assert not events and changed > -np.log(expected).sum()


def test_points_that_share_their_encoding_come_out_as_they_do_alone(pair):
    problem = problem_of(pair, FitOptions(settings={"attend": "places"}))
    for model in (problem.forms[0], *problem.rivals[1:]):
        assert model.slow == ["blur", "centring"]
        points = np.random.default_rng(0).random((4, len(model.ranges)))
        is_slow = [name in model.slow for name in model.ranges]
        points[2, is_slow] = points[0, is_slow]
        rows = np.stack([points, points], axis=1)
        rows[:, 1, [name in model.choosing for name in model.ranges]] = 0.3
        person = problem.study.people[0]
        alone = [[model.losses([person], point)[0] for point in row] for row in rows]
        assert len(model.choosing) == 3 and len(np.unique(alone)) == 8
        np.testing.assert_allclose(model.losses_by_row(person, rows), alone, rtol=1e-6)


class Doubting(Wholes):
    def probabilities(self, out):
        return super().probabilities(out**2)


class Dazzled(Wholes):
    def encode(self, images):
        return super().encode(images) * self.gamma


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("kind", [Doubting, Dazzled])
def test_a_circuit_with_its_own_use_of_the_choice_rule_is_replayed_for_each(kind, pair, tmp_path):
    options = {"circuit": kind(size=16), "settings": {"attend": "places"}}
    problem = problem_of(pair, FitOptions(free=FREE, **options))
    person, model = problem.study.people[0], problem.forms[0]
    _, shares = model.probabilities(person, [TRUE | {"gamma": 3}, TRUE])
    options["settings"] |= TRUE | {"choice": "ratio"}
    trials = run(pair, tmp_path / "run", **options, **QUIETLY).trials.query("participant == 0")
    expected = trials[[f"p_{label}" for label in problem.study.categories]].to_numpy()
    np.testing.assert_allclose(shares, expected[person.answered])


def test_it_recovers_the_parameters_and_picks_the_generating_model(log, perceptlab):
    free = "--free", "sensitivity=0.5:20", "--free", "gamma=0.3:10", "--free", "drift=1:9"
    rivals = "--rivals", "guessing,prototype", "--set", "attend=dimensions"
    ran = perceptlab("fit", log, *free, *rivals, "--starts", 1, "--jobs", 1, "--out", "out")
    assert ran.status == 0, ran.err
    models = pd.read_csv("out/fit.csv", index_col="model")
    assert list(models) == ["nll", "held_out_nll", "bic"]
    assert list(models.index) == ["circuit", "guessing", "prototype"]
    assert models["bic"].idxmin() == models["held_out_nll"].idxmin() == "circuit"
    assert models["nll"]["guessing"] == pytest.approx(np.log(2))
    assert models["held_out_nll"]["guessing"] == pytest.approx(np.log(2))
    found = pd.read_csv("out/parameters.csv").query("model == 'circuit'").set_index("parameter")
    for name, value in TRUE.items():
        assert found["ci_low"][name] < value < found["ci_high"][name]
    assert "not identified" in found["warning"]["drift"] and pd.isna(found["warning"]["gamma"])
    problem = problem_of(log, FitOptions(free=FREE))
    shared, people = found["shared"].to_dict(), problem.study.people
    loss = sum(person.loss(problem.forms[0].probabilities(person, [shared])) for person in people)
    assert loss / sum(len(p.answered) for p in people) == pytest.approx(models["nll"]["circuit"])
    own = Fit("out").table("individuals").set_index(["model", "subject", "parameter"])["estimate"]
    assert Fit("out").settings_of("s03")["gamma"] == own["circuit", "s03", "gamma"]
    assert '<img alt="curves"' in Path("out/report.html").read_text("utf-8")
    assert f"--set gamma={found['estimate']['gamma']:.4g}" in ran.out
    # Six people who are 60% right are too few to rule out the prototype model.
    assert "The guessing model predicts clearly worse" in " ".join(ran.out.split())
    assert ran.out.count("\n") < 24 and list(found["estimate"]) == list(found["shared"])
    for note in problem.notes:
        assert " ".join((ran.out + ran.err).split()).count(" ".join(note.split())) == 1
    page = Path("out/report.html").read_bytes()
    for words in (["run", "three"], ["sweep", "three", "--vary", "theta=1,2"]):
        refused = perceptlab(*words, "--out", "out", "--force")
        assert refused.status == 2 and "holds a fit" in refused.err
    assert Path("out/report.html").read_bytes() == page


@pytest.mark.usefixtures("undrawn")
def test_a_clear_winner_is_named(log, tmp_path):
    page = fit(log, tmp_path, **QUICKLY).report.read_text("utf-8")
    assert "The circuit predicts held-out people best" in page


@pytest.mark.usefixtures("undrawn")
def test_the_reports_command_repeats_the_fit(pair, perceptlab):
    first = fit(pair, "first", **QUICKLY | {"features": ["a", "b", "c"], "folds": 2, "seed": 3})
    command = re.search(r'class="command">(.*?)<', first.report.read_text("utf-8"))[1]
    words = shlex.split(html.unescape(command))[1:]
    assert perceptlab(*words, "--jobs", 1, "--out", "again").status == 0
    for name in ("fit.csv", "parameters.csv"):
        assert Path("again", name).read_bytes() == Path("first", name).read_bytes()


@pytest.mark.usefixtures("undrawn")
def test_it_checks_itself(pair, tmp_path):
    design = pd.read_csv(pair).drop(columns="response")
    options = QUICKLY | {"folds": 1, "stimuli": pair.parent}
    fitted = fit(design, tmp_path / "known", truth=TRUE, recover=True, **options)
    best = fitted.table("recovered-models").query("is_best == 1").set_index("simulated_from")
    assert best["model"]["circuit"] == "circuit" and best["model"]["guessing"] == "guessing"
    found, again = (
        each.query("model == 'circuit'") for each in (fitted.parameters, fitted.table("recovery"))
    )
    assert list(found["true"]) == list(TRUE.values())
    assert list(again["true"]) == list(found["estimate"]) != list(again["estimate"])


@pytest.mark.usefixtures("undrawn", "no_figures")
def test_a_response_bias_is_recovered_and_goes_back_to_run(log, tmp_path):
    options = QUICKLY | {"free": ["bias.2"], "rivals": "exemplar", "features": "a,b,c", "folds": 1}
    fitted = fit(log.with_name("design.csv"), tmp_path / "fit", truth={"bias.2": 3}, **options)
    found = fitted.parameters.set_index(["model", "parameter"])
    assert 1.5 < found["ci_low"]["circuit", "bias.2"] < 3 < found["ci_high"]["circuit", "bias.2"]
    (own,) = (name for name in found.loc["exemplar"].index if name.startswith("bias."))
    assert found["estimate"]["exemplar", own] ** (1 if own == "bias.2" else -1) > 1.5
    first = run(log, tmp_path / "run", settings=fitted.settings, **QUIETLY).trials.query(
        "trial == 0"
    )
    odds = np.where(first["category"] == "2", 1, -1) * np.log(
        first["p_correct"] / (1 - first["p_correct"])
    )
    np.testing.assert_allclose(np.exp(odds), fitted.settings["bias.2"])


@pytest.mark.usefixtures("undrawn")
def test_both_forms_are_tried_unless_one_is_chosen(pair, tmp_path):
    assert [form.form["attend"] for form in problem_of(pair, FitOptions()).forms] == [
        "dimensions",
        "places",
    ]
    assert len(problem_of(pair, FitOptions(settings={"attend": "places"})).forms) == 1
    assert problem_of(pair, FitOptions(free=["salience"])).forms[0].form == {"attend": "places"}
    assert "blur" in problem_of(pair, FitOptions(truth={"blur": 1})).forms[0].ranges
    fixed = dict.fromkeys(["blur", "centring", "rate", "attention_rate", "baseline"], 0)
    fixed |= TRUE | {"imprint": 0.35, "bias.2": 1, "bias.1": 1}
    fitted = fit(pair, tmp_path / "both", settings=fixed, rivals="none", **QUIETLY)
    assert fitted.settings["attend"] == "dimensions"  # as in the simulation
    assert fitted.parameters.empty and "estimate" in fitted.parameters


def test_conditions_get_curves_estimates_and_differences(log, perceptlab):
    table = pd.read_csv(log).assign(group=lambda t: np.where(t["subject"] < "s03", "alert", "$x$"))
    guesses = np.random.default_rng(0).integers(1, 3, len(table))
    table["response"] = table["category"].where(table["group"] == "alert", guesses)
    table.to_csv("log.csv", index=False)
    options = "--free", "gamma", "--rivals", "none", "--set", "attend=dimensions"
    options += "--stimuli", log.parent, "--jobs", 1
    ran = perceptlab("fit", "log.csv", "--by", "group", *options, "--out", "out")
    assert ran.status == 0, ran.err
    gaps = Fit("out").table("differences").set_index("parameter")
    assert set(gaps["condition"]) == {"alert"} and set(gaps["minus"]) == {"$x$"}
    assert gaps["ci_low"]["correct"] < 0.5 < gaps["ci_high"]["correct"]
    assert gaps["ci_low"]["gamma"] > 0 and "gamma, alert minus $x$" in " ".join(ran.out.split())
    curves = Fit("out").table("curves").groupby(["model", "condition"])["correct"].mean()
    assert curves["circuit", "alert"] > 0.8 > 0.6 > curves["circuit", "$x$"]
    assert list(Fit("out").parameters["condition"]) == ["alert", "$x$"]
    assert '<img alt="conditions"' in Path("out/report.html").read_text("utf-8")


@pytest.mark.usefixtures("undrawn")
def test_conditions_within_people_share_their_trials(pair, tmp_path):
    fitted = fit(pair, tmp_path, by="c", **QUICKLY)
    assert len(fitted.table("individuals")) == 2 * 2 * len(FREE)
    assert fitted.models["held_out_nll"][1] == pytest.approx(np.log(2))
    gaps = fitted.table("differences")
    assert (gaps["ci_low"] < 0).all() and (gaps["ci_high"] > 0).all()


@pytest.mark.usefixtures("undrawn")
def test_a_search_that_did_not_settle_says_so_first(pair, perceptlab, monkeypatch):
    monkeypatch.setattr(search, "MOST_ROUNDS", 0)
    ran = perceptlab("fit", pair, "--free", "gamma", "--rivals", "none", "--jobs", 1, "--out", "o")
    assert "The search did not settle for the circuit" in ran.out.splitlines()[1]
    assert list(Fit("o").table("comparison")["settled"]) == [0]
    assert "not converged" in Fit("o").parameters["warning"][0]


@pytest.mark.usefixtures("undrawn", "no_figures")
@pytest.mark.parametrize("labels", [("1.0", "2.5"), ("Cat. A", "Cat. B"), ("x=1", "x=2")])
def test_any_label_has_a_bias_and_the_printed_command_runs(labels, pair, perceptlab):
    table, names = pd.read_csv(pair).head(80), dict(zip((1, 2), labels, strict=True))
    table[["category", "response"]] = table[["category", "response"]].map(names.get)
    table.to_csv("log.csv", index=False)
    options = "--rivals", "none", "--stimuli", pair.parent, "--jobs", 1, "--out", "out"
    ran = perceptlab("fit", "log.csv", "--free", f"bias.{labels[1]}=0.2:5", *options)
    assert ran.status == 0, ran.err
    command = next(line for line in ran.out.splitlines() if line.startswith("perceptlab run"))
    again = perceptlab(*shlex.split(command)[1:], "--jobs", 1, "--out", "again")
    assert again.status == 0, again.err


@pytest.mark.usefixtures("undrawn", "no_figures")
def test_a_frame_of_stimuli_and_the_way_back_to_run(pair, frame, tmp_path):
    fitted = fit(frame.head(80), tmp_path / "fit", **QUICKLY | {"free": {"gamma": (10, 20)}})
    assert "at a bound" in fitted.parameters["warning"][0]
    assert fitted.parameters["ci_low"][0] == 10
    again = run(pair, tmp_path / "run", settings=fitted.settings, **QUIETLY)
    assert again.parameters()["gamma"] == pytest.approx(10, abs=0.1)
    assert again.parameters()["choice"] == "ratio"


@pytest.mark.usefixtures("undrawn")
def test_each_person_apart_on_a_circuit_with_initial_weights(log, tmp_path):
    table, options = pd.read_csv(log).head(160), {"samples": 2, "stimuli": log.parent}
    options |= QUICKLY | {"free": ["temperature", "units=3:4"], "circuit": "perceptual"}
    del options["settings"]
    fitted = fit(table, tmp_path, per_person=True, **options)
    assert list(fitted.parameters["subject"]) == ["s00", "s00", "s01", "s01"]
    assert fitted.settings_of("s01")["units"] in (3, 4)
    assert fitted.models["held_out_nll"].isna().all()
    assert "means of 2 runs" in fitted.report.read_text("utf-8")


@pytest.mark.usefixtures("undrawn")
def test_it_resumes_and_replaces_nothing_else(pair, tmp_path, monkeypatch, computed):
    log, perform = pair, scheduler.perform

    def interrupted(*task):
        if len(computed) == 3:
            raise KeyboardInterrupt
        return perform(*task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scheduler, "perform", interrupted)
        fit(log, tmp_path, folds=2, **QUICKLY)
    computed.clear()
    resumed = fit(log, tmp_path, folds=2, **QUICKLY).models
    assert computed[:3] == [1, 0, 1]  # a spot check of each round begun, and the person left
    with pytest.raises(ProtocolError, match="its blur is 0"):
        fit(log, tmp_path, folds=2, **QUICKLY | {"settings": ONE_FORM | {"blur": 1}})
    assert fit(log, tmp_path, folds=2, force=True, **QUICKLY).models.equals(resumed)
    (tmp_path / "fit.csv").write_text("mine")
    with pytest.raises(ProtocolError, match="has changed"):
        fit(log, tmp_path, force=True, **QUICKLY)
    with pytest.raises(ProtocolError, match="results of a run"):
        fit(log, log.with_name("run"), force=True, **QUICKLY)


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("[!.]*.*")}


@pytest.mark.usefixtures("undrawn")
def test_a_fit_may_grow_and_other_settings_are_refused(log, tmp_path):
    table = pd.read_csv(log).head(80)
    options = QUICKLY | {"stimuli": log.parent}
    fit(table, tmp_path, **options)
    options |= {"recover": True, "starts": 2}
    fit(table, tmp_path, **options)
    before = contents(tmp_path)
    for name, other in {"rivals": "none", "recover": False, "starts": 1, "seed": 2}.items():
        with pytest.raises(ProtocolError, match=f"its {name} is"):
            fit(table, tmp_path, **options | {name: other})
    with pytest.raises(ProtocolError, match="table"):
        fit(table.head(70), tmp_path, **options)
    assert contents(tmp_path) == before and tmp_path / "recovery.csv" in before
    fit(table, tmp_path, **options | {"recover": False, "force": True})
    assert not (tmp_path / "recovery.csv").exists()


SCALED = """
from pathlib import Path
import top
from perceptlab.circuits.extensions import Wholes

class Scaled(Wholes):
    def encode(self, images):
        import late
        scale = float(Path(__file__).with_name("scale.txt").read_text())
        return super().encode(images) * scale * top.SCALE * late.SCALE
"""


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(("file", "starts"), [("scale.txt", 1), ("top.py", 1), ("late.py", 2)])
def test_an_edit_to_what_the_circuit_uses_is_noticed(file, starts, log, tmp_path):
    files = {"scale.txt": "1.0", "top.py": "SCALE = 1.0", "late.py": "SCALE = 1.0"}
    for name, text in (files | {"scaled.py": SCALED}).items():
        (tmp_path / name).write_text(text)
    table, out = pd.read_csv(log).head(80), tmp_path / "out"
    options = QUICKLY | {"circuit": tmp_path / "scaled.py", "stimuli": log.parent}
    options |= {"free": {"sensitivity": (0.05, 50)}, "settings": {"attend": "places"}}
    first = fit(table, out, **options).settings["sensitivity"]
    (tmp_path / file).write_text(files[file] + "0")
    assert fit(table, out, **options).settings["sensitivity"] == first
    (tmp_path / file).write_text(files[file].replace("1.0", "0.3"))
    before = contents(out)
    with pytest.raises(ProtocolError, match="comes out differently"):
        fit(table, out, **options | {"starts": starts})
    assert contents(out) == before
    assert fit(table, out, force=True, **options).settings["sensitivity"] != first


@pytest.mark.usefixtures("undrawn")
def test_a_fit_of_the_last_version_opens_and_is_replaced_only_by_force(pair, tmp_path):
    shutil.copytree(Path(__file__).with_name("fit-0.2"), tmp_path, dirs_exist_ok=True)
    saved, before = Fit(tmp_path), contents(tmp_path)
    assert list(saved.models["model"]) == ["circuit", "guessing"]
    assert saved.settings["rate"] == pytest.approx(saved.parameters["estimate"].item())
    with pytest.raises(ProtocolError, match="force=True"):
        fit(pair, tmp_path, folds=1, **QUICKLY)
    assert contents(tmp_path) == before
    assert len(fit(pair, tmp_path, folds=1, force=True, **QUICKLY).parameters) == 2
    assert not list(tmp_path.glob(".fit/*.json"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.replace({"response": {2: 7}}), {}, "responses .7. are none"),
        (
            lambda t: t.assign(response=t["response"].mask(t["subject"] == "s03")),
            {},
            "'s03' has no",
        ),
        (lambda t: t.drop(columns="response"), {}, "no responses"),
        (lambda t: t.assign(category=1), {}, "none of the categories"),
        (lambda t: t, {"free": {"blur": (2, 2)}}, "range of blur is empty"),
        (lambda t: t, {"free": ["blur=3:1"]}, "range of blur is empty"),
        (lambda t: t, {"free": ["blur=1"]}, "LOW:HIGH"),
        (lambda t: t, {"free": ["blur=-1:1"]}, "cannot take blur"),
        (lambda t: t, {"free": ["blurr=0:1"]}, "Did you mean 'blur'"),
        (lambda t: t, {"free": ["choice=0:1"]}, "cannot be fitted"),
        (lambda t: t, {"free": ["blur"], "settings": {"blur": 1}}, "both set and free"),
        (lambda t: t, {"folds": 7}, "there are 6"),
        (lambda t: t, {"by": "blok"}, "Did you mean 'block'"),
        (lambda t: t.assign(group="x"), {"by": "group"}, "from 2 to 12 conditions"),
        (lambda t: t.assign(g=t["a"].mask(t.index == 1)), {"by": "g"}, "Row 3 has no condition"),
        (lambda t: t, {"by": "a", "per_person": True}, "Choose one"),
        (lambda t: t, {"truth": {"rate": 7}}, "outside the range"),
        (lambda t: t, {"settings": {"size": 4096}}, "at most 512 pixels"),
        (lambda t: t, {"features": "a,z"}, "no column 'z'"),
        (lambda t: t, {"rivals": "alcov"}, "Did you mean 'alcove'"),
        (lambda t: t, {"circuit": "attractor"}, "chooses no category"),
    ],
)
def test_bad_input_is_refused_before_any_work(change, options, message, log, tmp_path):
    with pytest.raises(BAD_INPUT, match=message):
        fit(change(pd.read_csv(log)), tmp_path / "out", stimuli=log.parent, **options)
    assert not (tmp_path / "out").exists()


def test_the_rivals_against_their_equations(log):
    problem = problem_of(log, FitOptions(features="a,b,c"))
    person = problem.study.people[0]
    x, lessons = person.features[person.order, :, 0], person.lessons
    values = {"sensitivity": 2, "metric": 1, "rate": 0.2, "attention_rate": 0.1}
    nodes, weights, attention = np.unique(x, axis=0), np.zeros((2, 8)), np.full(3, 1 / 3)
    expected = {name: np.zeros(lessons.shape) for name in ("exemplar", "prototype", "alcove")}
    for t, target in enumerate(2 * lessons - 1):
        expected["exemplar"][t] = np.exp(-2 * abs(x[:t] - x[t]).mean(axis=1)) @ lessons[:t]
        for j in np.flatnonzero(lessons[:t].any(axis=0)):
            mean = x[:t][lessons[:t, j] > 0].mean(axis=0)
            expected["prototype"][t, j] = np.exp(-2 * abs(mean - x[t]).mean())
        active = np.exp(-2 * abs(nodes - x[t]) @ attention)
        expected["alcove"][t] = out = weights @ active
        error = np.where(target > 0, np.maximum(1, out), np.minimum(-1, out)) - out
        attention -= 0.1 / 3 * 2 * (error @ weights * active) @ abs(nodes - x[t])
        attention, weights = attention.clip(0), weights + 0.2 * np.outer(error, active)
    for model in problem.rivals[1:]:
        out, own = expected[model.name], model.first_guess | values | {"gamma": 2, "lapse": 0.1}
        own |= {"temperature": 0.5, "baseline": 0.1}
        own |= {name: 3 for name in model.ranges if name.startswith("bias.")}
        odds = (np.exp(out / 0.5) if model.name == "alcove" else (out + 0.1) ** 2) * [1, 3]
        shares = odds / odds.sum(axis=1, keepdims=True)
        shares = 0.9 * shares + 0.05 if model.name == "alcove" else shares
        np.testing.assert_allclose(
            model.probabilities(person, [own])[0], shares[person.answered], atol=1e-4
        )
