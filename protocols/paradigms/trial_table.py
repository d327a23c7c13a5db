"""A trial table as a protocol: its rows in order, on the circuit of wholes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from perceptlab.circuits import Circuit, Classifier, Clusters, Delta, Perceptual
from perceptlab.circuits.choice import most_active
from perceptlab.circuits.extensions import Wholes
from perceptlab.protocols import Groups, Phase, Protocol, Setup, Track, TrialList, figures
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.paradigms.category_learning import LEAST_WEIGHT, error
from perceptlab.protocols.paradigms.pair_list import Pair, PairList
from perceptlab.stimuli import Stimulus, TableRow, TrialTable, read_trials
from perceptlab.stimuli.stimulus import pixels_of

Rows = Sequence[TableRow]
CURVE_POINTS = 50
MOST_PHASES = 50  # with more stretches than this, weights are kept only at the start and the end
UNNAMED = "trials"
OUTPUT_RATE = 1.0
MOST_TESTED, MOST_COUNTED = 200, 5000  # stimuli: for the error, and for the number of units
LEAST_UNITS, MOST_UNITS = 4, 64
USUAL, PAPERS = Wholes(size=16), Perceptual(size=16, field=8, output=Delta(rate=OUTPUT_RATE))


def _fragments(circuit: Clusters, stimuli: Iterable[Stimulus]) -> int:
    """The most that any field gets, as a number of units."""
    fields = circuit.retina.inputs(pixels_of([*stimuli][:MOST_COUNTED])).swapaxes(0, 1)
    most = max(len({part.tobytes() for part in field if part.any()}) for field in fields)
    return min(max(most, LEAST_UNITS), MOST_UNITS)


def _lessons(rows: Rows) -> Rows:
    """The rows that teach a category."""
    return [row for row in rows if row.learn and row.category]


def _learned(rows: Rows) -> list[Stimulus]:
    """The pictures that are learned from, with or without a category, once each."""
    return [*dict.fromkeys(row.stimulus for row in rows if row.learn)]


def sized_for(circuit: Circuit, table: TrialTable) -> tuple[Circuit, list[str]]:
    """With room for what the table teaches, unless that was set; and a note if it has less."""
    learned = _learned(table.rows)
    if learned and isinstance(circuit, Clusters) and circuit.is_open("units"):
        circuit = circuit.changed({"units": _fragments(circuit, learned)})
    if isinstance(circuit, Classifier) and any(row.stimulus.pixels.ndim == 3 for row in table.rows):
        circuit = circuit.changed({"channels": 3})  # a field has room for more parts
    people = table.by_subject().values()
    pictures = max(len(_learned(rows)) for rows in people)
    lessons = max(sum(row.repeats for row in rows if row.learn) for rows in people)
    circuit = circuit.sized_for(pictures, lessons)
    most = getattr(circuit, "wholes", pictures)
    note = f"Of the {pictures:,} pictures that are taught, only {most:,} can recruit a whole."
    return circuit, [f"{note} For more, set wholes."] if pictures > most else []


def _read(path: Path, setup: Setup) -> TrialTable:
    images = setup.root if setup.has_folder else None
    table = read_trials(path, setup.circuit.shape, setup.ink, images=images, **setup.of_table)
    if isinstance(setup.circuit, Wholes) and not any(row.category for row in table.rows):
        setup.notes.append("The table has no categories, so it runs on the perceptual circuit.")
        given = setup.circuit.model_fields_set & Perceptual.model_fields.keys()
        values = {name: getattr(setup.circuit, name) for name in given}
        setup.circuit = PAPERS.changed(values | {"field": setup.circuit.retina.field})
    setup.circuit, notes = sized_for(setup.circuit, table)
    setup.notes += [*table.notes, *notes]
    return table


@dataclass(frozen=True, eq=False)
class Taught:
    """As a track's measure, it gives the error on them."""

    stimuli: list[Stimulus]
    labels: list[str]

    def __call__(self, participant: Participant) -> float:
        return error(self.stimuli, self.labels, participant) if self.stimuli else np.nan


def _taught(rows: Rows) -> Taught:
    """The labelled stimuli that are learned from, once each or a sample, and their labels."""
    pairs = list(dict.fromkeys((row.stimulus, str(row.category)) for row in _lessons(rows)))
    if len(pairs) > MOST_TESTED:
        chosen = np.random.default_rng(0).choice(len(pairs), MOST_TESTED, replace=False)
        pairs = [pairs[index] for index in chosen]
    return Taught([stimulus for stimulus, _ in pairs], [label for _, label in pairs])


