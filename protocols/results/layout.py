"""Where each participant's trials lie in a result file, when not all have equally many."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from perceptlab.circuits import Array, Labelled
from perceptlab.protocols.design.participant import INITIAL
from perceptlab.protocols.design.phases import Phase
from perceptlab.protocols.design.plan import Plan

FILLS = {"shown": -1, "choice": -1}  # otherwise NaN, or zero where there is no NaN
# Along `participant`, and yet no part of a participant's outcome.
FROM_THE_PLAN = ("participant", "trial_count", "group", "subject", "note_code")


class TrialLayout:
    """Each phase gets as many places as its longest participant needs."""

    def __init__(self, plan: Plan, counts: Array) -> None:
        self.plan, self.counts = plan, counts  # (participant, phase)
        self._longest = counts.max(axis=0)
        self._answered = np.array([phase.answers for phase in plan.phases])

    @cached_property
    def points(self) -> dict[str, Array]:
        """Of each track's axis: every number of trials at which somebody was measured."""
        kinds = np.column_stack(
            [np.arange(len(self.counts)) % len(self.plan.schedules), self.counts]
        )
        each = [self._own_points(at) for at in np.unique(kinds, axis=0, return_index=True)[1]]
        return {axis: np.unique(np.concatenate([own[axis] for own in each])) for axis in each[0]}

    def _phases(self, index: int) -> Sequence[Phase]:
        return self.plan.schedules[index % len(self.plan.schedules)]

    def _own_points(self, index: int) -> dict[str, Array]:
        """Tracks are planned for the most trials that a phase may have, and taken at its end."""
        points = {}
        for phase, count, cap in zip(
            self._phases(index), self.counts[index], self.plan.trial_counts, strict=True
        ):
            for track in phase.track:
                most = count if phase.is_fixed else cap
                if self.plan.groups and not phase.is_fixed:  # the cap may be another group's
                    most = phase.trial_count(len(phase.examples(np.random.default_rng(0))))
                planned = track.points(most)
                points[f"{track.name}_trial"] = np.append(planned[planned < count], count)
        return points

    def _own(self, axis: str, index: int) -> Array | None:
        """Which places along an axis a participant fills, unless it is all for everyone."""
        if axis in self.points:
            return np.isin(self.points[axis], self._own_points(index)[axis])
        if axis not in ("trial", "probe"):
            return None
        chosen = self._answered | (axis == "trial")
        counts = self.counts[index][chosen]
        runs = np.column_stack([counts, self._longest[chosen] - counts]).ravel()
        return np.repeat(np.resize([True, False], len(runs)), runs)

    @cached_property
    def _is_even(self) -> bool:
        return not self.plan.groups and bool((self.counts == self._longest).all())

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
        plan, names = self.plan, self.plan.phase_names
        yield "snapshot", ("snapshot",), [INITIAL, *names]
        yield "trials_done", ("snapshot",), np.cumsum([0, *self._longest])
        yield "trial_count", ("participant", "snapshot"), np.pad(self.counts, [(0, 0), (1, 0)])
        probes = np.flatnonzero(np.repeat(self._answered, self._longest))
        if len(probes):
            yield "probe_trial", ("probe",), probes
            yield "probe_phase", ("probe",), np.repeat(names, self._longest * self._answered)
        yield from self._notes()
        if plan.groups:
            yield (
                plan.groups.column,
                ("participant",),
                np.resize(plan.group_names, len(self.counts)),
            )
        yield from ((axis, (axis,), labels) for axis, labels in plan.labels.items() if labels)
        yield from ((axis, (axis,), points) for axis, points in self.points.items())

    def _notes(self) -> Iterator[tuple[str, tuple[str, ...], Any]]:
        """Text that passes through. Where groups differ in it, each distinct text is kept once."""
        plan, widths = self.plan, self._longest * self._answered
        texts, notes, codes = {"": 0}, dict[str, int](), []
        for phases in plan.schedules[: len(self.counts)]:
            own: dict[int, Array] = {}
            is_renamed = [phase.name for phase in phases] != plan.phase_names
            for phase, width, stop in zip(phases, widths, np.cumsum(widths), strict=True):
                named = {"phase": [phase.name] * width} if is_renamed else {}
                for note, cells in {**named, **phase.columns()}.items():
                    place = notes.setdefault(note, len(notes))
                    column = own.setdefault(place, np.zeros(widths.sum(), np.int32))
                    numbers = [texts.setdefault(str(cell), len(texts)) for cell in cells[:width]]
                    column[stop - width :][: len(numbers)] = numbers
            codes.append(own)
        if not notes:
            return
        table = np.zeros((len(codes), widths.sum(), len(notes)), np.int32)
        for group, own in enumerate(codes):
            for place, column in own.items():
                table[group, :, place] = column
        yield "note", ("note",), list(notes)
        if plan.groups:
            yield "note_text", ("note_text",), np.array([*texts], object)
            whose = np.arange(len(self.counts)) % len(table)
            yield "note_code", ("participant", "probe", "note"), table[whose]
        else:
            yield "probe_note", ("probe", "note"), np.array([*texts], object)[table[0]]
