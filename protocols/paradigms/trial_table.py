"""A trial table as a protocol: its rows in order, on the circuit of `categories`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from perceptlab.circuits import Clusters, Delta, Perceptual
from perceptlab.protocols import figures
from perceptlab.protocols.design.groups import Groups
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.design.phases import Phase, Track, TrialList
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.category_learning import LEAST_WEIGHT, error
from perceptlab.stimuli import Stimulus, TableRow, TrialTable, read_trials
from perceptlab.stimuli.stimulus import pixels_of

Rows = Sequence[TableRow]
CURVE_POINTS = 50
MOST_PHASES = 50  # with more stretches than this, weights are kept only at the start and the end
UNNAMED = "trials"
OUTPUT_RATE = 1.0
MOST_TESTED, MOST_COUNTED = 200, 5000  # stimuli: for the error, and for the number of units
LEAST_UNITS, MOST_UNITS = 4, 64


def _read(path: Path, setup: Setup) -> TrialTable:
    images = setup.root if setup.has_folder else None
    table = read_trials(path, setup.circuit.shape, setup.ink, setup.columns, images)
    setup.notes += table.notes
    circuit, learned = setup.circuit, list({row.stimulus: None for row in table.rows if row.learn})
    if learned and isinstance(circuit, Clusters) and circuit.is_open("units"):
        fields = circuit.retina.inputs(pixels_of(learned[:MOST_COUNTED])).swapaxes(0, 1)
        fragments = max(len({each.tobytes() for each in own if each.any()}) for own in fields)
        setup.circuit = circuit.changed(
            {"units": np.clip(fragments, LEAST_UNITS, MOST_UNITS).item()}
        )
    return table


def _taught(rows: Rows) -> tuple[list[Stimulus], list[str]]:
    """The labelled stimuli that are learned from, once each or a sample, and their labels."""
    pairs = [*dict.fromkeys((r.stimulus, r.category) for r in rows if r.learn and r.category)]
    if len(pairs) > MOST_TESTED:
        pairs = [
            pairs[at] for at in np.random.default_rng(0).choice(len(pairs), MOST_TESTED, False)
        ]
    return [each for each, _ in pairs], [label for _, label in pairs]


def _stretches(rows: Rows) -> list[tuple[str, Rows]]:
    return [(name, list(run)) for name, run in groupby(rows, lambda row: row.phase or UNNAMED)]


def _schedule(path: Path, setup: Setup) -> Sequence[Phase] | Groups:
    people = _read(path, setup).by_subject()
    stretches = {subject: _stretches(rows) for subject, rows in people.items()}
    outline, *others = {tuple(name for name, _ in own) for own in stretches.values()}
    if others or len(outline) > MOST_PHASES:
        stretches = {subject: [(UNNAMED, rows)] for subject, rows in people.items()}
    places = [[rows for _, rows in each] for each in zip(*stretches.values(), strict=True)]
    # The error is taken at the same trials for everyone, wherever anyone learns.
    has_labels = any(row.learn and row.category for rows in people.values() for row in rows)
    spacings = [
        max(1, max(sum(row.repeats for row in rows) for rows in place) // CURVE_POINTS)
        * (has_labels and any(row.learn for rows in place for row in rows))
        for place in places
    ]
    phases = {s: _phases(own, spacings, *_taught(people[s])) for s, own in stretches.items()}
    return phases.get(None) or Groups({str(s): own for s, own in phases.items()}, "subject")


def _phases(
    stretches: Sequence[tuple[str, Rows]],
    spacings: Sequence[int],
    taught: list[Stimulus],
    labels: list[str],
) -> list[Phase]:
    phases: list[Phase] = []
    seen, measure = Counter([INITIAL]), partial(_error, taught, labels)
    for snapshot, ((name, rows), every) in enumerate(zip(stretches, spacings, strict=True), 1):
        seen[name] += 1
        columns = dict.fromkeys(column for row in rows for column in row.extra)
        notes = {
            column: [row.extra.get(column, "") for row in rows]
            for column in columns
            if column != "subject" or not rows[0].subject
        }
        phases.append(
            TrialList(
                name if seen[name] == 1 else f"{name} ({seen[name]})",
                [row.stimulus for row in rows],
                categories=[row.category for row in rows],
                learn=[row.learn for row in rows],
                repeats=[row.repeats for row in rows],
                notes={"phase": [row.phase or UNNAMED for row in rows], **notes},
                track=[Track(f"error_{snapshot}", measure, every=every)] if every else [],
            )
        )
    return phases


def _error(taught: list[Stimulus], labels: list[str], participant: Participant) -> float:
    return error(taught, labels, participant) if taught else np.nan


def _final_error(participant: Participant) -> float:
    tracks = (track for e in participant.history.values() if e.phase for track in e.phase.track)
    return next((track.measure(participant) for track in tracks), np.nan)


def _detectors_formed(participant: Participant) -> float:
    if not participant.categories:
        return np.nan
    return float((participant.weights("output").max(axis=1) > LEAST_WEIGHT).mean())


def table_protocol(path: Path) -> Protocol:
    protocol = Protocol(
        path.resolve().name if path.is_dir() else path.stem,
        Perceptual(size=16, field=8, output=Delta(rate=OUTPUT_RATE)),
        title=f"Trial list {path.name}",
    )
    protocol.condition("main", partial(_schedule, path))
    protocol.measure("final error")(_final_error)
    protocol.measure("share of categories with a detector")(_detectors_formed)
    protocol.show(figures.accuracy, figures.error_curve, figures.detectors)
    protocol.show(figures.output_weights, figures.unit_weights)
    return protocol
