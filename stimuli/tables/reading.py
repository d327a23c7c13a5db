"""The steps by which a table becomes trials. They open no image, so they are quick."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from perceptlab.stimuli.stimulus import FilePath
from perceptlab.stimuli.tables.answers import apply_recoding, settle_answers
from perceptlab.stimuli.tables.cells import MAX_TRIALS, listed, parse_learn, parse_repeats
from perceptlab.stimuli.tables.columns import read_files
from perceptlab.stimuli.tables.features import check_features, drawing_note, name_by_features
from perceptlab.stimuli.tables.images import Images
from perceptlab.stimuli.tables.log import Log, is_filled, numbers
from perceptlab.stimuli.tables.remedies import column_option, in_expression, option, quoted
from perceptlab.stimuli.tables.roles import (
    check_misspellings,
    check_roles,
    find_columns,
    named,
    take_asked,
    take_usual,
)
from perceptlab.stimuli.tables.structure import check_structure, name_people

_GUESSED = "accuracy", "category", "subject", "response", "rt", "phase", "learn", "repeats"
_TEST = re.compile(
    r"(?<![a-z])(pre|post|re)?(test(ing|s)?|transfer|generali[sz]ation)(?![a-z])", re.I
)
_WITH, _WITHOUT = {"1", "true", "yes"}, {"0", "false", "no", "none", "off"}
_MOST_KINDS = 20  # of cells, in a column that could name the phases


def read_log(
    path: Path,
    images: FilePath | Mapping[str, object] | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    where: str | None = None,
    learn: str | None = None,
    recode: Mapping[str, str] | None = None,
    features: str | Sequence[str] = (),
    needs_responses: bool = False,
) -> Log:
    """The parameters are those of `read_trials`."""
    log, files = read_files(path, check_roles(columns or {}), needs_responses)
    recode = {str(old): str(new) for old, new in (recode or {}).items()}
    take_asked(log)
    features = [features] if isinstance(features, str) else features
    described = [name for written in features for name in find_columns(log, written, "a feature")]
    log.taken["features"] = described
    if where:
        chosen = log.holds(where, "where")
        if not chosen.any():
            raise log.error(f"{option('where', where)} holds for no row.")
        log.skip(~chosen, f"for which {where} does not hold")
    _find_trials(log, Images(log, images), described)
    apply_recoding(log, recode)
    check_structure(log)
    check_features(log, described)
    if not log.taken["stimulus"]:
        log.trials["stimulus"] = name_by_features(log.cells[described])
        log.notes.append(drawing_note(log.cells[described]))
    settle_answers(log, recode)
    _settle_learning(log, learn)
    log.trials["learn"] &= log.trials["comparison"] == ""
    _settle_numbers(log)
    if needs_responses and not log.trials["response"].any():
        raise log.error(
            f"has no responses. It has the columns {listed(log.spare_columns())}. Add:",
            f"{column_option('response', 'NAME')} for the one that has people's answers",
            f"{column_option('accuracy', 'NAME')} for one that says whether they were right",
        )
    used = {*log.trials["file"].unique()}
    unused = [name for name in files if name not in used]
    if unused:
        log.notes.append(f"No trial is from {listed(unused, str)}.")
    return log


def _find_trials(log: Log, images: Images, features: list[str]) -> None:
    others = images.take_columns(bool(features))
    if log.taken["stimulus"]:
        shown = images.shown()
    elif features:
        log.trials["stimulus"] = name_by_features(log.cells[features])
        shown = log.cells[features].apply(is_filled).any(axis=1)
    else:
        raise log.error(f"without pictures it needs {option('features', 'A,B')} in their place.")
    for role in _GUESSED:
        take_usual(log, role, shown)
    check_misspellings(log)
    name_people(log)
    if log.taken["stimulus"]:
        images.take_comparison(others)
        images.locate(others)
    elif not shown.any() or log.taken["comparison"]:
        raise log.error("has no trials that the features describe. Pairs need pictures.")
    else:
        log.skip(~shown & ~is_filled(log.trials["category"]), "without features")


def _settle_learning(log: Log, expression: str | None) -> None:
    trials = log.trials
    if expression:
        trials["learn"], log.taken["learn"] = log.holds(expression, "learn"), []
        log.notes.append(f"A trial teaches if {expression}.")
        return
    said = log.parsed("learn", parse_learn)
    if said.isna().any() and said.notna().any() and said.dropna().all():
        raise log.error(
            "learn is empty while other rows only say yes, so it could mean no or the default, "
            "yes. Write yes or no in every row.",
            rows=said.isna(),
        )
    trials["learn"] = said.isna() | said.astype(bool)
    if said.isna().all() and "learn" not in log.asked:
        _check_for_tests(log, (trials["category"] != "") & (trials["comparison"] == ""))


def _check_for_tests(log: Log, lessons: pd.Series) -> None:
    """Stop if trials that are called a test, or had no feedback, would teach."""
    flags = dict.fromkeys(named(log, "(is)?(test|transfer)(trial)?"), _WITH)
    responses = log.trials["response"]
    right = lessons & ((responses == log.trials["category"]) | (not responses.any()))
    for name in named(log, "(has|give|show|with)?(feedback|fb)(on|given|shown|type)?"):
        if log.cells[name][right].str.casefold().isin(_WITHOUT).any():  # else it is accuracy
            flags[name] = _WITHOUT
    for name in [*log.taken["phase"], *log.spare_columns()]:
        cells = log.column(name)
        kinds, is_phase = cells[lessons].unique(), name in log.taken["phase"]
        if not is_phase and not 1 < len(kinds) <= _MOST_KINDS:
            continue
        tests = [kind for kind in kinds if _TEST.search(kind) and not re.search(r"[./<]", kind)]
        tests += [kind for kind in kinds if kind.casefold() in flags.get(name, ())]
        if tests and (is_phase or len(tests) < len(kinds)):
            others = f"{in_expression(name)} not in {quoted(tests)}"
            raise log.error(
                f"trials with {name} {tests[0]!r} have right answers, so they would teach. Add:",
                f"{option('learn', others)} if people got no feedback on them",
                f"{option('learn', 'True')} if they got it on every trial",
                rows=lessons & cells.isin(tests),
            )


def _settle_numbers(log: Log) -> None:
    trials = log.trials
    trials["repeats"] = log.parsed("repeats", parse_repeats)
    too_many = trials["repeats"].cumsum() > MAX_TRIALS
    if too_many.any():
        raise log.error(
            f"the table passes {MAX_TRIALS:,} trials. Lower the repeats.", rows=too_many
        )
    times = numbers(trials["rt"])
    if (times.isna() & is_filled(trials["rt"])).any():
        log.notes.append("Response times that are not one number count as missing.")
    trials["rt"] = times
