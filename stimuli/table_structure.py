"""Checks that a log has one row per trial, in order, and that its people are told apart."""

from itertools import pairwise

import pandas as pd

from perceptlab.stimuli.folders import natural_order
from perceptlab.stimuli.remedies import column_option, in_expression, option, text
from perceptlab.stimuli.table_cells import BLANK_CELL, answer_key, listed, parse_number
from perceptlab.stimuli.table_log import Log, changes, converted, is_filled, numbers
from perceptlab.stimuli.table_roles import NO_COLUMN, named, take

COUNTERS = r"(trial|trl)s?\.?(n|nr|no|num|number|count(er)?|index|id?x)?|order|.+\.thisn"
BLOCKS = r".*(block|phase|cycle|stage|epoch).*|.+\.this(rep)?n"
PARTS = BLOCKS + r"|.*session.*|(run|day|part|rep|round)(n.*)?"  # some labs number people so
NOBODY = ["", "null", "undefined", "None", "nan", "NaN"]
SHOWN = ["subject", "stimulus", "comparison"]
ANSWERED = [*SHOWN, "category", "response", "rt"]
MOSTLY = 0.8
FEWEST = 4  # times that a pattern must occur to be no coincidence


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
    trials["is_answered"] = is_filled(trials["response"]) | is_filled(trials["accuracy"])
    _skip_other_screens(log)
    parts = _parts(log)
    if "order" not in log.asked:
        take(log, "order", _counter(log))
    parts = [name for name in parts if name not in log.taken["order"]]
    _skip_copies(log, parts)
    _sort(log)
    if log.taken["order"] != ["row"]:
        _skip_echoes(log)
    has_answers = log.trials["is_answered"].any()
    if has_answers and "subject" not in log.asked and not log.taken["subject"]:
        _check_one_person(log)
    if log.taken["order"] not in ([], ["row"]):
        _check_numbers(log, parts)
    if has_answers and log.taken["order"] != ["row"]:
        _check_doubles(log)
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


def _skip_other_screens(log: Log) -> None:
    """Skip what has a picture but takes no part: a welcome screen, or a list beside the logs."""
    trials = log.trials
    labelled, answered = is_filled(trials["category"]), trials["is_answered"]
    is_scored = is_filled(trials["accuracy"])
    if answered.any() and (trials["category"][labelled].nunique() > 1 or is_scored.any()):
        labelled |= is_scored
        keys = converted(trials["response"], answer_key)
        takes_part = labelled | (answered & keys.isin(keys[labelled]))
        share, is_known = (
            rows.groupby(trials["stimulus"]).transform("mean") for rows in (takes_part, labelled)
        )
        idle = (share < 1 - MOSTLY) & (is_known == 0) & (trials["stimulus"] != BLANK_CELL)
        # Many pictures that are only looked at are a phase of exposure.
        screens = idle & (answered | (trials["stimulus"][idle & ~answered].nunique() < FEWEST))
        if log.taken["stimulus"] and log.taken["order"] != ["row"]:
            log.skip(screens, "with a picture that is never categorised")
    is_log = (log.trials["is_answered"] | log.trials["is_named"]).groupby(log.trials["file"])
    if (log.trials["is_answered"] & log.trials["is_named"]).any():
        log.skip(~is_log.transform("any"), "in a file without a subject or a response")


def _skip_copies(log: Log, parts: list[str]) -> None:
    """Skip a person's trials in one file if they are all, or the first, of those in another."""
    trials = log.trials
    content = trials[[*ANSWERED[1:], "accuracy", "order"]].join(log.cells[parts].add_prefix(" "))
    content["subject"] = trials["subject"].where(trials["is_named"], "")
    hashes = pd.util.hash_pandas_object(content, index=False).to_numpy()
    stretches = trials.groupby(["file", "subject"], sort=False).indices
    answered, times = trials["is_answered"].to_numpy(), trials["rt"].to_numpy()
    logs = [(hashes[at].tobytes(), -at[0], at) for at in stretches.values() if answered[at].any()]
    is_copy, names = pd.Series(False, trials.index), {}
    for (start, _, copy), (whole, _, original) in pairwise(sorted(logs, key=lambda log: log[:2])):
        if not whole.startswith(start):
            continue
        one, other = trials.iloc[copy[0]], trials.iloc[original[0]]
        if one["is_named"] or len(set(times[copy])) >= FEWEST:
            is_copy.iloc[copy] = True
            names[f"{one['file']} repeats {other['file']}"] = None
        elif start == whole and len(copy) > 2 * FEWEST:
            raise log.error(
                f"{one['file']} has the same trials and responses as {other['file']}. Add:",
                f"{option('where', 'file != ' + text(one['file']))} if it is a copy",
                f"{column_option('subject', 'file')} if they are two people",
            )
    log.skip(is_copy, f"that were saved twice ({listed(names, str, 10)})")


def _sort(log: Log) -> None:
    """Put each person's rows together, and in the order that the user asked for."""
    keys = {"subject": log.trials["subject"].factorize()[0]}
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


