"""What was found, in the few sentences with which the page and the terminal begin."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from perceptlab.circuits.circuit import DEFAULT_READING
from perceptlab.protocols.report.drawing import Picture
from perceptlab.protocols.report.references import PAPER_OF
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import by_protocol, main_run
from perceptlab.protocols.report.words import (
    bracketed,
    counted,
    distinct,
    grouped,
    listed,
    value_text,
)
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.statistics import HOLDS_FROM, wilson
from perceptlab.protocols.results.tables import Row

MOST_NAMED = 3  # claims, conditions or measures in one sentence or one lead
READINGS = {
    "literal": "which adds nothing to the paper",
    "completed": "which fills the paper's gaps",
    "gated": "which changes the paper's rule",
}


class Rank(IntEnum):
    """Where space is short, the later ones give way."""

    VERDICT = 1
    SHORTFALL = 2
    RESULT = 3
    DETAIL = 4  # further down the page
    NOTE = 5


class Finding(NamedTuple):
    text: str
    rank: Rank
    command: str = ""  # follows the text


class Lead(NamedTuple):
    heading: str
    findings: list[Finding]
    picture: Picture | None


class Findings(NamedTuple):
    warnings: list[str]
    setting: str
    leads: list[Lead]


def findings_of(
    summaries: Sequence[Summary], collection: Collection | None, maps: Sequence[Picture] = ()
) -> Findings:
    warnings = list(_warnings(summaries, collection))
    if not summaries:
        return Findings(warnings, "", [])
    if collection and collection.is_sweep:
        pictures = [*maps, *(run.key_picture for run in summaries)]
        picture = next((drawn for drawn in pictures if drawn and not drawn.problem), None)
        leads = [Lead("", list(_of_a_sweep(summaries)), picture)]
    elif collection:
        papers = grouped(summaries, lambda run: run.circuit.built_in)
        leads = [_of_a_paper(PAPER_OF[circuit], runs) for circuit, runs in papers.items()]
    else:
        leads = [Lead("", list(_of_a_run(summaries[0])), summaries[0].key_picture)]
    return Findings(warnings, " ".join(_setting(summaries)), leads)


def _warnings(summaries: Sequence[Summary], collection: Collection | None) -> Iterator[str]:
    for member in collection.members if collection else ():
        if member.error:
            yield f"Failed at {member.folder}: {member.error}"
    several = len(by_protocol(summaries)) > 1
    for run in summaries:
        where = f"{run.header['protocol']}, " if several else ""
        where += f"{run.label}, " if collection else ""
        missing = [f"No figure {p.name}: {p.problem}" for p in run.pictures if p.problem]
        yield from (where + line for line in (*run.unlearned, *run.faults, *missing))


def _setting(runs: Sequence[Summary]) -> Iterator[str]:
    sizes = sorted({about["participants"] for run in runs for about in run.conditions.values()})
    dynamics = distinct(run.header["dynamics"] for run in runs)
    people = f"{sizes[0]:,} to " if sizes[1:] else ""
    people += counted(sizes[-1], "simulated participant")
    yield f"{people} per condition, seed {runs[0].header['seed']}, {listed(dynamics)} dynamics."
    is_discrete = all(run.circuit.origins.get("dynamics") == "discrete" for run in runs)
    if not is_discrete and any(r["source"] == "paper" for r in runs[0].claims):
        yield "The papers' models run in discrete steps, so this goes beyond them."
    values = runs[0].about["parameters"]
    if asked := [name for name in runs[0].about.get("asked", ()) if name not in runs[0].varied]:
        pairs = (f"{n}={value_text(values[n])}" if n in values else n for n in asked)
        yield f"You set {listed(pairs, most=MOST_NAMED)}."
    low, _ = wilson(sizes[0], sizes[0])
    if low < HOLDS_FROM and any(run.claims for run in runs):
        yield f"With so few, even {sizes[0]} of {sizes[0]} could mean as little as {low:.0%}."


def _tested(runs: Sequence[Summary]) -> dict[str, list[Row]]:
    """By its words, each claim in the first condition of each run that has it, controls last."""
    claims: dict[str, list[Row]] = {}
    for run in runs:
        ranked = sorted(run.claims, key=itemgetter("control"))
        for name, (first, *_) in grouped(ranked, itemgetter("claim")).items():
            scored = (row for row in run.claims if row["claim"] == name and row["n"])
            elsewhere = [row for row in scored if row["verdict"] != first["verdict"]]
            tested = first | {"point": run.label, "elsewhere": elsewhere}
            claims.setdefault(first["words"].rstrip(".") or name, []).append(tested)
    papers = {words: rows for words, rows in claims.items() if rows[0]["source"] == "paper"}
    return papers or claims


def _holds(rows: Sequence[Row]) -> bool:
    return all(row["verdict"] == "holds" for row in rows)


def _count(row: Row) -> str:
    return f"{row['passed']} of {row['n']}" if row["n"] else "not scored"


def _counts(rows: Sequence[Row], place: str | None) -> str:
    if not place:
        return _count(rows[0])
    groups = (
        f"{count} in {listed((row[place] for row in alike), most=MOST_NAMED)}"
        for count, alike in grouped(rows, _count).items()
    )
    return "; ".join(islice(groups, MOST_NAMED))


def _contrasted(rows: Sequence[Row], place: str | None) -> str:
    """With the conditions that differ: in one run all, and else those in which it holds."""
    others = [other for row in rows for other in row["elsewhere"]]
    others = [other for other in others if place == "condition" or other["verdict"] == "holds"]
    return _counts(rows, place) + (f", but {_counts(others, 'condition')}" if others else "")


def _tally(runs: Sequence[Summary]) -> str:
    claims, circuit = _tested(runs), runs[0].circuit
    held, rows = sum(map(_holds, claims.values())), [r for own in claims.values() for r in own]
    whose = "the paper's " if rows[0]["source"] == "paper" else ""
    text = f"{held} of {whose}{counted(len(claims), 'claim')} {'holds' if held == 1 else 'hold'}"
    if all(row["control"] for row in rows):
        text += " in a control, where some should fail"
    if whose and circuit.built_in == "perceptual" and circuit.reading in READINGS:
        text += "," if "," in text else ""
        text += f" under the {circuit.reading} reading, {READINGS[circuit.reading]}"
    elif whose and circuit.built_in not in PAPER_OF:
        text += f" on another circuit, {circuit.kind}"
    return text


def _verdicts(runs: Sequence[Summary], place: str | None) -> Iterator[Finding]:
    """The claims to lead with, and then those that fall short."""
    claims = _tested(runs)
    chosen = {(run.header["protocol"], n) for run in runs for n in run.about.get("headline", ())}
    leading = [w for w, rows in claims.items() if (rows[0]["protocol"], rows[0]["claim"]) in chosen]
    held = [words for words in leading or claims if _holds(claims[words])][:MOST_NAMED]
    if held:
        sentences = (f"{words} ({_contrasted(claims[words], place)})." for words in held)
        yield Finding(" ".join(sentences), Rank.RESULT)
    missed = {
        words: [row for row in claims[words] if row["verdict"] != "holds"]
        for words in [*leading, *claims]
        if not _holds(claims[words])
    }
    scored = {words: rows for words, rows in missed.items() if any(row["n"] for row in rows)}
    if scored:
        verb = "reproduce" if next(iter(scored.values()))[0]["source"] == "paper" else "hold"
        quoted = (f'"{words}" ({_contrasted(rows, place)})' for words, rows in scored.items())
        yield Finding(f"Does not {verb}: {listed(quoted, most=MOST_NAMED)}.", Rank.SHORTFALL)
        failed = {
            row["protocol"] for rows in scored.values() for row in rows if "recalls" in row["claim"]
        }
        near = (run.recall.nearness for run in runs if run.header["protocol"] in failed)
        yield from (Finding(text, Rank.SHORTFALL) for text in islice(filter(None, near), 1))
    if unscored := len(missed) - len(scored):
        yield Finding(f"Nobody could be scored on {counted(unscored, 'claim')}.", Rank.SHORTFALL)


def _of_a_paper(paper: str, runs: Sequence[Summary]) -> Lead:
    readings = grouped(runs, lambda run: run.circuit.reading)
    main = readings.pop(DEFAULT_READING if DEFAULT_READING in readings else next(iter(readings)))
    others = [f"{n}: {sum(map(_holds, _tested(own).values()))}" for n, own in readings.items()]
    tally = _tally(main) + bracketed(", ".join(others)) + "."
    repeated = any(len(rows) > 1 for rows in _tested(main).values())
    findings = [Finding(tally, Rank.VERDICT), *_verdicts(main, "protocol" if repeated else None)]
    return Lead(paper, findings, main_run(runs).key_picture)


def _of_a_run(run: Summary) -> Iterator[Finding]:
    for place, line in enumerate(run.recall.sentences):
        yield Finding(line, Rank.VERDICT if place < 2 * MOST_NAMED else Rank.DETAIL)
    if run.claims and not run.recall.sentences:
        if len(_tested([run])) > 1:
            yield Finding(f"{_tally([run])}.", Rank.VERDICT)
        yield from _verdicts([run], "condition" if len(run.conditions) > 1 else None)
    for place, line in enumerate(run.against_people):
        yield Finding(line, Rank.VERDICT if place == 1 else Rank.RESULT)
    for place, (condition, blocks) in enumerate(run.blocks.items()):
        ends = list({block.phase: block for block in blocks}.values())
        steps = [f"{b.percent} ({b.label})" for b in distinct([blocks[0], *ends[-MOST_NAMED:]])]
        where = f" in {condition}" if len(run.blocks) > 1 else ""
        text = f"Accuracy{where}: {', then '.join(steps)}."
        yield Finding(text, Rank.RESULT if place < 2 and not run.claims else Rank.DETAIL)
    if run.caps:
        first, *others = run.caps
        more = f" The same happened in {counted(len(others), 'other case')}." if others else ""
        yield Finding(first + more, Rank.RESULT)
    is_said = run.against_people or any(row["source"] != "own" for row in run.claims)
    for place, (name, groups) in enumerate(run.measures.items()):
        means = (
            f"{c} {mean}" if len(run.conditions) > 1 else str(mean) for c, mean in groups.items()
        )
        rank = Rank.DETAIL if is_said or place >= MOST_NAMED else Rank.RESULT
        yield Finding(f"{name}: {'; '.join(means)}", rank)
    if not (run.claims or run.measures or run.blocks or run.against_people):
        yield Finding("The protocol has no claims or measures to sum up.", Rank.RESULT)
    yield from (Finding(note, Rank.NOTE) for note in run.about["notes"] if not run.claims)


def _of_a_sweep(runs: Sequence[Summary]) -> Iterator[Finding]:
    claims, points = _tested(runs), counted(len(runs), "point")
    held = {w: [r["point"] for r in rows if r["verdict"] == "holds"] for w, rows in claims.items()}
    always = [words for words, rows in claims.items() if _holds(rows)]
    never = [f'"{words}"' for words in claims if not held[words]]
    if claims:
        where = listed(rows[0]["condition"] for rows in claims.values())
        verb = "holds" if len(always) == 1 else "hold"
        text = f"{len(always)} of {counted(len(claims), 'claim')} {verb} throughout the {points}"
        yield Finding(f"{text} that ran, in {where}.", Rank.VERDICT)
    sometimes = [words for words in claims if held[words] and words not in always]
    for place, (labels, alike) in enumerate(grouped(sometimes, lambda w: (*held[w],)).items()):
        at = listed((f"({at})" if ", " in at else at for at in labels), most=MOST_NAMED + 1)
        quoted = (f'"{words}"' for words in alike)
        text = f"Holds only at {at}: {listed(quoted, most=MOST_NAMED)}."
        yield Finding(text, Rank.RESULT if place < MOST_NAMED else Rank.DETAIL)
    if never:
        yield Finding(f"Holds nowhere: {listed(never, most=MOST_NAMED)}.", Rank.SHORTFALL)
    for name, groups in list(runs[0].measures.items())[:MOST_NAMED]:
        condition = next(iter(groups))
        found = [(run.measures.get(name, {}).get(condition), run.label) for run in runs]
        if means := sorted((own.mean, label) for own, label in found if own and own.n):
            (least, low), (most, high) = means[0], means[-1]
            span = f"from {least:.3g} at {low} to {most:.3g} at {high}"
            text = f"{name}, in {condition}: {span if least < most else f'{most:.3g} throughout'}."
            yield Finding(text, Rank.DETAIL if claims else Rank.RESULT)
    for run in runs:
        lines = run.against_people[1:2]
        yield from (Finding(f"{run.label}, {line}", Rank.DETAIL) for line in lines)
