"""Finds each rule's `tuned` defaults, and makes the tables of docs/rules.md.

`python tests/benchmarks/rules.py tune [RULE...]` searches on one seed; `table` reports on another.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from perceptlab.circuits import Rule
from perceptlab.circuits.catalogue import by_name
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.cohorts.simulation import _through
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import plan

TUNING_SEED, REPORTED_SEED = 1000, 0
INFANT, CATEGORIES, HORSE = ("infant", "pacman"), ("categories", "ab-cd"), ("horse", "main")
JOBS = {
    "feedforward": [INFANT, CATEGORIES],
    "horizontal": [INFANT],
    "output": [CATEGORIES],
    "recurrent": [HORSE],
}
# It needs a second cohort, and says nothing of the rule that the other claims do not.
LEFT_OUT = {"same-parts"}
DESIGNED_FOR = {
    "soft-stdp": {"feedforward"},
    "symmetric-stdp": {"horizontal", "output", "recurrent"},
    "competitive": {"feedforward"},
    "hebb": {"horizontal", "output"},
    "chen": {"recurrent"},
}
ONLY = {
    "delta": ["output"],
    "reward-stdp": ["output"],
    "inhibitory-stdp": [],
    "synaptic-scaling": [],
}
CORTICAL = "soft-stdp", "symmetric-stdp"


def dynamics_for(rule):
    needs_spikes = by_name(Rule)[rule].needs_spikes
    return "cortical" if rule in CORTICAL else "spiking" if needs_spikes else "discrete"


def passes(job, projection, rule, values, seed, participants):
    """The share of participants for whom each claim holds. One with a fault fails all."""
    settings = {projection: rule} | {f"{projection}.{k}": v for k, v in values.items()}
    options = Options(conditions=job[1], dynamics=dynamics_for(rule), seed=seed, settings=settings)
    planned = plan(load_protocol(job[0]), options)[job[1]]
    planned = replace(planned, phases=tuple(replace(p, record=None) for p in planned.phases))
    claims = [each for each in planned.claims if each.name not in LEFT_OUT]
    held = Counter()
    for index in range(participants):
        if not (participant := _through(planned, index, {})).fault:
            held.update(each.name for each in claims if each.holds(participant))
    return {each.name: held[each.name] / participants for each in claims}


def tune(rule, projection):
    """A random walk on a log scale from the present defaults, that keeps each improvement."""
    kind, rng = by_name(Rule)[rule], np.random.default_rng(0)
    candidates, participants, step = (12, 2, 0.5) if kind.needs_spikes else (60, 4, 1.2)

    def score(values):
        shares = (
            passes(job, projection, rule, values, TUNING_SEED, participants)
            for job in JOBS[projection]
        )
        return sum(sum(each.values()) for each in shares)

    defaults = dict(kind(**kind.tuned.get(projection, {})))
    fixed = "low", "high", "tau", "theta"
    best = {k: v for k, v in defaults.items() if type(v) is not bool and not k.startswith(fixed)}
    first = most = score(best)
    for _ in range(candidates):
        drawn = {k: float(f"{v * rng.lognormal(0, step):.2g}") for k, v in best.items()}
        drawn = {k: max(v, 1) if k == "window" else min(v, 1) for k, v in drawn.items()}
        if (found := score(drawn)) > most:
            best, most = drawn, found
    print(f"{rule} {projection}: {first:.1f} -> {most:.1f} claims, {best}", flush=True)


def table(rules):
    for job in (INFANT, CATEGORIES, HORSE):
        for projection in (name for name, jobs in JOBS.items() if job in jobs):
            for rule in (each for each in rules if projection in ONLY.get(each, JOBS)):
                count = 30 if dynamics_for(rule) == "discrete" else 10
                shares = passes(job, projection, rule, {}, REPORTED_SEED, count)
                cells = " | ".join(f"{100 * each:.0f}" for each in shares.values())
                print(f"| `{projection}={rule}` | {cells} |", flush=True)
        print(job[0], *shares, end="\n\n")


if __name__ == "__main__":
    chosen = sys.argv[2:] or [
        n for n, rule in by_name(Rule).items() if rule.__module__.endswith("rules")
    ]
    if sys.argv[1] == "table":
        table(chosen)
    for name in chosen if sys.argv[1] == "tune" else ():
        for each in ONLY.get(name, JOBS):
            if each not in DESIGNED_FOR.get(name, ()):
                tune(name, each)
