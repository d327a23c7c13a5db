"""Gathers what a participant went through, and takes the protocol's claims and measures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.circuits.arrays import joined
from perceptlab.protocols.design.episode import teachers_for
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.film import spliced
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.plan import Plan
from perceptlab.protocols.design.protocol import Claim, Measure
from perceptlab.protocols.results.outcome import NOT_SCORED, Outcome, in_order_of_showing, movies_of
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of

PROBES_PER_CATEGORY = 6
# Of result files: axes that differ between files or participants, and the other variables.
OWN_AXES = ("participant", "kept", "trial", "probe", "stimulus", "note")
OWN_NAMES = ("snapshot", "image", "fault", "learning", "trials_done", "trial_count", "channel")


def outcome_of(plan: Plan, participant: Participant) -> Outcome:
    episodes = [participant.history[phase.name] for phase in plan.phases]
    numbers: dict[Stimulus, int] = {}
    shown, teachers, learned, recordings = [], [], [], []
    for phase, episode in zip(plan.phases, episodes, strict=True):
        drawn, labels, order = episode.gathered()
        own = [numbers.setdefault(stimulus, len(numbers)) for stimulus in drawn]
        shown.append(np.array(own, int)[order])
        learned.append(episode.learning)
        teachers.append(teachers_for(tuple(labels), plan.categories).astype(np.int8)[order])
        for trial, recording in episode.recordings.items():
            about = {"phase": phase.name, "trial": trial, "stimulus": drawn[order[trial]].name}
            recordings.append((about, recording))
    used, renumbered = in_order_of_showing(np.concatenate(shown))
    known = list(numbers)
    stimuli = [known[number] for number in used]

    variables = {"shown": Labelled(("trial",), renumbered)}
    variables["learned"] = Labelled(("trial",), np.concatenate(learned))
    if plan.categories:
        variables["teacher"] = Labelled(("trial", "output"), np.concatenate(teachers))
        variables["mastery"] = Labelled(("output",), _mastery(participant))
    answered = list(filter(None, (episode.responses for episode in episodes)))
    if not answered and any(phase.answers for phase in plan.phases):
        raise ProtocolError(
            f"Participant {participant.index} answered no trial. Present one or more."
        )
    variables |= {n: Labelled(("probe", *axes), v) for n, (axes, v) in joined(answered).items()}
    for name in plan.marks:
        marks = [e.marked(name) for p, e in zip(plan.phases, episodes, strict=True) if p.answers]
        variables[name] = Labelled(("probe",), np.concatenate(marks))
    if plan.drawn:
        values = np.array(list(plan.values_of(participant.index).values()))
        variables["drawn"] = Labelled(("parameter",), values)
    if plan.has_caps:
        capped = [episode.is_capped for episode in participant.history.values()]
        variables["capped"] = Labelled(("snapshot",), np.array(capped))
    variables |= _scores(plan, participant)
    own_arrays = [(n, t) for episode in episodes for n, t in episode.tracks().items()]
    own_arrays += [
        (m.name, Labelled(m.axes, _take(m, participant))) for m in plan.measures if m.axes
    ]
    for name, array in own_arrays:
        _check_fit(name, array, variables, plan, participant)
        variables[name] = array
    snapshots = [episode.weights for episode in participant.history.values()] * (
        participant.index < plan.keep
    )
    return Outcome(
        [stimulus.name for stimulus in stimuli],
        pixels_of(stimuli),
        [episode.count for episode in episodes],
        variables,
        _fault(participant),
        snapshots,
        recordings if participant.index < plan.keep else [],
        film=spliced(episode.film for episode in episodes),
        movies=movies_of(stimuli),
    )


def _check_fit(
    name: str, array: Labelled, others: Mapping[str, Labelled], plan: Plan, participant: Participant
) -> None:
    """Whether a measure or track can join the others in a result file."""
    weights, axes_of = participant.history[plan.phases[0].name].weights, plan.weight_axes
    sizes = dict(zip(("row", "col"), plan.circuit.shape, strict=True))
    sizes |= {axis: len(values) for axis, values in plan.labels.items() if values}
    sizes["snapshot"] = len(participant.history)
    for axes, values in (*others.values(), *((axes_of[n], w) for n, w in weights.items())):
        sizes |= zip(axes, values.shape, strict=True)
    taken = {*others, *weights, *sizes, *OWN_NAMES, *OWN_AXES, *plan.labels}
    if name in taken or name.startswith("probe_") or not name.isidentifier():
        raise ProtocolError(f"The measure {name!r} needs an unused name of letters, digits and _.")
    if array.values.ndim != len(set(array.axes)):
        raise ProtocolError(f"The track {name!r} needs a name of its own for each axis, in axes=.")
    for place, (axis, size) in enumerate(zip(array.axes, array.values.shape, strict=True)):
        is_own = axis in OWN_AXES and not (place == 0 and axis in ("trial", "probe"))
        if is_own or axis in {*others, *weights} or "/" in axis or sizes.get(axis, size) != size:
            raise ProtocolError(
                f"The measure {name!r} has {size} along {axis!r}, and result files use that name "
                "for something else. Rename it in axes=."
            )


def _mastery(participant: Participant) -> Array:
    """For each category, the share of some taught stimuli that are right once teaching ends."""
    taught, last = defaultdict[str, dict[Stimulus, None]](dict), None
    for name, episode in participant.history.items():
        stimuli, labels, order = episode.gathered()
        if any(labels):
            learning = episode.learning
            if learning.any() or not len(learning):
                taught.clear()  # a later phase may well undo an earlier one
                last, seen = name, np.unique(order[learning])
                for at in seen if len(seen) else range(len(stimuli)):
                    taught[labels[at] or ""][stimuli[at]] = None
    asked = [
        (stimulus, category)
        for category in participant.categories
        if (stimuli := list(taught[category])) and not participant.fault
        for stimulus in stimuli[:: -(-len(stimuli) // PROBES_PER_CATEGORY)]
    ]
    with participant.probing_apart():
        trials = participant.probe([stimulus for stimulus, _ in asked], last) if asked else []
    right = defaultdict(list)
    for (_, category), trial in zip(asked, trials, strict=True):
        right[category].append(trial.choice == category)
    return np.array([np.mean(right.get(category, np.nan)) for category in participant.categories])


def _fault(participant: Participant) -> str:
    return participant.fault or (participant.partner and participant.partner.fault) or ""


def _scores(plan: Plan, participant: Participant) -> dict[str, Labelled]:
    faulty, scores = _fault(participant), {}
    episodes = (participant.history[phase.name] for phase in plan.phases)
    if plan.claims:
        held = [NOT_SCORED if faulty else _holds(claim, participant) for claim in plan.claims]
        scores["holds"] = Labelled(("claim",), np.array(held, np.int8))
    if single := [measure for measure in plan.measures if not measure.axes]:
        taken = [np.nan if faulty else _take(measure, participant) for measure in single]
        scores["measured"] = Labelled(("measure",), np.array(taken))
    answered = [
        p.name
        for p, e in zip(plan.phases, episodes, strict=True)
        if p.answers and e.count and plan.columns
    ]
    if trials := [trial for phase in answered for trial in participant.trials(phase)]:
        table = np.full((len(trials), len(plan.columns)), np.nan)
        for place, (name, take) in enumerate({}.items() if faulty else plan.columns.items()):
            with _taking(f"The column {name!r}", participant):
                table[:, place] = [take(participant, trial) for trial in trials]
        scores["scored"] = Labelled(("probe", "score"), table)
    return scores


@contextmanager
def _taking(what: str, participant: Participant) -> Iterator[None]:
    """A block of the protocol's own code, whose probes do not depend on any other's."""
    partner = participant.partner or participant
    with blamed_on(what), participant.probing_apart(), partner.probing_apart():
        yield


def _holds(claim: Claim, participant: Participant) -> bool:
    with _taking(f"The claim {claim.name!r}", participant):
        held = claim.holds(participant)
    if not isinstance(held, bool | np.bool_):
        raise ProtocolError(f"The claim {claim.name!r} must give True or False, not {held!r}.")
    return bool(held)


def _take(measure: Measure, participant: Participant) -> Array:
    with _taking(f"The measure {measure.name!r}", participant):
        value = np.array(measure.take(participant), float)
    if value.ndim != len(measure.axes):
        raise ProtocolError(
            f"The measure {measure.name!r} has {value.ndim} axes. Name them in axes=."
        )
    return value
