"""A participant and a trial as panels: pictures, bars and plots, which the page only draws."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from brian2 import NeuronGroup

from perceptlab.circuits import Array, Circuit, Clusters, Learner, Weights, Wiring
from perceptlab.circuits.roles import role_of
from perceptlab.circuits.running.recording import Recording, variables_for
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.figures.gallery import channels_in, patches, tiled
from perceptlab.stimuli.display import as_html, as_png

Panel = dict[str, Any]  # as JSON
Cell = tuple[str, int]  # a group, and a number in it
LIT, BLUE, RED = np.array([[0.1, 0.55, 1], [1, 0.62, 0.35], [0.2, 0.7, 1]])  # as ink
MOST_SIDE, MOST_TILES, MOST_POINTS, MOST_SPIKES = 256, 64, 1500, 4000
MOST_FILLED = 4_000_000  # values of a matrix that is made of sparse synapses
FEW_STEPS = 20  # of a trial that has no course in time to speak of
# The names under which cells have their excitation and their inhibition.
BALANCES = ("excitation", "restraint"), ("I_excitatory", "I_inhibitory"), ("ge", "gi")
SHOWN_ELSEWHERE = {"active", "recalled", "settling", "out", "probabilities"}


def _pictures(title: str, note: str, tiles: Mapping[str, Array]) -> Panel:
    made = [{"label": n, "png": as_png(ink), "shape": ink.shape[:2]} for n, ink in tiles.items()]
    return {"kind": "pictures", "title": title, "note": note, "tiles": made}


def _mosaic(tiles: Array, across: int, margin: Array | float = 0) -> Array:
    """Lay (..., tile, row, col, colour) out in rows, each within a margin of this colour."""
    *outer, count, rows, cols, _ = tiles.shape
    framed = np.zeros((*outer, count + -count % across, rows + 2, cols + 2, 3), np.float32)
    framed[..., :count, :, :, :] = margin
    framed[..., :count, 1:-1, 1:-1, :] = tiles
    return tiled(framed.reshape(*outer, -1, across, rows + 2, cols + 2, 3))


def _lit(tiles: Array, active: Array) -> Array:
    """Units' pictures side by side, the active ones in an orange frame."""
    margin = np.where(active[..., None, None, None], LIT, 0.06)
    return _mosaic(tiles, math.ceil(active.shape[-1] ** 0.5), margin)


def _signed(values: Array) -> Array:
    shares = (values / (np.abs(values).max() or 1))[..., None]
    return np.where(shares > 0, shares * BLUE, -shares * RED)


def _heat(name: str, values: Array) -> Panel:
    """Any array. A long list is folded into rows, and a large matrix is sampled."""
    matrix = values.reshape(-1, values.shape[-1])
    if values.ndim == 1:
        across = math.ceil(values.size**0.5) if values.size > 16 else values.size
        matrix = np.pad(values, (0, -values.size % across)).reshape(-1, across)
    down, across = (math.ceil(side / MOST_SIDE) for side in matrix.shape)
    matrix = matrix[::down, ::across].astype(np.float32)
    sampled = f"1 in {down * across} of " if down * across > 1 else ""
    span = f"{matrix.min():.3g} to {matrix.max():.3g}"
    label = f"{sampled}{' × '.join(map(str, values.shape))} values, from {span}"
    return _pictures(name, "Blue is above zero, and red below.", {label: _signed(matrix)})


def _fields(weights: Array) -> Array:
    """Weights of (cluster, unit, input) as pictures in ink."""
    tiles = patches(weights)
    if tiles.shape[-1] % 2:
        return np.asarray(tiles / max(tiles.max(), 1))
    on, off = np.split(tiles, 2, axis=-1)
    return _signed((on - off).mean(axis=-1))


def seen_in(trial: Trial, circuit: Circuit, weights: Weights) -> Array | None:
    """The picture that was recalled in a `trial`, or that its active units stand for."""
    if isinstance(circuit, Clusters) and "active" in trial.responses and "w_feedforward" in weights:
        shape = circuit.clusters, circuit.units, circuit.field**2 * circuit.channels
        if weights["w_feedforward"].shape == shape:
            return circuit.retina.percept(weights["w_feedforward"], trial["active"])
    return trial.responses.get("recalled")


