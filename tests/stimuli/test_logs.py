"""Logs as PsychoPy and jsPsych save them."""

import shutil
from pathlib import Path

import pytest

from perceptlab.stimuli import StimulusError, read_trials

INPUTS = Path(__file__).parent / "inputs"
PSYCHOPY = """\ufeffstimFile,corrAns,trials.thisN,welcome.keys,key.keys,key.corr,key.rt,participant,
,,,space,,,,007,
images/A.png,left,0,,left,1,0.52,007,
images/C.png,right,1,,None,0,,007,
,,,,,,,007,
"""
JSPSYCH = """"trial_type","stimulus","response","rt","correct_response","correct"
"preload","","","","",""
"html-keyboard-response","<p>Press f for <img src='images/A.png'>,
and j otherwise.</p>"," ","2000","",""
"html-keyboard-response","+","null","null","f",""
"image-keyboard-response","images/A.png","f","512","f","true"
"html-keyboard-response","<img src=""images/C.png"" width=100>","null","null","j","false"
"html-keyboard-response","Thank you for taking part.","null","null","",""
"""


@pytest.fixture
def read(tmp_path):
    shutil.copytree(INPUTS, tmp_path / "images")
    (tmp_path / "data").mkdir()

    def write_and_read(content, name="images/t.csv", **columns):
        (tmp_path / name).write_text(content, "utf-8")
        return read_trials(tmp_path / name, 16, columns=columns)

    return write_and_read


def summary(table):
    return [(r.subject, r.stimulus.name, r.category, r.response, r.rt) for r in table.rows]


def test_a_psychopy_log(read):
    table = read(PSYCHOPY, "data/007.csv")
    assert summary(table) == [("007", "A", "left", "left", 0.52), ("007", "C", "right", None, None)]
    said = " ".join(table.notes)
    assert "'stimFile' as the stimulus" in said and "'corrAns' as the category" in said
    assert "Skipped 2 rows" in said


def test_a_jspsych_log(read):
    table = read(JSPSYCH, "log.csv")
    assert summary(table) == [(None, "A", "f", "f", 512), (None, "C", "j", None, None)]
    assert "Skipped 4 rows without an image." in table.notes


@pytest.mark.parametrize("name", ["own-column-names", "answer-column", "log-with-other-screens"])
def test_sample_logs(name):
    rows = read_trials(INPUTS / f"{name}.csv", 16).rows
    assert [(r.stimulus.name, r.category) for r in rows] == [
        ("shape-a", "left"),
        ("shape-b", "right"),
    ]


@pytest.mark.parametrize(
    ("content", "role", "first", "second"),
    [
        ("cue,targ_img,category\nB.png,A.png,x\n", "stimulus", "cue", "targ_img"),
        ("image,corrAns,correct_response\nA.png,y,x\n", "category", "corrAns", "correct_response"),
    ],
)
def test_two_readings_are_named_and_settled(read, content, role, first, second):
    with pytest.raises(StimulusError, match=f"'{first}', '{second}'.*\n  columns=..{role}"):
        read(content)
    assert summary(read(content, **{role: second})) == [(None, "A", "x", None, None)]


def test_accuracy_is_not_taken_for_the_answer(read):
    table = read(content := "image,corr\nA.png,1\nB.png,0\n")
    assert [row.category for row in table.rows] == [None, None]
    assert "'corr' as the accuracy" in table.notes[1]
    assert [row.category for row in read(content, category="corr").rows] == ["1", "0"]
    assert read("image,correct\nA.png,left\n").rows[0].category == "left"
    assert read("image,corrAns\nA.png,left\n", category="none").rows[0].category is None


@pytest.mark.parametrize("row", ["E.png,,image", "A.pgn,,other", "AA,,image", ",x,image"])
def test_a_missing_or_misspelt_image_is_no_other_screen(read, row):
    with pytest.raises(StimulusError, match="row 3"):
        read(f"stimulus,category,trial_type\nA.png,x,image\n{row}\n")


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("stimulus\nA.png\n", {"colour": "x"}, "no role 'colour'"),
        ("stimulus\nA.png\n", {"category": "x"}, "no column 'x'.*'stimulus'"),
        ("stimulus,subject\nA.png,1\nA.png,2\nA.png,\n", {}, "row 4: subject is empty"),
    ],
)
def test_bad_roles_are_explained(read, content, columns, message):
    with pytest.raises(StimulusError, match=message):
        read(content, **columns)


def test_a_folder_has_a_file_per_person(read, tmp_path):
    read("image,category\nimages/A.png,x\n", "data/p10.csv")
    read("category;image\nx;images/B.png\nNA;images/C.png\n", "data/p2.csv")
    (tmp_path / "data" / "p2.log").write_text("clutter")
    people = read_trials(tmp_path / "data", 16).by_subject()
    assert [(name, len(rows)) for name, rows in people.items()] == [("p2", 2), ("p10", 1)]


def test_limits_hold_over_all_files(read, monkeypatch):
    monkeypatch.setattr("perceptlab.stimuli.tables.trial_tables.MAX_IMAGES", 1)
    with pytest.raises(StimulusError, match="1 distinct images"):
        read("stimulus\nA.png\nB.png\n")
    monkeypatch.setattr("perceptlab.stimuli.tables.sheets.MAX_BYTES", 10)
    with pytest.raises(StimulusError, match="past the limit"):
        read("stimulus\nA.png\nB.png\n")


@pytest.mark.parametrize(("limit", "most"), [("rows", 2), ("columns", 1), ("cells", 5)])
def test_the_limit_that_a_table_passes_is_named(limit, most, read, monkeypatch):
    table = "stimulus,note\n" + "A.png,x\n" * 3 + ",\n" * 10
    monkeypatch.setattr(f"perceptlab.stimuli.tables.sheets.MAX_{limit.upper()}", most + 1)
    assert len(read(table).rows) == 3
    monkeypatch.setattr(f"perceptlab.stimuli.tables.sheets.MAX_{limit.upper()}", most)
    with pytest.raises(StimulusError, match=f"limit of {most} {limit}"):
        read(table)
