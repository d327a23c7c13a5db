"""`power`: how many people a planned study needs, found by simulating and fitting it many times."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from perceptlab.circuits.importing import interruptible
from perceptlab.protocols.cohorts.locking import holding
from perceptlab.protocols.cohorts.runs import RESULTS
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.fitting.comparison import answering, searched
from perceptlab.protocols.fitting.findings import Tables, contestants, headcount, methods_of, named
from perceptlab.protocols.fitting.fits import OF_RUNS, Table, described, refuse
from perceptlab.protocols.fitting.folder import FitFolder
from perceptlab.protocols.fitting.inference import Design, infer
from perceptlab.protocols.fitting.model import Model, Values
from perceptlab.protocols.fitting.options import USUAL_FOLDS, USUAL_STARTS, PowerOptions
from perceptlab.protocols.fitting.people import Study
from perceptlab.protocols.fitting.problem import Problem, problem_of, truth_of
from perceptlab.protocols.fitting.ranking import standings
from perceptlab.protocols.fitting.report import Power, write_report
from perceptlab.protocols.fitting.stages import Stages
from perceptlab.protocols.report.findings import Finding, Findings, Lead, Rank
from perceptlab.protocols.report.words import counted, listed
from perceptlab.protocols.results.files import file_name
from perceptlab.protocols.results.statistics import wilson
from perceptlab.protocols.results.tables import Row

if TYPE_CHECKING:
    from distributed import Client

OF_FITS = "folds", "per_person", "by", "starts", "recover"
ENOUGH = 0.8  # the share of studies that the right model should win


class Outcome(NamedTuple):
    """Of one simulated study."""

    first: str  # the model that predicted best
    is_named: bool  # whether the data could tell it from all others
    accuracy: float
    intervals: dict[str, list[float]]  # of the true model's parameters: estimate, low and high


@interruptible()
def power(
    table: Table,
    out: str | Path | None = None,
    *,
    client: "Client | str | None" = None,
    **options: Any,
) -> Power:
    """Let each model simulate a planned study many times, and fit all models to each simulation.

    Parameters
    ----------
    table
        The planned trials, as for `fit`. Responses are not needed. If the table has several
        subjects, the simulated people take their lists in turn.
    out
        The folder for the results. The default is `results/NAME-power`.
    client
        A Dask client or a scheduler's address, to work there and not on this computer.
    **options
        `people` has the numbers of people to try, `repeats` is the number of studies for each, and
        `spread` says how much people differ. `truth` has the values that simulate, as in
        `{"rate": 0.1, "alcove.rate": 0.2}`. The others are those of `fit`, except `folds`,
        `per_person`, `by`, `starts` and `recover`.
    """
    refuse(options, OF_RUNS + OF_FITS, "A power analysis")
    name, command = described("power", table, options)
    chosen = PowerOptions(**options)
    problem, sizes = problem_of(table, chosen), sorted(set(chosen.people))
    truths = _truths(problem)
    studies = partial(simulated_study, problem.models, problem.study, chosen.spread)
    calls = {
        (repeat, size, source): partial(
            studies, source, truths[source], size, [chosen.seed, repeat, size, number]
        )
        for repeat, size, (number, source) in product(
            range(chosen.repeats), sizes, enumerate(truths)
        )
    }
    path = Path(out) if out else RESULTS / file_name(f"{name}-power")
    with holding(path):
        folder = FitFolder(path, problem)
        with folder.working(client) as stages:
            basis = studies, truths, sizes, chosen.seed
            found = stages.results("Simulated studies", calls, Outcome, basis)
        outcomes = {
            (source, size): [found[n, size, source] for n in range(chosen.repeats)]
            for source, size in product(truths, sizes)
        }
        tables = {"power": [*_win_rows(outcomes)], "recovery": [*_recovery_rows(outcomes, truths)]}
        opening = (
            f"Each model simulated the study {counted(chosen.repeats, 'time')} with each of "
            f"{listed(map(str, sizes))} people, and all models were fitted to each simulation. The "
            f"probits of people's places in the ranges had a deviation of {chosen.spread:g}."
        )
        methods = methods_of(problem, _design(problem.study, sizes[-1], 0), opening, command)
        folder.make_way_for_report()
        findings = _findings(problem, chosen, tables)
        write_report(folder, f"The power of {name}", tables, findings, methods, chosen.quiet)
    return Power(path.absolute())


def _truths(problem: Problem) -> dict[Model, Values]:
    """The values with which each model simulates. A rival's are given as `alcove.rate`."""
    given, truths = dict(problem.options.truth), {}
    for rival in problem.rivals:
        names = [name for name in given if name.startswith(f"{rival.name}.")]
        truths[rival] = truth_of(rival, {name.partition(".")[2]: given.pop(name) for name in names})
    truths = {problem.forms[0]: truth_of(problem.forms[0], given), **truths}
    if not any(truths.values()):
        raise ProtocolError("No model has a free parameter, so there is nothing to recover.")
    return {model: truth for model, truth in truths.items() if model.name != "guessing"}


