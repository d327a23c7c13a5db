"""Each person's trials and responses, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from perceptlab.circuits import Array
from perceptlab.circuits.baselines import Prototype
from perceptlab.circuits.comparing import SAME_OR_DIFFERENT
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.episode import teachers_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.inputs import shown_to
from perceptlab.protocols.results.accuracy import BLOCKS, LEAST_BLOCK, MOST_OWN_BLOCKS
from perceptlab.stimuli import Stimulus, TableRow, TrialTable
from perceptlab.stimuli.stimulus import pixels_of
from perceptlab.stimuli.tables.cells import column_key

NO_RESPONSE, MOST_CONDITIONS = -1, 12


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
    conditions: Array
    pairs: Array  # whether it shows the second picture of a pair

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached, or its digest would depend on what has been looked at."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def arrays(self) -> tuple[Array, ...]:
        """All that a model gets, or is scored on."""
        trials = self.order, self.learn, self.responses, self.conditions, self.pairs
        return self.images, self.features, self.teachers, *trials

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

    def on_offer(self, categories: Sequence[str]) -> Array:
        """As (trial, category): in a study with pairs, whether that is an answer to the trial."""
        return np.asarray(self.pairs[:, None] == np.isin(categories, SAME_OR_DIFFERENT))

    def loss(self, probabilities: Array) -> Array:
        """The negative log likelihood of all their responses."""
        return np.asarray(-np.log(self.of_responses(probabilities)).sum(axis=-1))

    def of_responses(self, probabilities: Array) -> Array:
        """From (..., answered trial, category), that of the response which was given."""
        return probabilities[..., np.arange(len(self.answered)), self.responses[self.answered]]


class Part(NamedTuple):
    """A person who goes through all their trials, with only their responses in one condition."""

    owner: int  # their place among the people
    condition: int
    person: Person


@dataclass(frozen=True)
class Study:
    people: list[Person]
    categories: list[str]
    blocks: list[tuple[str, str]]  # the phase and name of each
    conditions: list[str]  # without a column for them, there is one, whose name is empty

    @property
    def has_pairs(self) -> bool:
        return any(person.pairs.any() for person in self.people)

    @property
    def outputs(self) -> list[str]:
        """The categories that a circuit learns. The two answers to pairs come after them."""
        return (self.categories[:-2] if self.has_pairs else []) or self.categories

    @cached_property
    def parts(self) -> list[Part]:
        """Each has values of its own. A person who was in one condition is one part."""
        parts = []
        for owner, person in enumerate(self.people):
            for condition in np.unique(person.conditions[person.answered]).tolist():
                responses = np.where(person.conditions == condition, person.responses, NO_RESPONSE)
                parts.append(Part(owner, condition, replace(person, responses=responses)))
        return parts


def study_of(
    table: TrialTable, features: Sequence[str], by: str | None, needs_responses: bool
) -> Study:
    """If it needs none, every trial counts as answered, and the caller fills the responses in."""
    categories = list(dict.fromkeys(row.category for row in table.rows if row.category))
    if any(row.comparison for row in table.rows):
        categories = [c for c in categories if c not in SAME_OR_DIFFERENT] + [*SAME_OR_DIFFERENT]
    if len(categories) < 2:
        raise ProtocolError(
            f"A fit needs two or more categories, and the table has {len(categories)}. Name the "
            "column of right answers with --column category=NAME."
        )
    if needs_responses and not any(row.response for row in table.rows):
        raise ProtocolError(
            "The table has no responses. Name their column with --column response=NAME."
        )
    counted = [row for row in table.rows if row.response or not needs_responses]
    conditions = _conditions(counted, by) if by else [""]
    numbers = {label: number for number, label in enumerate(conditions)}
    blocks, people = dict[tuple[str, str], int](), []
    for subject, rows in table.by_subject().items():
        if needs_responses and not any(row.response for row in rows):
            raise ProtocolError(f"The subject {subject!r} has no responses. Skip them by --where.")
        items: dict[tuple[Stimulus, str | None], int] = {}
        shown = [items.setdefault((row.stimulus, row.category), len(items)) for row in rows]
        stimuli, labels = zip(*items, strict=True)
        repeats = [row.repeats for row in rows]
        responses = np.full(sum(repeats), NO_RESPONSE if needs_responses else 0)
        if needs_responses:
            given = [categories.index(r.response) if r.response else NO_RESPONSE for r in rows]
            responses[np.cumsum(repeats) - repeats] = given  # a repeated row is answered once
        pairs = np.repeat([bool(row.comparison) for row in rows], repeats)
        responses[np.flatnonzero(pairs) - 1] = NO_RESPONSE
        people.append(
            Person(
                subject or "",
                pixels_of(stimuli),
                _features(stimuli, features),
                teachers_for(labels, categories),
                np.repeat(shown, repeats),
                np.repeat([row.learn for row in rows], repeats),
                responses,
                np.repeat([blocks.setdefault(b, len(blocks)) for b in _blocks(rows)], repeats),
                np.repeat([numbers.get(_label(row, by), 0) for row in rows], repeats),
                pairs,
            )
        )
    if not any(person.lessons.any() or person.pairs.any() for person in people):
        raise ProtocolError("No trial teaches. Give some rows a category, and yes under learn.")
    return Study(people, categories, list(blocks), conditions)


def _label(row: TableRow, column: str | None) -> str:
    """The row's condition."""
    if not column:
        return ""
    roles = {"phase": row.phase or "", "category": row.category or ""}
    return _cell(roles | row.extra, column) or ""


def _conditions(rows: Sequence[TableRow], column: str) -> list[str]:
    labels = list(dict.fromkeys(_label(row, column) for row in rows))
    if labels == [""]:
        raise ProtocolError(unknown("column of conditions", column, rows[0].extra))
    if "" in labels:
        empty = next(row for row in rows if not _label(row, column))
        raise ProtocolError(f"Row {empty.row} has no condition in the column {column!r}.")
    if not 2 <= len(labels) <= MOST_CONDITIONS:
        raise ProtocolError(
            f"--by needs from 2 to {MOST_CONDITIONS} conditions, and the column {column!r} has "
            f"{len(labels):,}."
        )
    return labels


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


def _features(stimuli: Sequence[Stimulus], names: Sequence[str]) -> Array:
    """As a baseline gets them."""
    if not names:
        return np.empty((len(stimuli), 0, 0))
    sizes = {name: len(values) for name, values in stimuli[0].features.items()}
    return shown_to(Prototype(features=sizes), stimuli)
