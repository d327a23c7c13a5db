"""Which column of a table or a log holds what."""

import re
from collections.abc import Mapping, Sequence

from perceptlab.stimuli.folders import names_an_image
from perceptlab.stimuli.stimulus import StimulusError
from perceptlab.stimuli.table_cells import (
    COLUMNS,
    MISSING,
    ROLES,
    column_key,
    image_in,
    resembled_column,
)

Columns = Mapping[str, Sequence[str]]
NO_COLUMN = "none"
# Names in lower case and without _, - or spaces, as PsychoPy, jsPsych and their users write them.
USUAL_NAMES = {
    "category": r"corr(ect)?(ans(wer)?|resp(onse)?|key|category)|corr|correct",
    "subject": r"(subject|subj|participant)(id|nr|no|num|number|code)?|prolificpid|workerid",
    "response": r"resp|keypress(ed)?|buttonpressed|.+\.keys",
    "rt": r"(response|reaction)time|.+\.rt",
}
_ACCURACY = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no", "correct", "incorrect", *MISSING}


def check_roles(asked: Mapping[str, str]) -> None:
    for role in asked:
        if role not in ROLES:
            raise StimulusError(f"A column has no role {role!r}. Choose from: {', '.join(ROLES)}.")


def assign_roles(columns: Columns, asked: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The column for each role that has one, and what the user should know of that."""
    roles: dict[str, str] = {}
    for role, name in asked.items():
        found = [each for each in columns if column_key(each) == column_key(name)]
        if not found and name != NO_COLUMN:
            raise StimulusError(f"has no column {name!r} for {role}. It has {_listed(columns)}.")
        roles |= {role: name if name in found else found[0]} if found else {}
    free = [name for name in columns if name not in roles.values()]
    roles |= {key: name for name in free if (key := column_key(name)) in set(ROLES) - set(asked)}
    notes = []
    if "stimulus" not in roles:
        showing = [n for n in free if any(names_an_image(image_in(c)) for c in columns[n])]
        if not showing:
            raise StimulusError(
                f"has no column named 'stimulus', and none of image files. It has "
                f"{_listed(columns)}. Name one with --column stimulus=NAME."
            )
        roles["stimulus"] = _only("stimulus", showing, columns)
    trials = [at for at, cell in enumerate(columns[roles["stimulus"]]) if cell]
    for role in (each for each in USUAL_NAMES if each not in {*roles, *asked}):
        usual = re.compile(USUAL_NAMES[role])
        names = [n for n in free if usual.fullmatch(re.sub(r"[ _-]", "", column_key(n)))]
        cells = {n: [columns[n][at] for at in trials] for n in names if n not in roles.values()}
        names = [name for name, own in cells.items() if any(own)]
        scores = [name for name in names if _is_accuracy(name, cells[name])]
        if candidates := [name for name in names if name not in scores]:
            try:
                roles[role] = _only(role, candidates, cells)
            except StimulusError as error:
                if role in ("category", "subject"):  # the others do not change what is simulated
                    raise
                notes.append(f"The table {error}")
        elif scores:
            notes.append(
                f"No column was taken as the category, since {scores[0]!r} seems to hold accuracy. "
                f"If it holds the right answers, use --column category={scores[0]}."
            )
    for name in (each for each in columns if each not in roles.values()):
        if (meant := resembled_column(name)) in set(COLUMNS) - {*roles, *asked}:
            raise StimulusError(
                f"the column {name!r} looks like a misspelling of {meant!r}. Rename it to "
                f"{meant!r}, or use --column {meant}={name} or --column {meant}={NO_COLUMN}."
            )
    if "category" not in {*roles, *asked} and set(columns) - set(roles.values()) and not notes:
        notes.append("No column was taken as the category. To name one: --column category=NAME.")
    taken = [f"{n!r} as the {role}" for role, n in roles.items() if column_key(n) != role]
    return roles, [f"Took {', '.join(taken)}."] * bool(taken) + notes


def _is_accuracy(name: str, cells: Sequence[str]) -> bool:
    return column_key(name) in ("corr", "correct") and {c.casefold() for c in cells} <= _ACCURACY


def _only(role: str, names: Sequence[str], columns: Columns) -> str:
    """Columns that say the same are one reading. So are two ways to label the same people."""

    def reading(name: str) -> tuple[object, ...]:
        first: dict[str, int] = {}
        cells = columns[name]
        return (
            (*(first.setdefault(c, len(first)) for c in cells),) if role == "subject" else (*cells,)
        )

    if len(names) > 1 and len(set(map(reading, names))) > 1:
        raise StimulusError(
            f"has several columns that could be the {role}: {_listed(names)}. Choose one, as in "
            f"--column {role}={names[0]}."
        )
    return names[0]


def _listed(names: Sequence[str] | Columns) -> str:
    return ", ".join(map(repr, names))
