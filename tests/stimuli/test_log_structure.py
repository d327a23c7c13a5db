"""Logs whose structure contradicts a plain reading: each is read rightly, or gets a remedy."""

import ast
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlab.protocols.commands.options import table_keywords
from perceptlab.stimuli import StimulusError, read_trials

LOGS = Path(__file__).parent / "logs"
FLAGS = {"--column": "columns", "--where": "where", "--learn": "learn", "--recode": "recode"}


def read(path, **options):
    return read_trials(LOGS / path, 16, images=LOGS, needs_responses=True, **options)


def trials(table):
    return [(r.subject, r.stimulus.name, r.category, r.response, r.learn) for r in table.rows]


def trials_or_error(path, options):
    try:
        return trials(read(path, **options))
    except StimulusError as error:
        return str(error)


def remedies(path, **options):
    """The keywords of each remedy, which must be the same in a shell as in Python."""
    with pytest.raises(StimulusError) as stop:
        read(path, **options)
    found = []
    lines = stop.value.args[0].splitlines()[1:], str(stop.value).splitlines()[1:]
    for shell, python in zip(*lines, strict=True):
        words, given = shlex.split(re.split(" (if|to|for) ", shell)[0]), {}
        for flag, value in zip(words[::2], words[1::2], strict=True):
            given.setdefault(FLAGS[flag], []).append(value)
        name, value = re.split(" (if|to|for) ", python)[0].strip().split("=", 1)
        found.append({name: ast.literal_eval(value)})
        pasted = table_keywords(given)
        assert trials_or_error(path, options | pasted) == trials_or_error(path, options | found[-1])
    return found


