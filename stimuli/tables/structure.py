"""Checks that a log's people are told apart, and that their trials are in order."""

import pandas as pd

from perceptlab.stimuli.folders import natural_order
from perceptlab.stimuli.tables.cells import listed, parse_number
from perceptlab.stimuli.tables.log import Log, changes, converted, is_filled, numbers
from perceptlab.stimuli.tables.remedies import column_option
from perceptlab.stimuli.tables.repeats import (
    FEWEST,
    check_doubles,
    check_pasted_twice,
    of_one_kind,
    skip_copies,
    skip_echoes,
    skip_other_screens,
)
from perceptlab.stimuli.tables.roles import NO_COLUMN, named, take

COUNTERS = r"(trial|trl)s?\.?(n|nr|no|num|number|count(er)?|index|id?x)?|order|.+\.thisn"
BLOCKS = r".*(block|phase|cycle|stage|epoch).*|.+\.this(rep)?n"
PARTS = BLOCKS + r"|.*session.*|(run|day|part|rep|round)(n.*)?"  # some labs number people so
NOBODY = ["", "null", "undefined", "None", "nan", "NaN"]


def name_people(log: Log) -> None:
    """A file may name its one person in some rows only. In a folder it may name nobody."""
    trials = log.trials
    given = trials["subject"].mask(trials["subject"].isin(NOBODY)).groupby(trials["file"])
    count = given.transform("nunique")
    trials["is_named"] = count > 0
    trials["subject"] = given.transform("first").where(count < 2, trials["subject"]).fillna("")
    if log.path.is_dir():
        stems = converted(trials["file"], lambda name: name.rpartition(".")[0])
        trials["subject"] = trials["subject"].where(count > 0, stems)


def check_structure(log: Log) -> None:
    trials = log.trials
    nameless = (trials["subject"] == "") & trials["is_named"]
    if nameless.any():
        raise log.error("subject is empty. Say in every row whose trial it is.", rows=nameless)
    trials["is_answered"] = is_filled(trials["response" if log.taken["response"] else "accuracy"])
    skip_other_screens(log)
    parts = _parts(log)
    if "order" not in log.asked:
        take(log, "order", _counter(log))
    parts = [name for name in parts if name not in log.taken["order"]]
    skip_copies(log, parts)
    _sort(log)
    if log.taken["order"] != ["row"]:
        skip_echoes(log)
    has_answers = log.trials["is_answered"].any()
    if has_answers and "subject" not in log.asked and not log.taken["subject"]:
        _check_one_person(log)
    if log.taken["order"] not in ([], ["row"]):
        _check_numbers(log, parts)
    if has_answers and log.taken["order"] != ["row"]:
        check_doubles(log)
        check_pasted_twice(log)
    if "order" not in log.asked:
        log.keep(log.trials.index.sort_values())


def _parts(log: Log) -> list[str]:
    """The columns, such as a block, within which trials may be numbered afresh."""
    names = [*log.taken["phase"], *named(log, PARTS)]
    return [name for name in names if 1 < log.column(name).nunique() <= len(log.trials) / 2]


def _counter(log: Log) -> list[str]:
    """Of the columns that number trials, the one that goes up most often."""
    steps = {
        name: numbers(log.cells[name]).groupby(log.trials["subject"]).diff()
        for name in named(log, COUNTERS)
    }
    moving = [name for name, step in steps.items() if step.abs().sum()]
    return sorted(moving, key=lambda name: -(steps[name] > 0).sum())[:1]


def _sort(log: Log) -> None:
    """Put each person's rows together, and in the order that the user asked for."""
    keys: dict[str, object] = {"subject": log.trials["subject"].factorize()[0]}
    if "order" in log.asked and log.taken["order"]:
        empty = ~is_filled(log.trials["order"])
        if empty.any():
            raise log.error("order is empty. Name columns that number every trial.", rows=empty)
        keys |= {f" {name}": _ranks(log.column(name)) for name in log.taken["order"]}
    log.keep(pd.DataFrame(keys, log.trials.index).sort_values(list(keys), kind="stable").index)


