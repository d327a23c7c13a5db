"""A worker's job: one participant through several conditions."""

import pickle
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from perceptlab.circuits.built import unchanging
from perceptlab.protocols.cohorts.evidence import files_read
from perceptlab.protocols.cohorts.scoring import outcome_of
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.results.outcome import Packed


class Simulated(NamedTuple):
    outcomes: dict[str, Packed]  # by condition
    notices: list[str]  # for the user, once


@lru_cache(maxsize=4)
def _unpacked(sent: bytes) -> Any:
    return *pickle.loads(sent)[:-1], {}


def simulate(sent: bytes, index: int, conditions: Sequence[str]) -> Simulated:
    """The plans are pickled by the process that asks, once for the whole cohort."""
    plans, tasks, neighbours, all_files = _unpacked(sent)
    done: dict[str, tuple[Plan, Participant]] = {}
    simulated = Simulated({}, [])
    for name in conditions:
        plan = plans[name].of(index)
        with files_read() as files, neighbours.importable(), unchanging(plans):
            participant = _through(plan, index, done)
            if plan.partner:
                participant.partner = _through(plan.partner.of(index), index, done)
            outcome = outcome_of(plan, participant)
        # A cached reader opens its file only once, so each file counts for all who follow.
        all_files |= files
        outcome.evidence = {"task": tasks[name], "files": dict(all_files)}
        simulated.outcomes[name] = Packed(outcome.packed(), outcome.evidence, outcome.counts)
        simulated.notices.extend(filter(None, [participant.learner.built.simulator.notice]))
    for _, participant in done.values():
        participant.partner = None  # a cycle would hold the weights until the next collection
    return simulated


def _through(plan: Plan, index: int, done: dict[str, tuple[Plan, Participant]]) -> Participant:
    """Phases that an earlier condition began with too are not simulated again."""
    if plan.condition in done:
        return done[plan.condition][1]
    history, shared = None, 0
    circuit = plan.circuit.changed(plan.values_of(index)) if plan.drawn else plan.circuit
    for other, earlier in done.values():
        if (earlier.circuit, other.pool, other.categories) == (
            circuit,
            plan.pool,
            plan.categories,
        ):
            same = [a == b for a, b in zip(plan.phases, other.phases, strict=False)]
            if (count := [*same, False].index(False)) >= shared:
                history, shared = dict(list(earlier.history.items())[: count + 1]), count
    participant = Participant(
        circuit,
        plan.seed,
        index,
        categories=plan.categories,
        pool=plan.pool,
        history=history,
        signals=plan.signals if index < plan.keep else None,
    )
    participant.materials, participant.group = plan.materials, plan.group
    participant.is_filmed = index == 0
    done[plan.condition] = plan, participant.run(*plan.phases[shared:])
    return participant
