"""A build with its simulator. Learners take turns on one, and it holds one state at a time."""

import gc
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial
from typing import TypeVar

import numpy as np
from brian2 import BrianObject, Group

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.baselines import Baseline
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.engine import Simulator, simulator_for
from perceptlab.circuits.engine.simulator import Checkpoint, Seed
from perceptlab.circuits.manipulation import Manipulation, lesionable, make_silenceable
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.running import recording
from perceptlab.circuits.running.batch import Batch
from perceptlab.circuits.running.build import Build, explaining_errors
from perceptlab.circuits.running.calculating import calculated
from perceptlab.circuits.running.responses import Responses
from perceptlab.circuits.running.routines import TAUGHT, UNTAUGHT, Routines, Setting
from perceptlab.circuits.running.state import Progress, Snapshot, State
from perceptlab.circuits.running.trials import PreparedBatch
from perceptlab.circuits.scope import fresh_brian2

LONGEST_REPLAY = 1.0  # seconds of trials, after which a state is saved
MOST_STEPS = 200_000  # in one call of the engine, during which Ctrl+C is not heard
MOST_PIXELS = 10_000_000  # that are encoded at once
FEW_TRIALS, FEW_PIXELS = 32, 16_384  # of a batch whose preparation is remembered
MOST_REMEMBERED = 256
MOST_KEPT, MOST_KEPT_SYNAPSES = 16, 20_000_000  # machines, in each thread
INTACT = Manipulation()
Found = TypeVar("Found")
_kept = threading.local()


