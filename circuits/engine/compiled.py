"""Runs a network's compiled library on the arrays that Brian2 holds."""

import ctypes
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.engine import queues
from perceptlab.circuits.engine.blocks import Promises
from perceptlab.circuits.engine.builds import load_library, require_compiler
from perceptlab.circuits.engine.simulator import (
    Action,
    Copy,
    Feed,
    Move,
    Restart,
    Run,
    Simulator,
    Tap,
    resize,
    value_of,
)
from perceptlab.circuits.engine.translation import BlockCodeObject, require_compilable, translate

END, RUN, COPY, FEED, TAP, MOVE, SHIFT, RESTART = range(8)  # as in library.cpp
GROW = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Routine(NamedTuple):
    address: int
    held: list[object]  # all that it points to
    draws: bool


def _address(array: Array) -> int:
    return array.ctypes.data


def _addresses(arrays: Sequence[Array | None]) -> Array:
    return np.array([0 if array is None else _address(array) for array in arrays], np.int64)


class CompiledSimulator(Simulator):
    def __init__(
        self,
        network: Any,
        namespace: Mapping[str, Any],
        lasting: Collection[Any] = (),
        promises: Promises | None = None,
    ):
        self._promises = promises or {}
        super().__init__(network, namespace, lasting)
        made = self._made
        self._error: MemoryError | None = None
        self._slots = self._pointers()
        self._constants, self._careful = np.zeros(len(made.constants)), np.zeros(1, np.int64)
        clocks = [array for clock in self.clocks.values() for array in clock]
        watched = [(_address(array), array.size, array.itemsize) for array in self._watched]
        self._room = np.zeros(len(made.runners), np.int64)
        me = weakref.proxy(self)
        self._grow = GROW(lambda *asked: me._make_room(*asked))
        self._tables = [  # in the order of the fields of `Setting`
            *(self._slots, self._constants, self._careful, self._room, self.now, self.failure),
            *(_addresses(clocks), np.array(watched, np.int64)),
        ]
        sizes = len(watched), len(made.pathways)
        grow = ctypes.cast(self._grow, ctypes.c_void_p).value or 0
        setting = np.array([*_addresses(self._tables), grow, *sizes], np.int64)
        self._context = self._library.create(_address(setting))
        weakref.finalize(self, self._library.destroy, self._context)
        self._queues = [
            queues.Queue(self._library, self._context, number, *pathway)
            for number, pathway in enumerate(made.pathways.items())
        ]
        seen = {id(variable) for variable in self.watched}
        self._odd = [value_of(v) for v in made.skipped if id(v) not in seen and v.dtype != np.int32]
        self.constants_changed()
        self.arrays_changed()

    def _prepare(self) -> None:
        active = [member for member in self.objects if member.active]
        require_compilable(active)
        require_compiler()
        with self._generating_for(BlockCodeObject):
            made = translate(self.network, self.namespace, active, self._promises, [*self.clocks])
        self._made = made
        self._library = load_library(made.source, made.options, made.has_users_code)

    def _pointers(self) -> Array:
        arrays = self._made.arrays
        return _addresses([own if isinstance(own, np.ndarray) else value_of(own) for own in arrays])

    def _make_room(self, runner: int, needed: int) -> int:
        room = 2 * needed + 64
        try:
            resize(self._made.runners[runner], room)
        except MemoryError as error:
            self._error = error
            return 0
        self._slots[:] = self._pointers()
        return room

    def constants_changed(self) -> None:
        for slot, (group, name) in enumerate(self._made.constants):
            own = group.namespace or {}
            self._constants[slot] = float(own[name] if name in own else self.namespace[name])

    def arrays_changed(self) -> None:
        for runs in self._made.unpruned:
            runs.flags[:] = runs.unknown
        self._library.watch(self._context)
        # Zero times an infinite weight is not zero.
        self._careful[0] = self.failure[0] >= 0 or not all(np.isfinite(v).all() for v in self._odd)

    def run(self, duration: Any) -> None:
        for queue in self._queues:
            queue.take_over()
        super().run(duration)
        for queue in self._queues:
            queue.hand_back()

    def routine(self, actions: Sequence[Action]) -> Routine:
        held: list[object] = []
        rows = [row for action in actions for row in self._rows(action, held)]
        table = np.array([*rows, (END, 0, 0, 0)], np.int64)
        running = {part.id for run in actions if isinstance(run, Run) for part in run.active}
        return Routine(_address(table), [table, *held], bool(running & self._made.drawing))

    def _rows(self, action: Action, held: list[object]) -> Iterator[tuple[int, int, int, int]]:
        """An action as the library reads it. All that the rows point to is added to `held`."""
        held.append(action)
        match action:
            case Run(seconds, active):
                ids = {part.id for part in active}
                is_active = np.array([runner.id in ids for runner in self._made.runners], bool)
                held.append(is_active)
                yield RUN, _address(is_active), int(np.float64(seconds).view(np.int64)), 0
            case Copy(to, source):
                assert (to.dtype, to.shape) == (source.dtype, source.shape)
                yield COPY, _address(to), _address(source), to.nbytes
                for weights, _, flags, unknown in self._made.unpruned:
                    if np.may_share_memory(to, value_of(weights)):
                        yield COPY, _address(flags), _address(unknown), flags.nbytes
            case Feed(array, table) | Tap(array, table):
                yield (
                    FEED if isinstance(action, Feed) else TAP,
                    _address(array),
                    table,
                    array.nbytes,
                )
            case Restart(moments):
                yield from ((SHIFT, _address(past), past.size, past.itemsize) for past in moments)
                yield RESTART, 0, 0, 0
            case Move():
                yield MOVE, action, 0, 0
        if isinstance(action, Move | Restart):
            for copy in self._copies(action):
                yield from self._rows(copy, held)

    def _prepared(
        self, routines: Sequence[Routine], order: Array, tables: Sequence[Array], rows: Array
    ) -> Callable[[], None]:
        words = [0, 0, len(routines), len(tables), *(routine.address for routine in routines)]
        given = (ctypes.c_int64 * (len(words) + 2 * len(tables)))(*words, *map(_address, tables))
        # As bytes, they reach the library faster than by their addresses.
        arguments = self._context, given, order.tobytes(), rows.tobytes(), len(order)
        draws = any(routine.draws for routine in routines)

        def perform(_held: Any = (routines, tables)) -> None:
            if draws:
                given[0], given[1] = self.draws[0].address, self.draws[1].address
            if self._library.perform(*arguments):
                raise self._error or MemoryError
            self.network.t_ = self.now.item()
            if self.monitors and self._room.any():
                self._room[:] = 0
                self._fit_monitors()

        return perform

    def _in_transit(self) -> list[Any]:
        return [queue.read() for queue in self._queues]

    def _put_in_transit(self, states: list[Any]) -> None:
        for queue, state in zip(self._queues, states, strict=True):
            queue.write(state)