def _matrices(wiring: Wiring, weights: Weights) -> Weights:
    """The weights, with any that are listed synapse by synapse as a matrix, if it is small."""
    found = dict(weights)
    for name, group in wiring.groups.items():
        if f"i_{name}" in found and f"w_{name}" in found:
            pre, post = (found.pop(f"{end}_{name}").astype(int) for end in "ij")
            shape = len(group.target), len(group.source)
            if math.prod(shape) <= MOST_FILLED:
                found[f"w_{name}"] = np.zeros(shape)
                np.add.at(found[f"w_{name}"], (post, pre), weights[f"w_{name}"])
    return found


def learned(
    circuit: Circuit, wiring: Wiring, weights: Weights, responses: Mapping[str, Array]
) -> Iterator[Panel]:
    """A panel for each learned variable, with the units lit that are active in the `responses`."""
    note = "What each unit has learned to look for. Those that respond now are framed in orange."
    for name, values in sorted(_matrices(wiring, weights).items(), key=lambda item: -item[1].ndim):
        title = f"Weights: {name[2:]}" if name.startswith("w_") else f"Learned: {name}"
        inputs = values.shape[2] if values.ndim == 3 else 0
        if name == "w_feedforward" and 0 < channels_in(inputs) < inputs:
            shape = values.shape[:2]
            active = responses.get("active", np.zeros(shape)).reshape(-1, *shape).max(axis=0)
            mosaic = _mosaic(_lit(_fields(values), active), math.ceil(len(values) ** 0.5))
            yield _pictures("Receptive fields", note, {"": mosaic}) | {"large": True}
        elif values.shape == (math.prod(circuit.shape),) * 2:
            support = _signed(values.sum(axis=1).reshape(circuit.shape))
            heading = "Memory" if name == "w_recurrent" else f"{title}, summed"
            yield _pictures(heading, "The sum of each pixel's incoming weights.", {"": support})
            yield _heat(title, values)
        elif values.shape[1:] == (math.prod(circuit.shape),):
            alike = [r for r in responses.values() if r.shape == values.shape[:1] and r.max() > 0]
            active = alike[0] == alike[0].max() if alike else np.zeros(len(values), bool)
            tiles = _signed(values[:MOST_TILES].reshape(-1, *circuit.shape))
            label = f"{len(tiles)} of {len(values)} units"
            yield _pictures(title, note, {label: _lit(tiles, active[:MOST_TILES])})
        elif values.size > 1:
            yield _heat(title, values)


def summary_of(words: str, circuit: Circuit, learner: Learner) -> str:
    """HTML with these `words` over a picture of what has been learned."""
    panels = islice(learned(circuit, learner.machine.wiring, learner.weights, {}), 1)
    return as_html(words, [(panel["title"], panel["tiles"][0]["png"]) for panel in panels], 256)


def answered(circuit: Circuit, weights: Weights, trial: Trial) -> Iterator[Panel]:
    """What the participant made of the stimulus of a `trial`."""
    responses, seen = trial.responses, seen_in(trial, circuit, weights)
    if seen is not None:
        tiles = {"shown": trial.stimulus.pixels, "seen": seen}
        yield _pictures("What it sees", "The stimulus, and what the network makes of it.", tiles)
    if "settling" in responses:
        frames = responses["settling"]
        moves = np.flatnonzero(np.diff(frames, axis=0).any(axis=(1, 2)))
        picked = np.unique(np.linspace(0, moves.max(initial=0) + 1, 6).round().astype(int))
        film = {f"frame {at}": frames[at] for at in picked if at < len(frames)}
        yield _pictures("Settling", "From the cue to the state at which it comes to rest.", film)
    if trial.categories and "out" in responses:
        bars = list(zip(trial.categories, responses["out"].tolist(), strict=True))
        note = "It cannot decide." if trial.choice is None else f"It answers “{trial.choice}”."
        yield {"kind": "bars", "title": "Outputs", "note": note, "bars": bars, "lit": trial.choice}