def _ranks(cells: pd.Series) -> pd.Series:
    """Numbers and dates count by their value, and words by where they first stand."""
    values = [*cells[is_filled(cells)].unique()]
    if all(parse_number(value) is not None for value in values):
        return numbers(cells)
    if all(value[0].isdigit() for value in values):
        values.sort(key=natural_order)
    return cells.map({value: rank for rank, value in enumerate(values)})


def _check_numbers(log: Log, parts: list[str]) -> None:
    """Trial numbers must rise, or start again in a new block that does not repeat an old one."""
    trials, counters = log.trials, log.taken["order"]
    numbered = is_filled(trials["order"])
    if "order" in log.asked:
        keys = trials[["subject", "order"]]
        faulty, fault = keys.duplicated(), "repeats"
    else:
        keys = trials[["subject", "file", "order"]].join(log.cells[parts].add_prefix(" "))
        steps = numbers(trials["order"]).ffill().diff()
        in_old_part = keys.assign(order=numbered).duplicated() & numbered
        faulty = in_old_part & ((steps <= 0) | keys.duplicated())
        for name in parts:  # as blocks do that were sorted as text, with 10 before 2
            values = numbers(log.column(name))
            before = values.groupby(trials["subject"]).shift()
            faulty |= values.between(2, 9) & (before >= 10) & (before < 10 * values)
        fault = "repeats" if (keys.duplicated() & numbered).any() else "goes backwards"
    if not faulty.any():
        return
    raise log.error(
        f"the trial number in {listed(counters)} {fault} within one person. Add:",
        *_sorting(log, [*parts, *counters]),
        *(_parting(log, keys[numbered]) if fault == "repeats" else ()),
        *of_one_kind(log, ~changes(keys)),
        f"{column_option('order', NO_COLUMN)} if the rows are in order as they stand",
        rows=faulty,
    )


def _sorting(log: Log, columns: list[str]) -> list[str]:
    """The option that sorts by these columns, if they give each trial a place of its own."""
    trials = log.trials
    if (trials.groupby("subject")["file"].nunique() > 1).any():
        columns = ["file", *columns]
    places = pd.concat([trials["subject"], *map(log.column, columns)], axis=1, ignore_index=True)
    is_clear = is_filled(trials["order"]).all() and not places.duplicated().any()
    return [f"{column_option('order', *columns)} to sort each person's trials"] * bool(is_clear)


def _parting(log: Log, keys: pd.DataFrame) -> list[str]:
    """The option that takes the coarsest column within whose values no trial number repeats."""
    spare = {name: log.cells[name][keys.index] for name in log.spare_columns()}
    for name, cells in sorted(spare.items(), key=lambda column: column[1].nunique()):
        is_coarse = cells.all() and cells.nunique() <= len(keys) / 2
        if is_coarse and not keys.assign(other=cells).duplicated().any():
            people = column_option("subject", *log.taken["subject"], name)
            return [f"{people} if {name!r} tells people apart"]
    return []


def _check_one_person(log: Log) -> None:
    """Stop at a column that cuts a log into long stretches, as a column of people would."""
    files = log.trials["file"]

    def stretches(name: str) -> pd.Series | None:
        """Where each starts, if no value comes back."""
        keys = pd.DataFrame({"file": files, "cell": log.column(name)})
        starts = changes(keys)
        return None if keys[starts].duplicated().any() else starts

    known = changes(files.to_frame())
    for starts in map(stretches, [*log.taken["phase"], *named(log, BLOCKS)]):
        known = known if starts is None else known | starts
    found = {}
    for name in log.spare_columns():
        starts = stretches(name) if log.cells[name].all() else None
        if starts is not None and (starts & ~known).any() and starts.mean() <= 1 / FEWEST:
            found[name] = starts.sum()
    if found:
        names = sorted(found, key=lambda name: -found[name])[:3]
        own = ["file"] * log.path.is_dir()  # two files may both have a person 1
        raise log.error(
            f"no column names the subject, but {names[0]!r} cuts the rows into "
            f"{found[names[0]]:,} stretches. Add:",
            *(f"{column_option('subject', *own, name)} if it tells people apart" for name in names),
            f"{column_option('subject', NO_COLUMN)} if a file has one person",
        )
