"""Where each participant's trials lie in a result file, when not all have equally many."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.protocols.design.participant import INITIAL
from perceptlab.protocols.design.plan import Plan

FILLS = {"shown": -1, "choice": -1}  # otherwise NaN, or zero where there is no NaN


class Layout:
    """Each phase gets as many places as its longest participant needs."""

    def __init__(self, plan: Plan, counts: Array) -> None:
        self.plan, self.counts = plan, counts  # (participant, phase)
        self._longest = counts.max(axis=0)
        self._answered = np.array([phase.answers for phase in plan.phases])

    @cached_property
    def points(self) -> dict[str, Array]:
        """Of each track's axis: every number of trials at which somebody was measured."""
        each = [self._own_points(counts) for counts in np.unique(self.counts, axis=0)]
        return {axis: np.unique(np.concatenate([own[axis] for own in each])) for axis in each[0]}

    def _own_points(self, counts: Array) -> dict[str, Array]:
        phases = zip(self.plan.phases, counts, strict=True)
        return {f"{t.name}_trial": p.points(t, count) for p, count in phases for t in p.track}

    def _own(self, axis: str, index: int) -> Array | None:
        """Which places along an axis a participant fills, unless it is all for everyone."""
        if axis in self.points:
            return np.isin(self.points[axis], self._own_points(self.counts[index])[axis])
        if axis not in ("trial", "probe"):
            return None
        chosen = self._answered | (axis == "trial")
        counts = self.counts[index][chosen]
        runs = np.column_stack([counts, self._longest[chosen] - counts]).ravel()
        return np.repeat(np.resize([True, False], len(runs)), runs)

    @cached_property
    def _is_even(self) -> bool:
        return bool((self.counts == self._longest).all())

    def padded(self, name: str, variable: Labelled, index: int) -> Array:
        axes, values = variable
        if self._is_even or not axes or (own := self._own(axes[0], index)) is None:
            return values
        fill = FILLS.get(name, np.nan if values.dtype.kind == "f" else 0)
        whole = np.full((len(own), *values.shape[1:]), fill, values.dtype)
        whole[own] = values
        return whole

    def trimmed(self, variable: Labelled, index: int) -> Labelled:
        axes, values = variable
        if self._is_even or not axes or (own := self._own(axes[0], index)) is None:
            return variable
        return Labelled(axes, values[own] if len(own) == len(values) else values)

    def shared(self) -> Iterator[tuple[str, tuple[str, ...], Any]]:
        """The variables that follow from the plan."""
        plan, names = self.plan, [phase.name for phase in self.plan.phases]
        yield "snapshot", ("snapshot",), [INITIAL, *names]
        yield "trials_done", ("snapshot",), np.cumsum([0, *self._longest])
        yield "trial_count", ("participant", "snapshot"), np.pad(self.counts, [(0, 0), (1, 0)])
        probes = np.flatnonzero(np.repeat(self._answered, self._longest))
        if len(probes):
            yield "probe_trial", ("probe",), probes
            yield "probe_phase", ("probe",), np.repeat(names, self._longest * self._answered)
        if notes := list(dict.fromkeys(name for p in plan.phases for name in p.columns())):
            phases = list(zip(plan.phases, self._longest * self._answered, strict=True))
            cells = [
                [c for p, n in phases for c in p.columns().get(note, [""] * n)] for note in notes
            ]
            yield "note", ("note",), notes
            yield "probe_note", ("probe", "note"), np.transpose(cells)
        yield from ((axis, (axis,), each) for axis, each in plan.labels.items() if each)
        yield from ((axis, (axis,), each) for axis, each in self.points.items())
