import io
import re
import shutil
import unicodedata
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from perceptlab.stimuli import StimulusError, blank, paper_set, read_image, read_trial_table

INPUTS = Path(__file__).parent / "inputs"
PLAIN = "stimulus,category\nA.png,NA\nC.png,马\n"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(INPUTS, tmp_path / "我的 study")


@pytest.fixture
def read(folder):
    def write_and_read(content, name="t.csv"):
        if isinstance(content, Workbook):
            content.save(folder / (name := "t.xlsx"))
        else:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trial_table(folder / name, 16)

    return write_and_read


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def labels(trials):
    return [(trial.stimulus.name, trial.category) for trial in trials]


@pytest.mark.parametrize(
    ("name", "first_row"), [("trials.csv", 2), ("trials-excel.csv", 2), ("trials-titled.csv", 4)]
)
def test_sample_tables(name, first_row):
    trials = read_trial_table(INPUTS / name, 16)
    assert labels(trials) == [("A", "NA"), ("C", "马"), ("B", "NA"), ("D", "马")]
    for row, trial in enumerate(trials, first_row):
        assert trial.stimulus == read_image(paper_set("categories") / f"{trial.stimulus.name}.pbm")
        assert (trial.row, trial.phase, trial.learn, trial.repeats) == (row, None, True, 1)
        assert trial.extra == {}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(",", "\t").encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", " | ").rstrip(),
        "sep=:\r\n" + PLAIN.replace(",", ":"),
        "Pilot, day 1, room 2\n\n" + PLAIN.replace(",", ";"),
        "Stimulus,\n,\n" + PLAIN,
        '"STIMULUS" , "Category\u00a0"\n"A.png" , "NA"\n"C.png" , " 马\u200b"\n',
        ",stimulus,,category,\n,A.png,,NA\n,,,,\n\n,C.png,,马,,,\n",
        "stimulus,category\nA.png,NA\nstimulus,category\nC.png,马\n",
        'category,stimulus\n="NA",a.PNG\n马,C\n',
        PLAIN + ",\n" * 60_000,
    ],
    ids=range(12),
)
def test_forms_that_spreadsheets_save(read, content):
    trials = read(content)
    assert labels(trials) == [("A", "NA"), ("C", "马")]
    assert not any(trial.extra for trial in trials)


def test_all_columns(read):
    first, second, third = read(
        ";stimulus;category;phase;learn;repeats;Note, long\n"
        '0;A.png;007;train;WAHR;2,0;"a;""b""\nc"\n'
        "1;(Blank);TRUE;test;0;1 000;=1+1\n"
        "2;A.png\n"
    )
    assert (first.category, first.phase, first.learn, first.repeats) == ("007", "train", True, 2)
    assert first.extra == {"column 1": "0", "Note, long": 'a;"b"\nc'}
    assert (second.row, second.category, second.learn, second.repeats) == (3, "TRUE", False, 1000)
    assert second.stimulus == blank(16)
    assert (third.category, third.phase, third.learn, third.repeats) == (None, None, True, 1)
    assert third.stimulus is first.stimulus


@pytest.mark.parametrize("no", ["No", "FALSE", "0.0", "FAUX", "否", "ЛОЖЬ", "YANLIŞ", "０"])
def test_learn_in_other_languages(read, no):
    assert [trial.learn for trial in read(f"stimulus,learn\nA.png,{no}\nB.png,")] == [False, True]


@pytest.mark.parametrize("cell", ["1200", "1200.00", "1\u00a0200", "1'200", "1.20E+03", "１２００"])
def test_repeats_in_other_number_formats(read, cell):
    assert read(f"stimulus,repeats\nA.png,{cell}")[0].repeats == 1200


