"""One circuit with one set of weights, which can be shown stimuli."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Self, TypeVar

import numpy as np

from perceptlab.circuits.arrays import Array, Weights
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.engine.simulator import Seed
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.running.batch import Batch, Footage
from perceptlab.circuits.running.machine import machine_for
from perceptlab.circuits.running.recording import Recording
from perceptlab.circuits.running.responses import Responses
from perceptlab.circuits.running.state import Progress, Snapshot, State

FIRST_SEED = int(np.random.default_rng(0).integers(2**63))  # until `begin` gives another
Found = TypeVar("Found")


class Learner:
    """A circuit with its weights, which runs trials given as arrays.

    A `Participant` has one, and adds stimuli, categories and phases. A learner can be copied and
    pickled, and a batch of trials that is interrupted has no effect on it.

    Parameters
    ----------
    circuit
        The circuit.
    weights
        Its first weights by name, such as "w_feedforward". Others start as `build` left them.
    seed
        Fixes whatever the circuit's `build` draws, such as sparse wiring.
    signals
        Those that batches will record. Naming them here saves building twice.

    Examples
    --------
    >>> import numpy as np
    >>> from perceptlab.circuits import Attractor
    >>> circuit = Attractor(rows=2, cols=2)
    >>> learner = Learner(circuit, circuit.initial_weights(np.random.default_rng(0)))
    >>> learner.train(np.eye(2, dtype=bool)[None], order=np.zeros(50, int))
    >>> learner.count_nonzero("w_recurrent")
    2
    """

    def __init__(
        self, circuit: Circuit, weights: Weights, seed: Seed = 0, signals: Sequence[str] = ()
    ) -> None:
        self.machine, self._seed = machine_for(circuit, seed), seed
        if signals:
            self.machine.make_ready(signals)
        self.state = State(Snapshot(circuit, self.machine.completed(weights), Progress(FIRST_SEED)))

    @property
    def snapshot(self) -> Snapshot:
        """All that the learner is now."""
        return self.state.snapshot or self.machine.save(self.state)

    @property
    def weights(self) -> Weights:
        """The weights as they are now. The arrays are read-only, and never change."""
        return self.snapshot.weights

    def inspect(self, look: Callable[[Weights], Found]) -> Found:
        """What the function `look` finds in the weights. They are not copied: it must keep none."""
        return self.machine.inspect(self.state, look)

    def count_nonzero(self, name: str) -> int:
        """How many of the weights with this `name` are not zero."""
        return self.inspect(lambda weights: int(np.count_nonzero(weights[name] != 0)))

    def fault(self) -> str | None:
        """Why the trials since `begin` cannot be scored, if they cannot."""
        snapshot = self.snapshot
        circuit = snapshot.circuit
        fault = snapshot.progress.fault(circuit.tolerated_runaway)
        return fault or circuit.shortage(snapshot.weights)

    def begin(
        self,
        rng: np.random.Generator,
        manipulation: Manipulation | None = None,
        lesion_seed: Seed = 0,
        circuit: Circuit | None = None,
    ) -> Self:
        """Start a phase. All but the weights return to rest, so the weights are the whole past.

        Parameters
        ----------
        rng
            Gives the seed of all random numbers in the phase.
        manipulation
            A lesion or the like, which lasts as long as the phase.
        lesion_seed
            Chooses the units that the manipulation silences.
        circuit
            The circuit with other values for the constants of its equations.
        """
        now = self.snapshot
        if circuit and circuit is not now.circuit and not self.machine.fits(circuit):
            raise CircuitError("Only the numbers in a circuit's equations can change midway.")
        progress = Progress(int(rng.integers(2**63)))
        start = Snapshot(circuit or now.circuit, now.weights, progress, manipulation, lesion_seed)
        self.state = State(start)
        return self

    def resting(
        self, weights: Weights, manipulation: Manipulation | None, lesion_seed: Seed
    ) -> Self:
        """A copy at rest with other `weights`; `manipulation` and `lesion_seed` as in `begin`."""
        other, circuit = copy(self), self.snapshot.circuit
        whole = self.machine.completed(weights)
        other.state = State(
            Snapshot(circuit, whole, Progress(FIRST_SEED), manipulation, lesion_seed)
        )
        return other

    def changed(self, circuit: Circuit) -> Self:
        """A copy with the same weights in another `circuit`.

        If the two differ only in the constants of their equations, the copy goes on from this very
        moment. If not, it has other objects, which start at rest.
        """
        other, now = copy(self), self.snapshot
        circuit.check_rules()
        if not self.machine.fits(circuit):
            other.machine = machine_for(circuit, self._seed)
            try:
                weights = other.machine.completed(now.weights)
            except CircuitError as error:
                raise CircuitError(
                    "These values give the circuit other cells or synapses, so what was learned "
                    f"cannot carry over. Start a new participant with them. {error}"
                ) from None
            for name, values in now.weights.items():
                if not np.array_equal(values, weights[name], equal_nan=True):
                    raise CircuitError(f"The changed circuit lacks synapses that {name} has.")
            now = now._replace(weights=weights, activity=None)
        other.state = State(now._replace(circuit=circuit))
        return other

    def study(self, images: Array, taught: Array | slice = slice(None)) -> None:
        """Look over `images[taught]` before they are taught, if the circuit `studies` pictures.

        `present` and `train` begin with this, and `run` does not.
        """
        if not self.machine.circuit.studies:
            return
        now, distinct = self.snapshot, np.unique(np.arange(len(images))[taught])
        weights = now.circuit.studied(now.weights, images[distinct]) if len(distinct) else None
        if weights and weights is not now.weights:
            self.state = State(now._replace(weights=self.machine.completed(weights)))

    def run(self, batch: Batch) -> Responses:
        """Go through a `batch` of trials. Every other way to show stimuli comes here."""
        self.state, responses = self.machine.run(self.state, batch)
        return responses

    def present(
        self, images: Array, order: Array, learn: Array, teachers: Array | None = None
    ) -> Responses:
        """Answer each of `images[order]`, and then learn from it where `learn` is true.

        `teachers` has a row for each image, with a 1 for its category.
        """
        self.study(images, order[learn])
        return self.run(Batch(images, order, learn, teachers))

    def train(self, images: Array, order: Array, teachers: Array | None = None) -> None:
        """Learn from each of `images[order]` and its row of `teachers`, without answering."""
        self.study(images, order)
        self.run(Batch(images, order, np.ones(len(order), bool), teachers, answer=False))

    def test(self, images: Array) -> Responses:
        """Answer each of the `images`, without learning."""
        return self.run(_tests(images))

    def record(self, image: Array, signals: Sequence[str], learn: bool = False) -> Recording:
        """The `signals` in one trial of an `image`: in its lesson if it is to `learn`."""
        batch = Batch(image[None], np.zeros(1, int), np.array([learn]), answer=not learn)
        return self.run(batch._replace(signals=tuple(signals))).recording or {}

    def probe(self, images: Array, seed: int, movies: tuple[Footage | None, ...] = ()) -> Responses:
        """Answer the `images` on the side, with random numbers from `seed`, and stay as before.

        `movies` has, for each image, any frames to show in its place.
        """
        return self.machine.test_aside(self.state, _tests(images)._replace(movies=movies), seed)

    def __copy__(self) -> Self:
        self.machine.save(self.state)  # or the one that goes second would run its batches again
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return copy(self)  # a state never changes

    def __getstate__(self) -> tuple[Snapshot, Seed]:
        return self.snapshot, self._seed

    def __setstate__(self, pickled: tuple[Snapshot, Seed]) -> None:
        snapshot, self._seed = pickled
        self.machine = machine_for(snapshot.circuit, self._seed)
        self.state = State(snapshot._replace(weights=self.machine.completed(snapshot.weights)))


def _tests(images: Array) -> Batch:
    return Batch(images, np.arange(len(images)), np.zeros(len(images), bool))
