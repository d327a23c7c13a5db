"""Runs a network on Brian2's own runtime, with its `numpy` target."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine.simulator import (
    BRIAN2_GLOBALS,
    EPSILON,
    Action,
    Clock,
    Copy,
    Draws,
    Feed,
    Move,
    Restart,
    Run,
    Simulator,
    Tap,
    legacy,
)


@contextmanager
def drawing_from(draws: Draws) -> Iterator[None]:
    """Lends Brian2 a generator."""
    with BRIAN2_GLOBALS:
        theirs = legacy.get_bit_generator(), legacy.get_state(legacy=False)
        if theirs[0] is draws.generator:
            yield
            return
        legacy.set_bit_generator(draws.generator)
        spare = {"has_gauss": int(draws.spare[0] != 0), "gauss": draws.spare[0]}
        legacy.set_state(draws.generator.state | spare)
        try:
            yield
        finally:
            draws.spare[0] = legacy.get_state(legacy=False)["gauss"]
            legacy.set_bit_generator(theirs[0])
            legacy.set_state(theirs[1])


def _lag(clock: Clock, time: float) -> float:
    """How long after that time the clock ticks next."""
    lag = float(clock.t[0] - time)
    return 0.0 if abs(lag) < EPSILON * clock.dt[0] else lag


def _set(clock: Clock, timestep: int, lag: float) -> None:
    clock.timestep[0] = timestep
    clock.t[0] = lag + timestep * clock.dt[0] if clock.times is None else clock.times[timestep]


class RuntimeSimulator(Simulator):
    _is_suspended = False

    def _prepare(self) -> None:
        self.constants_changed()

    def constants_changed(self) -> None:
        with self._generating_for(brian2.NumpyCodeObject):
            self.network.before_run(self.namespace)

    def arrays_changed(self) -> None:
        failed = (n for n, variable in enumerate(self._watched) if not np.isfinite(variable).all())
        self.failure[0] = next(failed, -1) if self.failure[0] < 0 else self.failure[0]

    def routine(self, actions: Sequence[Action]) -> list[Action]:
        return [self._scheduled(step) if isinstance(step, Run) else step for step in actions]

    def _scheduled(self, run: Run) -> Run:
        """The run, with its objects in Brian2's order."""
        ids = {part.id for part in run.active}
        return Run(run.seconds, [part for part in self.objects if part.id in ids])

    def _prepared(
        self, routines: Sequence[Any], order: Array, tables: Sequence[Array], rows: Array
    ) -> Callable[[], None]:
        return partial(self._perform, [routines[number] for number in order], tables, rows)

    def _perform(self, routines: list[list[Action]], tables: Sequence[Array], rows: Array) -> None:
        filled = [0] * len(tables)
        for routine, row in zip(routines, rows, strict=True):
            for action in routine:
                match action:
                    case Run(seconds, active):
                        self._run(seconds, active)
                    case Copy(to, source):
                        to[:] = source
                    case Feed(to, table):
                        to[:] = tables[table][row]
                    case Tap(source, table):
                        start, filled[table] = filled[table], filled[table] + source.nbytes
                        written = np.frombuffer(source.tobytes(), np.uint8)
                        tables[table].view(np.uint8).flat[start : filled[table]] = written
                    case Restart():
                        self._restart(action)
                    case _:
                        self._move(action)
        self.arrays_changed()
        self.network.t_ = self.now.item()

    def _move(self, move: Move) -> None:
        self.arrays_changed()
        for to, source in self._copies(move):
            to[:] = source
        self._fit_monitors()
        if move == Move.SUSPEND:
            self._suspended = self._in_transit()
        elif move == Move.RESUME:
            self._put_in_transit(self._suspended)
        else:
            self._put_in_transit([(0, [[] for _ in queued[1]]) for queued in self._in_transit()])
        self._is_suspended = move == Move.SUSPEND or (self._is_suspended and move == Move.REWIND)

    def _restart(self, restart: Restart) -> None:
        for moments in restart.moments:
            moments -= self.now[0]
        for to, source in self._copies(restart):
            to[:] = source
        for clock in self.clocks.values():
            _set(clock, 0, _lag(clock, self.now[0]))
        self.now[0] = 0

    def _run(self, seconds: float, active: Collection[Any]) -> None:
        """`Network.run`, less generating all code again, which takes longer than a trial."""
        end, clocks = self.now[0] + seconds, self.clocks
        lags = {key: _lag(clock, clock.timestep[0] * clock.dt[0]) for key, clock in clocks.items()}
        with drawing_from(self.draws[self._is_suspended]), np.errstate(all="ignore"):
            while True:
                first = min(clocks.values(), key=lambda clock: clock.t[0])
                t, dt = first.t[0], first.dt[0]
                if t >= end - EPSILON * dt:
                    break
                self.network.t_ = t
                due = [key for key, c in clocks.items() if c.t[0] - t < EPSILON * min(c.dt[0], dt)]
                for part in active:
                    if part.clock.id in due:
                        part.run()
                for key in due:
                    _set(clocks[key], clocks[key].timestep[0] + 1, lags[key])
        self.now[0] = t if abs(t - end) < EPSILON * dt else end
        for member in active:
            member.after_run()

    def _in_transit(self) -> list[Any]:
        return [pathway.queue._full_state() for pathway in self.pathways]

    def _put_in_transit(self, queues: list[Any]) -> None:
        for pathway, state in zip(self.pathways, queues, strict=True):
            pathway.queue._restore_from_full_state(state)