class Machine(Build):
    """The only owner of a build's arrays. Any thread may call it, and waits for its turn.

    While the arrays are being changed, they hold no state. So an error or Ctrl+C at any point
    leaves each state as it was: the next call loads its snapshot, and runs its batches again.
    """

    def __init__(self, circuit: Circuit, seed: Seed) -> None:
        super().__init__(circuit, seed)
        self._lock = threading.RLock()
        self._held: weakref.ref[State] | None = None
        self._monitors: dict[str, BrianObject] = {}
        self._silenceable: set[str] = set()  # groups, by name
        self._simulator: Simulator | None = None
        self._at_rest: Checkpoint | None = None
        self._routines: dict[Setting, Routines] = {}
        self._prepared: dict[Hashable, PreparedBatch] = {}
        self._encoded: dict[Hashable, Array] = {}
        self._variables_for = cache(partial(recording.variables_for, self.wiring))
        # Of the state that is held:
        self.circuit, self._is_noisy, self.progress = circuit, circuit.is_noisy, Progress(0)
        self._manipulation: Manipulation | None = None
        self._lesion_seed: Seed = 0
        self._weights: Weights | None = None  # a copy, unless it has learned since that was made
        self._calibration: dict[str, float] | None = None

    def run(self, state: State, batch: Batch) -> tuple[State, Responses]:
        """The state that a batch leads to, and its responses."""
        with self._lock:
            if batch.signals or batch.pulses:
                silenced = [p.group_in(self.wiring) for p in batch.pulses if p.drive is None]
                self.make_ready(batch.signals, silenced)
            self._load(state)
            self._held = None
            responses = self._carry_out(batch)
            after = State(None, state, batch)
            self._held = weakref.ref(after)
            if time.monotonic() > after.saved_at + LONGEST_REPLAY:
                self.save(after)
            return after, responses

    def test_aside(self, state: State, batch: Batch, seed: int) -> Responses:
        """The responses to tests with random numbers of their own, which lead to no new state."""
        with self._lock:
            self._load(state)
            own, self._held = self.progress, None
            self._go_on_from(Progress(seed))
            responses = self._carry_out(batch)
            self._go_on_from(own)
            self._held = weakref.ref(state)
            return responses

    def replay(self, starts: Sequence[Snapshot], batch: Batch) -> list[Array]:
        """The outputs in a batch from each of the `starts`, whose circuits must all fit.

        It leads to no new state, and so is quicker than a learner for each.
        """
        with self._lock:
            self._load(State(starts[0]))
            self._held, prepared, outputs = None, None, []
            if batch.is_encoded and len(batch.order) <= self._most_at_once(batch):
                prepared = PreparedBatch(self, batch, draws_choices=False)
            for start in starts:
                self._restore(start, is_unknown=True)
                outputs.append(self._carry_out(batch, prepared)["out"].values)
            return outputs

    def load(self, state: State) -> None:
        """Hold a state now, and not only once it is needed."""
        with self._lock:
            self._load(state)

    def inspect(self, state: State, look: Callable[[Weights], Found]) -> Found:
        """What a function finds in a state's weights. They are not copied, so it must keep none."""
        with self._lock:
            if state.snapshot:
                return look(state.snapshot.weights)
            self._load(state)
            return look(self.views)

    def save(self, state: State) -> Snapshot:
        """The state's snapshot, which is taken now if it has none."""
        with self._lock:
            if state.snapshot:
                return state.snapshot
            self._load(state)
            self._held = None
            self._weights = self._weights or self.copied_weights()
            lesion, activity = (self._manipulation, self._lesion_seed), self.simulator.checkpoint()
            snapshot = Snapshot(
                self.circuit, self._weights, self.progress.copy(), *lesion, activity
            )
            state.keep(snapshot)
            self._held = weakref.ref(state)
            return snapshot

    def _load(self, state: State) -> None:
        held = self._held and self._held()
        if held is state:
            return
        if held:
            self.save(held)
        snapshot, batches = state.recipe()
        if snapshot.manipulation and snapshot.manipulation.silence:
            self.make_ready((), lesionable(self.wiring))
        is_unknown, self._held = self._held is None, None
        self._restore(snapshot, is_unknown)
        for batch in batches:
            self._carry_out(batch._replace(signals=()))
        self._held = weakref.ref(state)
        self.save(state)  # so that no batch is run a third time

    def _restore(self, snapshot: Snapshot, is_unknown: bool) -> None:
        """What the arrays have already is not loaded again, unless that `is_unknown`."""
        simulator = self.simulator
        is_other = is_unknown or snapshot.circuit is not self.circuit
        if (is_other and self.take_constants(snapshot.circuit)) or is_unknown:
            simulator.constants_changed()
            self._prepared, self._encoded, self._is_noisy = {}, {}, snapshot.circuit.is_noisy
        if snapshot.manipulation != self._manipulation:
            self._prepared.clear()
        self.circuit, self._calibration = snapshot.circuit, None
        self._manipulation, self._lesion_seed = snapshot.manipulation, snapshot.lesion_seed
        self._go_on_from(snapshot.progress.copy())

        assert self._at_rest
        simulator.restore(snapshot.activity or self._at_rest)
        if not snapshot.activity:
            if snapshot.manipulation:
                snapshot.manipulation.apply(self.wiring, snapshot.lesion_seed)
            simulator.mark()

        if is_unknown or snapshot.weights is not self._weights:
            for name, layout in self.layouts.items():
                layout.fill(self.wiring.learned[name].array, snapshot.weights[name])
            self._weights, simulator.failure[0] = snapshot.weights, -1
            simulator.arrays_changed()
            self._note_failure()

    def _go_on_from(self, progress: Progress) -> None:
        self.progress, self.simulator.draws = progress, progress.draws

    def _note_failure(self) -> None:
        simulator = self.simulator
        if simulator.failure[0] >= 0:
            variable = simulator.watched[simulator.failure[0]]
            failed = f"{self.wiring.name_of(variable.owner)}.{variable.name}"
            self.progress.failure = self.progress.failure or failed
            simulator.failure[0], self._weights = -1, None  # the next to load them looks again

    def _carry_out(self, batch: Batch, prepared: PreparedBatch | None = None) -> Responses:
        count = len(batch.order)
        if count > 1 and count > (size := self._most_at_once(batch)):
            parts = (batch.part(start, start + size) for start in range(0, count, size))
            return Responses.joined([self._carry_out(part) for part in parts])
        if count and (self._is_noisy or batch.movies):
            batch = batch.spelled_out()
        prepared, images = prepared or self._prepare(batch), batch.images
        if batch.movies and batch.movie:  # a blank comes before and after it
            images = np.concatenate([batch.movie.frames, np.zeros_like(batch.movie.frames[:1])])
        inputs = self._encode(images, batch.is_encoded)
        if batch.signals:
            responses = self._record(prepared, inputs, "weights" in batch.signals)
        else:
            responses = prepared(self, inputs)
        if prepared.learns:
            self._weights = self._calibration = None
        self._note_failure()
        return responses

    def _most_at_once(self, batch: Batch) -> int:
        wiring, circuit = self.wiring, self.circuit
        answers = batch.answer or batch.is_continuous
        needs_python = wiring.rewarded or (answers and (wiring.settles or self._calibrated))
        if batch.movies or (needs_python and batch.learn.any()):  # between answer and lesson
            return 1
        most = MOST_STEPS // (wiring.steps(wiring.training) * circuit.glimpses)
        if self._is_noisy or batch.images.size > MOST_PIXELS:
            most = min(most, MOST_PIXELS // batch.images[0].size)
        return max(most, 1)

    def _prepare(self, batch: Batch) -> PreparedBatch:
        """Short batches tend to come again, and take longer to prepare than to run."""
        is_short = max(len(batch.order), len(batch.images)) <= FEW_TRIALS
        if batch.movies and batch.movie:
            is_short = batch.movie.frames.size <= FEW_PIXELS
        form = batch.form() if is_short else None
        prepared = self._prepared.get(form)
        if not prepared:
            prepared = PreparedBatch(self, batch)
            _remember(self._prepared, form, prepared)
        return prepared

    def _encode(self, images: Array, is_encoded: bool = False) -> Array:
        """The values of the circuit's stimulus, with a row for each glimpse."""
        if is_encoded:
            return images.reshape(-1, images.shape[-1]) * self.wiring.ink
        may_recur = images.size <= FEW_PIXELS and not self._is_noisy
        pixels = (images.shape, images.dtype, images.tobytes()) if may_recur else None
        inputs = self._encoded.get(pixels)
        if inputs is None:
            circuit = self.circuit
            if images.shape[1:3] != circuit.shape:
                raise CircuitError(
                    f"A stimulus of shape {images.shape[1:3]} does not fit a circuit of shape "
                    f"{circuit.shape}."
                )
            inputs = circuit.encode(circuit.seen(images, self.progress.seeing)) * self.wiring.ink
            _remember(self._encoded, pixels, inputs)
        return inputs

    def _record(self, prepared: PreparedBatch, inputs: Array, with_weights: bool) -> Responses:
        for monitor in self._monitors.values():
            recording.empty(monitor)
        now = float(self.simulator.now[0])
        responses = prepared(self, inputs)
        responses.recording = prepared.recorder(now)
        for name, weights in self.copied_weights().items() if with_weights else ():
            unit = self.wiring.units.get(name, "1")
            responses.recording[name] = recording.Trace(self.axes[name], weights, unit)
        return responses

    def make_ready(self, signals: Sequence[str], silenced: Sequence[Group] = ()) -> None:
        """Add what it takes to record signals and to silence groups, and remake the simulator.

        Every trial would be slower if all were there from the start.
        """
        with self._lock:
            wiring, variables = self.wiring, self._variables_for(tuple(signals))
            if signals and not variables and "weights" not in signals:
                raise CircuitError(f"These dynamics have no {' or '.join(signals)} to record.")
            unmonitored = sorted(set(variables) - self._monitors.keys())
            spiking = {
                wiring.name_of(group) for group in silenced if "_spikespace" in group.variables
            }
            unprepared = sorted(spiking - self._silenceable)
            if (unmonitored or unprepared) and self._simulator:
                # A simulator starts from what the arrays hold, so they return to rest.
                self._load(State(Snapshot(self.circuit, self.completed({}), Progress(0))))
                self._simulator = self._held = None
            for variable in unmonitored:
                with fresh_brian2():
                    self._monitors[variable] = recording.monitor_for(wiring, variable)
            for name in unprepared:
                with fresh_brian2():
                    make_silenceable(wiring[name])
                    self._silenceable.add(name)

    @property
    def simulator(self) -> Simulator:
        """Made when it is first needed, since that may mean compiling."""
        if self._simulator is None:
            monitors = list(self._monitors.values())
            self.network.objects.update(monitors)
            lasting = [*(port.variable for port in self.wiring.learned.values()), *monitors]
            with fresh_brian2(), explaining_errors(self.circuit):
                simulator = simulator_for(self.network, {}, lasting, self.wiring.promises)
            self._at_rest = self._at_rest or simulator.checkpoint()
            self._routines, self._prepared, self._simulator = {}, {}, simulator
        return self._simulator

    @property
    def notice(self) -> str | None:
        """What the user should know about how it runs, such as that there is no compiler."""
        return self._simulator.notice if self._simulator else None

    def calibration(self) -> dict[str, float]:
        """The values that follow from the present weights, and are set before each test."""
        if self._calibration is None:
            self._calibration = self.circuit.calibration(self.views)
        return self._calibration

    def routines(self, batch: Batch, answers: bool, signals: tuple[str, ...] = ()) -> Routines:
        """The engine's routines for a batch under the present manipulation, with these signals."""
        lesion, wiring = self._manipulation or INTACT, self.wiring
        answering: tuple[int, ...] = ()
        if answers and self.answers_as_it_learns and not (self._manipulation or batch.pulses):
            answering = UNTAUGHT, TAUGHT
        elif batch.is_continuous and not (wiring.settling or wiring.rewarded):
            answering = (UNTAUGHT,)  # a teacher would give the answer away
        is_usual = not (batch.movie or batch.pulses)  # only then is its activity known to be amiss
        setting = Setting(
            cut=lesion.cut,
            is_noisy=lesion.noise > 0,
            is_continuous=batch.is_continuous,
            calibrated=self._calibrated,
            answering=answering,
            is_diagnosed=is_usual and self.uses_dynamics and self.circuit.dynamics.is_graded,
            monitors=tuple((name, self._monitors[name]) for name in self._variables_for(signals)),
        )
        if setting not in self._routines:
            self._routines[setting] = Routines(self, self.simulator, setting)
        return self._routines[setting]

    @cached_property
    def _calibrated(self) -> tuple[str, ...]:
        return tuple(self.calibration())


class Calculator(Machine):
    """The machine of a baseline. It holds no state, since each of its states has a snapshot."""

    def run(self, state: State, batch: Batch) -> tuple[State, Responses]:
        snapshot, responses = calculated(self.save(state), batch)
        return State(snapshot), responses

    def test_aside(self, state: State, batch: Batch, seed: int) -> Responses:
        return calculated(self.save(state)._replace(progress=Progress(seed)), batch)[1]

    def replay(self, starts: Sequence[Snapshot], batch: Batch) -> list[Array]:
        return [calculated(start, batch)[1]["out"].values for start in starts]

    def load(self, state: State) -> None:
        pass


def _remember(known: dict[Hashable, Found], key: Hashable | None, value: Found) -> None:
    if len(known) >= MOST_REMEMBERED:
        known.clear()
    if key is not None:
        known[key] = value


def machine_for(circuit: Circuit, seed: Seed = 0) -> Machine:
    """One that is kept, if it serves the circuit. Each thread keeps its own, to run in parallel."""
    circuit.check_rules()
    kept: list[Machine] = vars(_kept).setdefault("machines", [])
    for machine in reversed(kept):
        if machine.serves(circuit, seed):
            return machine
    room = MOST_KEPT_SYNAPSES - circuit.synapse_count if len(kept) < MOST_KEPT else -1
    forget_machines(above=room)
    kept.append((Calculator if isinstance(circuit, Baseline) else Machine)(circuit, seed))
    return kept[-1]


def forget_machines(above: int = 0) -> None:
    """Free the memory of this thread's machines, if together they have more synapses than that."""
    kept: list[Machine] = vars(_kept).get("machines", [])
    if kept and sum(machine.synapse_count for machine in kept) > above:
        kept.clear()
        gc.collect()  # Brian2's objects refer to each other
