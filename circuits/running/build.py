"""A circuit's Brian2 objects, made once, and the arrays of their weights."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import brian2
import numpy as np

from perceptlab.circuits.arrays import Array, Weights, read_only
from perceptlab.circuits.circuit import Circuit, Classifier
from perceptlab.circuits.engine import find_compiler
from perceptlab.circuits.engine.alignment import align
from perceptlab.circuits.engine.simulator import Seed, own_arrays
from perceptlab.circuits.layout import SPARSE, layouts_of
from perceptlab.circuits.manipulation import make_lesionable
from perceptlab.circuits.parameters import CircuitError, Parameters, noting_what_is_read
from perceptlab.circuits.running.clock import moments_of, reads_the_time
from perceptlab.circuits.running.course import Course
from perceptlab.circuits.running.sharing import (
    added_to_promise,
    definition_of,
    parts_of,
    same_code,
    structure_of,
)
from perceptlab.circuits.scope import fresh_brian2, never_in_a_users_network
from perceptlab.circuits.wiring import Wiring

Part = TypeVar("Part", bound=Parameters)


def _copied(whole: Part) -> Part:
    parts = {name: _copied(value) for name, value in whole if isinstance(value, Parameters)}
    return whole.model_copy(update=parts)


@contextmanager
def explaining_errors(circuit: Circuit) -> Iterator[None]:
    """Turn Brian2's errors into one message, with the object or the line that they are about."""
    try:
        yield
    except (CircuitError, OSError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, brian2.BrianObjectException) else error
        where = getattr(error, "_brian_objname", f"the {circuit.kind()} circuit")
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.name == "build":
                where += f" ({Path(frame.filename).name}, line {frame.lineno})"
                break
        is_unknown_name = isinstance(cause, KeyError)
        reason = cause.args[0] if cause and is_unknown_name else f"{type(cause).__name__}: {cause}"
        raise CircuitError(f"Brian2 rejects {where}: {reason}") from error