def other_responses(trial: Trial) -> Iterator[Panel]:
    """The responses that no other panel shows, such as those of a user's own circuit."""
    for name, values in trial.responses.items():
        if name not in SHOWN_ELSEWHERE and values.size > 1:
            yield _heat(f"Response: {name}", values)


def cells_of(wiring: Wiring) -> dict[str, dict[str, str]]:
    """For each group of spiking cells, the variables behind its voltage and its balance."""
    found = {}
    for name, group in wiring.groups.items():
        if isinstance(group, NeuronGroup) and "spike" in group.events:
            own = set(group.equations.names)
            pair = next((pair for pair in BALANCES if own.issuperset(pair)), ())
            meant = dict(zip(("excitation", "inhibition"), pair, strict=False))
            if role_of(group).voltage in own:
                found[name] = {"voltage": role_of(group).voltage, **meant}
    return found


def runs_in_time(wiring: Wiring) -> bool:
    """Whether a lesson has many time steps."""
    return wiring.steps(wiring.training) > FEW_STEPS


def signals_of(circuit: Circuit, wiring: Wiring) -> list[str]:
    """What the panels of `recorded` need."""
    cells = cells_of(wiring).items()
    of_cells = [f"{group}.{name}" for group, meant in cells for name in meant.values()]
    usual = variables_for(wiring, ["spikes", *circuit.dynamics.usual_signals])
    return [*usual, *of_cells] if of_cells or runs_in_time(wiring) else []


def _plot(title: str, note: str, time: Array, unit: str, series: Mapping[str, Array]) -> Panel:
    factor, unit = {"V": (1e3, "mV"), "A": (1e12, "pA"), "1": (1, "")}.get(unit, (1, unit))
    starts = np.arange(0, len(time), math.ceil(len(time) / MOST_POINTS))
    peaks = {name: np.maximum.reduceat(y, starts) * factor for name, y in series.items()}
    lines = [{"label": n, "x": time[starts].tolist(), "y": y.tolist()} for n, y in peaks.items()]
    return {"kind": "plot", "title": title, "note": note, "lines": lines, "x": "ms", "y": unit}


def recorded(traces: Recording, wiring: Wiring, cell: Cell) -> Iterator[Panel]:
    """The activity within one trial, with that of the chosen `cell` in detail."""
    time, (group, number), rows = traces["time"].values, cell, []
    for name in (name for name in wiring.groups if f"{name}_spike_time" in traces):
        times, cells = (traces[f"{name}_spike_{axis}"].values for axis in ("time", "neuron"))
        every = len(times) // MOST_SPIKES + 1
        label = f"{name} (1 in {every})" if every > 1 else name
        spikes = {"x": times[::every].tolist(), "y": cells[::every].tolist()}
        rows.append({"group": name, "label": label, "size": len(wiring[name]), **spikes})
    if rows:
        note = "A mark for each spike. Click a row to choose its cell."
        end = int(time[-1] + 1)
        yield {"kind": "raster", "title": "Spikes", "note": note, "rows": rows, "end": end}
    elif "units_a" in traces:
        rates = traces["units_a"].values
        busiest = {f"unit {at}": rates[:, at] for at in np.argsort(-rates.mean(axis=0))[:6]}
        yield _plot("Rates", "The six most active units.", time, "1", busiest)
    own = {m: traces[f"{group}_{name}"] for m, name in cells_of(wiring).get(group, {}).items()}
    note = f"Of cell {number} among the {group}."
    if "voltage" in own:
        _, voltage, unit = own.pop("voltage")
        yield _plot("Voltage", note, time, unit, {"": voltage[:, number]})
    if own:
        sizes = {name: np.abs(trace.values[:, number]) for name, trace in own.items()}
        yield _plot("Excitation and inhibition", note, time, own["excitation"].unit, sizes)
