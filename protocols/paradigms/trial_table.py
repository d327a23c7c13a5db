"""A trial table as a protocol: its rows in order, on the circuit of `categories`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from perceptlab.circuits import Clusters, Delta, Perceptual
from perceptlab.protocols import figures
from perceptlab.protocols.design.episode import pixels_of
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.design.phases import Phase, Track, TrialList
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.category_learning import LEAST_WEIGHT, error
from perceptlab.stimuli import Stimulus, TableRow, read_trial_table

Rows = Sequence[TableRow]
CURVE_POINTS = 50
MOST_PHASES = 50  # with more stretches than this, weights are kept only at the start and the end
UNNAMED = "trials"
OUTPUT_RATE = 1.0
LEAST_UNITS, MOST_UNITS = 4, 64


def _read(path: Path, setup: Setup) -> Rows:
    rows, circuit = read_trial_table(path, setup.circuit.shape, setup.ink), setup.circuit
    learned = list({row.stimulus: None for row in rows if row.learn})
    if learned and isinstance(circuit, Clusters) and circuit.is_open("units"):
        fields = circuit.retina.fragments(pixels_of(learned)).swapaxes(0, 1)
        fragments = max(len(np.unique(each[each.any(axis=1)], axis=0)) for each in fields)
        setup.circuit = circuit.changed(
            {"units": np.clip(fragments, LEAST_UNITS, MOST_UNITS).item()}
        )
    return rows


def _taught(rows: Rows) -> tuple[list[Stimulus], list[str]]:
    """The labelled stimuli that are learned from, once each, and their labels."""
    pairs = dict.fromkeys((r.stimulus, r.category) for r in rows if r.learn and r.category)
    return [each for each, _ in pairs], [label for _, label in pairs]


def _schedule(rows: Rows) -> list[Phase]:
    stretches = [(name, list(run)) for name, run in groupby(rows, lambda row: row.phase or UNNAMED)]
    if len(stretches) > MOST_PHASES:
        stretches = [(UNNAMED, list(rows))]
    taught, labels = _taught(rows)
    phases: list[Phase] = []
    seen = Counter([INITIAL])
    for snapshot, (name, stretch) in enumerate(stretches, 1):
        seen[name] += 1
        every = max(1, sum(row.repeats for row in stretch) // CURVE_POINTS)
        curve = Track(f"error_{snapshot}", partial(error, taught, labels), every=every)
        notes = {column: [row.extra[column] for row in stretch] for column in stretch[0].extra}
        phases.append(
            TrialList(
                name if seen[name] == 1 else f"{name} ({seen[name]})",
                [row.stimulus for row in stretch],
                categories=[row.category for row in stretch],
                learn=[row.learn for row in stretch],
                repeats=[row.repeats for row in stretch],
                notes={"phase": [row.phase or UNNAMED for row in stretch], **notes},
                track=[curve] if taught and any(row.learn for row in stretch) else [],
            )
        )
    return phases


def _final_error(participant: Participant) -> float:
    taught, labels = _taught(participant.materials)
    return error(taught, labels, participant) if taught else np.nan


def _detectors_formed(participant: Participant) -> float:
    if not participant.categories:
        return np.nan
    return float((participant.weights("output").max(axis=1) > LEAST_WEIGHT).mean())


def table_protocol(path: Path) -> Protocol:
    protocol = Protocol(
        path.stem,
        Perceptual(size=16, field=8, output=Delta(rate=OUTPUT_RATE)),
        title=f"Trial list {path.name}",
        materials=partial(_read, path),
    )
    protocol.condition("main", _schedule)
    protocol.measure("final error")(_final_error)
    protocol.measure("share of categories with a detector")(_detectors_formed)
    protocol.show(figures.accuracy, figures.error_curve, figures.detectors)
    protocol.show(figures.output_weights, figures.unit_weights)
    return protocol
