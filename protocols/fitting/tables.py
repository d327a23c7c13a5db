"""The tables of a fit."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from perceptlab.protocols.fitting.comparison import Fitted
from perceptlab.protocols.fitting.people import Study
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import Row

PEOPLE = "people"
NAMES = "fit", "parameters", "subjects", "curves", "recovery", "recovered-models"


def model_rows(fits: Sequence[Fitted]) -> Iterator[Row]:
    count = sum(len(person.answered) for person in fits[0].people)
    for each in fits:
        losses = {"nll": each.losses.sum() / count, "held_out_nll": each.held_out.sum() / count}
        yield {"model": each.model.name, **losses, "bic": each.bic}


def parameter_rows(
    fit: Fitted, per_person: bool, known: "Fitted | Mapping[str, float] | None" = None
) -> Iterator[Row]:
    for who in fit.optima:
        truth = known.values(who) if isinstance(known, Fitted) else known
        for each in fit.estimates(who):
            row: Row = {"model": fit.model.name, **each._asdict()}
            row |= {"subject": fit.people[who[0]].name} if per_person else {}
            yield row | ({"true": truth[each.parameter]} if truth else {})


def subject_rows(fits: Sequence[Fitted]) -> Iterator[Row]:
    for each in fits:
        for person, loss, held_out in zip(each.people, each.losses, each.held_out, strict=True):
            count = len(person.answered)
            row = {"model": each.model.name, "subject": person.name, "responses": count}
            yield row | {"nll": loss / count, "held_out_nll": held_out / count}


def curve_rows(study: Study, fits: Sequence[Fitted]) -> Iterator[Row]:
    """The share of right answers in each block: the mean over people, and its interval."""
    given = [np.eye(len(study.categories))[p.responses[p.answered]] for p in study.people]
    for name, shares in ({PEOPLE: given} | {f.model.name: f.predictions for f in fits}).items():
        means = np.full((len(study.people), len(study.blocks)), np.nan)
        for person, own, row in zip(study.people, shares, means, strict=True):
            right, blocks = (
                person.teachers[person.order[person.answered]],
                person.blocks[person.answered],
            )
            counts = np.bincount(blocks, right.sum(axis=1), len(row))
            totals = np.bincount(blocks, (own * right).sum(axis=1), len(row))
            np.divide(totals, counts, out=row, where=counts > 0)
        for (phase, block), (n, mean, low, high, *_) in zip(
            study.blocks, map(estimate, means.T), strict=True
        ):
            if n:
                place = {"model": name, "phase": phase, "block": block}
                yield place | {"correct": mean, "ci_low": low, "ci_high": high}


def confusion_rows(refits: Mapping[Fitted, Sequence[Fitted]]) -> Iterator[Row]:
    for source, fits in refits.items():
        least = min(each.bic for each in fits)
        for each in fits:
            names = {"simulated_from": source.model.name, "model": each.model.name}
            yield names | {"bic": each.bic, "is_best": int(each.bic == least)}