def test_paths_from_other_systems_and_clashing_names(read, folder):
    (folder / "组 1").mkdir()
    shutil.copy(folder / "B.png", folder / "组 1" / "A.png")
    shutil.copy(folder / "B.png", folder / unicodedata.normalize("NFD", "café, noir.png"))
    shutil.copy(folder / "B.png", folder / "blank.png")
    shutil.copy(paper_set("categories") / "D.pbm", folder / "C.pbm")
    cells = ["A.png", r"组 1\A.png", r"组 1\..\A.png", "café, noir.png", "C.png", "C.pbm"]
    trials = read("\n".join(["stimulus", *cells, "blank.png", "(blank)", str(folder / "A.png")]))
    names = ["A", "组 1/A", "A", "café, noir", "C.png", "C.pbm", "blank.png", "blank", "A"]
    assert [trial.stimulus.name for trial in trials] == names
    assert np.array_equal(trials[1].stimulus.pixels, read_image(INPUTS / "B.png").pixels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column named 'stimulus'"),
        ("A.png,left\n", "no column named 'stimulus'"),
        ("Stimuli,category\nQ,x\n", "'Stimuli'.*\n  columns="),
        ("stimulus,category\n,\n", "no trials"),
        ("stimulus,categroy\nA.png,x\n", "'categroy' .* 'category'"),
        ("stimulus,reps\nA.png,2\n", "'reps' .* 'repeats'"),
        (
            "stimulus,category,Category\nA.png,x,y\n",
            "could be the category: 'category', 'Category'",
        ),
        (PLAIN + "E.png,x\n", r"row 4: the image 'E\.png' does not exist"),
        ("sep=,\n" + PLAIN + "E.png,x\n", "row 4: "),
        (PLAIN + "C:\\lab\\A.png,x\n", "row 4: .*drive"),
        (PLAIN + "trials.csv,马\n", r"row 4: .*trials\.csv: is not an image"),
        (PLAIN + "x" * 300 + ",x\n", "row 4: "),
        (PLAIN + ",x\n", "row 4: stimulus is empty"),
        (PLAIN + "B.png,big, red\n", "row 4: has more cells than the header"),
        (PLAIN + 'B.png,"x\nD.png,y\n', "row 4: a quotation mark is not closed"),
        (PLAIN + 'B.png,"\nD.png,"\n', "row 4: category runs over several lines"),
        (PLAIN + "B.png,left\nD.png,Left\n", "row 5: category is 'Left', but 'left'"),
        (PLAIN + "Total,2\n", "row 4: the image 'Total' does not exist"),
        (PLAIN + "B.png,#REF!\n", "row 4: category is the spreadsheet error"),
        (PLAIN.encode("gbk"), "line 3: is not UTF-8 .*CSV UTF-8"),
        ("stimulus\nA.png\n".encode("utf-16-le"), "not UTF-8"),
        ("stimulus,learn\nA.png,maybe\n", "row 2: learn is 'maybe'"),
        ("stimulus,learn\nA.png,yes\nB.png,\n", "row 3: learn is empty"),
        ("stimulus,repeats\nA.png,2.5\n", "row 2: repeats is '2.5'"),
        ("stimulus,repeats\nA.png,0\n", "from 1 to"),
        ("stimulus,repeats\nA.png,2.000\n", "thousands or a decimal"),
        ("stimulus,repeats\nA.png,600000\nB.png,600000\n", "row 3: .*1,000,000 trials"),
        pytest.param("stimulus\n" + "A.png\n" * 500_200, "500,000 rows", id="rows"),
        (b"\xd0\xcf\x11\xe0", "old or a password-protected"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_a_bad_table_is_named_with_its_row_and_cause(read, content, message):
    with pytest.raises(StimulusError, match=rf"t\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["t.xls", "t.ods", "t.numbers"])
def test_other_formats_get_a_remedy(read, name):
    with pytest.raises(StimulusError, match="CSV UTF-8"):
        read(PLAIN, name)


def test_a_workbook_is_read_as_it_is_shown(read):
    book = workbook(
        ["Pilot"],
        [],
        [None, "Stimulus", "Category", "learn", "repeats", "day"],
        [None, "A.png", 7, True, 2.0, datetime(2024, 2, 1)],
        [None, "B.png", None, False, "3", 0.1 + 0.2],
        [None, "C.png", True],
    )
    book.active["C4"].number_format = "000"
    book.active.merge_cells("A1:F1")
    book.active.merge_cells("C4:C5")
    book.active["XFD1048576"].font = Font(bold=True)
    book.create_sheet("Notes", 0).append(["Run in the morning"])
    assert [(t.row, t.category, t.learn, t.repeats, t.extra) for t in read(book)] == [
        (4, "007", True, 2, {"day": "2024-02-01"}),
        (5, "007", False, 3, {"day": "0.3"}),
        (6, "TRUE", True, 1, {"day": ""}),
    ]


def test_two_sheets_with_tables_are_ambiguous_until_one_is_hidden(read):
    book = workbook(["stimulus"], ["A.png"])
    book.copy_worksheet(book.active)["A2"] = "B.png"
    with pytest.raises(StimulusError, match="'Sheet', 'Sheet Copy' each hold a table"):
        read(book)
    book["Sheet Copy"].sheet_state = "hidden"
    assert labels(read(book)) == [("A", None)]


def test_a_formula_needs_its_stored_result(read, folder):
    with pytest.raises(StimulusError, match="row 2: the formula in B2 has no stored result"):
        read(workbook(["stimulus", "repeats"], ["A.png", "=1+1"]))

    saved = io.BytesIO()
    with zipfile.ZipFile(folder / "t.xlsx") as source, zipfile.ZipFile(saved, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"</f><v ?(/|></v)>", b"</f><v>2</v>", source.read(name)))
    assert read(saved.getvalue(), "t.xlsx")[0].repeats == 2


@pytest.mark.parametrize(
    "rows",
    ['stimulus,note\nA.png,first\nB.png,"\nC.png,"\n', 'note;stimulus\nfirst;A\n";B\n";C\n'],
)
def test_ditto_marks_do_not_swallow_rows(read, rows):
    with pytest.raises(StimulusError, match=r"row 3.*quotation"):
        read(rows)
    (trial,) = read('stimulus,note\nA.png,"one line,\nand another"\n')
    assert "another" in trial.extra["note"]
