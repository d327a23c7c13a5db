"""A fixed front end like primary visual cortex. It is ours, and in neither paper."""

import hashlib
from collections.abc import Hashable
from functools import lru_cache

import numpy as np
from brian2 import NeuronGroup, Synapses
from pydantic import Field

from perceptlab.circuits.arrays import Array
from perceptlab.circuits.circuit import Chance, Circuit
from perceptlab.circuits.parts import declared, in_order
from perceptlab.circuits.retina import in_channels
from perceptlab.circuits.running.learner import Learner
from perceptlab.circuits.wiring import Wiring

SIDE = 32  # of the grid that every picture is resampled to
GRIDS = {3: 16, 6: 8, 12: 4}  # for each period in pixels, the cells along a side
TILTS, COLOURS = 6, 5
MAPS = len(GRIDS) * TILTS + COLOURS
REACH = 1.1  # of a receptive field, in periods
REST = 0.001  # the activity that is added before taking the logarithm
MOST_REMEMBERED = 10_000_000  # outputs: a fit shows the same thousands of pictures again and again
_remembered: dict[Hashable, Array] = {}

# Rows of weights on red, green and blue: the four opponent colours, and ink.
OPPONENTS = np.array([[1, -1, 0], [-1, 1, 0], [-0.5, -0.5, 1], [0.5, 0.5, -1], [1 / 3] * 3])
GABOR = """
    cosine : 1 (constant)
    sine : 1 (constant)
    even_post = cosine * a_pre : 1 (summed)
    odd_post = sine * a_pre : 1 (summed)
"""


