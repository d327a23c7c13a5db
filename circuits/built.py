"""A circuit's objects with their simulator. Learners take turns on one, since building is slow."""

import gc
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import brian2
import numpy as np

from perceptlab.circuits.arrays import Weights
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.dynamics.discrete import Discrete
from perceptlab.circuits.engine import Simulator, find_compiler, simulator_for
from perceptlab.circuits.engine.alignment import align
from perceptlab.circuits.engine.simulator import value_of
from perceptlab.circuits.layout import SPARSE, layouts_of
from perceptlab.circuits.manipulation import make_lesionable
from perceptlab.circuits.parameters import (
    CircuitError,
    Parameters,
    is_built_in,
    noting_what_is_read,
)
from perceptlab.circuits.recording import monitor_for
from perceptlab.circuits.scope import BRIAN2_DT, fresh_brian2, never_in_a_users_network
from perceptlab.circuits.wiring import Wiring

MOST_KEPT, MOST_KEPT_SYNAPSES = 16, 20_000_000
same_code: ContextVar[Any] = ContextVar("same_code", default=None)
_kept = threading.local()


@contextmanager
def unchanging(code: Any) -> Iterator[None]:
    """A user's class may read anything, so it is built again unless under the same `code`."""
    token = same_code.set(code)
    try:
        yield
    finally:
        same_code.reset(token)


def _parts(whole: Parameters, path: str = "") -> Iterator[tuple[str, Parameters]]:
    yield path, whole
    for name, value in vars(whole).items():
        if isinstance(value, Parameters):
            yield from _parts(value, f"{path}{name}.")


def _copied(whole: Any) -> Any:
    return whole.model_copy(update={n: _copied(v) for n, v in whole if isinstance(v, Parameters)})


@contextmanager
def _explaining(circuit: Circuit) -> Iterator[None]:
    try:
        yield
    except (CircuitError, OSError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, brian2.BrianObjectException) else error
        where = getattr(error, "_brian_objname", f"the {circuit.kind()} circuit")
        reason = (
            cause.args[0] if isinstance(cause, KeyError) else f"{type(cause).__name__}: {cause}"
        )
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if each.name == "build"
        ]
        line = "".join(f" ({Path(f.filename).name}, line {f.lineno})" for f in frames[:1])
        raise CircuitError(f"Brian2 rejects {where}{line}: {reason}") from error


