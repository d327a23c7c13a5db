"""The right answers and people's responses, in one set of labels."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from perceptlab.stimuli.tables.cells import (
    ACCURACY,
    BLANK_CELL,
    DIFFERENT,
    MISSING,
    SAME,
    answer_key,
    check_known_cell,
    check_spelling,
    listed,
)
from perceptlab.stimuli.tables.log import Log, converted, is_filled
from perceptlab.stimuli.tables.remedies import column_option, recode_option
from perceptlab.stimuli.tables.roles import NO_COLUMN

# The codes of keys, as jsPsych saved them before version 7.
_KEYS = {str(ord(key)): key.lower() for key in "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"}
_KEYS |= {"32": "space", "37": "left", "38": "up", "39": "right", "40": "down"}
for _key in ("left", "up", "right", "down"):
    _KEYS[f"arrow{_key}"] = _KEYS[f"{_key}arrow"] = _key
_TOO_LATE = "-1"


def apply_recoding(log: Log, recode: Mapping[str, str]) -> None:
    """A swap or a shift, in which a new label is also an old one, leaves the categories alone."""
    pairs = {_cell(old): _cell(new) for old, new in recode.items()}
    changed = {old: new for old, new in pairs.items() if old != new}
    roles = ["response"] if changed.keys() & {*changed.values()} else ["category", "response"]
    roles = [role for role in roles if log.taken[role]]
    present = dict.fromkeys(cell for role in roles for cell in log.trials[role].unique())
    for old in pairs:
        if old not in present:
            raise log.error(
                f"no answer is {old!r}, so it cannot be recoded. There are {listed(present)}."
            )
    for role in roles:
        log.trials[role] = converted(log.trials[role], lambda cell: pairs.get(cell, cell))
    if changed:
        news = ", ".join(f"{old!r} as {new!r}" for old, new in changed.items())
        log.notes.append(f"Recoded {news} in the {' and the '.join(roles)}.")


def _cell(written: str) -> str:
    return "" if written == BLANK_CELL else written


def settle_answers(log: Log, recode: Mapping[str, str]) -> None:
    """Afterwards an empty cell is no answer, and any other is spelt as its category is."""
    trials, chosen = log.trials, {*recode.values()}
    _unify_spellings(log)
    _settle_missing_labels(log, chosen)
    right = _accuracy(log)
    pairs = trials["comparison"] != ""
    is_inferable = right.notna().any() and trials["response"].any()
    if pairs.any() and not trials["category"][pairs].any() and not is_inferable:
        is_same = trials["stimulus"] == trials["comparison"]
        trials.loc[pairs, "category"] = is_same.map({True: SAME, False: DIFFERENT})
    _match_responses(log)
    if right.notna().any():
        _use_accuracy(log, right)
    _check_labels_of_people(log, chosen)
    _check_responses(log)
    if pairs.any():
        _name_pair_answers(log, pairs)


def _unify_spellings(log: Log) -> None:
    """F and f are one label, unless somebody has both."""
    trials = log.trials
    used = trials[["subject", "category"]].drop_duplicates()
    keys = converted(used["category"], answer_key)
    distinct = {*keys[used.assign(category=keys).duplicated()]}
    first = dict(zip(keys[::-1], used["category"][::-1], strict=True))
    spellings = {
        label: label if key in distinct else first[key]
        for label, key in zip(used["category"], keys, strict=True)
    }
    trials["category"] = trials["category"].map(spellings)
    for role in ("category", "phase"):
        log.parsed(role, partial(check_known_cell, role))
        log.parsed(role, partial(check_spelling, role, seen={}))


def _settle_missing_labels(log: Log, chosen: set[str]) -> None:
    """Beside two categories, NA is no third if people gave ordinary answers on its trials."""
    trials, labels = log.trials, log.labels
    doubtful = [label for label in labels if label.casefold() in MISSING and label not in chosen]
    for label in doubtful if len(labels) - len(doubtful) > 1 else ():
        rows = trials["category"] == label
        if is_filled(trials["response"][rows]).mean() <= 0.5:
            raise log.error(
                f"the category {label!r} could mean two things. Add:",
                f"{recode_option({label: ''})} if those trials have no right answer",
                f"{recode_option({label: label})} if it is an answer, such as no key",
                rows=rows,
            )
        trials.loc[rows, "category"] = ""
        log.notes.append(f"Trials whose category is {label!r} have no right answer.")


def _accuracy(log: Log) -> pd.Series:
    """1 for right, 0 for wrong, and NaN where there was no answer."""
    trials = log.trials
    keys = converted(trials["accuracy"], answer_key)
    strange = is_filled(trials["accuracy"]) & ~keys.isin(ACCURACY)
    if strange.any():
        cell = trials["accuracy"][strange].iloc[0]
        raise log.error(f"accuracy is {cell!r}. Write 1 or 0, or true or false.", rows=strange)
    too_late = (keys == _TOO_LATE) & ("0" in keys.unique())
    if not trials["response"].any() and is_filled(trials["rt"]).mean() > 0.5:
        too_late |= ~is_filled(trials["rt"]) & (keys == "0")  # as PsychoPy scores no response
    return keys.map(ACCURACY).astype(float).mask(too_late)


def _match_responses(log: Log) -> None:
    labels = log.labels
    known = {_KEYS.get(answer_key(label), answer_key(label)): label for label in labels}
    known |= {answer_key(label): label for label in labels}

    def label_for(cell: str) -> str:
        key = answer_key(cell)
        unknown = "" if key in MISSING or key == _TOO_LATE else cell
        return cell if cell in labels else known.get(key) or known.get(_KEYS.get(key, ""), unknown)

    log.trials["response"] = converted(log.trials["response"], label_for)


def _use_accuracy(log: Log, right: pd.Series) -> None:
    """Of the category, the response and the accuracy, two give the third, or else check it."""
    trials, (column, *_) = log.trials, log.taken["accuracy"]
    category, response = trials["category"], trials["response"]
    if not category.any():
        if response.any() and "category" not in log.asked:
            _check_is_accuracy(log, column)
            inferred = _inferred(trials, "response", right)
            learnt = _where_right(trials, "response", ["stimulus", "comparison"], right)
            trials["category"] = inferred.where(inferred != "", learnt)
            log.notes.append(f"The categories follow from the responses and {column!r}.")
        return
    if not response.any():
        inferred = _inferred(trials, "category", right)
        if ((inferred == "") & (right == 0) & (category != "")).any():
            log.doubt(
                f"{column!r} does not say which wrong answer was given, unless there are two."
            )
            return
        trials["response"] = inferred
        log.notes.append(f"The responses follow from the categories and {column!r}.")
        return
    if not response.isin(category[category != ""]).any():
        meant = _where_right(trials, "category", ["response"], right).where(response != "", "")
        trials["response"] = response = meant.where(meant != "", response)
        log.notes.append(f"The category that each person's keys stand for follows from {column!r}.")
    scored = right.notna() & (category != "") & response.isin(category[category != ""])
    disagrees = scored & ((response == category) != (right == 1))
    sums = pd.DataFrame({"wrong": disagrees, "all": scored}).groupby(trials["subject"])
    contradicted = disagrees & (sums["wrong"].transform("sum") > sums["all"].transform("sum") / 10)
    if contradicted.any():
        log.doubt(
            f"{column!r} does not agree with the response and the category. Add:",
            *_better_categories(log),
            f"{column_option('response', NO_COLUMN)} to go by {column!r}",
            f"{column_option('accuracy', NO_COLUMN)} to go by the responses",
            rows=contradicted,
        )


def _check_is_accuracy(log: Log, column: str) -> None:
    """A column `correct` of 0 and 1 may hold the right one of two buttons."""
    trials = log.trials
    alike = trials.groupby(["subject", "stimulus", "comparison"])["accuracy"]
    is_fixed = alike.nunique().max() == 1 and trials["accuracy"].nunique() > 1
    has_same_labels = trials["response"].isin(["", *trials["accuracy"].unique()]).all()
    if is_fixed and has_same_labels and "accuracy" not in log.asked:
        raise log.error(
            f"{column!r} is always the same for one picture. Add:",
            f"{column_option('category', column)} if it has the right answers",
            f"{column_option('accuracy', column)} if it says whether people were right",
        )


def _inferred(trials: pd.DataFrame, role: str, right: pd.Series) -> pd.Series:
    """The cell of `role` on a right trial, and on a wrong one the other of a person's two."""
    cells = trials[role].where(trials[role] != "")
    labels = dict(enumerate(cells.dropna().unique()))
    ranks = cells.map({label: rank for rank, label in labels.items()})
    own = ranks.groupby([trials["subject"], trials["comparison"] != ""])
    if len(labels) == 2:  # somebody may have met only one of them
        others = 1 - ranks
    else:
        others = own.transform("min") + own.transform("max") - ranks
        others = others.where(own.transform("nunique") == 2)
    return cells.where(right == 1, others.map(labels).where(right == 0)).fillna("")