class V1(Circuit):
    """A front end that turns a picture into the activity of cells for tilts, scales and colours.

    It resamples the picture to 32x32. There are 18 maps of complex cells, for six tilts and periods
    of 3, 6 and 12 pixels, and five of colour cells: four opponent colours, and ink. An output
    cell takes the logarithm of one map's mean, over the whole picture or over one region of it.
    Nothing in it learns.

    A circuit of your own can return `V1().respond(images)` from its `encode`, and so get `count`
    inputs. Or it can add the objects of `V1().build()` to its own, and use `V1().encode`.

    Parameters
    ----------
    regions
        The number of regions along each side of the picture.

    Examples
    --------
    >>> import numpy as np
    >>> stripes = np.indices((1, 32, 32))[2] % 6 < 3
    >>> V1().respond(stripes).shape
    (1, 115)
    """

    levels = ("discrete",)
    builds_from_parameters = True

    regions: int = Field(default=2, ge=1, le=SIDE, description="regions along a side")

    @property
    def shape(self) -> tuple[int, int]:
        return SIDE, SIDE

    @property
    def count(self) -> int:
        """The number of output cells: each map's whole mean, and then those of each region."""
        return MAPS * (1 + self.regions**2)

    def seen(self, images: Array, rng: Chance) -> Array:
        return images

    def encode(self, images: Array) -> Array:
        return _resampled(images).transpose(0, 3, 1, 2).reshape(len(images), -1)

    def respond(self, images: Array) -> Array:
        """A row of outputs for each of the `images`, of any size. Recent ones are remembered."""
        about = self.regions, images.shape[1:], images.dtype
        keys = [(about, hashlib.sha256(image.tobytes()).digest()) for image in images]
        found = [_remembered.get(key) for key in keys]
        new = [number for number, outputs in enumerate(found) if outputs is None]
        if new:
            pictures = _resampled(images[new]).astype(np.float32)
            responses = Learner(self, {}).test(pictures)["pooled"].values
            if len(_remembered) * self.count > MOST_REMEMBERED:
                _remembered.clear()
            for number, outputs in zip(new, responses, strict=True):
                found[number] = _remembered[keys[number]] = outputs
        return np.array(found)

    def build(self) -> Wiring:
        retina = NeuronGroup(3 * SIDE**2, "x : 1", name="retina")
        colours = NeuronGroup(COLOURS * SIDE**2, declared("drive a"), name="colours")
        opponents = _weighted(retina, colours, "opponents", "drive_post = w * x_pre")
        colour, cone, pixel = np.indices((COLOURS, 3, SIDE**2)).reshape(3, -1)
        opponents.connect(i=cone * SIDE**2 + pixel, j=colour * SIDE**2 + pixel)
        opponents.w = OPPONENTS[colour, cone]

        # A complex cell takes the energy of two filters on the ink, a quarter of a period apart.
        places = np.concatenate([np.tile(_places(cells), (TILTS, 1)) for cells in GRIDS.values()])
        edges = NeuronGroup(len(places), declared("even odd a"), name="edges")
        gabors = Synapses(colours, edges, GABOR, name="gabors")
        sources, targets, weights = _gabors()
        gabors.connect(i=(COLOURS - 1) * SIDE**2 + sources, j=targets)
        gabors.cosine, gabors.sine = weights.real, weights.imag

        pooled = NeuronGroup(self.count, declared("edge colour a"), name="pooled")
        of_edges = _weighted(edges, pooled, "of_edges", "edge_post = w * a_pre")
        cells_by_map = np.repeat(np.square([*GRIDS.values()]), TILTS)
        self._pool(of_edges, np.arange(len(cells_by_map)).repeat(cells_by_map), places)
        of_colours = _weighted(colours, pooled, "of_colours", "colour_post = w * a_pre")
        maps = np.arange(MAPS - COLOURS, MAPS).repeat(SIDE**2)
        self._pool(of_colours, maps, np.tile(_places(SIDE), (COLOURS, 1)))

        colours.run_regularly("a = clip(drive, 0, inf)")
        edges.run_regularly("a = sqrt(even**2 + odd**2)")
        pooled.run_regularly(f"a = log(edge + colour + {REST})")
        objects = retina, opponents, colours, gabors, edges, of_edges, of_colours, pooled
        in_order(*objects)
        return Wiring(objects, stimulus=retina.x, responses={"pooled": pooled.a})

    def _pool(self, synapses: Synapses, maps: Array, places: Array) -> None:
        """Join each cell to its map's output for the whole picture, and to that of its region."""
        row, col = ((places + 0.5) * self.regions // SIDE).astype(int).T
        targets = np.concatenate([maps, maps + MAPS * (1 + row * self.regions + col)])
        synapses.connect(i=np.tile(np.arange(len(maps)), 2), j=targets)
        synapses.w = 1 / np.bincount(targets)[targets]


def _weighted(source: NeuronGroup, target: NeuronGroup, name: str, total: str) -> Synapses:
    return Synapses(source, target, f"w : 1 (constant)\n{total} : 1 (summed)", name=name)


def _places(cells: int) -> Array:
    """The (row, col) of the cells of an even grid with so many along a side, in pixels."""
    return (np.indices((cells, cells)).reshape(2, -1).T + 0.5) * SIDE / cells - 0.5


def _gabors() -> tuple[Array, Array, Array]:
    """The pixel, the complex cell and the complex weight of each synapse."""
    sources, weights = list[Array](), list[Array]()
    for period, cells in GRIDS.items():
        offsets = np.indices((4 * period,) * 2).reshape(2, -1).T - 2 * period + 0.5
        offsets = offsets[np.hypot(*offsets.T) <= REACH * period]
        envelope = np.exp(-2 * (offsets**2).sum(axis=1) / period**2)
        envelope /= envelope.sum()
        # Beyond the edge of the picture, the edge continues.
        pixels = (_places(cells)[:, None] + offsets).clip(0, SIDE - 1).astype(int) @ [SIDE, 1]
        for tilt in np.arange(TILTS) * np.pi / TILTS:
            wave = np.exp(2j * np.pi * (offsets @ [np.sin(tilt), np.cos(tilt)]) / period)
            sources += [*pixels]
            weights += [envelope * (wave - envelope @ wave)] * len(pixels)  # blind to plain ink
    targets = np.arange(len(sources)).repeat([len(own) for own in sources])
    return np.concatenate(sources), targets, np.concatenate(weights)


@lru_cache(maxsize=16)
def _resampling(size: int) -> Array:
    """The matrix that interpolates a row of pixels, or averages it, to the length of the grid."""
    centres = (np.arange(SIDE)[:, None] + 0.5) * size / SIDE - 0.5
    weights = (1 - np.abs(centres - np.arange(size)) / max(1, size / SIDE)).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _resampled(images: Array) -> Array:
    planes = in_channels(images, 3).transpose(0, 3, 1, 2)
    on_the_grid = _resampling(images.shape[1]) @ planes @ _resampling(images.shape[2]).T
    return np.asarray(on_the_grid.transpose(0, 2, 3, 1))
