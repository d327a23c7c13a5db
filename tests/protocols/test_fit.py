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

from perceptlab.protocols import Fit, ProtocolError, fit, run
from perceptlab.protocols.cohorts import scheduler
from perceptlab.protocols.design.errors import BAD_INPUT
from perceptlab.protocols.fitting import rivals
from perceptlab.protocols.fitting.comparison import Fitted, answering
from perceptlab.protocols.fitting.model import Predictor
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import problem_of
from perceptlab.protocols.fitting.search import climb
from perceptlab.protocols.paradigms.benchmarks import featured

PATTERNS = ["".join(each) for each in product("01", repeat=3)]
TRUE = {"sensitivity": 5.0, "rate": 0.1}
FREE = {"sensitivity": (0.5, 20), "rate": (0.01, 1)}
QUIETLY = {"jobs": 1, "quiet": True}
QUICKLY = {"free": FREE, "rivals": "guessing", "starts": 1} | QUIETLY


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Twelve subjects learn XOR. `run` simulates them, and shares no code of the likelihood."""
    folder, rng = tmp_path_factory.mktemp("log"), np.random.default_rng(0)
    for pattern in PATTERNS:
        featured(pattern, 16).save(folder / f"{pattern}.png")
    rows = [
        (f"s{subject:02}", f"{each}.png", 1 + (each[0] != each[1]), block, *each)
        for subject, block in product(range(12), range(1, 11))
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
    return table.assign(stimulus=[featured(each[:3], 32) for each in table["stimulus"]])


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("perceptlab.protocols.fitting.report.draw", lambda *_: None)


def test_the_likelihood_is_that_of_a_run_and_missing_responses_teach(log):
    problem, table = problem_of(log, FitOptions()), pd.read_csv(log).dropna()
    expected = np.where(table["response"] == table["category"], table["p"], 1 - table["p"])
    predict = Predictor(problem.circuit, problem.study.people)
    assert predict.losses([TRUE]).sum() == pytest.approx(-np.log(expected).sum())

    events, is_watching = [], [True]
    watched = "open", "subprocess.Popen", "os.fork", "os.posix_spawn", "os.mkdir"
    sys.addaudithook(lambda event, _: is_watching and event in watched and events.append(event))
    changed = predict.losses([TRUE | {"rate": 0.5}]).sum()
    is_watching.clear()
    assert not events and changed > -np.log(expected).sum()


def test_it_recovers_the_parameters_and_picks_the_generating_model(log, perceptlab):
    free = "--free", "sensitivity=0.5:20", "--free", "rate=0.01:1", "--free", "drift=1:9"
    ran = perceptlab("fit", log, *free, "--folds", 2, "--starts", 1, "--jobs", 1, "--out", "out")
    assert ran.status == 0, ran.err
    models = pd.read_csv("out/fit.csv", index_col="model")
    assert list(models) == ["nll", "held_out_nll", "bic"]
    assert list(models.index) == ["circuit", "guessing", "prototype", "exemplar", "alcove"]
    assert models["bic"].idxmin() == models["held_out_nll"].idxmin() == "circuit"
    assert models["nll"]["guessing"] == pytest.approx(np.log(2))
    assert (models["held_out_nll"] > models["nll"]).drop("guessing").all()
    found = pd.read_csv("out/parameters.csv").query("model == 'circuit'").set_index("parameter")
    for name, value in TRUE.items():
        assert found["ci_low"][name] < value < found["ci_high"][name]
    assert "not identified" in found["warning"]["drift"] and found["warning"][[*TRUE]].isna().all()
    assert '<img alt="curves"' in Path("out/report.html").read_text("utf-8")
    assert f"--set rate={found['estimate']['rate']:.4g}" in ran.out
    assert "The circuit predicts held-out people best" in ran.out and ran.out.count("\n") < 24
    page = Path("out/report.html").read_bytes()
    for words in (["run", "three"], ["sweep", "three", "--vary", "theta=1,2"]):
        refused = perceptlab(*words, "--out", "out", "--force")
        assert refused.status == 2 and "holds a fit" in refused.err
    assert Path("out/report.html").read_bytes() == page


@pytest.mark.usefixtures("undrawn")
def test_the_reports_command_repeats_the_fit(log, perceptlab):
    first = fit(log, "first", **QUICKLY | {"features": ["a", "b", "c"], "folds": 2, "seed": 3})
    command = re.search(r'class="command">(.*?)<', first.report.read_text("utf-8"))[1]
    words = shlex.split(html.unescape(command))[1:]
    assert perceptlab(*words, "--jobs", 1, "--out", "again").status == 0
    for name in ("fit.csv", "parameters.csv"):
        assert Path("again", name).read_bytes() == Path("first", name).read_bytes()


@pytest.mark.usefixtures("undrawn")
def test_it_checks_itself(log, tmp_path):
    options = QUICKLY | {"rivals": "prototype,guessing", "folds": 1}
    design = log.with_name("design.csv")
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


def test_estimates_are_unbiased_and_intervals_cover(log):
    problem = problem_of(log, FitOptions(free=FREE))
    model, people, found = problem.circuit, problem.study.people, []
    shares = [each[0] for each in Predictor(model, people)([TRUE])]
    for seed in range(30):
        simulated = answering(people, shares, seed)
        optima = {(0,): climb(model, simulated, np.full(2, 0.7))}
        found.append([each[1:4] for each in Fitted(model, simulated, optima, None).estimates((0,))])
    (estimate, low, high), true = np.moveaxis(found, 2, 0), np.array([*TRUE.values()])
    np.testing.assert_allclose(np.median(estimate, axis=0), true, rtol=0.15)
    assert (((low < true) & (true < high)).mean(axis=0) >= 0.85).all()
    assert (np.median(high - low, axis=0) < 6 * estimate.std(axis=0)).all()


@pytest.mark.usefixtures("undrawn")
def test_a_rival_wins_when_it_made_the_responses(frame, tmp_path):
    frame["category"] = frame["response"] = 1 + (frame[[*"abc"]].sum(axis=1) > 1)
    problem = problem_of(frame, FitOptions(features="a,b,c", rivals="prototype"))
    (model,), people = problem.rivals, problem.study.people
    true = model.first_guess | {"weight.a": 4, "baseline": 1e-4, "gamma": 1}
    shares = [each[0] for each in Predictor(model, people)([true])]
    given = np.concatenate([each.responses for each in answering(people, shares, 0)])
    frame["response"] = np.array(problem.study.categories)[given]
    fitted = fit(frame, tmp_path, features="a,b,c", folds=2, starts=1, **QUIETLY)
    assert fitted.models.set_index("model")["bic"].idxmin() == "prototype"
    weights = fitted.parameters.query("model == 'prototype'").set_index("parameter")["estimate"]
    assert weights["weight.a"] > 2 * weights["weight.b"]


@pytest.mark.usefixtures("undrawn", "no_figures")
def test_a_frame_of_stimuli_and_the_way_back_to_run(log, frame, tmp_path):
    fitted = fit(frame, tmp_path / "fit", **QUICKLY | {"free": FREE | {"rate": (0.5, 1)}})
    assert "at a bound" in fitted.parameters.set_index("parameter")["warning"]["rate"]
    again = run(log, tmp_path / "run", settings=fitted.settings, **QUIETLY)
    assert again.parameters()["rate"] == pytest.approx(0.5, abs=0.01)
    assert again.parameters()["choice"] == "ratio"


@pytest.mark.usefixtures("undrawn")
def test_each_person_apart_on_a_circuit_with_initial_weights(log, tmp_path):
    table, options = pd.read_csv(log).head(160), {"samples": 2, "stimuli": log.parent}
    options |= QUICKLY | {"free": ["temperature", "units=2:6"], "circuit": "perceptual"}
    fitted = fit(table, tmp_path, per_person=True, **options)
    assert list(fitted.parameters["subject"]) == ["s00", "s00", "s01", "s01"]
    assert fitted.settings_of("s01")["units"] in range(2, 7)
    assert fitted.models["held_out_nll"].isna().all()
    assert "means of 2 runs" in fitted.report.read_text("utf-8")


@pytest.mark.usefixtures("undrawn")
def test_it_resumes_and_replaces_nothing_else(log, tmp_path, monkeypatch, computed):
    perform = scheduler.perform

    def interrupted(*task):
        if len(computed) == 3:
            raise KeyboardInterrupt
        return perform(*task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scheduler, "perform", interrupted)
        fit(log, tmp_path, folds=2, **QUICKLY)
    computed.clear()
    resumed = fit(log, tmp_path, folds=2, **QUICKLY).models
    assert computed == [1, 0, 1, 2]  # a spot check of each stage, and the two searches left
    with pytest.raises(ProtocolError, match="its blur is 0"):
        fit(log, tmp_path, settings={"blur": 1}, folds=2, **QUICKLY)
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
    table = pd.read_csv(log).head(160)
    options = QUICKLY | {"folds": 1, "stimuli": log.parent}
    fit(table, tmp_path, **options)
    options |= {"recover": True, "starts": 2}
    fit(table, tmp_path, **options)
    before = contents(tmp_path)
    for name, other in {"rivals": "none", "recover": False, "starts": 1, "folds": 2}.items():
        with pytest.raises(ProtocolError, match=f"its {name} is"):
            fit(table, tmp_path, **options | {name: other})
    with pytest.raises(ProtocolError, match="table"):
        fit(table.head(150), tmp_path, **options)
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
    options["free"] = {"sensitivity": (0.5, 50)}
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
def test_a_fit_of_the_last_version_opens_and_is_replaced_only_by_force(log, tmp_path):
    shutil.copytree(Path(__file__).with_name("fit-0.2"), tmp_path, dirs_exist_ok=True)
    saved, before = Fit(tmp_path), contents(tmp_path)
    assert list(saved.models["model"]) == ["circuit", "guessing"]
    assert saved.settings["rate"] == pytest.approx(saved.parameters["estimate"].item())
    with pytest.raises(ProtocolError, match="force=True"):
        fit(log, tmp_path, folds=1, **QUICKLY)
    assert contents(tmp_path) == before
    assert len(fit(log, tmp_path, folds=1, force=True, **QUICKLY).parameters) == 2
    assert not list(tmp_path.glob(".fit/*.json"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.replace({"response": {2: 7}}), {}, "response '7' is no category"),
        (
            lambda t: t.assign(response=t["response"].mask(t["subject"] == "s03")),
            {},
            "'s03' has no",
        ),
        (lambda t: t.drop(columns="response"), {}, "no responses"),
        (lambda t: t.assign(category=1), {}, "two or more categories"),
        (lambda t: t, {"free": {"blur": (2, 2)}}, "range of blur is empty"),
        (lambda t: t, {"free": ["blur=3:1"]}, "range of blur is empty"),
        (lambda t: t, {"free": ["blur=1"]}, "LOW:HIGH"),
        (lambda t: t, {"free": ["blur=-1:1"]}, "cannot take blur"),
        (lambda t: t, {"free": ["blurr=0:1"]}, "Did you mean 'blur'"),
        (lambda t: t, {"free": ["choice=0:1"]}, "cannot be fitted"),
        (lambda t: t, {"free": ["blur"], "settings": {"blur": 1}}, "both set and free"),
        (lambda t: t, {"folds": 13}, "there are 12"),
        (lambda t: t, {"features": "a,z"}, "feature column 'z'"),
        (lambda t: t, {"rivals": "alcov"}, "Did you mean 'alcove'"),
        (lambda t: t, {"circuit": "attractor"}, "chooses no category"),
    ],
)
def test_bad_input_is_refused_before_any_work(change, options, message, log, tmp_path):
    with pytest.raises(BAD_INPUT, match=message):
        fit(change(pd.read_csv(log)), tmp_path / "out", stimuli=log.parent, **options)
    assert not (tmp_path / "out").exists()


def test_the_rivals_against_their_equations(log, monkeypatch):
    monkeypatch.setattr(rivals, "STRETCH", 32)
    person = problem_of(log, FitOptions(features="a,b,c")).study.people[0]
    x, lessons = person.features[person.order, :, 0].astype(float) * 3**0.5, person.lessons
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
    for name, outputs in expected.items():
        found = rivals.RIVAL_MODELS[name](16, "abc", ()).outputs(person, values)
        np.testing.assert_allclose(found, outputs, atol=1e-4, err_msg=name)