def _stretches(rows: Rows) -> list[tuple[str, Rows]]:
    return [(name, list(run)) for name, run in groupby(rows, lambda row: row.phase or UNNAMED)]


def _schedule(path: Path, setup: Setup) -> Sequence[Phase] | Groups:
    people = _read(path, setup).by_subject()
    stretches = {subject: _stretches(rows) for subject, rows in people.items()}
    outline, *others = {tuple(name for name, _ in own) for own in stretches.values()}
    if others or len(outline) > MOST_PHASES:
        stretches = {subject: [(UNNAMED, rows)] for subject, rows in people.items()}
    places = [[rows for _, rows in place] for place in zip(*stretches.values(), strict=True)]
    # The error is taken at the same trials for everyone, wherever anyone learns.
    has_labels = any(_lessons(rows) for rows in people.values())
    spacings = [
        max(1, max(sum(row.repeats for row in rows) for rows in place) // CURVE_POINTS)
        if has_labels and any(row.learn for rows in place for row in rows)
        else 0
        for place in places
    ]
    phases = {s: _phases(own, spacings, _taught(people[s])) for s, own in stretches.items()}
    return phases.get(None) or Groups({str(s): own for s, own in phases.items()}, "subject")


def _phases(
    stretches: Sequence[tuple[str, Rows]], spacings: Sequence[int], taught: Taught
) -> list[Phase]:
    phases: list[Phase] = []
    seen = Counter([INITIAL])
    # All are looked over at the start, so that it does not matter how the rows fall into phases.
    preview = _learned([row for _, rows in stretches for row in rows])
    for snapshot, ((name, rows), every) in enumerate(zip(stretches, spacings, strict=True), 1):
        seen[name] += 1
        columns = dict.fromkeys(column for row in rows for column in row.extra)
        notes = {
            column: [row.extra.get(column, "") for row in rows]
            for column in columns
            if column != "subject" or not rows[0].subject
        }
        pairs = [Pair(row.comparison, row.category) if row.comparison else None for row in rows]
        phases.append(
            (partial(PairList, pairs=pairs) if any(pairs) else TrialList)(
                name if seen[name] == 1 else f"{name} ({seen[name]})",
                [row.stimulus for row in rows],
                categories=[None if row.comparison else row.category for row in rows],
                learn=[row.learn for row in rows],
                repeats=[row.repeats for row in rows],
                notes={"phase": [row.phase or UNNAMED for row in rows], **notes},
                track=[Track(f"error_{snapshot}", taught, every=every)] if every else [],
                preview=() if phases else preview,
            )
        )
    return phases


def _taught_to(participant: Participant) -> Taught:
    tracks = (track for e in participant.history.values() if e.phase for track in e.phase.track)
    return next((t.measure for t in tracks if isinstance(t.measure, Taught)), Taught([], []))


def _final_error(participant: Participant) -> float:
    return _taught_to(participant)(participant)


def _detectors_formed(participant: Participant) -> float:
    """An output counts if it leads for most of its own pictures, and for under half the others."""
    if not participant.categories:
        return np.nan
    taught = _taught_to(participant)
    if not taught.stimuli:
        return 0.0
    out = np.array([trial["out"] for trial in participant.probe(taught.stimuli)])
    leads = most_active(out)[:, None] == np.arange(len(participant.categories))
    own = np.array(taught.labels)[:, None] == participant.categories
    hits, false_alarms = ((leads & some).sum(0) / some.sum(0).clip(1) for some in (own, ~own))
    detects = (hits > 0.5) & (false_alarms < 0.5)
    weights = participant.learner.weights.get("w_output")  # not every circuit has these
    if weights is not None and weights.shape[:-1] == detects.shape:
        detects &= weights.max(axis=1) > LEAST_WEIGHT
    return float(detects.mean())


def table_protocol(path: Path) -> Protocol:
    protocol = Protocol(
        path.resolve().name if path.is_dir() else path.stem,
        USUAL,
        fallback=PAPERS,
        title=f"Trial list {path.name}",
    )
    protocol.condition("main", partial(_schedule, path))
    protocol.measure("final error")(_final_error)
    protocol.measure("share of categories with a detector")(_detectors_formed)
    protocol.show(figures.accuracy, figures.error_curve, figures.detectors)
    protocol.show(figures.dimensions, figures.attention_shifts)
    protocol.show(figures.parts, figures.wholes, figures.attention)
    protocol.show(figures.output_weights, figures.unit_weights)
    return protocol