class Build:
    """The objects of one call of `Circuit.build`. `seed` fixes whatever that call draws.

    The equations read their constants from a private copy of the circuit. Another circuit `fits`
    these objects if it differs only in such constants, and not in what `build` itself looked at.
    """

    def __init__(self, circuit: Circuit, seed: Seed) -> None:
        self._constants = _copied(circuit)
        self._code, self._definition = same_code.get() or circuit, definition_of(circuit)
        self._compiler = find_compiler()
        with fresh_brian2(circuit.default_dt, seed) as has_drawn, explaining_errors(circuit):
            with never_in_a_users_network(), noting_what_is_read() as looked_at:
                self.wiring: Wiring = self._constants.build()
            self._seed = seed if has_drawn() else None
            if not isinstance(self.wiring, Wiring):
                raise CircuitError(f"The build of {circuit.kind()} must return a Wiring.")
            self.network = self._own_network()
        self.shaping = {
            path + name
            for path, part in parts_of(self._constants)
            for name in type(part).model_fields
            if {(id(part), name), (id(part), "__dict__")} & looked_at
        }
        self.uses_dynamics = "dynamics" in self.shaping
        # What turning the clocks back must move too, or None if nothing needs them turned back.
        self.moments = moments_of(self.wiring) if reads_the_time(self.wiring) else None
        self._structure = structure_of(circuit, self.shaping)
        self._check_sizes(circuit)
        self.layouts = layouts_of(self.wiring)
        self._unlearned = {name: _compact_copy(view) for name, view in self.views.items()}

    def _own_network(self) -> brian2.Network:
        wiring = self.wiring
        make_lesionable(wiring)
        # Trials write to these. If one were constant, it would not return to rest.
        inputs = [port.variable for port in (wiring.stimulus, wiring.teacher) if port]
        for group in wiring.groups.values():
            inputs += [v for v in own_arrays(group) if v.scalar or v.name == "alive"]
        for variable in inputs:
            variable.constant &= variable.read_only
        align(wiring.everything)
        for part in wiring.everything:
            part._network = None
        network = brian2.Network(*wiring)
        for part in wiring.everything:
            part._network = network.id
        return network

    def _check_sizes(self, circuit: Circuit) -> None:
        inputs = circuit.encode(np.zeros((1, *circuit.shape), bool)).shape[1]
        outputs = getattr(circuit, "outputs", 0)
        for role, port, wanted in (
            ("stimulus", self.wiring.stimulus, inputs),
            ("teacher", self.wiring.teacher, outputs),
            ("out", self.wiring.responses.get("out"), outputs),
        ):
            if wanted and (not port or port.array.size != wanted):
                is_colour = role == "stimulus" and getattr(circuit, "channels", 1) > 1
                hint = " The pictures are in colour, so multiply its inputs by self.channels."
                raise CircuitError(
                    f"This experiment needs {wanted} values as the {role!r} of {circuit.kind()}, "
                    f"which has {port.array.size if port else 'none'}.{hint if is_colour else ''}"
                )

    def fits(self, circuit: Circuit) -> bool:
        """Whether a circuit differs from this one only in the constants of its equations."""
        return structure_of(circuit, self.shaping) == self._structure

    def serves(self, circuit: Circuit, seed: Seed) -> bool:
        """Whether building a circuit with this seed would give the same objects again."""
        if type(circuit) is not type(self._constants) or self._seed not in (None, seed):
            return False
        if find_compiler() != self._compiler or not self.fits(circuit):
            return False
        if self._code is (same_code.get() or circuit):
            return True
        return self._definition is not None and definition_of(circuit) == self._definition

    def take_constants(self, circuit: Circuit) -> bool:
        """Give the equations the values of a circuit that fits. Returns whether any changed."""
        is_changed = False
        for (_, own), (_, other) in zip(parts_of(self._constants), parts_of(circuit), strict=True):
            values = {n: v for n, v in vars(other).items() if not isinstance(v, Parameters)}
            is_changed |= any(vars(own)[name] != value for name, value in values.items())
            vars(own).update(values)
        return is_changed

    @cached_property
    def answers_as_it_learns(self) -> bool:
        """Whether a lesson gives the responses of a test before it, which need not then run."""
        circuit, clocks = self._constants, {part.clock.id for part in self.wiring.everything}
        kinds = type(circuit), type(circuit.dynamics)
        if any(added_to_promise(kind, "answers_as_it_learns") is None for kind in kinds):
            return False
        return len(clocks) == 1 and circuit.glimpses == 1 and not self.wiring.rewarded

    @cached_property
    def runs_in_time(self) -> bool:
        """Whether a time step stands for a length of time, and not for a whole presentation."""
        if self.uses_dynamics or self._constants.levels == ("discrete",):
            return self._constants.dynamics.level != "discrete"
        return not self.wiring.settles and self.wiring.steps(self.wiring.testing) > 1

    def check_course(self, course: Course) -> None:
        """Raise a `CircuitError` if trials cannot take this course."""
        has_window = any(pulse.start or pulse.stop for pulse in course.pulses)
        if (course.durations or has_window) and not self.runs_in_time:
            remedy = "show each frame as a trial" if course.durations else "leave those out"
            raise CircuitError(
                f"{'A movie' if course.durations else 'A pulse with a start or a stop'} needs a "
                f"circuit that runs in time, and this {self._constants.kind()} circuit takes a "
                f"stimulus in one step. Use one with rate or spiking dynamics, or {remedy}."
            )

    @cached_property
    def responses(self) -> dict[str, Array]:
        """The arrays that are read when a test ends."""
        arrays = {name: port.array for name, port in self.wiring.responses.items()}
        if self.runs_in_time and "out" in arrays and isinstance(self._constants, Classifier):
            arrays.setdefault("decided", np.zeros(1))  # no stopwatch, and so no response time
        return arrays

    @property
    def synapse_count(self) -> int:
        """Of all projections together."""
        groups = self.wiring.groups.values()
        return sum(len(group) for group in groups if isinstance(group, brian2.Synapses))

    @property
    def views(self) -> Weights:
        """The learned variables as users see them. Dense ones are Brian2's own memory."""
        learned = self.wiring.learned
        return {name: layout.view(learned[name].array) for name, layout in self.layouts.items()}

    @cached_property
    def ends(self) -> Weights:
        """Of sparse synapses that learn: the cells that each joins, stored beside its weight."""
        axes = (layout.axes[0] for layout in self.layouts.values())
        groups = [axis.removesuffix(SPARSE) for axis in axes if axis.endswith(SPARSE)]
        return {
            f"{end}_{group}": read_only(getattr(self.wiring[group], end)[:].astype(float))
            for group in groups
            for end in "ij"
        }

    @property
    def axes(self) -> dict[str, tuple[str, ...]]:
        """The names of the axes of all that is saved as weights."""
        ends: dict[str, tuple[str, ...]] = {name: (name[2:] + SPARSE,) for name in self.ends}
        return {name: layout.axes for name, layout in self.layouts.items()} | ends

    def completed(self, given: Weights) -> Weights:
        """A whole set of weights: those given, and the others as `build` left them."""
        weights, is_masked = self._unlearned | self.ends, False
        for name, values in given.items():
            if name in self.ends:
                if not np.array_equal(values, self.ends[name]):
                    raise CircuitError(
                        f"The synapses of {name[2:]} are not those of these weights."
                    )
                continue
            layout = self.layouts.get(name)
            if not layout or layout.shape != values.shape:
                raise CircuitError(f"This circuit has no {name} of shape {values.shape}.")
            if layout.places is not None:  # where there is no synapse, there is no weight
                values, is_masked = layout.view(layout.flattened(values)), True
            weights[name] = read_only(values)
        # A set that is whole already stays the same object, which a machine need not load twice.
        is_whole = given.keys() == weights.keys() and not is_masked
        return given if is_whole and not any(v.flags.writeable for v in given.values()) else weights

    def copied_weights(self) -> Weights:
        """The weights that the arrays hold now."""
        return {name: read_only(v.copy(order="K")) for name, v in self.views.items()} | self.ends


def _compact_copy(values: Array) -> Array:
    """A read-only copy, which takes no memory if all values are the same."""
    is_uniform = values.size and not np.ptp(values)
    return np.broadcast_to(values.max() if is_uniform else values.copy(order="K"), values.shape)
