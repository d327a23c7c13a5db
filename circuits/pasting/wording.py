"""Says in plain words what was adapted, so that pasted code fits a circuit."""

import math
from collections.abc import Iterable, Iterator, Mapping

from perceptlab.circuits.pasting.adaptation import IN_VOLTS, Adaptation
from perceptlab.circuits.pasting.projection import ONE_SPIKE
from perceptlab.circuits.pasting.rule_text import ENDS


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def _new_names(names: Mapping[str, str]) -> Iterator[str]:
    changed = [f"`{name}` is `{new}`" for name, new in sorted(names.items()) if name != new]
    if changed:
        yield f"In recordings, {', '.join(changed)}, to keep clear of the circuit's names."


def rule_adaptations(rule: Adaptation) -> Iterator[str]:
    """A sentence for each way in which a rule on spikes differs from its text."""
    text, weight = rule.text, rule.text.weight
    if not weight:
        yield "It has no weight. The circuit's weights stay fixed, and scale what it transmits."
    else:
        yield f"`{weight}` = {text.full_weight} is saved as a weight of 1 (`full_weight`)."
    if weight not in text.initial:
        yield "The circuit sets the first weights, since `initial` does not."
    for line in rule.transmitted:
        lasting = f" for {ONE_SPIKE}" if line.operation == "=" else ""
        yield (
            f"`{line}` goes to the circuit's own input to the cell. {rule.full_effect}{lasting} "
            "acts as a spike through a weight of 1 (`full_effect`)."
        )
    if not rule.transmitted:
        yield "No line passes a spike on, so the circuit transmits the weight."
    if text.changes_weight:
        if "learning" in rule.gates:
            what = "Spikes count" if rule.is_stopped else "The weight changes"
            yield f"{what} only in the response window of a learning trial, unless `always` is set."
            if weight in text.model.diff_eq_names - text.stepped:
                yield f"But the event-driven `d{weight}/dt` acts all through a learning trial."
        if any(map(math.isfinite, rule.bounds)):
            yield "The saved weight is kept between {} and {} (`low`, `high`).".format(*rule.bounds)
    changing = {name for name in text.variables - {weight} if text.writes(name)}
    passing = (changing | text.in_cells) - text.memory.keys()
    if passing:
        yield f"Each phase starts {_listed(passing)} afresh. Only `memory` and the weight last."
    for (name, end), found in sorted(rule.borrowed.items()):
        meaning = (
            "from -70 mV at rest to -50 mV at threshold" if found.form == IN_VOLTS else "as is"
        )
        yield f"`{name}_{end}` is `{found.variable}` of the circuit's cells, {meaning}."
    added = {f"{name}_{end}": new for end in ENDS for name, new in rule.added[end].items()}
    yield from _new_names({name: rule.names[name] for name in changing} | added)


def cell_adaptations(input_name: str | None, names: Mapping[str, str]) -> Iterator[str]:
    """The same for a cell, with its `input` and what its `names` became."""
    if input_name:
        yield f"The circuit sets `{input_name}` in every time step, scaled to the cell's response."
        yield "That input includes a pull to the resting voltage, while inhibition is fresh."
    yield from _new_names(names)