def _where_right(trials: pd.DataFrame, role: str, by: list[str], right: pd.Series) -> pd.Series:
    """The one cell of `role` on a person's right trials that are alike in the columns `by`."""
    cells = trials[role].where((right == 1) & (trials[role] != ""))
    alike = cells.groupby([trials[name] for name in ("subject", *by)])
    return alike.transform("first").where(alike.transform("nunique") == 1, "")


def _check_labels_of_people(log: Log, chosen: set[str]) -> None:
    trials = log.trials
    labelled = trials[(trials["category"] != "") & (trials["comparison"] == "")]
    used = labelled.sort_values("stimulus").groupby("subject", sort=False)["category"].unique()
    usual = [*max(used[labelled["subject"].unique()], key=len, default=[])]
    renaming: dict[str, str] = {}
    for labels in used:
        strange = [label for label in labels if label not in {*usual, *chosen}]
        if len(labels) > 1 and strange:
            lacking = [label for label in usual if label not in labels]
            renaming |= zip(strange, lacking, strict=False)
    if renaming:
        raise log.error(
            f"some people have the categories {listed(usual)}, and others {listed(renaming)}. Add:",
            f"{recode_option(renaming)} to make them one set",
            f"{recode_option({old: old for old in renaming})} if they differ",
            rows=trials["category"].isin(renaming),
        )


