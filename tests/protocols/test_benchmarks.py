"""The benchmarks against people, on seeds that were not fitted. The paper's circuit must fail."""

from contextlib import closing

import pandas as pd
import pytest

from perceptlab.protocols import Results, rebuild_report, run

TYPES = [f"type-{number}" for number in range(1, 7)]


def compared(protocol, folder, participants, conditions, table="human.csv"):
    options = {"seed": 77, "jobs": 1, "keep": 1, "quiet": True, "conditions": conditions}
    run(protocol, folder, participants=participants, **options).close()
    rows = pd.read_csv(folder / table, dtype={"point": str})
    assert list(rows) == ["condition", "point", "human", "model"]
    return rows.set_index(["condition", "point"])


def sse(rows):
    return ((rows["human"] - rows["model"]) ** 2).sum()


@pytest.mark.usefixtures("no_figures")
def test_six_types(tmp_path):
    rows = compared("six-types", tmp_path / "ours", 60, TYPES)
    one, two, *middle, six = rows.groupby("condition")["model"].mean()
    assert len(rows) == 96 and sse(rows) <= 0.045
    assert one < two < min(middle) and max(middle) < six
    controls = ["paper-type-2", "paper-type-6"]
    rows = compared("six-types", tmp_path / "papers", 2, controls, "human-controls.csv")
    assert sse(rows) > 1


def test_five_four_and_its_report(tmp_path):
    rows = compared("five-four", tmp_path, 30, ())
    controls = pd.read_csv(tmp_path / "human-controls.csv")
    for name, own in rows.groupby("condition"):
        assert len(own) == 16 and own.corr().iloc[0, 1] >= 0.93
        assert own["model"][name, "1010"] >= own["model"][name, "1110"]
        assert controls.query("condition == @name")[["human", "model"]].corr().iloc[0, 1] < 0.9
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"SSE = {sse(rows):.3f}" in page and "It was tuned on" in page
    for name in ("people", "dimensions", "attention-shifts", "detectors"):
        assert f'<img alt="{name}"' in page
    before = (tmp_path / "human.csv").read_bytes()
    (tmp_path / "human.csv").unlink()
    rebuild_report(tmp_path, quiet=True)
    assert (tmp_path / "human.csv").read_bytes() == before


@pytest.mark.usefixtures("no_figures")
def test_dot_patterns(tmp_path):
    rows = compared("dot-patterns", tmp_path / "ours", 16, ["low", "medium", "high", "mixed"])
    assert len(rows) == 20 and sse(rows) <= 0.02
    assert (rows["model"]["low"] > rows["model"]["high"]).all()
    assert (
        sse(compared("dot-patterns", tmp_path / "papers", 2, "paper-low", "human-controls.csv"))
        > 0.02
    )


def shares_that_hold(folder):
    """By condition and claim."""
    with closing(Results(folder)) as results:
        return {
            name: (data["holds"] == 1).mean("participant").values for name, data in results.items()
        }


def test_base_rates(tmp_path):
    rows = compared("base-rates", tmp_path, 20, ["main", "equal-rates", "no-attention"])
    assert len(rows) == 36 and sse(rows) <= 0.15
    holds = shares_that_hold(tmp_path)
    assert holds["main"].min() >= 0.8
    assert holds["equal-rates"][0] <= 0.2 and holds["no-attention"][1] == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    for name in ("parts", "wholes", "attention", "attention-shifts"):
        assert f'<img alt="{name}"' in page


@pytest.mark.usefixtures("no_figures")
def test_distinctiveness(tmp_path):
    run("distinctiveness", tmp_path, participants=5, seed=77, jobs=1, quiet=True).close()
    for condition, shares in shares_that_hold(tmp_path).items():
        assert shares.max() == 0 if "no-labels" in condition else shares.min() >= 0.8
