"""One circuit with one set of weights, ready to be trained and tested."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from perceptlab.circuits.blueprint import LEARNING, NOISE, TAUGHT, UNTAUGHT, Array, Blueprint, Epoch
from perceptlab.circuits.circuit import Circuit, Labelled, Weights
from perceptlab.circuits.engine import Feed, Simulator, simulator_for
from perceptlab.circuits.manipulation import Manipulation
from perceptlab.circuits.parameters import CircuitError
from perceptlab.circuits.recording import Recording, recording_from, taps_for

FRAMES = 6  # of a settling cue; the last is always the final state
MOST_STEPS = 200  # a state that has not recurred by then counts as cycling


class Network:
    def __init__(
        self,
        circuit: Circuit,
        weights: Weights,
        simulator: Callable[[Blueprint], Simulator] = simulator_for,
    ) -> None:
        self.circuit, self._blueprint = circuit, circuit.blueprint
        self._simulator = simulator(self._blueprint)
        self._views = {
            name: each.view(self._simulator.arrays[each.variable])
            for name, each in self._blueprint.learned.items()
        }
        self._read_only = {name: np.broadcast_to(v, v.shape) for name, v in self._views.items()}
        integrated = taps_for(self._blueprint, ["voltages", "rates"])
        self._integrated = [self._simulator.arrays[variable] for variable in integrated]
        self.load(weights)
        self.begin(np.random.default_rng(0))

    @property
    def weights(self) -> Weights:
        """Read-only views that go on changing as the network learns; see `snapshot`."""
        return dict(self._read_only)

    def snapshot(self) -> Weights:
        copies = {name: view.copy(order="K") for name, view in self._views.items()}
        return {name: np.broadcast_to(copy, copy.shape) for name, copy in copies.items()}

    def load(self, weights: Weights) -> None:
        for name, given in weights.items():
            if name not in self._views or self._views[name].shape != given.shape:
                raise CircuitError(f"This circuit has no {name} of shape {given.shape}.")
        for name, view in self._views.items():
            view[:] = weights.get(name, self._blueprint.learned[name].first)
        self._simulator.weights_changed()
        self._calibration: dict[str, float] | None = None

    def begin(
        self,
        rng: np.random.Generator,
        manipulation: Manipulation | None = None,
        lesion_seed: int | Sequence[int] = 0,
    ) -> None:
        """Start a phase: all but the weights return to rest, so the weights are the whole past."""
        simulator = self._simulator
        simulator.restore()
        simulator.seed(rng)
        self._gates: tuple[str, ...] = ()
        self._off: tuple[str, ...] = ()
        self._diagnoses: Counter[str | None] = Counter()
        if manipulation:
            manipulation.check(self._blueprint)
            simulator.set_values(manipulation.numbers())
            self._gates = (NOISE,) if manipulation.noise else ()
            self._off = (manipulation.cut,) if manipulation.cut else ()
            if manipulation.silence:
                alive = simulator.arrays["units.alive"]
                order = np.random.default_rng(lesion_seed).permutation(len(alive))
                alive[order[: round(manipulation.silence * len(alive))]] = 0
        self._rest = simulator.checkpoint()

    def fault(self) -> str | None:
        """Why the trials since `begin` cannot be scored, if they cannot."""
        trials = self._diagnoses.total()
        if self._diagnoses["runaway"] > self.circuit.tolerated_runaway * trials:
            return f"runaway activity in {self._diagnoses['runaway']} of {trials} trials"
        if 2 * self._diagnoses["silent"] > trials:
            return f"silent in {self._diagnoses['silent']} of {trials} trials"
        return None

    def train(
        self, images: Array, order: Array, teachers: Array | None = None, record: Sequence[str] = ()
    ) -> list[Recording]:
        """Learn from `images[order]`. `teachers` has a row per image; without it outputs rest."""
        blueprint, self._calibration = self._blueprint, None
        tables = {blueprint.stimulus: self._encode(images)}
        if blueprint.teacher:
            rest = np.zeros((len(images), self._simulator.arrays[blueprint.teacher].size))
            tables[blueprint.teacher] = rest if teachers is None else teachers
        self._mode = UNTAUGHT if teachers is None else TAUGHT
        if (glimpses := self.circuit.glimpses) > 1:
            order = (order[:, None] * glimpses + np.arange(glimpses)).ravel()
        if self._is_one_tick(blueprint.training) and not record:
            feeds = [Feed(variable, table, order) for variable, table in tables.items()]
            self._advance(blueprint.training[0], len(order), feeds)
            return []
        recordings = []
        for shown in order:
            given = {variable: table[shown] for variable, table in tables.items()}
            recordings += self._trial(blueprint.training, given, record)[1]
        return recordings

    def test(
        self, images: Array, record: Sequence[str] = ()
    ) -> tuple[dict[str, Labelled], list[Recording]]:
        """Respond to each image, from rest and without learning."""
        blueprint, inputs = self._blueprint, self._encode(images)
        if self._calibration is None:
            self._calibration = self.circuit.calibration(self.weights)
        if self._is_one_tick(blueprint.testing) and not record:
            self._to_rest()
            feeds = [Feed(blueprint.stimulus, inputs, np.arange(len(inputs)))]
            raw = self._advance(blueprint.testing[0], len(inputs), feeds, blueprint.readouts)
            return self.circuit.read_out(raw), []
        rows, recordings = defaultdict(list), []
        for given in inputs:
            repeats = []
            for repeat in range(self.circuit.dynamics.test_repeats(self.circuit.family)):
                self._to_rest()
                signals = () if repeat else record
                read, made = self._trial(blueprint.testing, {blueprint.stimulus: given}, signals)
                repeats.append(read)
                recordings += made
            for name, first in repeats[0].items():
                many = len(repeats) > 1 and name in blueprint.readouts
                rows[name].append(np.median([r[name] for r in repeats], axis=0) if many else first)
        return self.circuit.read_out({k: np.array(v) for k, v in rows.items()}), recordings

    def _diagnose(self, read: Mapping[str, Array], stimulus: Array) -> str | None:
        """A state that has overflowed may well be silent, so it is looked for first."""
        if not all(math.isfinite(each.sum()) for each in self._integrated):
            return "runaway"
        return self.circuit.diagnose(read, stimulus)

    def _encode(self, images: Array) -> Array:
        if images.shape[1:] != self.circuit.shape:
            raise CircuitError(
                f"A stimulus of shape {images.shape[1:]} does not fit a circuit of shape "
                f"{self.circuit.shape}."
            )
        return self.circuit.encode(images)

    def _to_rest(self) -> None:
        self._simulator.restore(self._rest)
        self._simulator.set_values(self._calibration or {})

    @staticmethod
    def _is_one_tick(epochs: Sequence[Epoch]) -> bool:
        return len(epochs) == 1 and epochs[0].ticks == 1 and not epochs[0].until_stable

    def _advance(
        self,
        epoch: Epoch,
        ticks: int,
        feeds: Sequence[Feed] = (),
        taps: Sequence[str] = (),
    ) -> dict[str, Array]:
        self._simulator.set_values(epoch.values)
        gates = epoch.gates + self._gates + ((self._mode,) if LEARNING in epoch.gates else ())
        return self._simulator.advance(ticks, gates, self._off, feeds, taps)

    def _trial(
        self,
        epochs: Sequence[Epoch],
        given: Mapping[str, Array],
        record: Sequence[str],
    ) -> tuple[dict[str, Array], list[Recording]]:
        blueprint, arrays = self._blueprint, self._simulator.arrays
        for variable, value in given.items():
            arrays[variable][:] = value
        taps = taps_for(blueprint, record) if record else []
        started = int(arrays["tick.timestep"][0])
        tapped, film, steps, cycled = [], [], 0, False
        for epoch in epochs:
            if epoch.until_stable and blueprint.state:
                seen = [arrays[blueprint.state].tobytes()]
                while len(seen) <= MOST_STEPS and seen[-1] not in seen[:-1]:
                    tapped.append(self._advance(epoch, epoch.ticks, taps=taps))
                    film.append(arrays[blueprint.state].copy())
                    seen.append(film[-1].tobytes())
                cycled = seen[-1] != seen[-2]
                steps = len(seen) - 2
            else:
                tapped.append(self._advance(epoch, epoch.ticks, taps=taps))
                if blueprint.state and epoch.filmed:
                    film.append(arrays[blueprint.state].copy())
        read = {variable: arrays[variable].copy() for variable in blueprint.readouts}
        if film:
            frames = [*film[: FRAMES - 1], *[film[-1]] * FRAMES][:FRAMES]
            read |= {"film": np.array(frames), "steps": np.array(steps), "cycled": np.array(cycled)}
        if self.circuit.dynamics.level != "discrete" and given[blueprint.stimulus].any():
            self._diagnoses[self._diagnose(read, given[blueprint.stimulus])] += 1
        if not record:
            return read, []
        whole = {variable: np.concatenate([part[variable] for part in tapped]) for variable in taps}
        ticks = int(arrays["tick.timestep"][0]) - started
        weights = self.weights if "weights" in record else {}
        return read, [recording_from(blueprint, ticks, whole, weights)]
