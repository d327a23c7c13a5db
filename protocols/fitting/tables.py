"""The tables of a fit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtr
from scipy.stats import t

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.comparison import DRAWS, Fitted
from perceptlab.protocols.fitting.estimates import differences, estimates, spread
from perceptlab.protocols.fitting.model import Values
from perceptlab.protocols.fitting.people import Study
from perceptlab.protocols.fitting.problem import Problem
from perceptlab.protocols.fitting.ranking import standings
from perceptlab.protocols.results.statistics import estimate
from perceptlab.protocols.results.tables import Row

PEOPLE = "people"


def tables_of(
    problem: Problem, fits: Sequence[Fitted], refits: Mapping[Fitted, Sequence[Fitted]]
) -> dict[str, list[Row]]:
    """By name. `refits` has for each model the fits of all to the responses that it simulated."""
    study, count = problem.study, len(problem.study.people)
    truths = {"circuit": [problem.truth] * count}
    grouped = [fitted for fitted in fits if fitted.inferred.posterior]
    tables: dict[str, Iterable[Row]] = {
        "fit": _model_rows(fits),
        "comparison": _comparison_rows(fits),
        "parameters": (r for f in fits for r in _parameter_rows(f, truths.get(f.model.name))),
        "differences": _difference_rows(study, grouped),
        "individuals": (row for fitted in grouped for row in _individual_rows(study, fitted)),
        "subjects": _subject_rows(fits),
        "curves": _curve_rows(study, fits),
        "recovery": (
            row
            for number, (source, again) in enumerate(refits.items())
            for row in _parameter_rows(again[number], [*map(source.values, range(count))])
        ),
        "recovered-models": _confusion_rows(refits),
    }
    listed = {name: list(rows) for name, rows in tables.items()}
    return {name: rows for name, rows in listed.items() if rows or name == "parameters"}


def _condition(study: Study, number: int) -> Row:
    return {"condition": study.conditions[number]} if study.conditions[1:] else {}


def _model_rows(fits: Sequence[Fitted]) -> Iterator[Row]:
    count = sum(len(person.answered) for person in fits[0].people)
    for fitted in fits:
        yield {
            "model": fitted.model.name,
            "nll": fitted.losses.sum() / count,
            "held_out_nll": fitted.inferred.held_out.sum() / count,
            "bic": fitted.bic,
        }


def _comparison_rows(fits: Sequence[Fitted]) -> Iterator[Row]:
    named = {fitted.model.name: fitted for fitted in fits}
    for standing in standings([fitted.inferred for fitted in fits]):
        yield standing._asdict() | {"settled": int(named[standing.model].is_settled)}


def _parameter_rows(fitted: Fitted, truths: Sequence[Values] | None) -> Iterator[Row]:
    """`truths` has the values that simulated each person."""
    design = fitted.inferred.design
    for person in range(len(fitted.optima)):
        truth = truths[person] if truths else {}
        found = fitted.estimates(person)
        rows = _group_rows(fitted) if design.is_group else (row._asdict() for row in found)
        for row in rows:
            if not fitted.is_settled:
                row["warning"] = f"{row['warning']}; not converged".removeprefix("; ")
            if design.per_person:
                row["subject"] = fitted.people[person].name
            if row["parameter"] in truth:
                row["true"] = truth[row["parameter"]]
            yield {"model": fitted.model.name, **row}


def _group_rows(fitted: Fitted) -> Iterator[Row]:
    model, study, posterior = fitted.model, fitted.inferred.design.study, fitted.inferred.posterior
    if not posterior:
        return
    (shared,) = model.values(fitted.optima[0].point[None])
    for condition, means in enumerate(posterior.means.swapaxes(0, 1)):
        # The best set of values is of no one condition.
        own = estimates(model, ndtr(means)) if study.conditions[1:] else fitted.estimates(0)
        for number, found in enumerate(own):
            name = found.parameter
            apart = spread(model.ranges[name], means[:, number], posterior.variances[:, number])
            yield found._asdict() | apart | {"shared": shared[name]} | _condition(study, condition)


def _individual_rows(study: Study, fitted: Fitted) -> Iterator[Row]:
    for number, part in enumerate(study.parts):
        whose = {"model": fitted.model.name, "subject": part.person.name}
        for found in estimates(fitted.model, fitted.inferred.drawn(number, DRAWS)):
            yield whose | _condition(study, part.condition) | found._asdict()


def _difference_rows(study: Study, fits: Sequence[Fitted]) -> Iterator[Row]:
    for one, other in combinations(range(len(study.conditions)), 2):
        pair = {"condition": study.conditions[one], "minus": study.conditions[other]}
        yield {"model": PEOPLE, "parameter": "correct"} | pair | _accuracy_gap(study, one, other)
        for fitted in fits:
            assert fitted.inferred.posterior
            for name, *interval in differences(fitted.model, fitted.inferred.posterior, one, other):
                numbers = dict(zip(("estimate", "ci_low", "ci_high"), interval, strict=True))
                yield {"model": fitted.model.name, "parameter": name} | pair | numbers


def _accuracy_gap(study: Study, *conditions: int) -> Row:
    """Paired if the same people were in both conditions, and else with Welch's interval."""
    one, other = (
        {part.owner: part.person.accuracy for part in study.parts if part.condition == condition}
        for condition in conditions
    )
    first, second = (np.array([*accuracies.values()]) for accuracies in (one, other))
    gap, low, high = first.mean() - second.mean(), np.nan, np.nan
    if one.keys() == other.keys():
        _, _, low, high, *_ = estimate(first - second, (-1, 1))
    elif min(len(first), len(second)) > 1 and first.std() + second.std() > 0:
        errors = np.array([own.var(ddof=1) / len(own) for own in (first, second)])
        freedom = errors.sum() ** 2 / (errors**2 / [len(first) - 1, len(second) - 1]).sum()
        low, high = t.interval(0.95, freedom, gap, errors.sum() ** 0.5)
    return {"estimate": gap, "ci_low": low, "ci_high": high}


