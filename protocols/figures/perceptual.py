"""Figures for the perceptual circuit. Pictures are the first participant's."""

import re
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from perceptlab.circuits import Array
from perceptlab.circuits.retina import Retina
from perceptlab.protocols.figures.gallery import (
    Data,
    Strip,
    channels_in,
    gallery,
    having,
    illustration,
    mosaic,
    patches,
    plate,
    probed,
)
from perceptlab.protocols.figures.memory import detectors_of, has_wholes
from perceptlab.protocols.figures.plots import band, legend, one_plot
from perceptlab.protocols.figures.sheet import BLACK, WIDTH, Sheet, shortened, signed
from perceptlab.protocols.results.reading import Results

MOST_TILES, MOST_CONDITIONS, MOST_FIELDS = 8, 6, 100


def retina_of(results: Results, condition: str) -> Retina:
    parameters = results.parameters(condition)
    field = parameters["field"]
    return Retina(parameters["size"], field, parameters.get("stride") or field)


def _has_fields(data: Data) -> bool:
    """Whether its units' weights are pictures of their receptive fields."""
    if "w_feedforward" not in data or "pixel" not in data["w_feedforward"].dims:
        return False
    return channels_in(data.sizes["pixel"]) > 0 and not has_wholes(data)


def _grid_lines(results: Results) -> int | None:
    fields = {retina_of(results, condition)[1:] for condition in results}
    field, stride = fields.pop()
    return field if not fields and field == stride else None


class Seen(NamedTuple):
    phase: str
    name: str
    image: Array
    percept: Array


def _percepts(results: Results, condition: str) -> list[Seen]:
    """Of the first participant's first trial with each test stimulus."""
    data = results[condition]
    if "active" not in data:
        return []
    retina, snapshots = retina_of(results, condition), list(data["snapshot"].values)
    weights, active = data["w_feedforward"][0].values, data["active"][0].values
    names, images = data["stimulus"].values, data["image"].values
    trials = zip(data["probe_phase"].values, probed(data), active, strict=True)
    seen: dict[tuple[str, int], Seen] = {}  # a test may repeat each stimulus
    for phase, number, winners in trials:
        if number >= 0 and (phase, number) not in seen and len(seen) < MOST_TILES:
            percept = retina.percept(weights[snapshots.index(phase)], winners)
            seen[phase, number] = Seen(str(phase), str(names[number]), images[number], percept)
    return list(seen.values())


@plate(
    "flip",
    "The ambiguous figure, and how the first participant sees it in each test: the weights of the "
    "winning units, laid out on the retina (Gerganov et al., figure 3).",
)
def flip(results: Results, sheet: Sheet) -> None:
    seen = _percepts(results, next(iter(results)))
    if seen:
        tiles = [(f"seen {view.phase}", view.percept) for view in seen if view.name == seen[0].name]
        gallery(sheet, [("", [("shown", seen[0].image), *tiles])], _grid_lines(results), height=150)


@plate(
    "percepts",
    "How each test stimulus is seen: the weights of the winning units, laid out on the retina "
    "(Gerganov et al., figure 3).",
)
def percepts(results: Results, sheet: Sheet) -> None:
    strips: list[Strip] = []
    for condition in list(results)[:MOST_CONDITIONS]:
        seen = _percepts(results, condition)
        if seen and not strips:
            shown = {(view.name, view.image.tobytes()): view for view in seen}.values()
            strips.append(("shown", [(view.name, view.image) for view in shown]))
        strips.append((condition, [(f"{e.phase}:\n{e.name}", e.percept) for e in seen]))
    gallery(sheet, strips, _grid_lines(results))


@plate(
    "unit-weights",
    "The feed-forward weights of every unit, a row per receptive field and a column per unit; "
    "black is 1 (Gerganov et al., figure 5). Any ON and OFF inputs show as their contrast.",
)
def unit_weights(results: Results, sheet: Sheet) -> None:
    data = results.first
    if not _has_fields(data):
        return
    weights = data["w_feedforward"][0].values[:, :25, :32]
    earlier = np.concatenate([0 * weights[:1], weights[:-1]])
    changed = np.flatnonzero((weights != earlier).any(axis=(1, 2, 3)))[-3:]
    tiles = [(str(data["snapshot"].values[at]), mosaic(patches(weights[at]))) for at in changed]
    gallery(sheet, [(next(iter(results)), tiles)], height=390)


