"""Checks that a log has one row per trial: none for another screen, and none a second time."""

from itertools import pairwise

import numpy as np
import pandas as pd

from perceptlab.stimuli.tables.cells import BLANK_CELL, answer_key, listed
from perceptlab.stimuli.tables.log import Log, changes, converted, is_filled
from perceptlab.stimuli.tables.remedies import column_option, in_expression, option, quoted

SHOWN = ["subject", "stimulus", "comparison"]
ANSWERED = [*SHOWN, "category", "response", "rt"]
MOSTLY = 0.8
FEWEST = 4  # times that a pattern must occur to be no coincidence
SPREADS = 3.5  # standard deviations, by which a count must pass what chance gives


def skip_other_screens(log: Log) -> None:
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


def skip_copies(log: Log, parts: list[str]) -> None:
    """Skip a person's trials in one file if they are all, or the first, of those in another."""
    trials = log.trials
    content = trials[[*ANSWERED[1:], "accuracy", "order"]].join(log.cells[parts].add_prefix(" "))
    content["subject"] = trials["subject"].where(trials["is_named"], "")
    hashes = pd.util.hash_pandas_object(content, index=False).to_numpy()
    stretches = trials.groupby(["file", "subject"], sort=False).indices
    answered, times = trials["is_answered"].to_numpy(), trials["rt"].to_numpy()
    logs = [(hashes[at].tobytes(), -at[0], at) for at in stretches.values() if answered[at].any()]
    is_copy, names = pd.Series(False, trials.index), dict[str, None]()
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
                f"{option('where', 'file != ' + quoted(one['file']))} if it is a copy",
                f"{column_option('subject', 'file')} if they are two people",
            )
    log.skip(is_copy, f"that were saved twice ({listed(names, str, 10)})")


def skip_echoes(log: Log) -> None:
    """Skip further rows of one trial, such as a feedback screen that shows the picture again."""
    trials, answered = log.trials, log.trials["is_answered"]
    if trials["order"].any():
        starts = changes(trials[[*SHOWN, "file", "order"]]) | ~is_filled(trials["order"])
        # The same number beside another picture is no echo, and stops the reading later.
        if answered.any() or not changes(trials[SHOWN])[~changes(trials[["order"]])].any():
            _keep_one_of_each(log, starts.cumsum(), "that repeat a trial's number and picture")
    _skip_by_picture(log)


def _skip_by_picture(log: Log) -> None:
    trials, answered = log.trials, log.trials["is_answered"]
    runs = changes(trials[[*SHOWN, "file"]]).cumsum()
    echoes = ~answered & answered.groupby(runs).transform("any")
    if not echoes.any():
        return
    # A missed trial may also lie beside one with the same picture, as often as any trial does.
    chance = np.clip(runs[answered].duplicated(keep=False).mean(), 0.1, 0.99)

    def are_screens(rows: pd.Series) -> bool:
        count, beside = rows.sum(), echoes[rows].sum()
        spread = np.sqrt(count * chance * (1 - chance))
        is_sure = beside > count * chance + SPREADS * spread or beside > MOSTLY * answered.sum()
        return bool(beside >= max(FEWEST, count / 2, echoes.sum() / 2) and is_sure)

    reason = "that show a trial's picture again"
    for name in log.spare_columns():  # one may name a kind of screen that is never answered
        cells = log.cells[name]
        kinds = {*cells[echoes & is_filled(cells)]} - {*cells[answered]}
        marked = cells.isin(kinds)
        is_plugin = name == "trial_type" and echoes[marked].mean() > 0.5
        if len(kinds) <= FEWEST and (is_plugin or are_screens(marked)):
            _lend_category(log, runs)
            log.skip(marked, reason)
            return
    if echoes[~answered].mean() > MOSTLY and are_screens(~answered):
        _keep_one_of_each(log, runs, reason)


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


def of_one_kind(log: Log, later: pd.Series) -> list[str]:
    """The options that keep one kind of row, where a column tells the `later` rows of a trial."""
    for name in log.spare_columns() if later.mean() > 0.25 else ():
        cells = log.cells[name]
        kinds = [*cells.unique()]
        if 1 < len(kinds) <= FEWEST and (cells != cells.shift())[later].mean() > MOSTLY:
            tests = (f"{in_expression(name)} == {quoted(kind)}" for kind in kinds)
            return [f"{option('where', test)} if those rows are the trials" for test in tests]
    return []


def check_doubles(log: Log) -> None:
    """Stop if nearly every picture has several rows in succession."""
    starts = changes(log.trials[SHOWN])
    lengths = starts.cumsum().value_counts()
    if len(lengths) <= FEWEST or (lengths > 1).mean() < MOSTLY:
        return
    kinds = of_one_kind(log, ~starts)
    if kinds or not (changes(log.trials[ANSWERED]) & ~starts).any():
        raise log.error(
            "nearly every picture is in several rows in succession. Add:",
            *kinds,
            f"{column_option('order', 'row')} if each row is a trial of its own",
            rows=~starts,
        )


def check_pasted_twice(log: Log) -> None:
    """Stop if several trials in succession come again, down to their response times."""
    trials = log.trials
    times = trials["rt"].groupby(trials["subject"])
    is_timed = times.transform("nunique") > np.maximum(times.transform("size") / 4, 2 * FEWEST)
    hashes = pd.util.hash_pandas_object(trials[ANSWERED], index=False)
    stretches = pd.DataFrame({lag: hashes.shift(-lag, fill_value=0) for lag in range(2 * FEWEST)})
    again = stretches.duplicated() & is_timed & is_filled(trials["rt"])
    if again.any():
        copied = trials[again.rolling(2 * FEWEST, min_periods=1).max() > 0]
        file, subject = copied[["file", "subject"]].iloc[0]
        rows = copied["row"][(copied["file"] == file) & (copied["subject"] == subject)]
        others = f"not (file == {quoted(file)} and {rows.min()} <= row <= {rows.max()})"
        raise log.error(
            "earlier trials come again from here on, with the same responses and times. Add:",
            f"{option('where', others)} if they are a copy",
            f"{column_option('order', 'row')} if each row is a trial of its own",
            rows=again,
        )
