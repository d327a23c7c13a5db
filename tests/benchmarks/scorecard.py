"""Scores every built-in circuit, and writes the tables of docs/scorecard.md.

    python tests/benchmarks/scorecard.py [--out results/scorecard] [--participants 30] [--jobs J]

It resumes from what is in the folder, unless it is given --force.
"""

import argparse
from pathlib import Path

from perceptlab.circuits import Circuit
from perceptlab.circuits.catalogue import by_name
from perceptlab.protocols import score

PAGE, MARK = Path(__file__).parents[2] / "docs" / "scorecard.md", "<!-- generated -->"
SEED = 11  # on which no parameter was tuned


def share(row):
    if not row.n:
        return "" if row.verdict == "cannot be run" else row.verdict
    percent = f"{100 * row.passed / row.n:.0f}"
    return f"**{percent}**" if row.verdict == "holds" else percent


def table(rows, corner, cell):
    """A row for each value in the column `corner`, and a column for each model that was run."""
    models = list(dict.fromkeys(rows["model"][rows["verdict"] != "cannot be run"]))
    lines = [[corner.capitalize(), *models], ["---"] * (len(models) + 1)]
    for name, own in rows.groupby(corner, sort=False):
        cells = {row.model: cell(row) for row in own.itertuples()}
        lines.append([f"`{name}`", *(cells.get(model, "") for model in models)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sections(rows, participants):
    yield (
        f"Each cell is the percentage of {participants} participants who show the effect, with "
        f"seed {SEED}. It is bold where the effect holds, and empty where it cannot be run."
    )
    of_people = rows[rows["people"].notna()]
    yield "### Effects in people"
    yield table(of_people, "effect", share)
    yield "\n".join(
        f"- `{row.effect}`, {row.source}: {row.people.rstrip('.')}. *{row.criterion}*"
        for row in of_people.drop_duplicates("effect").itertuples()
    )
    yield "### Summed squared error against the people's figures"
    fitted = rows[rows["sse"].notna()].assign(protocol=rows["effect"].str.split("/").str[0])
    yield table(fitted, "protocol", lambda row: f"{row.sse:.3f}")
    for source, own in rows[rows["people"].isna()].groupby("source", sort=False):
        yield f"### The simulations of {source}"
        yield table(own, "effect", share)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="results/scorecard")
    parser.add_argument("--participants", type=int, default=30)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--force", action="store_true")
    options = vars(parser.parse_args())
    card = score(list(by_name(Circuit)), seed=SEED, keep=1, **options)
    before, _, after = PAGE.read_text("utf-8").split(MARK)
    tables = "\n\n".join(sections(card.effects, options["participants"]))
    PAGE.write_text(f"{before}{MARK}\n\n{tables}\n\n{MARK}{after}", "utf-8")
