"""A worker's job: one participant through several conditions, scored and packed."""

import pickle
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.participant import Participant, joined, pixels_of
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.design.protocol import Claim, Measure
from perceptlab.protocols.results.outcome import NOT_SCORED, Outcome, in_order_of_showing
from perceptlab.stimuli import Stimulus


@lru_cache(maxsize=4)
def _unpacked(plans: bytes) -> dict[str, Plan]:
    return pickle.loads(plans)  # type: ignore[no-any-return]


def simulate(plans: bytes, index: int, conditions: Sequence[str]) -> dict[str, bytes]:
    """`plans` is pickled by the process that asks, once for the whole cohort."""
    lived: dict[str, tuple[Plan, Participant]] = {}
    outcomes = {}
    for name in conditions:
        plan = _unpacked(plans)[name]
        participant = _live(plan, index, lived)
        participant.partner = _live(plan.partner, index, lived) if plan.partner else None
        outcomes[name] = _outcome(plan, participant).packed()
        participant.release()
    for _, participant in lived.values():
        participant.partner = None  # a cycle would hold the weights until the next collection
    return outcomes


def _live(plan: Plan, index: int, lived: dict[str, tuple[Plan, Participant]]) -> Participant:
    """Phases that an earlier condition began with too are not simulated again."""
    if plan.condition in lived:
        return lived[plan.condition][1]
    history, shared = None, 0
    for other, earlier in lived.values():
        if (other.circuit, other.stream, other.categories) == (
            plan.circuit,
            plan.stream,
            plan.categories,
        ):
            same = [a == b for a, b in zip(plan.phases, other.phases, strict=False)]
            if (count := [*same, False].index(False)) >= shared:
                history, shared = dict(list(earlier.history.items())[: count + 1]), count
    participant = Participant(
        plan.circuit,
        plan.seed,
        index,
        categories=plan.categories,
        stream=plan.stream,
        history=history,
        records=index < plan.keep,
    )
    participant.materials = plan.materials
    lived[plan.condition] = plan, participant.run(*plan.phases[shared:])
    return participant


def _outcome(plan: Plan, participant: Participant) -> Outcome:
    episodes = [participant.history[phase.name] for phase in plan.phases]
    numbers: dict[Stimulus, int] = {}
    shown, teachers, recordings = [], [], []
    for phase, example, episode in zip(plan.phases, plan.stimuli, episodes, strict=True):
        if len(episode.stimuli) != len(example):
            raise ProtocolError(f"{phase.name!r} must draw equally many stimuli for everyone.")
        own = [numbers.setdefault(stimulus, len(numbers)) for stimulus in episode.stimuli]
        shown.append(np.array(own)[episode.order])
        if plan.categories:
            rows = participant.teachers(phase)
            rows = np.zeros((len(own), len(plan.categories))) if rows is None else rows
            teachers.append(rows.astype(np.int8)[episode.order])
        for trial, recording in episode.recordings.items():
            stimulus = episode.stimuli[episode.order[trial]].name
            about = {"phase": phase.name, "trial": trial, "stimulus": stimulus}
            recordings.append((about, recording))
    used, renumbered = in_order_of_showing(np.concatenate(shown))
    known = list(numbers)
    stimuli = [known[number] for number in used]

    variables = {"shown": Labelled(("trial",), renumbered)}
    if teachers:
        variables["teacher"] = Labelled(("trial", "output"), np.concatenate(teachers))
    answered = [episode.responses for episode in episodes if episode.responses]
    for name, (axes, values) in joined(answered).items():
        variables[name] = Labelled(("probe", *axes), values)
    own_arrays = [track for episode in episodes for track in episode.tracks.items()]
    own_arrays += [
        (m.name, Labelled(m.axes, _take(m, participant))) for m in plan.measures if m.axes
    ]
    variables |= _scores(plan, participant)
    for name, array in own_arrays:
        if name in variables or not name.isidentifier() or array.values.ndim != len(array.axes):
            raise ProtocolError(
                f"The measure {name!r} needs an unused name of letters, digits and _, and a name "
                f"for each of its {array.values.ndim} axes."
            )
        variables[name] = array
    kept = participant.index < plan.keep
    return Outcome(
        [stimulus.name for stimulus in stimuli],
        pixels_of(stimuli),
        variables,
        _fault(participant),
        [episode.weights for episode in participant.history.values()] if kept else [],
        recordings,
    )


def _fault(participant: Participant) -> str:
    return participant.fault or (participant.partner and participant.partner.fault) or ""


def _scores(plan: Plan, participant: Participant) -> dict[str, Labelled]:
    faulty, scores = _fault(participant), {}
    if plan.claims:
        held = [NOT_SCORED if faulty else _holds(claim, participant) for claim in plan.claims]
        scores["holds"] = Labelled(("claim",), np.array(held, np.int8))
    if single := [measure for measure in plan.measures if not measure.axes]:
        taken = [np.nan if faulty else _take(measure, participant) for measure in single]
        scores["measured"] = Labelled(("measure",), np.array(taken))
    if plan.columns and (trials := [t for p in plan.phases for t in participant.trials(p.name)]):
        table = np.full((len(trials), len(plan.columns)), np.nan)
        for place, (name, take) in enumerate({}.items() if faulty else plan.columns.items()):
            with blamed_on(f"The column {name!r}"):
                table[:, place] = [take(participant, trial) for trial in trials]
        scores["scored"] = Labelled(("probe", "score"), table)
    return scores


def _holds(claim: Claim, participant: Participant) -> bool:
    with blamed_on(f"The claim {claim.name!r}"):
        held = claim.holds(participant)
    if not isinstance(held, bool | np.bool_):
        raise ProtocolError(f"The claim {claim.name!r} must give True or False, not {held!r}.")
    return bool(held)


def _take(measure: Measure, participant: Participant) -> Array:
    with blamed_on(f"The measure {measure.name!r}"):
        value = np.array(measure.take(participant), float)
    if value.ndim != len(measure.axes):
        raise ProtocolError(
            f"The measure {measure.name!r} has {value.ndim} axes. Name them in axes=."
        )
    return value
