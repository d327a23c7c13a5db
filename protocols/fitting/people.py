"""Each person's trials and responses, as arrays."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd

from perceptlab.circuits import Array
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.episode import teachers_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.accuracy import BLOCKS, LEAST_BLOCK, MOST_OWN_BLOCKS
from perceptlab.stimuli import TableRow, TrialTable
from perceptlab.stimuli.stimulus import pixels_of
from perceptlab.stimuli.table_cells import column_key

NO_RESPONSE = -1


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    images: Array  # this and the next two have a row for each distinct item
    features: Array  # (item, feature, value)
    teachers: Array
    order: Array  # this and the rest have a value for each trial
    learn: Array
    responses: Array
    blocks: Array

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached, or its digest would depend on what has been looked at."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def arrays(self) -> tuple[Array, ...]:
        """All that a model gets, or is scored on."""
        return self.images, self.features, self.teachers, self.order, self.learn, self.responses

    @cached_property
    def answered(self) -> Array:
        return np.flatnonzero(self.responses != NO_RESPONSE)

    @cached_property
    def lessons(self) -> Array:
        """(trial, category): what each trial teaches."""
        return np.asarray(self.teachers[self.order] * self.learn[:, None], float)

    @property
    def accuracy(self) -> float:
        right = self.teachers[self.order[self.answered]]
        return float(self.of_responses(right).sum() / max(right.sum(), 1))

    def loss(self, probabilities: Array) -> Array:
        """The negative log likelihood of all their responses."""
        return np.asarray(-np.log(self.of_responses(probabilities)).sum(axis=-1))

    def of_responses(self, probabilities: Array) -> Array:
        """From (..., answered trial, category), that of the response which was given."""
        return probabilities[..., np.arange(len(self.answered)), self.responses[self.answered]]


@dataclass(frozen=True)
class Study:
    people: list[Person]
    categories: list[str]
    blocks: list[tuple[str, str]]  # the phase and name of each


def study_of(table: TrialTable, features: Sequence[str], needs_responses: bool) -> Study:
    """If it needs none, every trial counts as answered, and the caller fills the responses in."""
    categories = list(dict.fromkeys(row.category for row in table.rows if row.category))
    if len(categories) < 2:
        raise ProtocolError(
            f"A fit needs two or more categories, and the table has {len(categories)}. Name the "
            "column of right answers with --column category=NAME."
        )
    if needs_responses and not any(row.response for row in table.rows):
        raise ProtocolError(
            "The table has no responses. Name their column with --column response=NAME."
        )
    places = {id(row): at for at, row in enumerate(table.rows)}
    coded, blocks, people = _features(table.rows, features), dict[tuple[str, str], int](), []
    for subject, rows in table.by_subject().items():
        given = [_response(r, categories) if needs_responses else 0 for r in rows]
        if max(given) == NO_RESPONSE:
            raise ProtocolError(f"The subject {subject!r} has no responses. Remove their rows.")
        own, items = coded[[places[id(row)] for row in rows]], dict[object, int]()
        keys = ((r.stimulus, r.category, f.tobytes()) for r, f in zip(rows, own, strict=True))
        shown = np.array([items.setdefault(key, len(items)) for key in keys])
        firsts, repeats = np.unique(shown, return_index=True)[1], [row.repeats for row in rows]
        responses = np.full(sum(repeats), NO_RESPONSE if needs_responses else 0)
        responses[np.cumsum(repeats) - repeats] = given  # a repeated row is answered once
        people.append(
            Person(
                subject or "",
                pixels_of([rows[at].stimulus for at in firsts]),
                own[firsts],
                teachers_for(tuple(rows[at].category for at in firsts), categories),
                shown.repeat(repeats),
                np.repeat([row.learn for row in rows], repeats),
                responses,
                np.repeat([blocks.setdefault(b, len(blocks)) for b in _blocks(rows)], repeats),
            )
        )
    if not any(person.lessons.any() for person in people):
        raise ProtocolError("No trial teaches. Give some rows a category, and yes under learn.")
    return Study(people, categories, list(blocks))


def _response(row: TableRow, categories: list[str]) -> int:
    if not row.response:
        return NO_RESPONSE
    if row.response in categories:
        return categories.index(row.response)
    if (whole := row.response.removesuffix(".0")) in categories:  # as pandas writes them
        return categories.index(whole)
    raise ProtocolError(
        f"Row {row.row}{f' (subject {row.subject!r})' if row.subject else ''}: the response "
        f"{row.response!r} is no category. The categories are {', '.join(categories[:20])}. "
        "Recode it, or empty the cell to count it as missing."
    )


def _cell(cells: Mapping[str, str], name: str) -> str | None:
    if name in cells:
        return cells[name]
    return next((cell for n, cell in cells.items() if column_key(n) == column_key(name)), None)


def _blocks(rows: Sequence[TableRow]) -> list[tuple[str, str]]:
    """By the column `block`, or else in tenths of a phase that learns."""
    name = next((n for n in rows[0].extra if column_key(n) == "block"), "")
    trials = pd.DataFrame(
        [(r.phase or "", r.learn, r.extra.get(name, "")) for r in rows],
        columns=["phase", "learn", "block"],
    )
    if not name or trials["block"].nunique() > MOST_OWN_BLOCKS:
        phases = trials.groupby("phase")["learn"]
        size = np.maximum(-(-phases.transform("size") // BLOCKS), LEAST_BLOCK)
        trials["block"] = (phases.cumcount() // size + 1).astype(str)
        trials.loc[~phases.transform("any"), "block"] = ""
    return list(zip(trials["phase"], trials["block"], strict=True))


def _features(rows: Sequence[TableRow], names: Sequence[str]) -> Array:
    """Numbers are standardised. Two different texts are as far apart as two values of a switch."""
    columns = []
    for name in names:
        cells = [_cell(row.extra, name) for row in rows]
        if all(cell is None for cell in cells):
            raise ProtocolError(unknown("feature column", name, rows[0].extra))
        for row in (row for row, cell in zip(rows, cells, strict=True) if not cell):
            raise ProtocolError(f"Row {row.row} has no value for the feature {name!r}.")
        values = None
        with suppress(ValueError):
            values = np.array(cells, float)[:, None]
        if values is None:
            kinds, codes = np.unique(np.array(cells), return_inverse=True)
            if len(kinds) > MOST_OWN_BLOCKS:
                raise ProtocolError(f"The feature {name!r} is text of {len(kinds):,} kinds.")
            columns.append(np.eye(len(kinds))[codes] * 2**0.5)
        elif np.isfinite(values).all():
            columns.append((values - values.mean()) / (values.std() or 1))
        else:
            raise ProtocolError(f"The feature {name!r} has a value that is no finite number.")
    widest = max((each.shape[1] for each in columns), default=0)
    coded = np.zeros((len(rows), len(columns), widest), np.float32)
    for place, each in enumerate(columns):
        coded[:, place, : each.shape[1]] = each / (2 * len(columns)) ** 0.5
    return coded
