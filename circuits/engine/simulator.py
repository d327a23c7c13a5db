"""What the compiled simulator and Brian2's runtime both offer."""

import ctypes
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import brian2
import numpy as np
from brian2 import BrianObject
from brian2.core.variables import ArrayVariable, DynamicArrayVariable
from brian2.monitors import EventMonitor, PopulationRateMonitor, StateMonitor

from perceptlab.circuits.arrays import Array

legacy: Any = np.random  # Brian2's `numpy` target draws from NumPy's global generator
EPSILON = 1e-4  # as in Brian2
ONCE = np.zeros(1, np.int64)
MONITORS = EventMonitor, StateMonitor, PopulationRateMonitor
BRIAN2_GLOBALS = threading.RLock()  # its device and preferences, and NumPy's global generator


class Run(NamedTuple):
    """As `Network.run`, with just these objects active."""

    seconds: float
    active: Collection[BrianObject]


class Copy(NamedTuple):
    to: Array
    source: Array


class Feed(NamedTuple):
    """Copies the present row of a table into an array."""

    to: Array
    table: int


class Tap(NamedTuple):
    """Appends the bytes of an array to a table."""

    source: Array
    table: int


class Restart(NamedTuple):
    """Time counts from 0 again, and the run goes on unbroken.

    `moments` are arrays of past times, such as `lastspike`, which move back with it. Each regular
    clock keeps its phase. Listed spikes and the times of `run_at` come again from the first.
    """

    moments: Sequence[Array]


class Move(IntEnum):
    """Between three copies of the state. What lies between the first and the last leaves no trace.

    It draws from the second generator, and changes only the lasting variables.
    """

    SUSPEND = 0  # sets the state aside
    REWIND = 1  # goes to the marked state
    RESUME = 2


Action = Run | Copy | Feed | Tap | Restart | Move
Seed = int | list[int]
Checkpoint = tuple[Array, Array, list[Any]]  # the state, the marked one, and the spikes in transit


class Clock(NamedTuple):
    """The arrays of one of Brian2's clocks. It ticks every `dt`, or else at the listed `times`."""

    t: Array
    timestep: Array
    dt: Array  # ticks are simultaneous if they differ by less than `EPSILON` of this
    times: Array | None


class Draws:
    """Random numbers as `numpy.random.rand` and `randn` would give them from a bit generator."""

    def __init__(self, generator: Any) -> None:
        self.generator, self._words = generator, np.zeros(7, np.uint64)  # as `Draws` in C++

    @property
    def spare(self) -> Array:
        """Normal draws come in pairs, and the second waits here."""
        return self._words[:1].view(float)

    @cached_property
    def address(self) -> int:
        own = self.generator.ctypes
        self._words[1] = ctypes.cast(own.next_double, ctypes.c_void_p).value or 0
        self._words[2] = own.state_address
        return self._words.ctypes.data


class SeededDraws(Draws):
    """Those of a new `PCG64`, which compiled code steps by itself. They serve one simulator.

    Most discrete trials draw nothing, so the generator is made when it is first asked for.
    """

    def __init__(self, seed: Seed, position: int | None = None, spare: float = 0) -> None:
        self._seed, self._position, self._words = seed, position, np.zeros(7, np.uint64)
        self.spare[0] = spare

    @cached_property
    def generator(self) -> Any:
        generator = np.random.PCG64(self._seed)
        if self._position is not None:
            state: Any = generator.state
            state["state"]["state"] = self._position
            generator.state = state
        return generator

    @cached_property
    def address(self) -> int:
        state = self.generator.state["state"]
        wide = b"".join(state[name].to_bytes(16, "little") for name in ("state", "inc"))
        self._words[3:] = np.frombuffer(wide, np.uint64)
        return self._words.ctypes.data

    def __reduce__(self) -> tuple[type["SeededDraws"], tuple[Seed, int | None, float]]:
        """A copy goes on from here, also in another simulator."""
        position = self._position
        if "address" in vars(self):
            position = int.from_bytes(self._words[3:5].tobytes(), "little")
        elif "generator" in vars(self):
            position = self.generator.state["state"]["state"]
        return SeededDraws, (self._seed, position, float(self.spare[0]))