def _skip_echoes(log: Log) -> None:
    """Skip further rows of one trial, such as a feedback screen that shows the picture again."""
    trials, answered = log.trials, log.trials["is_answered"]
    if trials["order"].any():
        starts = changes(trials[[*SHOWN, "file", "order"]]) | ~is_filled(trials["order"])
        # The same number beside another picture is no echo, and stops the reading later.
        if answered.any() or not changes(trials[SHOWN])[~changes(trials[["order"]])].any():
            _keep_one_of_each(log, starts.cumsum(), "that repeat a trial's number and picture")
    trials, answered = log.trials, log.trials["is_answered"]
    runs = changes(trials[[*SHOWN, "file"]]).cumsum()
    echoes = ~answered & answered.groupby(runs).transform("any")
    marker = _marker(log, echoes, answered) if echoes.sum() > 1 else None
    reason = "that show a trial's picture again"
    if marker is not None:
        _lend_category(log, runs)
        log.skip(marker, reason)
    elif echoes.sum() >= max(FEWEST, answered.sum() / 4, (~answered).sum() * MOSTLY):
        _keep_one_of_each(log, runs, reason)


def _marker(log: Log, echoes: pd.Series, answered: pd.Series) -> pd.Series | None:
    """The rows of a kind of screen that is never answered, and is mostly beside its trial."""
    for name in log.spare_columns():
        cells = log.cells[name]
        kinds = {*cells[echoes & is_filled(cells)]} - {*cells[answered]}
        marked = cells.isin(kinds)
        is_usual = (marked & echoes).sum() >= max(FEWEST, answered.sum() / 4)
        is_kind = 0 < len(kinds) <= FEWEST and (is_usual or name == "trial_type")
        if is_kind and min(echoes[marked].mean(), marked[echoes].mean()) > 0.5:
            return marked
    return None


def _lend_category(log: Log, runs: pd.Series) -> None:
    """The right answer may stand only in the row of the feedback."""
    category = log.trials["category"]
    known = category.where(is_filled(category)).groupby(runs).transform("first")
    log.trials["category"] = category.where(is_filled(category) | known.isna(), known)


def _keep_one_of_each(log: Log, runs: pd.Series, reason: str) -> None:
    """Keep the answered rows of each run, or else its first. Exact copies count once."""
    answered = log.trials["is_answered"]
    if runs.is_unique:
        return
    _lend_category(log, runs)
    is_first = ~runs.duplicated() & ~answered.groupby(runs).transform("any")
    is_copy = ~changes(log.cells) & bool(log.trials["order"].any())
    log.skip(~(answered | is_first) | is_copy, reason)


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
        in_old_part = (
            keys.drop(columns="order")[numbered].duplicated().reindex(keys.index, fill_value=False)
        )
        faulty = in_old_part & ((steps <= 0) | keys.duplicated())
        for name in parts:  # as blocks do that were sorted as text, with 10 before 2
            values = numbers(log.column(name))
            before = values.groupby(trials["subject"]).shift()
            faulty |= values.between(2, 9) & (before >= 10) & (before < 10 * values)
        fault = "repeats" if (keys.duplicated() & numbered).any() else "goes backwards"
    if not faulty.any():
        return
    remedies = []
    by_file = ["file"] * bool((trials.groupby("subject")["file"].nunique() > 1).any())
    columns = [*dict.fromkeys([*by_file, *parts, *counters])]
    order = pd.DataFrame({name: log.column(name) for name in columns}).add_prefix(" ")
    if numbered.all() and not order.join(trials["subject"]).duplicated().any():
        remedies.append(f"{column_option('order', *columns)} to sort each person's trials")
    spare = {name: log.cells[name][numbered] for name in log.spare_columns()}
    for name in sorted(spare, key=lambda name: spare[name].nunique()) if fault == "repeats" else ():
        is_unique = not keys[numbered].assign(other=spare[name]).duplicated().any()
        if is_unique and spare[name].nunique() <= len(trials) / 2 and spare[name].all():
            people = column_option("subject", *log.taken["subject"], name)
            remedies.append(f"{people} if {name!r} tells people apart")
            break
    raise log.error(
        f"the trial number in {listed(counters)} {fault} within one person. Add:",
        *remedies,
        *_of_one_kind(log, ~changes(keys)),
        f"{column_option('order', NO_COLUMN)} if the rows are in order as they stand",
        rows=faulty,
    )


def _of_one_kind(log: Log, later: pd.Series) -> list[str]:
    """The options that keep one kind of row, where a column tells the `later` rows of a trial."""
    for name in log.spare_columns() if later.mean() > 0.25 else ():
        cells = log.cells[name]
        kinds = [*cells.unique()]
        if 1 < len(kinds) <= FEWEST and (cells != cells.shift())[later].mean() > MOSTLY:
            tests = (f"{in_expression(name)} == {text(kind)}" for kind in kinds)
            return [f"{option('where', test)} if those rows are the trials" for test in tests]
    return []


def _check_doubles(log: Log) -> None:
    """Stop if nearly every picture has several rows in succession, and no number parts them."""
    starts = changes(log.trials[SHOWN])
    lengths = starts.cumsum().value_counts()
    is_parted = log.trials["order"].any() and "trial_type" not in log.cells
    if len(lengths) <= FEWEST or (lengths > 1).mean() < MOSTLY or is_parted:
        return
    kinds = _of_one_kind(log, ~starts)
    if kinds or not (changes(log.trials[ANSWERED]) & ~starts).any():
        raise log.error(
            "nearly every picture is in several rows in succession. Add:",
            *kinds,
            f"{column_option('order', 'row')} if each row is a trial of its own",
            rows=~starts,
        )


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
