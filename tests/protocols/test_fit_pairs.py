"""Fits of same-or-different pairs, alone and among lessons."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlab.protocols import ProtocolError, fit, run
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.problem import problem_of

pytestmark = pytest.mark.usefixtures("no_figures")
LOGS = Path(__file__).parents[1] / "stimuli" / "logs"


@pytest.fixture
def mixed(tmp_path):
    pairs = pd.read_csv(LOGS / "pairs.csv")
    lessons = pd.DataFrame({"subject": 1, "file1": ["a1.png", "b1.png", "a2.png", "b2.png"] * 2})
    lessons["corrAns"] = lessons["response"] = [*"fj"] * 4
    pd.concat([lessons, pairs, lessons]).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def test_a_fit_judges_pairs_as_a_run_does(mixed, tmp_path):
    problem = problem_of(mixed, FitOptions(stimuli=LOGS, circuit="alcove", rivals="guessing"))
    (person,), categories = problem.study.people, problem.study.categories
    model, values = problem.forms[0], {"same_criterion": 0.4, "same_noise": 0.3}
    (shares,) = model.probabilities(person, [model.first_guess | values])
    settings = model.first_guess | values | problem.settings
    options = {"stimuli": LOGS, "circuit": "alcove", "jobs": 1, "quiet": True}
    trials = run(mixed, tmp_path / "out", settings=settings, **options).trials
    p_same = shares[:, categories.index("same")]
    assert p_same == pytest.approx(trials["p_same"].fillna(0), abs=1e-4)
    assert shares.sum(axis=1) == pytest.approx(1) and len({*p_same.round(3)}) > 2
    assert problem.rivals[0].losses([person], np.zeros(0)) == pytest.approx(25 * np.log(2))


def test_a_criterion_is_recovered_from_pairs_alone(tmp_path):
    design = pd.concat([pd.read_csv(LOGS / "pairs.csv")] * 40)
    options = {"circuit": "exemplar", "rivals": "none", "starts": 1, "jobs": 1, "quiet": True}
    options |= {"free": ["same_criterion"], "settings": {"same_noise": 0.2}, "stimuli": LOGS}
    fitted = fit(design, tmp_path, truth={"same_criterion": 0.3}, **options)
    assert fitted.parameters["estimate"].iloc[0] == pytest.approx(0.3, abs=0.1)


def test_features_cannot_describe_a_pair(mixed):
    with pytest.raises(ProtocolError, match="not a pair"):
        problem_of(mixed, FitOptions(stimuli=LOGS, features="subject"))
