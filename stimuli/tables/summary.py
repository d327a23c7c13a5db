"""How a table was read: the gist in sentences, and a screen for `preview`."""

import pandas as pd

from perceptlab.stimuli.tables.cells import column_key, listed
from perceptlab.stimuli.tables.log import Log

MOST_PEOPLE, WIDTH = 24, 104  # of a long list, and of the screen


def _count(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def _people(log: Log) -> pd.DataFrame:
    trials = log.trials
    answered = trials["response"] != ""
    scored = answered & (trials["category"] != "") & trials["response"].isin(trials["category"])
    counts = {
        "files": ~trials[["subject", "file"]].duplicated(),
        "trials": trials["repeats"],
        "teaching": trials["repeats"] * trials["learn"],
        "responses": answered,
        "scored": scored,
        "right": scored & (trials["response"] == trials["category"]),
    }
    return pd.DataFrame(counts).groupby(trials["subject"], sort=False).sum()


def _totals(log: Log) -> str:
    people, trials = _people(log), log.trials
    total, pairs = people.sum(), int((trials["comparison"] != "").sum())
    parts = [_count(total["trials"], "trial")]
    if trials["subject"].any():
        parts[0] += f" of {_count(len(people), 'person', 'people')}"
    parts.append(f"{total['teaching']:,} that teach")
    parts += [_count(pairs, "same-or-different pair")] * bool(pairs)
    parts += [_count(total["responses"], "response")] * bool(total["responses"])
    if total["scored"]:
        parts[-1] += f" ({total['right'] / total['scored']:.0%} right)"
    return f"Read {', '.join(parts)}."


def _remarks(log: Log) -> list[str]:
    joined = _people(log).query("files > 1").index
    joining = f"Several files were joined, in the order of their names, for {listed(joined)}."
    return [*log.notes, *[joining] * bool(len(joined))]


def gist(log: Log) -> list[str]:
    """The sentences that a run or a fit prints, and that its report keeps."""
    taken = [
        f"{listed(names)} as the {role}"
        for role, names in log.taken.items()
        if names and [*map(column_key, names)] != [role]
    ]
    sentences = [_totals(log)]
    if log.labels:
        sentences[0] += f" The categories are {listed(log.labels, most=12)}."
    if taken:
        sentences.append(f"Took {', '.join(taken)}.")
    sentences += [f"Skipped {_count(len(rows), 'row')} {why}." for why, rows in log.skipped.items()]
    return sentences + _remarks(log)


def screen(log: Log) -> str:
    """The columns, the categories, the people and the skipped rows."""
    trials, people = log.trials, _people(log)
    lines = [_totals(log), "", "Columns"]
    columns = {role: listed(names, str) for role, names in log.taken.items()}
    columns["not used"] = listed(log.spare_columns(), str, 8)
    lines += [f"  {role:<11}{names}" for role, names in columns.items() if names]
    sizes = trials.groupby("category", sort=False)["repeats"].sum()
    labels = (f"{label or 'without one'} ({size:,})" for label, size in sizes.items())
    lines += ["", f"Categories (trials): {listed(labels, str, 12)}"]
    lines += [f"Distinct stimuli: {trials['stimulus'].nunique():,}", ""]
    accuracy = people["right"] / people["scored"]
    if len(people) > 3 * MOST_PEOPLE:
        lines.append(f"The {MOST_PEOPLE} people who lie furthest out in trials or accuracy:")
        ranks = pd.concat([people["trials"], accuracy], axis=1).rank(pct=True)
        people = people.loc[(ranks - 0.5).abs().max(axis=1).nlargest(MOST_PEOPLE).index]
    width = max(len("everyone"), *map(len, people.index))
    shares = accuracy.map("{:.0%}".format, na_action="ignore").astype(object).fillna("-")
    cells = [
        f"{name or 'everyone':<{width}}{count:>8,}{shares[name]:>10}"
        for name, count in zip(people.index, people["trials"], strict=True)
    ]
    across = 1 if len(cells) <= 8 else max(WIDTH // (len(cells[0]) + 4), 1)
    height = -(-len(cells) // across)
    lines.append("    ".join([f"{'Person':<{width}}  trials  accuracy"] * len(cells[::height])))
    lines += ["    ".join(cells[row::height]) for row in range(height)]
    lines += [""] if log.skipped else ["", "No row was skipped."]
    for reason, rows in log.skipped.items():
        file = rows["file"].iloc[0]
        first = listed(map(str, rows["row"][rows["file"] == file]), str, 5)
        first += f" in {file}" * log.path.is_dir()
        lines.append(f"Skipped {_count(len(rows), 'row')} {reason}: {first}")
    return "\n".join([*lines, *_remarks(log)])