def _better_categories(log: Log) -> list[str]:
    """The options that take a column which holds the same labels as the responses."""
    answered = log.trials["response"] != ""
    given = converted(log.trials["response"][answered], answer_key)
    remedies = []
    for name in log.spare_columns():
        cells = log.cells[name][answered]
        is_alike = 1 < cells.nunique() <= given.nunique() + 1
        if is_alike and (converted(cells, answer_key) == given).mean() > 1 / (given.nunique() + 1):
            remedies.append(f"{column_option('category', name)} if it has the right answers")
    return remedies[:3]


def _check_responses(log: Log) -> None:
    trials, labels = log.trials, log.labels
    category, response = trials["category"], trials["response"]
    if not response.any():
        candidates = log.taken["accuracy"] or (["NAME"] if log.spare_columns() else [])
        if candidates and not labels and "category" not in log.asked:
            naming = column_option("category", candidates[0])
            log.notes.append(f"No column was taken as the category. {naming} names one.")
        return
    silent = (response == "").groupby(category).mean()
    withheld = [label for label in labels if silent[label] > 0.5 and label.casefold() in MISSING]
    withheld += ["no-go"] * (len(labels) == 1 and "" in silent)
    strays = (response != "") & ~response.isin(labels)
    if withheld:
        naming = recode_option({BLANK_CELL: withheld[0]})
        log.doubt("an empty cell seems to be an answer. Add:", f"{naming} if it is to press no key")
    elif not labels:
        usual = [f"{column_option('category', 'NAME')} for the column of right answers"]
        log.doubt("no column was taken as the category. Add:", *_better_categories(log) or usual)
    elif strays.any():
        counts = response[strays].value_counts()
        meanings = {cell: _meaning(trials, cell) for cell in counts.index[:50]}
        log.doubt(
            f"the responses {listed(counts.index, most=8)} are none of the categories, which are "
            f"{listed(labels, most=8)}. Add:",
            *_better_categories(log),
            f"{recode_option(meanings)} if that is what they mean (nothing after = is no answer)",
            rows=strays,
        )


def _meaning(trials: pd.DataFrame, response: str) -> str:
    """The category that a response mostly answers, of those that its people never name."""
    given = trials["response"] == response
    named = trials["response"][trials["subject"].isin(trials["subject"][given])]
    beside = trials["category"][given & (trials["category"] != "")]
    return str([*beside[~beside.isin(named)].mode(), ""][0])


def _name_pair_answers(log: Log, pairs: pd.Series) -> None:
    """The answer for "same" is the one that is right when a picture is paired with itself."""
    trials = log.trials
    identical = pairs & (trials["stimulus"] == trials["comparison"])
    is_named = pairs & (converted(trials["category"], answer_key) == SAME)
    same = _where_right(trials, "category", [], is_named if is_named.any() else identical)
    labels = trials["category"].where(pairs & (trials["category"] != ""))
    unclear = pairs & ((same == "") | (labels.groupby(trials["subject"]).transform("nunique") > 2))
    if unclear.any():
        first, *others = [*labels.dropna().unique()] or ["NAME"]
        naming = recode_option({first: SAME} | dict.fromkeys(others, DIFFERENT))
        raise log.error(
            "the pairs do not show which one answer means that two pictures are the same. Add:",
            f"{naming} if that is what they mean",
            rows=unclear,
        )
    for role in ("response", "category"):
        is_label = pairs & trials[role].isin(labels.dropna())
        trials.loc[is_label, role] = (trials[role] == same).map({True: SAME, False: DIFFERENT})