@plate(
    "specialising",
    "The units of the critical field during pretraining: each fragment recruits a unit of its own.",
)
def filmstrip(results: Results, sheet: Sheet) -> None:
    for data in list(having(results, "specialising").values())[:1]:
        frames = zip(data["specialising_trial"].values, data["specialising"][0].values, strict=True)
        tiles = [(f"{trial:,}", mosaic(patches(units[:16, None]))) for trial, units in frames]
        gallery(sheet, [("units, after this many trials", tiles)], height=390)


@plate(
    "output-weights",
    "The weights from each unit to each output after learning. Red is positive and blue is "
    "negative; lines divide the receptive fields (Gerganov et al., figure 5).",
)
def output_weights(results: Results, sheet: Sheet) -> None:
    outputs = having(results, "w_output").items()
    taught = [(n, data) for n, data in outputs if "unit" in data.dims and not has_wholes(data)]
    left, wide, top = 150, WIDTH - 165, 0
    for condition, data in taught[:MOST_CONDITIONS]:
        weights = data["w_output"][0, -1].values
        reach, row = max(float(np.abs(weights).max()), 1e-9), max(2, min(26, 520 // len(weights)))
        sheet.text(left, top + 18, f"{shortened(condition, 60)}: up to ±{reach:.3g}", align="start")
        top, tall = top + 30, row * len(weights)
        sheet.picture(signed(weights / reach), left, top, wide, tall)
        sheet.frame(left, top, wide, tall, BLACK)
        fields = np.arange(0, 1, data.sizes["unit"] / weights.shape[1])
        for at in fields if len(fields) <= MOST_FIELDS else ():
            sheet.line(left + at * wide, top, left + at * wide, top + tall)
        for at, name in list(enumerate(data["output"].values))[:: -(-16 // row)]:
            sheet.text(left - 8, top + (at + 0.5) * row, shortened(str(name), 16), align="end")
        top += tall + 8
        sheet.size = WIDTH, top


@illustration(
    "error",
    "Mean squared error of the outputs, tested without learning: the mean, and the middle 90% of "
    "participants (Gerganov et al., figure 5).",
)
def error_curve(results: Results, figure: Figure) -> None:
    for condition, data in results.items():
        # Either one track, or a numbered one per phase.
        names = sorted(filter(re.compile(r"error(_\d+)?").fullmatch, map(str, data)), key=len)
        start, x = 0, []
        for name in names:
            x.append(start + data[f"{name}_trial"].values)
            start = x[-1][-1]
        if names:
            errors = np.concatenate([data[name].values for name in names], axis=1)
            band(one_plot(figure), np.concatenate(x), errors, condition)
    for axes in figure.axes:
        axes.set(xlabel="trials", ylabel="error", ylim=(0, None))
        legend(axes)


@plate(
    "detectors",
    "What each output has come to look for: its positive weights times the units' weights, laid "
    "out on the retina (Gerganov et al., figure 6). With wholes, it is the attended ink that sets "
    "its wholes apart from the others'; for a rule such as XOR no ink does, and this is noise.",
)
def detectors(results: Results, sheet: Sheet) -> None:
    found = detectors_of(results)
    if not found:
        for condition, data in having(results, "w_output").items():
            if _has_fields(data):
                weights = data["w_feedforward"][0, -1].values, data["w_output"][0, -1].values
                found[condition] = retina_of(results, condition).detectors(*weights)
    strips: list[Strip] = []
    for condition, pictures in found.items():
        names = results[condition]["output"].values[:24]
        tiles = [
            (str(name), picture / picture.max()) if picture.any() else (f"{name}\n(none)", picture)
            for name, picture in zip(names, pictures, strict=False)
        ]
        strips.append((condition, tiles))
    if strips:
        gallery(sheet, strips, _grid_lines(results))
