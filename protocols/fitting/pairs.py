"""Same-or-different trials in a fit. A pair is replayed as two trials that teach nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from perceptlab.circuits import Array, Classifier, Learner
from perceptlab.circuits.comparing import SAME_OR_DIFFERENT
from perceptlab.circuits.running.machine import machine_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import generator_for, seed_words
from perceptlab.protocols.fitting.circuit_model import CircuitModel
from perceptlab.protocols.fitting.model import JUDGING, Values, of_the_eye
from perceptlab.protocols.fitting.options import FitOptions
from perceptlab.protocols.fitting.people import Person, Study
from perceptlab.protocols.fitting.ranges import Range, ranges_of
from perceptlab.stimuli import TableRow, TrialTable


def _trials_of(row: TableRow) -> Iterator[TableRow]:
    if row.comparison:
        yield replace(row, category=None, response=None, repeats=1, comparison=None)
        yield replace(row, stimulus=row.comparison, repeats=1)
    elif row.category in SAME_OR_DIFFERENT:
        raise ProtocolError(f"Row {row.row} has one picture, but {row.category!r} is for pairs.")
    else:
        yield row


def in_two_trials(table: TrialTable, options: FitOptions) -> TrialTable:
    """The second trial of a pair keeps its `comparison`, and has the response."""
    if not any(row.comparison for row in table.rows):
        return table
    if options.features:
        raise ProtocolError("Features describe one picture, not a pair. Leave out --features.")
    return table._replace(rows=tuple(trial for row in table.rows for trial in _trials_of(row)))


def _ranges_with_pairs(
    ranges: dict[str, Range], study: Study, options: FitOptions
) -> dict[str, Range]:
    """The usual ranges that bear on the responses, and those of the judgement."""
    if options.free:
        return ranges
    has_lessons = any(person.lessons.any() for person in study.people)
    kept = ranges if has_lessons else of_the_eye(0)
    judging = {name: span for name, span in JUDGING.items() if name not in options.settings}
    return {name: span for name, span in ranges.items() if name in kept} | ranges_of(judging)


class PairModel(CircuitModel):
    def __init__(
        self, circuit: Classifier, ranges: dict[str, Range], study: Study, options: FitOptions
    ) -> None:
        ranges = _ranges_with_pairs(ranges, study, options)
        self._taught = len(study.outputs)
        super().__init__(circuit, ranges, options.seed, self._as_taught(study.people[0]))
        self.chooser = None  # pairs are judged by another rule

    def _as_taught(self, person: Person) -> Person:
        return replace(person, teachers=person.teachers[:, : self._taught])

    def replay(self, person: Person, points: Sequence[Values]) -> Array:
        circuits = [self.circuit.changed(values) for values in points]
        runs = [[self._answers(own, person, n) for n in range(self.samples)] for own in circuits]
        return np.array(runs)

    def _answers(self, circuit: Classifier, person: Person, sample: int) -> Array:
        seed = seed_words(self.seed, sample)
        machine = machine_for(circuit, seed)
        weights, batch, _ = self._before_trials(circuit, machine, self._as_taught(person), sample)
        learner = Learner(circuit, weights, seed).begin(
            generator_for(self.seed, person.name, sample)
        )
        responses = learner.run(batch)
        shares = np.zeros(person.lessons.shape)
        shares[:, : self._taught] = circuit.probabilities(responses["out"].values)
        seconds = np.flatnonzero(person.pairs)
        if len(seconds):
            both = np.stack([seconds - 1, seconds], axis=1).ravel()
            seen = {name: response.values[both] for name, response in responses.items()}
            shares[seconds] = 0
            shares[seconds, -2:] = circuit.same_or_different(
                person.images[person.order[both]], seen
            )
        return shares