def _design(planned: Study, size: int, seed: int) -> Design:
    """So many people, who take the planned lists in turn."""
    lists = zip(range(size), cycle(planned.people))
    people = [replace(person, name=str(number)) for number, person in lists]
    return Design(replace(planned, people=people), min(USUAL_FOLDS, size), False, seed)


def simulated_study(
    models: Sequence[Model],
    planned: Study,
    spread: float,
    source: Model,
    truth: Values,
    size: int,
    seed: list[int],
) -> Outcome:
    """The `source` simulates people who differ about a `truth`, and all `models` are fitted."""
    rng = np.random.default_rng(seed)
    design, single = _design(planned, size, int(rng.integers(2**31))), copy(source)
    single.samples = 1  # a person is one run of a circuit, and not the mean of several
    positions = rng.normal(ndtri(source.point(truth)), spread * (size > 1), (size, len(truth)))
    people = answering(single, design.study.people, source.values(ndtr(positions)), [*seed, 1])
    accounts = infer(models, replace(design, study=replace(planned, people=people)), Stages())
    first = standings(accounts)[0]
    own = next(account for account in accounts if account.model.name == source.name)
    (fitted,) = searched([own], USUAL_STARTS, Stages())
    intervals = {found.parameter: [*found[1:4]] for found in fitted.estimates(0)}
    accuracy = float(np.mean([person.accuracy for person in people]))
    return Outcome(first.model, first.verdict == "best", accuracy, intervals)


def _win_rows(outcomes: Mapping[tuple[Model, int], list[Outcome]]) -> Iterator[Row]:
    for (source, size), own in outcomes.items():
        wins = np.array([outcome.first == source.name for outcome in own])
        is_named = np.array([outcome.is_named for outcome in own])
        low, high = wilson(wins.sum(), len(own))
        yield {
            "simulated_from": source.name,
            "people": size,
            "correct": np.mean([outcome.accuracy for outcome in own]),
            "wins": wins.mean(),
            "ci_low": low,
            "ci_high": high,
            "named": (is_named & wins).mean(),
            "misnamed": (is_named & ~wins).mean(),
        }


def _recovery_rows(
    outcomes: Mapping[tuple[Model, int], list[Outcome]], truths: Mapping[Model, Values]
) -> Iterator[Row]:
    for (source, size), own in outcomes.items():
        for name, true in truths[source].items():
            # A study that chose another form of the circuit may lack the parameter.
            span = source.ranges[name]
            found = [o.intervals.get(name, [np.nan, span.low, span.high]) for o in own]
            middles, lows, highs = np.transpose(found)
            yield {
                "model": source.name,
                "parameter": name,
                "people": size,
                "true": true,
                "estimate": np.nanmedian(middles),
                "error": np.nanmedian(np.abs(middles - true)),
                "width": np.median([span.place(high) - span.place(low) for _, low, high in found]),
                "covered": np.mean((lows <= true) & (true <= highs)),
            }


def people_needed(rows: Sequence[Row], column: str, feat: str) -> str:
    """From how many people on every model has enough of the share in this `column`."""
    sizes, weak = {row["people"] for row in rows}, [row for row in rows if row[column] < ENOUGH]
    enough = [size for size in sizes if all(size > row["people"] for row in weak)]
    claim = f"{feat} in at least {ENOUGH:.0%} of its studies"
    if enough:
        return f"With {headcount(min(enough))} or more, each model {claim}."
    short = [row["simulated_from"] for row in weak if row["people"] == max(sizes)]
    return f"Even with {headcount(max(sizes))}, not every model {claim}: {named(short)} fell short."


def _findings(problem: Problem, options: PowerOptions, tables: Tables) -> Findings:
    most = max(options.people)
    # A study needs a verdict, which takes many more people than merely coming first.
    feats = {"named": "was named the winner", "wins": "came first, if only in a tie,"}
    text = " ".join(people_needed(tables["power"], *feat) for feat in feats.items())
    found = [Finding(text, Rank.VERDICT)] * bool(problem.rivals)
    vague = [
        f"{row['model']}.{row['parameter']}"
        for row in tables["recovery"]
        if row["people"] == most and row["width"] > 0.5
    ]
    text = f"With {headcount(most)}, these have intervals wider than half their range: "
    found.append(Finding(text + (listed(vague, most=6) or "none") + ".", Rank.SHORTFALL))
    found += [Finding(note, Rank.NOTE) for note in problem.notes]
    low = wilson(options.repeats, options.repeats)[0]
    setting = (
        f"Each share rests on {counted(options.repeats, 'simulation')}, so even 100% could mean as "
        f"little as {low:.0%}. {contestants(problem)}"
    )
    return Findings([], setting, [Lead("", found, None)])
