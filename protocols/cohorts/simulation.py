"""A worker's job: one participant through several conditions."""

from collections.abc import Mapping, Sequence

from perceptlab.protocols.cohorts.scoring import outcome_of
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.plan import Plan


def simulate(
    plans: Mapping[str, Plan], index: int, conditions: Sequence[str]
) -> tuple[dict[str, object], list[str]]:
    """The fields of the participant's `Outcome` in each condition, and notices for the user."""
    done: dict[str, tuple[Plan, Participant]] = {}
    outcomes: dict[str, object] = {}
    notices: list[str] = []
    for name in conditions:
        plan = plans[name].of(index)
        participant = _through(plan, index, done)
        latest, partner = participant, plan.partner
        while partner:
            latest.partner = _through(partner.of(index), index, done)
            latest, partner = latest.partner, partner.partner
        outcomes[name] = vars(outcome_of(plan, participant))
        notices.extend(filter(None, [participant.learner.machine.notice]))
    for _, participant in done.values():
        participant.partner = None  # a cycle would hold the weights until the next collection
    return outcomes, notices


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
