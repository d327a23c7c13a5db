"""Whether a cohort's saved results show an effect, as a row of the scorecard."""

from collections.abc import Mapping, Sequence

import numpy as np

from perceptlab.protocols.design.effect import Effect
from perceptlab.protocols.results.human import Match, errors, matches
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.statistics import verdict
from perceptlab.protocols.results.tables import Row


def scored(effect: Effect, results: Results) -> Row:
    """The counts and the verdict, with what the people and the participants did.

    A participant with a fault in any of the effect's conditions is not scored.
    """
    cohorts = [results[condition] for condition in effect.conditions]
    faults = np.array([data["fault"].values.astype(str) for data in cohorts])
    is_scored = (faults == "").all(axis=0)
    held = {
        claim: np.all([data["holds"].sel(claim=claim)[is_scored] == 1 for data in cohorts], axis=0)
        for claim in effect.claims
    }
    n = int(is_scored.sum())
    counts = (f"{claim}: {values.sum()} of {n}" for claim, values in held.items())
    row: Row = {}
    details = "; ".join(counts) if len(held) > 1 else ""
    found = [match for match in matches(results) if match.condition in effect.conditions]
    if found and n:
        row["sse"], row["r"] = (round(value, 4) for value in errors(*found))
    if effect.numbers and effect.holds and n:
        own = _numbers(effect, results, found, np.flatnonzero(is_scored).tolist())
        held[effect.name] = np.array([effect.holds(*numbers.values()) for numbers in own], bool)
        means = np.mean([[*numbers.values()] for numbers in own], axis=0)
        details = as_text(dict(zip(own[0], means, strict=True)))
    passed, unscored = int(np.all([*held.values()], axis=0).sum()) if n else 0, len(is_scored) - n
    row["result"] = f"{passed} of {n} participants show it. {details}".strip() if n else ""
    if unscored:
        row["reason"] = f"{unscored} were not scored, such as for {max(faults.flat)}."
    return row | {"passed": passed, "n": n, "verdict": verdict(passed, n, unscored)}


def _numbers(
    effect: Effect, results: Results, found: Sequence[Match], participants: Sequence[int]
) -> list[Mapping[str, float]]:
    assert effect.numbers
    measure = results.descriptions[found[0].condition]["human"]["measure"]
    taken = {match.condition: results[match.condition][measure].values for match in found}
    return [effect.numbers({name: v[at] for name, v in taken.items()}) for at in participants]


def as_text(numbers: Mapping[str, float]) -> str:
    """Such as "old = 0.86, new = 0.77"."""
    return ", ".join(f"{name} = {value:.3g}" for name, value in numbers.items())