@pytest.fixture
def study():
    """Three people with two blocks of eight trials, and a different picture on each next trial."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"stimulus": ["a1.png", "b1.png", "a2.png", "b2.png"] * 12})
    frame["subject"] = np.repeat(["p1", "p2", "p3"], 16)
    frame["category"] = ["f", "j"] * 24
    other = frame["category"].map({"f": "j", "j": "f"})
    frame["response"] = frame["category"].where(rng.random(48) < 0.75, other)
    return frame


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="log.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def clean(study, saved):
    return trials(read(saved(study, "clean.txt")))


@pytest.mark.parametrize(
    ("name", "options", "people", "count", "responses", "said"),
    [
        ("saved-twice", {}, 2, 24, 24, "1_task_1.csv repeats 1_task.csv"),
        ("event-rows.csv", {"columns": {"category": "ANSWER"}}, 1, 8, 8, "Skipped 16 rows"),
        ("two-loops.csv", {}, 1, 16, 16, "'train_resp.keys', 'test_resp.keys' as the response"),
        ("response-codes.csv", {}, 1, 12, 12, "67% right"),
        ("response-codes-lists.csv", {}, 1, 12, 12, "67% right"),
        ("accuracy-only.csv", {}, 2, 24, 24, "71% right"),
        ("aborted-file", {}, 2, 24, 24, "No trial is from p3.csv"),
        ("twin-columns.csv", {}, 1, 12, 12, ""),
        ("twin-columns.csv", {"columns": {"stimulus": "Stimulus"}}, 1, 12, 12, ""),
        ("wide.csv", {}, 1, 4, 4, ""),
        ("other-media.csv", {}, 1, 8, 8, "8 rows with a sound"),
        ("other-media-screens.csv", {}, 1, 8, 8, "Skipped 1 row"),
        ("features-only.csv", {"features": "size,shade"}, 2, 24, 24, "as a bar"),
        ("pairs.csv", {}, 1, 9, 9, "9 same-or-different pairs"),
        ("index-header.csv", {}, 1, 12, 12, ""),
        ("no-go.csv", {}, 1, 16, 16, "'None', 'space'"),
        ("na-category.csv", {}, 1, 16, 15, "'NA' have no right answer"),
        ("json.json", {}, 1, 4, 4, "75% right"),
    ],
)
def test_kinds_of_public_logs(name, options, people, count, responses, said):
    table = read(name, **options)
    assert (len(table.by_subject()), len(table.rows)) == (people, count)
    assert sum(bool(row.response) for row in table.rows) == responses
    categories = {row.category for row in table.rows} - {None}
    assert len(categories) == 2 and {row.response for row in table.rows} <= {*categories, None}
    assert said in " ".join(table.notes)


@pytest.mark.parametrize(
    ("name", "people", "count"),
    [("people-merged.csv", 3, 36), ("event-rows.csv", 1, 8), ("no-go-blank.csv", 1, 16)],
)
def test_the_first_remedy_gives_the_right_reading(name, people, count):
    table = read(name, **remedies(name)[0])
    assert len(table.by_subject()) == people
    assert sum(bool(row.response and row.category) for row in table.rows) == count


def test_trials_that_were_sorted_as_text():
    sort, leave = remedies("order.csv")
    assert trials(read("order.csv", **sort)) == trials(read("order-sorted.csv"))
    assert [row.row for row in read("order.csv", **leave).rows] == [*range(2, 26)]


def numbered(study):
    return study.assign(block=([1] * 8 + [2] * 8) * 3, trial=[*range(8)] * 6)


def with_feedback(study, **screen):
    return pd.concat([study, study.assign(**screen)]).sort_index(kind="stable")


def in_capitals(study):
    for name in ("category", "response"):
        study.loc[16:, name] = study[name].str.upper()
    return study


def scored(study):
    return study.assign(correct=(study["category"] == study["response"]).astype(int))


def with_own_keys(study):
    keys = [{"f": "left", "j": "right"}] * 16 + [{"f": "right", "j": "left"}] * 32
    return scored(study).assign(
        response=[k[r] for k, r in zip(keys, study["response"], strict=True)]
    )


@pytest.mark.parametrize(
    "change",
    [
        numbered,
        lambda study: with_feedback(study, stimulus="welcome.png", category="", response=""),
        in_capitals,
        lambda study: with_feedback(scored(study), response=""),
        lambda study: with_feedback(study, response="").query("response != '' or index % 9 == 0"),
        with_own_keys,
        lambda study: with_feedback(study, response=""),
        lambda study: with_feedback(
            study.assign(category=""), response="", category=study.category
        ),
        lambda study: with_feedback(numbered(study)),
        lambda study: study.assign(response=study["response"].str.upper()),
        lambda study: scored(study).drop(columns="response"),
        lambda study: scored(study).drop(columns="category"),
    ],
)
def test_other_forms_of_a_study_are_read_alike(study, saved, clean, change):
    assert trials(read(saved(change(study)))) == clean


def with_other_keys(study):
    return pd.concat([study[:32], study[32:].replace({"f": "d", "j": "k"})])


@pytest.mark.parametrize(
    "change",
    [
        with_other_keys,
        lambda study: study.assign(response=with_other_keys(study)["response"]),
        lambda study: study.assign(rt=range(500, 548)).iloc[[*range(48), *range(16, 32)]],
        lambda study: study.rename(columns={"subject": "session_id"}),
        lambda study: numbered(study).sort_values(["subject", "trial"], kind="stable"),
        lambda study: study.assign(
            block=[str(n // 2 + 5) for n in range(16)] * 3, trial=[1, 2] * 24
        ).sort_values(["subject", "block"], kind="stable"),
        lambda study: numbered(study).sample(frac=1, random_state=0).sort_values("subject"),
        lambda study: numbered(study).iloc[::-1].sort_values("subject", kind="stable"),
        lambda study: numbered(study).rename(columns={"subject": "who"}),
        lambda study: (
            numbered(study).rename(columns={"subject": "who"}).sort_values(["block", "trial"])
        ),
        lambda study: study.assign(response=study["response"].map({"f": "x = 1", "j": "Cat. B"})),
        lambda study: study.assign(corrAns=study["category"], category=["A", "B"] * 24),
        lambda study: with_feedback(study.assign(screen="choice"), screen="feedback"),
    ],
)
def test_the_first_remedy_restores_a_study_and_all_can_be_pasted(study, saved, clean, change):
    path = saved(change(study))
    first, *others = remedies(path)
    assert sorted(trials(read(path, **first)), key=lambda trial: trial[0]) == clean
    cause = trials_or_error(path, {})
    assert all(trials_or_error(path, other) != cause for other in others)


def test_a_timeout_is_kept_beside_feedback_screens(study, saved):
    study.loc[[4, 5], "stimulus"], study.loc[[5, 9], "response"] = "a1.png", ""
    expected = trials(read(saved(study)))
    log = with_feedback(study.assign(trial_type="image"), trial_type="feedback", response="")
    assert len(expected) == 48 and trials(read(saved(log))) == expected


def test_people_who_share_a_number(study, saved):
    study = study.assign(trial=[*range(16)] * 3, subject=1, group=study["subject"])
    assert len(read(saved(study), **remedies(saved(study))[0]).by_subject()) == 3


@pytest.mark.parametrize("column", ["phase", "task part"])
def test_a_test_does_not_teach_unasked(study, saved, column):
    path = saved(study.assign(**{column: (["train"] * 12 + ["Transfer 1"] * 4) * 3}))
    lessons = [sum(row.learn for row in read(path, **given).rows) for given in remedies(path)]
    assert lessons == [36, 48]


def test_minus_one_is_no_response_beside_zero_and_else_an_error(study, saved, clean):
    log = scored(study).drop(columns="response")
    assert trials(read(saved(log.replace({"correct": {0: -1}})))) == clean
    log.loc[3, "correct"] = -1
    assert [row.response for row in read(saved(log)).rows].count(None) == 1


def test_accuracy_that_contradicts_the_responses(study, saved, clean):
    log = scored(study)
    log.loc[32:, "response"] = log["response"].map({"f": "j", "j": "f"})
    by_accuracy, by_responses = remedies(saved(log))
    assert trials(read(saved(log), **by_accuracy)) == clean
    assert trials(read(saved(log), **by_responses)) != clean


def test_copies_in_a_folder(study, saved, clean, tmp_path):
    for name, own in study.groupby("subject"):
        saved(own, f"{name}.csv")
    saved(study[:9], "p1 interrupted.csv"), saved(study, "all.csv")
    saved(study[["stimulus", "category"]][:4], "conditions.csv")
    (tmp_path / "settings.json").write_text('{"volume": 3}')
    assert trials(read(tmp_path)) == clean


def test_equal_files_without_a_subject_or_times(study, saved, tmp_path):
    shutil.copy(saved(study[:16].drop(columns="subject"), "a.csv"), tmp_path / "b.csv")
    people = [len(read(tmp_path, **given).by_subject()) for given in remedies(tmp_path)]
    assert people == [1, 2]


def test_a_log_of_which_only_a_form_has_a_picture(study, saved):
    log = study.assign(image=study["stimulus"], stimulus=["welcome.png"] + ["<p>Which?</p>"] * 47)
    with pytest.raises(StimulusError, match=r'(?s)only 1 of 48 rows.*"stimulus": "image"'):
        read(saved(log))


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("block == 2 and trial >= 4", 12),
        ("block == '2'", 24),
        ("subject not in ['p1']", 32),
        ("`key.rt` > 0.5", 16),
        ("`key.rt`.notna()", 32),
        ("stimulus.str.contains('1')", 24),
        ("row < 10", 8),
    ],
)
def test_expressions(study, saved, where, count):
    path = saved(numbered(study).assign(**{"key.rt": ["0,25", "0,75", "None"] * 16}))
    assert len(read(path, where=where).rows) == count
    assert sum(row.learn for row in read(path, learn=where).rows) == count


@pytest.mark.parametrize(
    "where", ["block = 1", "blok == 1", "block", "subject == p1", "block == 9"]
)
def test_a_faulty_expression_is_named(study, saved, where):
    with pytest.raises(StimulusError, match=f"where='{where}'"):
        read(saved(numbered(study)), where=where)


def test_a_shift_of_labels_leaves_the_categories(study, saved):
    log = study.replace({"category": {"f": "1", "j": "2"}, "response": {"f": "0", "j": "1"}})
    rows = read(saved(log), recode={0: 1, 1: 2}).rows
    assert [r.category == r.response for r in rows] == [*scored(study)["correct"]]
    with pytest.raises(StimulusError, match="no answer is '7'"):
        read(saved(log), recode={7: 1})


def test_features_are_numbers_whatever_their_decimal_sign(study, saved):
    log = study.drop(columns="stimulus").assign(size=["1,5", "2", "2,5", "3,5"] * 12)
    rows = read(saved(log), features=["size"]).rows[:4]
    assert [row.extra["size"] for row in rows] == ["1.5", "2", "2.5", "3.5"]
    for values in (
        [r.stimulus.pixels.sum() for r in rows],
        [r.stimulus.features["size"][0] for r in rows],
    ):
        assert np.diff(values) / (values[1] - values[0]) == pytest.approx([1, 1, 2])
    log.loc[7, "size"] = "NA"
    (leave_out,) = remedies(saved(log), features=["size"])
    assert len(read(saved(log), features=["size"], **leave_out).rows) == 47


def test_people_share_the_scale_of_a_feature_and_it_is_stated(saved):
    log = pd.DataFrame({"subject": [1, 1, 2, 2], "size": [1, 2, 1, 9], "response": [*"fjfj"]})
    table = read(saved(log.assign(category=log["response"])), features="size")
    small, near, same, far = (row.stimulus.pixels.sum() for row in table.rows)
    assert small == same < near < far
    assert "size from 1 to 9" in " ".join(table.notes)


def test_a_name_of_several_columns_keeps_the_parts_that_happen_to_be_equal(saved):
    names = pd.DataFrame([(1, 1, 2), (1, 2, None), (2, 2, 2)], columns=[*"abc"], dtype=object)
    log = saved(names.assign(stimulus="a1.png", category=[*"fjf"], response="f"))
    assert [*read(log, columns={"subject": "a,b,c"}).by_subject()] == ["1 1 2", "1 2", "2 2 2"]


@pytest.mark.parametrize("flags", [(1, 0), (True, False), ("full", "none")])
def test_trials_without_feedback_do_not_teach_unasked(flags, study, saved):
    log = saved(study.assign(feedback=np.where(study.index % 4, *flags)))
    only_those, _ = remedies(log)
    assert sum(row.learn for row in read(log, **only_those).rows) == 36
    told_if_right = study.assign(feedback=np.where(study["response"] == study["category"], *flags))
    assert all(row.learn for row in read(saved(told_if_right)).rows)


def test_pairs_are_not_read_by_half(saved):
    for columns in ({}, {"stimulus": "file1"}):
        for row in read("pairs.csv", columns=columns).rows:
            assert row.category == ("same" if row.stimulus == row.comparison else "different")
    unlike = pd.read_csv(LOGS / "pairs.csv").query("file1 != file2")
    path = saved(unlike.assign(corrAns=["j", "f"] * 3))
    as_pairs = remedies(path)[-1]
    rows = read(path, **as_pairs, **remedies(path, **as_pairs)[0]).rows
    assert [row.category for row in rows] == ["same", "different"] * 3


def test_pairs_as_jspsych_saves_them(tmp_path):
    shown = [("a1", "a1", "q", True), ("a1", "b1", "q", False), ("b1", "a2", "p", True)]
    entries = [{"stimulus": "<p>Welcome</p>", "response": " "}] + [
        {"stimulus": [f"{one}.png", f"{other}.png"], "response": key, "correct": is_right}
        for one, other, key, is_right in shown
    ]
    (tmp_path / "log.json").write_text(json.dumps(entries))
    assert [(r.comparison.name, r.category, r.response) for r in read(tmp_path).rows] == [
        ("a1", "same", "same"),
        ("b1", "different", "same"),
        ("a2", "different", "different"),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_many_timeouts_among_two_pictures_are_no_feedback_screens(saved, seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"category": rng.choice(["a", "b"], 120)})
    log["stimulus"], log["response"] = log["category"] + "1.png", rng.choice(["a", "b", ""], 120)
    log["message"] = np.where(log["response"] == "", "too slow", "thanks")
    assert len(read(saved(log)).rows) == 120


def test_a_column_called_correct_that_holds_the_right_button(study, saved):
    log = study.replace({"f": "0", "j": "1"}).rename(columns={"category": "correct"})
    rows = read(saved(log), **remedies(saved(log))[0]).rows
    assert [row.category for row in rows] == [*log["correct"]]


def test_pairs_with_accuracy_alone(saved):
    log = pd.read_csv(LOGS / "pairs.csv")[["file1", "file2"]].assign(correct=[1, 0, 1] * 3)
    rows = read(saved(log), **remedies(saved(log))[-1]).rows
    assert [row.response == row.category for row in rows] == [True, False, True] * 3
