"""Which columns of a table or a log hold what."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from perceptlab.stimuli.stimulus import StimulusError
from perceptlab.stimuli.tables.cells import (
    ACCURACY,
    COLUMNS,
    ROLES,
    answer_key,
    column_key,
    listed,
    resembled_column,
)
from perceptlab.stimuli.tables.log import Log, is_filled
from perceptlab.stimuli.tables.remedies import column_option

NO_COLUMN = "none"
# Names in lower case and without _, - or spaces, as PsychoPy, jsPsych and their users write them.
USUAL_NAMES = {
    "accuracy": r"(is|was)?(corr(ect)?|right)|acc|.+\.(corr|acc)",
    "category": r"corr(ect)?(ans(wer)?|resp(onse)?|key|category)|corr|correct",
    "subject": r"(sub|subject|subj|participant)(id|nr|no|num|number|code)?|prolificpid|workerid",
    "response": r"resp|keypress(ed)?|buttonpressed|.+\.keys",
    "rt": r"(response|reaction)time|.+\.rt",
}
_JOINED = "subject", "phase", "order"  # the other roles take the first column that is filled


def check_roles(columns: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    for role in columns:
        if role not in ROLES:
            raise StimulusError(f"A column has no role {role!r}. Choose from: {', '.join(ROLES)}.")
    return {
        role: [names] if isinstance(names, str) else [*names] or [NO_COLUMN]
        for role, names in columns.items()
    }


def named(log: Log, pattern: str, names: Sequence[str] | None = None) -> list[str]:
    """The columns without a role whose names fit, leaving aside case and what joins the words."""
    spare = log.spare_columns() if names is None else names
    return [n for n in spare if re.fullmatch(pattern, re.sub(r"[ _'-]", "", column_key(n)))]


def find_columns(log: Log, written: str, purpose: str) -> list[str]:
    """The columns that a name stands for. Several are separated by commas."""
    known = [*dict.fromkeys([*log.cells, "file", "row"])]
    alike = [name for name in known if column_key(name) == column_key(written)]
    if written in known:
        return [written]
    if written == NO_COLUMN or alike:
        return alike
    if "," in written:
        parts = (part.strip() for part in written.split(","))
        return [name for part in parts for name in find_columns(log, part, purpose)]
    raise log.error(f"has no column {written!r} for {purpose}. It has {listed(log.cells.columns)}.")


def take(log: Log, role: str, names: Sequence[str]) -> None:
    log.taken[role] = [*dict.fromkeys(names)]
    cells = log.column(names[0]) if names else pd.Series("", log.trials.index, object)
    others = [*map(log.column, log.taken[role][1:])]
    is_joined = others and role in _JOINED and not agree(pd.concat([cells, *others], axis=1))
    for other in others:
        if is_joined:
            cells = (cells + " " + other).str.strip()
        else:
            cells = cells.where(is_filled(cells) | (other == ""), other)
    log.trials[role] = cells


def take_asked(log: Log) -> None:
    for role in ROLES:
        written = log.asked.get(role, ())
        take(log, role, [name for text in written for name in find_columns(log, text, role)])


def take_usual(log: Log, role: str, shown: pd.Series) -> None:
    """Take the columns named after a role, or else as is usual, judging by the `shown` rows."""
    if role in log.asked:
        return
    names = named(log, role)
    if role == "accuracy" or not names:
        usual = named(log, USUAL_NAMES.get(role, role))
        names = [name for name in dict.fromkeys(names + usual) if log.cells[name][shown].any()]
    if role == "accuracy":
        names = [name for name in names if _is_accuracy(log.cells[name][shown])]
    elif role == "category":  # unless the user has declined it as accuracy
        scores = named(log, "corr(ect)?")
        names = [n for n in names if n not in scores or not _is_accuracy(log.cells[n][shown])]
    cells = log.cells.loc[shown, names]
    if role == "subject" and len({cells[name].factorize()[0].tobytes() for name in names}) == 1:
        names = names[:1]  # two ways to label the same people
    if agree(cells[names]):
        take(log, role, names)
        return
    cause = f"has several columns that could be the {role}: {listed(names)}. Choose one:"
    remedies = [column_option(role, name) for name in names[:5]]
    if role == "response":
        log.doubt(cause, *remedies)
    elif role not in ("rt", "accuracy"):  # which change neither a run nor, mostly, a fit
        raise log.error(cause, *remedies)


def agree(cells: pd.DataFrame) -> bool:
    """Whether columns say the same wherever several are filled, as those of two loops do."""
    first = pd.Series("", cells.index, object)
    for _, column in cells.items():
        filled = is_filled(column)
        if (filled & (first != "") & (first != column)).any():
            return False
        first = first.where(~filled, column)
    return True


def check_misspellings(log: Log) -> None:
    for name in log.spare_columns():
        meant = resembled_column(name)
        if meant in COLUMNS[1:] and meant not in log.asked and not log.taken[meant]:
            raise log.error(
                f"the column {name!r} looks like a misspelling of {meant!r}. Add:",
                f"{column_option(meant, name)} if it is",
                f"{column_option(meant, NO_COLUMN)} if it is not",
            )


def _is_accuracy(cells: pd.Series) -> bool:
    return all(answer_key(cell) in ACCURACY for cell in cells[is_filled(cells)].unique())