def _subject_rows(fits: Sequence[Fitted]) -> Iterator[Row]:
    for fitted in fits:
        own = zip(fitted.people, fitted.losses, fitted.inferred.held_out, strict=True)
        for person, loss, held_out in own:
            count = len(person.answered)
            row = {"model": fitted.model.name, "subject": person.name, "responses": count}
            yield row | {"nll": loss / count, "held_out_nll": held_out / count}


def _curve_rows(study: Study, fits: Sequence[Fitted]) -> Iterator[Row]:
    """The share of right answers in each block: the mean over people, and its interval."""
    people, choices = [part.person for part in study.parts], np.eye(len(study.categories))
    sources: dict[str, Iterable[Array]] = {
        PEOPLE: (choices[person.responses[person.answered]] for person in people),
        **{fitted.model.name: fitted.predictions() for fitted in fits},
    }
    conditions = np.array([part.condition for part in study.parts])
    for name, shares in sources.items():
        means = np.full((len(people), len(study.blocks)), np.nan)
        for person, own, row in zip(people, shares, means, strict=True):
            right = person.teachers[person.order[person.answered]]
            blocks = person.blocks[person.answered]
            counts = np.bincount(blocks, right.sum(axis=1), len(row))
            totals = np.bincount(blocks, (own * right).sum(axis=1), len(row))
            np.divide(totals, counts, out=row, where=counts > 0)
        for condition in range(len(study.conditions)):
            found = map(estimate, means[conditions == condition].T)
            for (phase, block), (n, mean, low, high, *_) in zip(study.blocks, found, strict=True):
                if n:
                    row_of_block = {"model": name, "phase": phase, "block": block, "correct": mean}
                    interval = {"ci_low": low, "ci_high": high}
                    yield row_of_block | interval | _condition(study, condition)


def _confusion_rows(refits: Mapping[Fitted, Sequence[Fitted]]) -> Iterator[Row]:
    for source, fits in refits.items():
        least = min(fitted.bic for fitted in fits)
        verdicts = {row["model"]: row["verdict"] for row in _comparison_rows(fits)}
        for fitted in fits:
            name = fitted.model.name
            row = {"simulated_from": source.model.name, "model": name, "bic": fitted.bic}
            yield row | {"is_best": int(fitted.bic == least), "verdict": verdicts[name]}
