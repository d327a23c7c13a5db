"""The options for reading a log, through the commands that take them."""

import html
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from perceptlab.protocols import ProtocolError, run
from perceptlab.protocols.fitting.frames import read_table
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.stimuli import StimulusError, text

pytestmark = pytest.mark.usefixtures("no_figures")
LOGS = Path(__file__).parents[1] / "stimuli" / "logs"
HERE = "--jobs", 1, "--out", "out"


def test_preview_shows_the_reading_without_brian2():
    code = "import sys; from perceptlab.protocols.commands import app\n"
    code += "app(sys.argv[1:], standalone_mode=False); assert 'brian2' not in sys.modules"
    arguments = ["preview", LOGS / "saved-twice", "--where", "`trials.thisN` < 10"]
    shown = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    assert re.search(r"response +key_resp.keys", shown) and re.search(r"\n2 +10 +80%", shown)
    assert "Skipped 6 rows for which" in shown and "Skipped 10 rows that were saved twice" in shown


@pytest.mark.parametrize("command", ["preview", "run", "fit", "sweep --vary blur=0,1"])
def test_a_contradiction_stops_every_command_before_any_work(command, perceptlab):
    stopped = perceptlab(*command.split(), LOGS / "order.csv")
    assert stopped.status == 2 and "--column order=Trial " in stopped.err
    assert not [*Path().iterdir()]


def test_the_options_act_are_reported_and_repeat_the_run(perceptlab):
    options = {"where": "subject == 2", "learn": "row < 20", "recode": {"f": "size = big"}}
    run(LOGS / "features-only.csv", "out", features="size,shade", jobs=1, quiet=True, **options)
    trials = pd.read_csv("out/trials.csv")
    assert [*trials["learn"]] == [1] * 6 + [0] * 6 and {*trials["category"]} == {"size = big", "j"}
    assert (trials["p_j"] + trials["p_size = big"]).to_numpy() == pytest.approx(1, abs=1e-4)
    page = Path("out/report.html").read_text("utf-8")
    assert "Skipped 12 rows for which subject == 2 does not hold." in page
    command = shlex.split(html.unescape(re.search(r"perceptlab (run [^<]*)", page)[1]))
    assert perceptlab(*command, "--jobs", 1, "--out", "again").status == 0
    assert pd.read_csv("again/trials.csv").equals(trials)
    assert perceptlab(*command, "--learn", "row < 16", *HERE).status == 2


def test_a_protocol_without_a_table_refuses_them():
    with pytest.raises(ProtocolError, match=r"reads no trial table\. Leave out learn="):
        run("infant", learn="True")


def test_pairs_are_answered_in_their_place_among_lessons(perceptlab):
    pairs = pd.read_csv(LOGS / "pairs.csv")
    lessons = pd.DataFrame({"subject": 1, "file1": ["a1.png", "b1.png"] * 2, "corrAns": [*"fjfj"]})
    pd.concat([lessons, pairs]).to_csv("log.csv", index=False)
    assert (
        perceptlab("run", "log.csv", "--stimuli", LOGS, "--circuit", "perceptual", *HERE).status
        == 0
    )
    trials = pd.read_csv("out/trials.csv")
    assert [*trials["learn"]] == [1] * 4 + [0] * 9 and trials["p_same"][:4].isna().all()
    judged = trials[4:]
    assert [*judged["category"]] == [*pairs["corrAns"].map({"j": "same", "f": "different"})]
    assert [*judged["correct"]] == [*(judged["choice"] == judged["category"])]
    shares = judged.groupby("category")["p_same"]
    assert shares.min()["same"] > shares.mean()["different"]


def read(frame, **options):
    return read_table(frame, (16, 16), FitOptions(stimuli=LOGS, **options))


def test_a_data_frame_with_the_subjects_in_its_index():
    frame = pd.read_csv(LOGS / "order-sorted.csv")
    for indexed in (frame.set_index("subject"), frame.set_index(["subject", "Trial"])):
        assert [*read(indexed).by_subject()] == ["1", "2"]
    nameless = frame.drop(columns="subject").set_axis(["ann"] * 12 + ["bob"] * 12)
    with pytest.raises(StimulusError, match='"subject": "index"'):
        read(nameless)


def test_a_data_frame_with_pairs_of_stimuli():
    frame = pd.read_csv(LOGS / "pairs.csv")
    frame[["file1", "file2"]] = frame[["file1", "file2"]].map(lambda name: text(name[:2]))
    assert [row.stimulus == row.comparison for row in read(frame).rows] == [*frame.corrAns.eq("j")]
