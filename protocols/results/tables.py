"""The tidy tables of a run, drawn from its result files."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.choice import UNDECIDED
from perceptlab.protocols.design.gaze import LOOKING_MARKS
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.protocols.results.outcome import NOT_SCORED
from perceptlab.protocols.results.reading import Results, notes_of
from perceptlab.protocols.results.statistics import compare, verdict, wilson

if TYPE_CHECKING:
    import xarray as xr

Row = dict[str, Any]
Measures = dict[str, dict[str, Array]]  # by measure and then condition, a value per participant
CLAIM_COLUMNS = "protocol condition reading dynamics claim passed n ci_low ci_high verdict".split()  # noqa: SIM905
COMPARISON_COLUMNS = ["measure", "condition", "minus", *compare(np.zeros(0), np.zeros(0))]
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
BLOCK_BYTES, ROW_BYTES = 30_000_000, 1500  # of participants, so that memory does not grow with them


def _cell(value: object) -> object:
    if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value):
        return f"'{value}"  # a spreadsheet would run it
    return "" if value != value else value  # NaN


def write_table(
    ledger: Ledger, name: str, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    path = ledger.folder / name
    with ledger.writing(path) as temporary, temporary.open("w", -1, "utf-8", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in chain([header], rows))


def write_rows(ledger: Ledger, name: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
    write_table(ledger, name, columns, ([row.get(key, "") for key in columns] for row in rows))


def claim_rows(results: Results) -> list[Row]:
    rows = []
    for condition, data in results.items():
        header, about = results.headers[condition], results.descriptions[condition]
        for place, claim in enumerate(about["claims"]):
            held = data["holds"].values[:, place]
            passed, n = int((held == 1).sum()), int((held != NOT_SCORED).sum())
            low, high = wilson(passed, n)
            rows.append(
                {name: header[name] for name in CLAIM_COLUMNS[:4]}
                | {"claim": claim["name"], "passed": passed, "n": n}
                | {"ci_low": round(low, 6), "ci_high": round(high, 6)}
                | {"verdict": verdict(passed, n, len(held) - n), "control": about["control"]}
                | {"words": claim["words"], "source": claim["source"]}
            )
    return rows


def measured(results: Results) -> Measures:
    found: Measures = {}
    for condition, data in results.items():
        for place, name in enumerate(data["measure"].values if "measured" in data else ()):
            found.setdefault(str(name), {})[condition] = data["measured"].values[:, place]
    return found


def comparison_rows(results: Results, measures: Measures) -> list[Row]:
    """Differences between conditions that had the same participants."""
    rows = []
    for name, groups in measures.items():
        for (one, first), (other, second) in combinations(groups.items(), 2):
            if results.descriptions[one]["pool"] == results.descriptions[other]["pool"]:
                both = min(len(first), len(second))
                cells = name, one, other, *compare(first[:both], second[:both]).values()
                rows.append(dict(zip(COMPARISON_COLUMNS, cells, strict=True)))
    return rows


def write_measures(ledger: Ledger, measures: Measures, comparisons: Sequence[Row]) -> None:
    rows = (
        (participant, condition, name, value)
        for name, groups in measures.items()
        for condition, values in groups.items()
        for participant, value in enumerate(values.tolist())
    )
    write_table(ledger, "measures.csv", ["participant", "condition", "measure", "value"], rows)
    write_rows(ledger, "comparisons.csv", COMPARISON_COLUMNS, comparisons)


def capped_phases(results: Results, condition: str) -> list[list[str]]:
    """For each participant, the phases that their cap ended, by the names in their own group."""
    data = results[condition]
    if "capped" not in data:
        return []
    names = np.array(results.descriptions[condition].get("orders") or [data["snapshot"].values[1:]])
    return [[*names[at % len(names)][own[1:]]] for at, own in enumerate(data["capped"].values)]


def participant_rows(results: Results) -> list[Row]:
    """What sets each participant apart. Empty if they differ in nothing but their seeds."""
    rows = []
    for condition, data in results.items():
        own: Row = {name: data[name].values for name in ("subject", "group") if name in data}
        if "drawn" in data:
            own |= zip(data["parameter"].values, data["drawn"].values.T, strict=True)
        if "capped" in data:
            own["capped"] = ["; ".join(phases) for phases in capped_phases(results, condition)]
        if own:
            own |= {"trials": data["trial_count"].values.sum(axis=1), "fault": data["fault"].values}
        for index, cells in enumerate(zip(*own.values(), strict=True)):
            rows.append(
                {"participant": index, "condition": condition} | dict(zip(own, cells, strict=True))
            )
    return rows


def _winners(active: Array) -> Array:
    """From (participant, probe, field, unit)."""
    names = np.array([f"f{field}u{unit}" for field, unit in np.ndindex(active.shape[2:])])
    patterns = active.reshape(-1, names.size).view(f"V{names.size}").ravel().tolist()
    known = {pattern: " ".join(names[np.frombuffer(pattern, bool)]) for pattern in set(patterns)}
    return np.array(list(map(known.__getitem__, patterns)), object).reshape(active.shape[:2])


def _pair_columns(columns: Row, is_same: Array, said_same: Array, p_same: Array) -> Row:
    """On a same-or-different trial, these take the place of the answer to its first picture."""
    own = {
        "category": np.select([is_same == 1, is_same == 0], ["same", "different"], ""),
        "choice": np.where(said_same == 1, "same", "different"),
        "correct": np.where(np.isnan(is_same), "", np.where(is_same == said_same, "1", "0")),
        "p_correct": np.abs(1 - is_same - p_same),
        "p_same": p_same,
    }
    is_pair = ~np.isnan(p_same)
    return {name: np.where(is_pair, own[name], columns.get(name, own[name])) for name in own}


def _trial_columns(condition: str, data: "xr.Dataset", who: slice) -> tuple[Row, Array]:
    """Arrays that broadcast to (participant, probe), and which of those trials took place."""

    def read(name: str) -> Array:
        return np.asarray(data.variables[name][who].values)

    trials = data["probe_trial"].values
    shown = read("shown")[:, trials]
    learned = read("learned") if "learned" in data else data["learning"].values
    columns = {
        "participant": read("participant")[:, None],
        "condition": np.array(condition),
        "phase": data["probe_phase"].values,
        "trial": trials,
        "stimulus": data["stimulus"].values.astype(object)[shown],
        "learn": learned[..., trials].astype(int),
    }
    columns |= {name: read(name)[:, None] for name in ("subject", "group") if name in data}
    if "out" in data and "output" in data.coords:
        labels = data["output"].values.astype(object)
        out, teacher = read("out"), read("teacher")[:, trials]
        labelled, choice = teacher.any(axis=2), read("choice")
        columns["category"] = np.where(labelled, labels[teacher.argmax(axis=2)], "")
        columns["choice"] = np.where(choice == UNDECIDED, "", labels[choice])
        is_right = columns["category"] == columns["choice"]
        columns["correct"] = np.where(labelled, np.where(is_right, "1", "0"), "")
        columns["p_correct"] = np.where(labelled, (read("probabilities") * teacher).sum(2), np.nan)
        columns["error"] = np.where(labelled, ((out - teacher) ** 2).mean(axis=2), np.nan)
        columns |= {f"out_{label}": out[:, :, place] for place, label in enumerate(labels)}
        shares = zip(labels, np.moveaxis(read("probabilities"), 2, 0), strict=True)
        columns |= {f"p_{label}": share for label, share in shares if label != "correct"}
    if "p_same" in data:
        columns |= _pair_columns(columns, read("is_same"), read("said_same"), read("p_same"))
    if "active" in data:
        columns["winners"] = _winners(read("active"))
    if "recalled" in data:
        columns["recalled_pixels"] = read("recalled").sum(axis=(2, 3))
    for name, variable in data.variables.items():
        if variable.dims == ("participant", "probe") and name not in columns:
            columns[str(name)] = read(str(name)) * 1
    columns["fault"] = read("fault")[:, None]
    scores = data["score"] if "scored" in data else ()
    own = [(str(n.item()), read("scored")[:, :, at]) for at, n in enumerate(scores)]
    for name, values in (*own, *notes_of(data, who).items()):
        while name in columns and name != "phase":  # a trial table labels its own phases
            name = f"own_{name}"
        columns[name] = values
    return columns, shown >= 0


def _trial_rows(
    condition: str, data: "xr.Dataset", header: list[str]
) -> Iterator[Iterable[object]]:
    count = data.sizes["participant"]
    values = sum(own.size for own in data.variables.values() if "participant" in own.dims)
    block = 1 + BLOCK_BYTES // (values // count + ROW_BYTES * data.sizes["probe"])
    for start in range(0, count, block):
        columns, had = _trial_columns(condition, data, slice(start, start + block))
        cells = [np.broadcast_to(columns.get(name, ""), had.shape)[had].tolist() for name in header]
        yield from zip(*cells, strict=True)


def write_trials(ledger: Ledger, results: Results) -> None:
    tested = {condition: data for condition, data in results.items() if "probe_trial" in data}
    names = ["participant", "condition", "phase", "trial", "stimulus"]
    for condition, data in tested.items():
        names += _trial_columns(condition, data, slice(1))[0]
    header = list(dict.fromkeys(names))
    for name in LOOKING_MARKS:
        marks = [data[name] for data in tested.values() if name in data]
        if marks and all(mark.isnull().all() for mark in marks):
            header.remove(name)
    rows = (_trial_rows(condition, data, header) for condition, data in tested.items())
    write_table(ledger, "trials.csv", header, chain.from_iterable(rows))
