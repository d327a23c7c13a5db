"""Figures for the perceptual circuit. Pictures are the first participant's."""

import re
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.circuits import Array
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.figures.gallery import (
    Strip,
    band,
    gallery,
    illustration,
    legend,
    shortened,
)
from perceptlab.protocols.figures.memory import detectors_of, has_wholes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_CONDITIONS = 8, 6


def retina_of(results: "Results", condition: str) -> Retina:
    parameters = results.parameters(condition)
    field = parameters["field"]
    return Retina(parameters["size"], field, parameters.get("stride") or field)


def _grid_lines(results: "Results") -> int | None:
    fields = {retina_of(results, condition)[1:] for condition in results}
    field, stride = fields.pop()
    return field if not fields and field == stride else None


def _mosaic(weights: Array) -> Array:
    """(row, column, pixel) as one picture of square patches with borders."""
    rows, columns, pixels = weights.shape
    if round(pixels**0.5) ** 2 != pixels:  # colour
        planes = [_mosaic(each) for each in np.array_split(weights, 3, axis=2)]
        return np.asarray(np.nan_to_num(np.dstack(planes), nan=0.3))
    side = round(pixels**0.5)
    patches = weights.reshape(rows, columns, side, side)
    framed = np.pad(patches, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    return framed.swapaxes(1, 2).reshape(rows * (side + 1), -1)[:-1, :-1]


@illustration(
    "percepts",
    "How each test stimulus is seen: the weights of the winning units, laid out on the retina "
    "(Gerganov et al., figure 3).",
)
def percepts(results: "Results", figure: "Figure") -> None:
    strips: list[Strip] = []
    for condition, data in list(results.items())[:MOST_CONDITIONS]:
        if "active" not in data:
            continue
        retina, phases = retina_of(results, condition), data["probe_phase"].values
        shown, active = (
            data["shown"][0].values[data["probe_trial"].values],
            data["active"][0].values,
        )
        snapshots, tiles = list(data["snapshot"].values), []
        if not strips:
            seen = list(dict.fromkeys(shown))[:MOST_TILES]
            strips.append(
                (
                    "shown",
                    [(str(data["stimulus"].values[n]), data["image"][n].values) for n in seen],
                )
            )
        for probe, phase in enumerate(phases[:MOST_TILES]):
            weights = data["w_feedforward"][0, snapshots.index(phase)].values
            title = f"{phase}:\n{data['stimulus'].values[shown[probe]]}"
            tiles.append((title, retina.percept(weights, active[probe])))
        strips.append((condition, tiles))
    gallery(figure, strips, _grid_lines(results))


@illustration(
    "unit-weights",
    "The feed-forward weights of every unit, a row per receptive field and a column per unit; "
    "black is 1 (Gerganov et al., figure 5).",
)
def unit_weights(results: "Results", figure: "Figure") -> None:
    if "w_feedforward" not in (data := results.first) or has_wholes(data):
        return
    weights = data["w_feedforward"][0].values[:, :25, :32]
    earlier = np.concatenate([0 * weights[:1], weights[:-1]])
    changed = np.flatnonzero((weights != earlier).any(axis=(1, 2, 3)))[-3:]
    tiles = [(str(data["snapshot"].values[at]), _mosaic(weights[at])) for at in changed]
    gallery(figure, [(next(iter(results)), tiles)], height=3)


@illustration(
    "specialising",
    "The units of the critical field during pretraining: each fragment recruits a unit of its own.",
)
def filmstrip(results: "Results", figure: "Figure") -> None:
    for data in [each for each in results.values() if "specialising" in each][:1]:
        frames = zip(data["specialising_trial"].values, data["specialising"][0].values, strict=True)
        tiles = [(f"{trial:,}", _mosaic(units[:16, None])) for trial, units in frames]
        gallery(figure, [("units, after this many trials", tiles)], height=3)


@illustration(
    "output-weights",
    "The weights from each unit to each output after learning; ticks mark the receptive fields "
    "(Gerganov et al., figure 5).",
)
def output_weights(results: "Results", figure: "Figure") -> None:
    taught = [
        (name, data)
        for name, data in results.items()
        if "w_output" in data and not has_wholes(data)
    ][:MOST_CONDITIONS]
    figure.set_size_inches(
        7.5, 0.5 + sum(0.6 + 0.2 * min(d.sizes["output"], 20) for _, d in taught)
    )
    for place, (condition, data) in enumerate(taught):
        axes, weights = (
            figure.add_subplot(len(taught), 1, place + 1),
            data["w_output"][0, -1].values,
        )
        reach = max(float(np.abs(weights).max()), 1e-9)
        image = axes.imshow(weights, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        axes.set_yticks(range(len(weights)), [shortened(str(n), 20) for n in data["output"].values])
        axes.set_xticks(np.arange(0, weights.shape[1] + 1, data.sizes["unit"]) - 0.5, [])
        axes.set_title(condition, loc="left")
        figure.colorbar(image, aspect=4, pad=0.01)


@illustration(
    "error",
    "Mean squared error of the outputs, tested without learning: the mean, and the middle 90% of "
    "participants (Gerganov et al., figure 5).",
)
def error_curve(results: "Results", figure: "Figure") -> None:
    for condition, data in results.items():
        # Either one track, or a numbered one per phase.
        names = sorted(filter(re.compile(r"error(_\d+)?").fullmatch, map(str, data)), key=len)
        start, x = 0, []
        for name in names:
            x.append(start + data[f"{name}_trial"].values)
            start = x[-1][-1]
        if names:
            errors = np.concatenate([data[name].values for name in names], axis=1)
            band(figure.gca(), np.concatenate(x), errors, condition)
    for axes in figure.axes:
        axes.set(xlabel="trials", ylabel="error", ylim=(0, None))
        legend(axes)


@illustration(
    "detectors",
    "What each output has come to look for: its positive weights times the units' weights, laid "
    "out on the retina (Gerganov et al., figure 6). With wholes, it is the attended ink that sets "
    "its wholes apart from the others'; for a rule such as XOR no ink does, and this is noise.",
)
def detectors(results: "Results", figure: "Figure") -> None:
    strips: list[Strip] = []
    if not (found := detectors_of(results)):
        for condition, data in results.items():
            if "w_output" in data:
                weights = data["w_feedforward"][0, -1].values, data["w_output"][0, -1].values
                found[condition] = retina_of(results, condition).detectors(*weights)
    for condition, pictures in found.items():
        tiles = [
            (str(name), each / each.max()) if each.any() else (f"{name}\n(none)", each)
            for name, each in zip(results[condition]["output"].values[:24], pictures, strict=False)
        ]
        strips.append((condition, tiles))
    gallery(figure, strips, _grid_lines(results))
