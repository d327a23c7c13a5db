"""The first participant's weights through learning, as strips of frames for the page."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.film import LEVELS, frame_of, stacked
from perceptlab.protocols.figures.gallery import patches, tiled
from perceptlab.protocols.figures.sheet import as_png, embedded, inked, signed
from perceptlab.protocols.results.netcdf import read_film
from perceptlab.protocols.results.reading import Results

MOST_CONDITIONS, MOST_SNAPSHOTS = 3, 12
CAPTIONS = {
    "units": "Each unit's weights from the retina: a row per receptive field, a column per unit",
    "pictures": "The first units' weights from the pixels",
    "support": "Each pixel's summed weights from all others, as a share of the most",
    "w_recurrent": "The connections between neurons, averaged in blocks",
    "w_output": "The weights to the outputs, a row for each",
    "attention_fields": "The attention to each field",
}


class Panel(NamedTuple):
    caption: str
    address: str  # of a picture with one frame under the other, and a blank row after each
    width: int
    height: int
    grid: tuple[int, int]  # the rows and columns that lines divide it into


class Slider(NamedTuple):
    condition: str
    labels: list[str]
    panels: list[Panel]


def _from_snapshots(results: Results, condition: str) -> dict[str, Array]:
    """For files without a film: the start, and the end of each phase that learns."""
    data = results[condition]
    names = [str(n) for n, array in data.items() if array.dims[:2] == ("kept", "snapshot")]
    done, learning = data["trials_done"].values, data["learning"].values
    counts = data["trial_count"][0, 1:].values if "trial_count" in data else np.diff(done)
    phases = [at for at in range(len(counts)) if learning[done[at] : done[at + 1]].any()]
    places = [(0, phases[0], 0), *((at + 1, at, counts[at]) for at in phases)] if phases else []
    shape, frames = (data.sizes["row"], data.sizes["col"]), []
    for snapshot, phase, trials in places[:MOST_SNAPSHOTS]:
        frame = frame_of({name: data[name][0, snapshot].values for name in names}, shape)
        frames.append(frame | {"phase": np.array(phase), "trials": np.array(trials)})
    return stacked(frames)


def _panel(name: str, frames: Array) -> Panel:
    frames, is_signed = frames / LEVELS, bool((frames < 0).any())
    key, grid = "dark is strong", (1, 1)
    if name == "units":
        grid = frames.shape[1], frames.shape[2]
        frames = tiled(patches(0.5 + frames / 2 if is_signed else frames))
        key = "grey is zero" if is_signed else key
    elif is_signed:
        frames, key = signed(frames), "red is positive, blue negative"
    gap = np.zeros_like(frames[:, :1])
    strip = inked(np.concatenate([frames, gap], axis=1).reshape(-1, *frames.shape[2:]))
    caption = CAPTIONS.get(name, f"The {name.removeprefix('w_')} weights")
    height, width = frames.shape[1:3]
    return Panel(f"{caption}; {key}.", embedded(as_png(strip)), width, height, grid)


def _labels(film: Mapping[str, Array], phases: list[str]) -> Iterator[str]:
    for at, (phase, trials) in enumerate(zip(film["phase"], film["trials"], strict=True)):
        last = film["trials"][film["phase"] == phase].max()
        left = f"; {film['connections'][at]:,} connections" if "connections" in film else ""
        yield f"{phases[phase]}: trial {trials:,} of {last:,}{left}"


def sliders_of(results: Results) -> Iterator[Slider]:
    """Of the first conditions, controls last."""
    ranked = sorted(results, key=lambda name: results.descriptions[name]["control"])
    for condition in ranked[:MOST_CONDITIONS]:
        film = {name: array.values for name, array in read_film(results.files[condition]).items()}
        film = film or _from_snapshots(results, condition)
        about = results.descriptions[condition]
        phases = (about.get("orders") or [[phase["name"] for phase in about["phases"]]])[0]
        names = [name for name in film if film[name].ndim > 1]
        names.sort(key=lambda name: name not in ("units", "support"))
        if names and len(film["trials"]) > 1:
            panels = [_panel(name, film[name]) for name in names]
            yield Slider(condition, list(_labels(film, phases)), panels)
