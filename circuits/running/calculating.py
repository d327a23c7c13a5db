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
    if batch.signals or before.manipulation:
        raise CircuitError(f"The {model.kind()} model has no cells to record or to manipulate.")
    if model.is_noisy:
        batch = batch.spelled_out()
    lessons = np.zeros((len(batch.order), len(before.weights["w_output"])))
    if batch.teachers is not None and batch.teachers.any():
        lessons[:] = batch.teachers[batch.order] * batch.learn[:, None]
    codes = model.codes_of(batch.images, progress.seeing)
    (out,), weights = model.trials(before.weights, codes, batch.order, lessons, [{}])
    if not np.isfinite(out).all():
        progress.failure = "outputs.out"
    read = {}
    if batch.answer:
        read = model.decide(model.read_out({"out": out}), progress.choosing)
    responses = Responses(model, np.dtype([]), b"", len(out) * batch.answer, read, is_read_out=True)
    if lessons.any():
        before = before._replace(weights={name: read_only(w) for name, w in weights.items()})
    return before._replace(progress=progress), responses