class BuiltCircuit:
    def __init__(self, circuit: Circuit, seed: Any) -> None:
        self._circuit, self._code = _copied(circuit), same_code.get() or circuit
        self._tuned_to, self._compiler = circuit, find_compiler()
        with fresh_brian2(circuit.default_dt, seed) as has_drawn, _explaining(circuit):
            with never_in_a_users_network(), noting_what_is_read() as names:
                self.wiring: Wiring = self._circuit.build()
            self._seed = seed if has_drawn() else None
            if not isinstance(self.wiring, Wiring):
                raise CircuitError(f"The build of {circuit.kind()} must return a Wiring.")
            for each in self.wiring.everything:
                each._network = None
            make_lesionable(self.wiring)
            align(self.wiring.everything)
            self.network = brian2.Network(*self.wiring)
        for each in self.wiring.everything:
            each._network = self.network.id
        self._shaping = {
            path + name
            for path, part in _parts(self._circuit)
            for name in type(part).model_fields
            if {(id(part), name), (id(part), "__dict__")} & names
        }
        self._structure, self.uses_dynamics = self._shape_of(circuit), "dynamics" in self._shaping
        self.layouts = layouts_of(self.wiring)
        self._check_sizes(circuit)
        arrays = {name: port.array for name, port in self.wiring.learned.items()}
        self._first = {n: a.copy() if np.ptp(a) else a.max() for n, a in arrays.items() if a.size}
        self.broken: str | None = None  # a variable that was loaded infinite or NaN
        self.monitors: dict[str, Any] = {}
        self.routines: dict[Any, Any] = {}
        self.occupant: Any = lambda: None  # a weak reference to the learner whose state it holds
        self.loaded: Weights | None = None  # what the arrays hold, unless it has learned since

    def _check_sizes(self, circuit: Circuit) -> None:
        wiring, inputs = self.wiring, circuit.encode(np.zeros((1, *circuit.shape), bool)).shape[1]
        outputs = getattr(circuit, "outputs", 0)
        ports = {"stimulus": wiring.stimulus, "teacher": wiring.teacher}
        for role, port in (ports | {"out": wiring.responses.get("out")}).items():
            wanted = inputs if role == "stimulus" else outputs
            if wanted and (not port or port.array.size != wanted):
                raise CircuitError(
                    f"This experiment needs {wanted} values as the {role!r} of {circuit.kind()}, "
                    f"which has {port.array.size if port else 'none'}."
                )

    def _shape_of(self, circuit: Circuit) -> list[Any]:
        """The classes, the values that `build` looked at, and the others' types."""
        return [
            type(part)
            if name is None or isinstance(value, Parameters)
            else (value if path + name in self._shaping else type(part.constant(name)))
            for path, part in _parts(circuit)
            for name, value in [(None, None), *vars(part).items()]
        ]

    def serves(self, circuit: Circuit, seed: Any) -> bool:
        if type(circuit) is not type(self._circuit):
            return False
        is_ours = all(is_built_in(type(part)) for _, part in _parts(circuit))
        is_same = is_ours or self._code is (same_code.get() or circuit)
        if not is_same or self._seed not in (None, seed) or find_compiler() != self._compiler:
            return False
        return circuit is self._tuned_to or self._shape_of(circuit) == self._structure

    @cached_property
    def answers_as_it_learns(self) -> bool:
        """A subclass may well break its parent's promise, and so may other dynamics."""
        circuit = self._circuit
        is_promised = vars(type(circuit)).get("answers_as_it_learns", False)
        is_plain = type(circuit.dynamics) is Discrete and len(self.simulator.clocks) == 1
        return is_promised and is_plain and circuit.glimpses == 1 and not self.wiring.rewarded

    @property
    def views(self) -> Weights:
        return {
            name: each.view(self.wiring.learned[name].array) for name, each in self.layouts.items()
        }

    @property
    def synapse_count(self) -> int:
        return sum(len(g) for g in self.wiring.groups.values() if isinstance(g, brian2.Synapses))

    @cached_property
    def ends(self) -> Weights:
        """Of sparse synapses that learn: the cells that each joins, stored beside its weight."""
        sparse = (each.axes[0] for each in self.layouts.values() if each.axes[0].endswith(SPARSE))
        groups = [axis.removesuffix(SPARSE) for axis in sparse]
        return {f"{end}_{g}": getattr(self.wiring[g], end)[:] * 1.0 for g in groups for end in "ij"}

    @property
    def axes(self) -> dict[str, tuple[str, ...]]:
        ends: dict[str, tuple[str, ...]] = {name: (name[2:] + SPARSE,) for name in self.ends}
        return {name: each.axes for name, each in self.layouts.items()} | ends

    @cached_property
    def simulator(self) -> Simulator:
        lasting = [
            *(each.variable for each in self.wiring.learned.values()),
            *self.monitors.values(),
        ]
        with fresh_brian2(BRIAN2_DT), _explaining(self._circuit):
            simulator = simulator_for(self.network, lasting=lasting, promises=self.wiring.promises)
        self.at_first = simulator.checkpoint()
        return simulator

    def add_monitors(self, variables: Iterable[str]) -> None:
        if missing := sorted(set(variables) - self.monitors.keys()):
            if "simulator" in vars(self):
                self.vacate()
                self.load({})
                self.simulator.restore(self.at_first)
                del self.simulator
                self.routines.clear()
            with fresh_brian2(BRIAN2_DT):
                self.monitors |= {name: monitor_for(self.wiring, name) for name in missing}
            self.network.add(self.monitors[name] for name in missing)

    def vacate(self) -> None:
        if learner := self.occupant():
            learner.step_aside()
        self.occupant = lambda: None

    def retune(self, circuit: Circuit) -> None:
        """Take on the values of a circuit that it `serves`."""
        if circuit is self._tuned_to:
            return
        is_changed, self._tuned_to = False, circuit
        for (_, own), (_, other) in zip(_parts(self._circuit), _parts(circuit), strict=True):
            values = {n: v for n, v in vars(other).items() if not isinstance(v, Parameters)}
            if any(vars(own)[name] != value for name, value in values.items()):
                vars(own).update(values)
                is_changed = True
        if is_changed:
            self.simulator.constants_changed()

    def load(self, weights: Mapping[str, Any]) -> None:
        for name, given in weights.items():
            if name in self.ends and not np.array_equal(given, self.ends[name]):
                raise CircuitError(f"The synapses of {name[2:]} are not those of these weights.")
            if (
                name not in self.ends
                and getattr(self.layouts.get(name), "shape", None) != given.shape
            ):
                raise CircuitError(f"This circuit has no {name} of shape {given.shape}.")
        for name, first in self._first.items():
            if name in weights:
                self.layouts[name].fill(self.wiring.learned[name].array, weights[name])
            else:
                self.wiring.learned[name].array[:] = first
        self.failure()
        self.simulator.arrays_changed()
        self.loaded, self.broken = None, self.failure()

    def failure(self) -> str | None:
        """The variable that became infinite or NaN since the last look, if any did."""
        if (number := int(self.simulator.failure[0])) < 0:
            return None
        self.simulator.failure[0], variable = -1, self.simulator.watched[number]
        return f"{self.wiring.name_of(variable.owner)}.{variable.name}"

    def holders(self, name: str) -> list[Any]:
        return [value_of(each) for each in self.wiring.holders(name)]


def built(circuit: Circuit, seed: Any = 0) -> BuiltCircuit:
    """One that is kept, if the circuits differ only in the values of their equations."""
    circuit.check_rules()
    kept: list[BuiltCircuit] = vars(_kept).setdefault("circuits", [])
    if not (found := next((each for each in kept[::-1] if each.serves(circuit, seed)), None)):
        room = MOST_KEPT_SYNAPSES - circuit.synapse_count
        while kept and (len(kept) >= MOST_KEPT or sum(each.synapse_count for each in kept) > room):
            kept.pop(0)
            gc.collect(2 * (room < MOST_KEPT_SYNAPSES / 2))
        kept.append(found := BuiltCircuit(circuit, seed))
    return found


def forget_built(above: int = 0) -> None:
    """Frees their memory, if together they have more synapses than that."""
    if (synapses := sum(each.synapse_count for each in vars(_kept).get("circuits", ()))) > above:
        del _kept.circuits
        gc.collect(2 * (synapses > 1_000_000))
