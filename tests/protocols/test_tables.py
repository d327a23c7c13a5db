"""A user's own trial table is learned."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlab.protocols import Results
from perceptlab.stimuli import text

GLYPHS = "马牛羊鱼花书人鸟山水春夏"


def write_table(shares, per_category=1, trials=300):
    """The stimuli are drawn by their category's share, and each is tested at the end."""
    glyphs = GLYPHS[: len(shares) * per_category]
    for glyph in glyphs:
        text(glyph).save(f"{glyph}.pbm")
    odds = np.repeat(shares, per_category) / sum(shares) / per_category
    order = np.random.default_rng(5).choice(len(glyphs), trials, p=odds)
    rows = [(glyphs[at], at // per_category, "study", "yes") for at in order]
    rows += [(glyph, at // per_category, "test", "no") for at, glyph in enumerate(glyphs)]
    pd.DataFrame(rows, columns=["stimulus", "category", "phase", "learn"]).to_csv(
        "t.csv", index=False
    )


def final_accuracy(perceptlab, *options):
    ran = perceptlab(
        "run", "t.csv", "--participants", 3, "--jobs", 1, "--out", "out", "--force", *options
    )
    assert ran.status == 0 and list(Results("out")) == ["main"]
    return Results("out").trials.query("phase == 'test'")["correct"].mean(), ran.out


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("shares", "per_category"),
    [([2, 1], 2), ([19, 1], 1), ([1] * 3, 4), ([1] * 12, 1), ([8, 4, 2, 1], 2)],
)
def test_any_number_and_balance_of_categories(shares, per_category, perceptlab):
    write_table(shares, per_category)
    assert final_accuracy(perceptlab)[0] == 1


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("dynamics", ["rate", "spiking"])
def test_in_continuous_time(dynamics, perceptlab):
    write_table([3, 2, 1], trials=90)
    assert final_accuracy(perceptlab, "--dynamics", dynamics)[0] > 0.85


@pytest.mark.parametrize("circuit", ["prototype", "exemplar", "alcove"])
def test_a_circuit_needs_no_projection_called_output(circuit, perceptlab):
    write_table([1, 1], trials=40)
    accuracy, said = final_accuracy(perceptlab, "--circuit", circuit)
    assert accuracy == 1 and "share of categories with a detector: 1" in said


@pytest.mark.usefixtures("no_figures")
def test_the_papers_rule_is_one_setting_away(perceptlab):
    write_table([8, 1, 1])
    accuracy, said = final_accuracy(perceptlab, "--set", "output=hebb")
    parameters = Results("out").parameters()
    assert [parameters[f"output.{n}"] for n in ("rate", "decay", "low")] == [0.1, 0.04, -1]
    assert accuracy < 0.9 and "did not learn" in said


@pytest.mark.usefixtures("no_figures")
def test_which_circuit_runs(perceptlab):
    def circuit(*options):
        ran = perceptlab("run", "t.csv", "--participants", 1, "--out", "out", "--force", *options)
        return Results("out").headers["main"]["circuit"], "perceptual circuit" in ran.err

    write_table([1, 1], trials=4)
    assert circuit() == circuit("--circuit", "wholes") == ("wholes", False)
    assert circuit("--circuit", "perceptual") == ("perceptual", False)
    assert circuit("--set", "eta=0") == circuit("--dynamics", "discrete") == ("perceptual", True)
    assert circuit("--column", "category=none") == ("perceptual", True)


def test_the_report_leads_with_accuracy_per_block(perceptlab):
    write_table([1, 1], trials=40)
    said, page = final_accuracy(perceptlab)[1], Path("out/report.html").read_text("utf-8")
    assert said.index("study, 1-8") < said.index("study, 33-40") < said.index("final error")
    assert page.index("study, 33-40") < page.index("<nav") < page.index("study, 9-16")
    assert page.index("<img") == page.index('<img alt="accuracy"')


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("circuit", ["wholes", "perceptual"])
def test_labels_that_tell_nothing_give_no_detector(circuit, perceptlab):
    def detectors():
        final_accuracy(perceptlab, "--circuit", circuit)
        return set(Results("out").measures.query("measure.str.contains('detector')")["value"])

    write_table([1, 1], per_category=2)
    assert detectors() == {1}
    table = pd.read_csv("t.csv")
    table["category"] = np.random.default_rng(0).permutation(table["category"])
    table.to_csv("t.csv", index=False)
    assert detectors() == {0}