def value_of(variable: ArrayVariable) -> Array:
    """The variable's own memory, as long as the variable lives and keeps its size."""
    return np.asarray(variable.get_value())


def own_arrays(owner: BrianObject) -> Iterator[ArrayVariable]:
    """An object's variables, without those that it only refers to."""
    for variable in getattr(owner, "variables", {}).values():
        if isinstance(variable, ArrayVariable) and variable.owner.id == owner.id:
            yield variable


def _recorded(part: BrianObject) -> list[DynamicArrayVariable]:
    """The arrays that grow as a monitor records. Other objects have none."""
    arrays = own_arrays(part) if isinstance(part, MONITORS) else ()
    return [variable for variable in arrays if isinstance(variable, DynamicArrayVariable)]


def resize(monitor: BrianObject, length: int) -> None:
    for variable in _recorded(monitor):
        variable.resize(length if variable.ndim == 1 else (length, variable.size[1]))


def _changing(objects: Sequence[BrianObject]) -> Iterator[ArrayVariable]:
    """The variables that make up the state of some objects and of their clocks, each once."""
    for owner in (*{part.clock.id: part.clock for part in objects}.values(), *objects):
        for variable in dict.fromkeys(own_arrays(owner)):
            if not variable.constant and variable not in _recorded(owner):
                yield variable


def _arrays_of(clock: Any, every_clock: Collection[Any]) -> Clock:
    arrays = {variable.name: value_of(variable) for variable in own_arrays(clock)}
    finest = min((other.dt_ for other in every_clock if "dt" in other.variables), default=1e-10)
    dt = arrays.get("dt", np.array([finest]))
    return Clock(arrays["t"], arrays["timestep"], dt, arrays.get("times"))


