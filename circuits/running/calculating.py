"""Trials of a baseline, which are a function of its weights and need no simulator."""

import numpy as np

from perceptlab.circuits.arrays import read_only
from perceptlab.circuits.baselines import Baseline
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.responses import Responses
from perceptlab.circuits.running.state import Snapshot


def calculated(before: Snapshot, batch: Batch) -> tuple[Snapshot, Responses]:
    """The snapshot that a batch leads to, and its responses."""
    model, progress = before.circuit, before.progress.copy()
    assert isinstance(model, Baseline)
    if batch.signals or batch.pulses or before.manipulation:
        raise CircuitError(f"The {model.kind()} model has no cells to record or to manipulate.")
    if batch.movies:
        raise CircuitError(f"The {model.kind()} model does not run in time, so it takes no movie.")
    if model.is_noisy:
        batch = batch.spelled_out()
    lessons = np.zeros((len(batch.order), model.outputs or 1))
    if not model.outputs:  # all that it learns from is then of one kind
        lessons[batch.learn] = 1
    elif batch.teachers is not None and batch.teachers.any():
        lessons[:] = batch.teachers[batch.order] * batch.learn[:, None]
    codes = model.codes_of(batch.images, progress.seeing)
    by_point, weights = model.trials(before.weights, codes, batch.order, lessons, [{}])
    raw = {name: values[0] for name, values in by_point.items()}
    if not np.isfinite(raw["out"]).all():
        progress.failure = "outputs.out"
    read = model.decide(model.read_out(raw), progress.choosing) if batch.answer else {}
    count = len(lessons) if batch.answer else 0
    responses = Responses(model, np.dtype([]), b"", count, read, is_read_out=True)
    if lessons.any():
        before = before._replace(weights={name: read_only(w) for name, w in weights.items()})
    return before._replace(progress=progress), responses
