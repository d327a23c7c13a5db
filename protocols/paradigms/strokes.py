"""What the studies of feature learning share: pictures of strokes on a grid, and the controls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perceptlab.circuits import Array
from perceptlab.circuits.baselines import Exemplar
from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols import ProtocolError, Setup, Trial
from perceptlab.protocols.design.protocol import Protocol, Schedule
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.folders import images_in

GRID = 6  # fields along each edge of a picture
MOST_ALIKE = 0.6  # the cosine of a random stroke with another stroke, at any shift
WALKS, MOST_TRIES = 2000, 200  # that are drawn at once, and how often
CONTROLS = {
    "frozen": "on features that are single strokes and never change",
    "exemplar": "on an exemplar model of the pixels",
}
SPOILING = {
    "jitter": "the most pixels by which each stroke moves, down and across",
    "dropout": "the share of a stroke's pixels that are lost",
    "specks": "pixels of ink that are scattered over each picture",
}
Placed = tuple[Array, int, int]  # a stroke, and the row and column of its field


@dataclass(frozen=True)
class Painter:
    """Draws strokes of `side` pixels squared, and pictures of them. `length` is the study's."""

    side: int
    glyphs: tuple[Stimulus, ...]  # the user's own
    length: int
    jitter: int = 0
    dropout: float = 0
    specks: int = 0

    def strokes(self, count: int, rng: np.random.Generator) -> list[Array]:
        """One participant's strokes: some of the user's glyphs, or else random ones that differ."""
        if not self.glyphs:
            strokes: list[Array] = []
            while len(strokes) < count:
                strokes += self.novel(1, strokes, rng)
            return strokes
        if len(self.glyphs) < count:
            raise ProtocolError(f"This study needs {count} glyphs, and has {len(self.glyphs)}.")
        return [self.glyphs[at].pixels for at in rng.permutation(len(self.glyphs))[:count]]

    def novel(self, count: int, unlike: Sequence[Array], rng: np.random.Generator) -> list[Array]:
        """Random strokes that are `unlike` some others, however they are shifted."""
        side, found = self.side, []
        shifted = np.zeros((0, side**2), np.float32)
        for other in unlike:
            windows = sliding_window_view(np.pad(other, side), other.shape).reshape(-1, side**2)
            shifted = np.vstack([shifted, windows / np.float32(other.sum() ** 0.5)])
        for _ in range(MOST_TRIES):
            walks = _walks(side, min(WALKS, 100 * count), rng)
            cosines = walks @ shifted.T / np.sqrt(walks.sum(axis=1, keepdims=True))
            found += [*walks[(cosines <= MOST_ALIKE + 1e-6).all(axis=1)].reshape(-1, side, side)]
            if len(found) >= count:
                return found[:count]
        raise ProtocolError("Too few random strokes differ from the others. Set a larger size.")

    def picture(self, name: str, items: Iterable[Placed], rng: np.random.Generator) -> Stimulus:
        """The strokes in their fields, with this painter's jitter, dropout and specks."""
        side = self.side
        pixels = np.zeros((GRID * side, GRID * side), bool)
        for stroke, row, col in items:
            moved = side * np.array([row, col]) + rng.integers(-self.jitter, self.jitter + 1, 2)
            top, left = (min(max(at, 0), len(pixels) - side) for at in moved)
            kept = rng.random(stroke.shape) >= self.dropout
            pixels[top : top + side, left : left + side] |= stroke & kept
        pixels.flat[rng.integers(pixels.size, size=self.specks)] = True
        return Stimulus(name, pixels)


def _walks(side: int, tries: int, rng: np.random.Generator) -> Array:
    """As (stroke, pixel), the winding walks that stay in a field and ink 1.25 times its side."""
    ink = round(1.25 * side)
    turns = rng.normal(0, 0.6, (tries, ink + 1))
    headings = rng.uniform(0, 2 * np.pi, (tries, 1)) + turns.cumsum(axis=1)
    steps = np.stack([np.sin(headings), np.cos(headings)])
    rows, cols = places = np.floor(rng.uniform(0, side, (2, tries, 1)) + steps.cumsum(axis=2))
    is_inside = ((places >= 0) & (places < side)).all(axis=(0, 2))
    walks = np.zeros((is_inside.sum(), side**2), bool)
    np.put_along_axis(walks, (rows * side + cols)[is_inside].astype(int), True, axis=1)
    return np.asarray(walks[walks.sum(axis=1) == ink])


def study(name: str, title: str, source: str, length: tuple[str, int, int, str]) -> Protocol:
    """A protocol whose materials are a `Painter`.

    `length` is the parameter that says how long it trains: its name, default, least and meaning.
    """
    parameter, usual, shortest, meaning = length

    def painter(setup: Setup) -> Painter:
        side, rest = divmod(setup.circuit.shape[0], GRID)
        if rest or side < GRID:
            raise ProtocolError(f"These pictures need a size that {GRID} divides, from 36 up.")
        jitter, dropout, specks = (setup[spoiling] for spoiling in SPOILING)
        if not (0 <= jitter <= side and 0 <= dropout <= 1 and 0 <= specks <= (GRID * side) ** 2):
            raise ProtocolError(
                f"Give jitter from 0 to {side}, dropout from 0 to 1, and specks from 0 to the "
                "number of pixels."
            )
        if not shortest <= setup[parameter] <= 10_000:
            raise ProtocolError(f"Give {parameter} from {shortest} to 10000.")
        glyphs = setup.read_drawings(images_in(setup.root), side) if setup.has_folder else ()
        if len({glyph.pixels.tobytes() for glyph in glyphs if glyph.pixels.any()}) < len(glyphs):
            raise ProtocolError(
                f"At {side} pixels squared, some glyphs are blank or the same. Set a larger size "
                "and field, such as 96 and 16."
            )
        return Painter(side, glyphs, setup[parameter], jitter, dropout, specks)

    return Protocol(
        name,
        Chunks(size=48, field=8),
        title=title,
        parameters={"jitter": 0, "dropout": 0.0, "specks": 0, parameter: usual},
        meanings=SPOILING | {parameter: meaning},
        materials=painter,
        notes=[
            f"The procedure is our reconstruction of {source}. We have the direction of the effect "
            "and no figures of people, so the criteria are ours.",
            *Chunks.choices,
        ],
    )


def add_groups(protocol: Protocol, groups: Mapping[str, tuple[Schedule, str]]) -> list[str]:
    """Add the groups, and all again for each control. Each is the partner of the one before it.

    Returns the first condition of each of these sets, in which the groups can be compared.
    """
    prefixes, names = {"": "", **{control: f"{control}-" for control in CONTROLS}}, [*groups]
    for (control, prefix), (at, name) in product(prefixes.items(), enumerate(names)):
        schedule, words = groups[name]
        protocol.condition(
            prefix + name,
            schedule,
            f"As {name}, {CONTROLS[control]}." if control else words,
            settings={"frozen": True} if control == "frozen" else {},
            circuit=Exemplar(size=48) if control == "exemplar" else None,
            control=bool(control),
            partner=None if name == names[-1] else prefix + names[at + 1],
        )
    return [prefix + names[0] for prefix in prefixes.values()]


def favouring(trials: Iterable[Trial], label: str | None = None) -> float:
    """The share of two-way trials whose likelier answer is this one, or else the right one."""
    chances = np.array([trial.probabilities[label or str(trial.category)] for trial in trials])
    return float(np.mean(0.5 + 0.5 * np.sign(chances - 0.5)))