class Simulator(ABC):
    """Works on the objects' own arrays. `lasting` variables or objects are not rewound."""

    notice: str | None = None

    def __init__(self, network: Any, namespace: Mapping[str, Any], lasting: Collection[Any]):
        self.network, self.namespace, self.objects = network, namespace, network.sorted_objects
        clocks = {part.clock.id: part.clock for part in self.objects}
        self.clocks = {key: _arrays_of(clock, clocks.values()) for key, clock in clocks.items()}
        self.pathways = [part for part in self.objects if hasattr(part, "queue") and part.active]
        self.monitors = [member for member in self.objects if isinstance(member, MONITORS)]
        self.draws = (Draws(legacy.get_bit_generator()),) * 2
        self.now = np.array([network.t_], float)
        self.failure = np.full(1, -1)  # which of `watched` first became infinite or NaN
        network._clocks = set(clocks.values())
        for clock in clocks.values():
            clock.set_interval(network.t, network.t)
        self._prepare()
        kept = {id(variable) for variable in lasting}
        changing = list(_changing([part for part in self.objects if id(part) not in kept]))
        self._state = [self.now]
        self._state += [value_of(variable) for variable in changing if id(variable) not in kept]
        self._marked, self._aside = self._blank_state(), self._blank_state()
        real = (variable for variable in changing if np.dtype(variable.dtype).kind == "f")
        self.watched = [variable for variable in real if np.isfinite(value_of(variable)).all()]
        self._watched = [value_of(variable) for variable in self.watched]

    def _blank_state(self) -> tuple[Array, list[Array]]:
        """Room for the state, as one block and as its arrays."""
        ends = np.cumsum([0, *(-(-array.nbytes // 8) * 8 for array in self._state)])
        block = np.zeros(ends[-1], np.uint8)
        parts = zip(self._state, ends, strict=False)
        return block, [np.ndarray(part.shape, part.dtype, block, start) for part, start in parts]

    def _copies(self, move: Move | Restart) -> list[Copy]:
        if isinstance(move, Restart):
            lists = [part for part in self.objects if isinstance(part, brian2.SpikeGeneratorGroup)]
            places = [value_of(part.variables["_lastindex"]) for part in lists]
            return [Copy(place, np.zeros_like(place)) for place in places]
        other = self._marked if move == Move.REWIND else self._aside
        pairs = (other[1], self._state) if move == Move.SUSPEND else (self._state, other[1])
        return [Copy(*column) for column in zip(*pairs, strict=True)]

    @contextmanager
    def _generating_for(self, target: type) -> Iterator[None]:
        """Brian2 generates code for this target; afterwards the objects are as they were."""
        owners = [member for member in self.objects if hasattr(member, "codeobj_class")]
        own = [owner.codeobj_class for owner in owners]
        try:
            for owner in owners:
                owner.codeobj_class = target
            for pathway in self.pathways:
                pathway._pushspikes_codeobj = None
            with BRIAN2_GLOBALS:
                yield
        finally:
            for owner, theirs in zip(owners, own, strict=True):
                owner.codeobj_class = theirs

    def run(self, duration: brian2.Quantity) -> None:
        """As `Network.run`: whatever was changed from outside since the last one counts."""
        active = [member for member in self.objects if member.active]
        self.constants_changed()
        self.arrays_changed()
        self.perform([self.routine([Run(float(duration), active)])])

    def checkpoint(self) -> Checkpoint:
        """All but the lasting variables. It fits any simulator of the same objects."""
        self.perform([self._there_and_back])
        return self._aside[0].copy(), self._marked[0].copy(), self._in_transit()

    def restore(self, checkpoint: Checkpoint) -> None:
        self._marked[0][:] = checkpoint[0]
        self.perform([self._from_the_mark])
        self._marked[0][:] = checkpoint[1]
        self._put_in_transit(checkpoint[2])

    def mark(self) -> None:
        """The present state, with no spike on its way, is what `REWIND` will go to."""
        self._marked[0][:] = self.checkpoint()[0]

    def prepared(
        self,
        routines: Sequence[Any],
        order: Array | None = None,
        tables: Sequence[Array] = (),
        rows: Array | None = None,
    ) -> Callable[[], None]:
        """Each call carries out `routines[order]`, feeding each the tables' row that `rows` names.

        The tables are contiguous, of their arrays' type, and long enough for all taps.
        """
        order = ONCE if order is None else np.ascontiguousarray(order, np.int64)
        rows = order if rows is None else np.ascontiguousarray(rows, np.int64)
        return self._prepared(routines, order, tables, rows)

    def perform(self, routines: Sequence[Any], *how: Any) -> None:
        self.prepared(routines, *how)()

    @cached_property
    def _there_and_back(self) -> Any:
        return self.routine([Move.SUSPEND, Move.RESUME])

    @cached_property
    def _from_the_mark(self) -> Any:
        """It also ends a suspension that an error has left open."""
        return self.routine([Move.REWIND, Move.SUSPEND, Move.RESUME])

    def _fit_monitors(self) -> None:
        for monitor in self.monitors:
            count = int(value_of(monitor.variables["N"])[0])
            if any(len(value_of(variable)) != count for variable in _recorded(monitor)):
                resize(monitor, count)

    @abstractmethod
    def arrays_changed(self) -> None:
        """Call this after writing to a lasting variable."""

    @abstractmethod
    def constants_changed(self) -> None:
        """Read the namespaces again."""

    @abstractmethod
    def routine(self, actions: Sequence[Action]) -> Any:
        """Prepares actions for `perform`."""

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _prepared(
        self, routines: Sequence[Any], order: Array, tables: Sequence[Array], rows: Array
    ) -> Callable[[], None]: ...

    @abstractmethod
    def _in_transit(self) -> list[Any]:
        """For each pathway, the state of its queue as Brian2 writes it."""

    @abstractmethod
    def _put_in_transit(self, queues: list[Any]) -> None: ...
