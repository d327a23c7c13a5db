"""Measures whether fits can be trusted, and how long they take.

    python tests/benchmarks/fitting.py studies FILE   coverage and wins; FILE lets it resume
    python tests/benchmarks/fitting.py seeds          each model's optimum under three seeds
    python tests/benchmarks/fitting.py types [PEOPLE] the time for 18 people of 104 trials
    python tests/benchmarks/fitting.py dots [PEOPLE]  the time for 40 people of the dot patterns
    python tests/benchmarks/fitting.py evaluation     the time for one likelihood of each model

Times are CPU seconds of one process.
"""

import json
import sys
import time
import timeit
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from perceptlab.protocols import dot_patterns, fit
from perceptlab.protocols.fitting.comparison import answering
from perceptlab.protocols.fitting.options import PowerOptions
from perceptlab.protocols.fitting.power import simulated_study
from perceptlab.protocols.fitting.problem import problem_of
from perceptlab.protocols.fitting.sampling import BATCH
from perceptlab.protocols.paradigms.benchmarks import shape
from perceptlab.protocols.six_types import TYPES

PATTERNS = ["".join(bits) for bits in product("01", repeat=3)]
FEATURES = "a,b,c"
SOURCES = "circuit", "exemplar", "alcove"
DIFFERING, OF_STUDIES = 0.5, 0.3  # the deviations of positions, among people and among studies
GROUPS = (1, 0), (6, 0), (6, DIFFERING), (12, 0), (12, DIFFERING)
REPEATS, FIRST_SEED = 7, 2000  # lower seeds were used to develop the procedure


def six_types(people, seed=0, blocks=13):
    """Each person learns one of the six types, in turn."""
    rng, pictures = (
        np.random.default_rng(seed),
        {p: shape(p, ("form", "size", "fill"), 16) for p in PATTERNS},
    )
    rows = [
        (person, pictures[pattern], TYPES[(person + seed) % 6][int(pattern, 2)], *pattern)
        for person, _ in product(range(people), range(blocks))
        for pattern in rng.permutation(PATTERNS)
    ]
    return pd.DataFrame(rows, columns=["subject", "stimulus", "category", *"abc"])


def dots(people):
    rows = []
    for person in range(people):
        for learn, make in (("yes", dot_patterns.training), ("no", dot_patterns.transfer)):
            stimuli = make(dot_patterns.LEVELS, 25, np.random.default_rng(person))
            rows += [(person, stimulus, stimulus.name[0], learn) for stimulus in stimuli]
    return pd.DataFrame(rows, columns=["subject", "stimulus", "category", "learn"])


def answered(design, source, seed=0, **options):
    """The design with the responses of people who differ about a model's own values."""
    problem, rng = problem_of(design, PowerOptions(**options)), np.random.default_rng(seed)
    model, people = next(m for m in problem.models if m.name == source), problem.study.people
    positions = rng.normal(ndtri(model.point({})), DIFFERING, (len(people), len(model.ranges)))
    people = answering(model, people, model.values(ndtr(positions)), seed)
    given = np.concatenate([person.responses for person in people])
    return design.assign(response=np.array(problem.study.categories)[given])


def study(seed, source, size, spread):
    """One simulated study, whose true values are drawn about the source's own."""
    one_form = {"attend": "dimensions"}  # which halves the time
    options = PowerOptions(features=FEATURES, rivals=SOURCES[1:], settings=one_form)
    problem, rng = problem_of(six_types(size, seed), options), np.random.default_rng(seed)
    model = next(model for model in problem.models if model.name == source)
    (truth,) = model.values(ndtr(rng.normal(ndtri(model.point({})), OF_STUDIES))[None])
    found = simulated_study(problem.models, problem.study, spread, model, truth, size, [seed])
    covered = {
        name: bool(low <= truth[name] <= high)
        for name, (_, low, high) in found.intervals.items()
        if name in truth
    }
    row = {"seed": seed, "source": source, "people": size, "spread": spread}
    return row | {"first": found.first, "named": found.is_named, "covered": covered}


def studies(file, first_seed=FIRST_SEED, repeats=REPEATS):
    path = Path(file)
    rows = [*map(json.loads, path.read_text().splitlines())] if path.exists() else []
    planned = [*enumerate(product(range(int(repeats)), GROUPS, SOURCES), int(first_seed))]
    for seed, (_, group, source) in planned[len(rows) :]:
        rows.append(study(seed, source, *group))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = pd.DataFrame(rows)
    table["wins"] = table["first"] == table["source"]
    table["misnamed"] = table["named"] & ~table["wins"]
    table["intervals"] = table["covered"].map(len)
    table["cover"] = table["covered"].map(lambda covered: sum(covered.values()))
    for columns in (["people", "spread"], ["source"]):
        groups = table.groupby(columns)
        sums = groups[["wins", "named", "misnamed", "cover", "intervals"]].sum()
        print(sums.assign(studies=groups.size(), coverage=sums["cover"] / sums["intervals"]), "\n")
    print(pd.crosstab(table["source"], table["first"]))


def timed_fit(table, **options):
    with TemporaryDirectory() as folder:
        start = time.process_time()
        fitted = fit(table, folder, jobs=1, quiet=True, **options)
        seconds = time.process_time() - start
        return fitted.models.merge(fitted.table("comparison")), seconds


def seeds():
    table, found = answered(six_types(6), "alcove", features=FEATURES), {}
    for seed in range(3):
        models = timed_fit(table, features=FEATURES, seed=seed)[0].set_index("model")
        found[seed] = models.assign(loss=models["nll"] * len(table))[["loss", "settled", "verdict"]]
    print(pd.concat(found, axis=1).round(2).to_string())


def duration(design, people, **options):
    models, seconds = timed_fit(answered(design, "exemplar", **options), **options)
    print(models.round(4).to_string(), f"\n{seconds:.0f} s for {people} people.")


def evaluation():
    """One set of values for 18 people, as in a search; and a replay in a batch, as in sampling."""
    problem = problem_of(six_types(18), PowerOptions(features=FEATURES))
    people = problem.study.people
    for model in (model for model in problem.models if model.ranges):
        point = model.point({})
        rows = np.random.default_rng(0).random((BATCH, 1, len(point)))
        rows[:, :, [name in model.slow for name in model.ranges]] = 0.1
        alone = least_time(partial(model.losses, people, point))
        batched = sum(least_time(partial(model.losses_by_row, own, rows)) for own in people) / BATCH
        name = " ".join([model.name, *model.form.values()])
        print(f"{name}, 1,872 trials: {alone:.2f} ms alone, {batched:.2f} ms in a batch")


def least_time(work):
    return 1000 * min(timeit.repeat(work, timer=time.process_time, repeat=5, number=1))


if __name__ == "__main__":
    commands = {
        "studies": studies,
        "seeds": seeds,
        "types": lambda people=18: duration(six_types(int(people)), people),
        "dots": lambda people=40: duration(dots(int(people)), people, settings={"size": 25}),
        "evaluation": evaluation,
    }
    if sys.argv[1:2] and sys.argv[1] in commands:
        commands[sys.argv[1]](*sys.argv[2:])
    else:
        sys.exit(__doc__)
