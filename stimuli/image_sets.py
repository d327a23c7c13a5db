"""Images that are shown together are read alike: as drawings, in grey or in colour."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from perceptlab.stimuli.images import Drawing, read_drawing, read_tones
from perceptlab.stimuli.stimulus import (
    FilePath,
    Size,
    Stimulus,
    StimulusError,
    Tones,
    rows_and_cols,
)

OTHER_TONE = 32  # grey levels between two drawings' inks or papers
COLOURED = 0.06  # between a pixel's channels
ALIKE = 0.02  # of the contrast of two pictures: what they may differ by, and yet be one input
MOST_COMPARED = 500  # pictures; in larger sets only equal inputs are found

Categories = Mapping[Path, Collection[str]]
Pair = tuple[Path, Path]


class Pictures(NamedTuple):
    stimuli: dict[Path, Stimulus]
    how: str  # they were read, unless as dark drawings
    merged: str  # names different pictures that became one input, if any did


class ImageSet:
    """With `drawings`, or with `ink`, every image becomes black and white."""

    def __init__(self, size: Size | None, ink: str | None = None, drawings: bool = False) -> None:
        if ink not in (None, "dark", "light"):
            raise StimulusError(f"The ink {ink!r} is unknown. Use dark or light, or leave it out.")
        self._shape = None if size is None else rows_and_cols(size)
        self._ink, self._only_drawings = ink, drawings or bool(ink)
        self._alone: dict[Path, Drawing] = {}

    def examine(self, path: Path) -> Drawing:
        if path not in self._alone:
            self._alone[path] = read_drawing(path, self._shape, self._ink)
        return self._alone[path]

    def read(
        self, paths: Iterable[Path], categories: Categories | None = None, blanks: bool = False
    ) -> Pictures:
        """With `categories`, the retina must tell them apart. Without, it should tell all apart."""
        alone = {path: self.examine(path) for path in paths}
        light = [drawing for drawing in alone.values() if drawing.is_light and drawing.is_drawing]
        is_light = 2 * len(light) > len(alone)
        ink = self._ink or ("light" if is_light else "dark")
        drawn = {path: self._drawn_in(ink, path) for path in alone}
        pixels: dict[Path, Tones] = {path: drawing.pixels for path, drawing in drawn.items()}
        has_tones = not self._only_drawings and _differ_in_tone(drawn.values())
        merged = [] if has_tones else self._merged(pixels)
        mattering = [pair for pair in merged if not categories or _differ(pair, categories)]
        if has_tones or (mattering and not self._only_drawings):
            tones = self._tones(alone, ink)
            if has_tones or not all(self._are_alike(tones, pair) for pair in mattering):
                pixels, merged, has_tones = tones, self._merged(tones), True
        if not (has_tones or blanks):
            for path, drawing in drawn.items():
                self._check_inked(path, drawing)
        confused = [pair for pair in merged if _differ(pair, categories or {})]
        if confused:
            raise StimulusError(f"{self._too_coarse(confused[0])} They have different categories.")
        how = []
        if has_tones:
            how.append("in colour" if any(p.ndim == 3 for p in pixels.values()) else "in grey")
        if is_light:
            how.append("with light as the ink")
        return Pictures(
            {path: Stimulus(normalize("NFC", path.stem), pixels[path]) for path in pixels},
            f"The images were read {', '.join(how)}." if how and not self._ink else "",
            self._too_coarse(merged[0], len(merged) - 1) if merged else "",
        )

    def _drawn_in(self, ink: str, path: Path) -> Drawing:
        alone = self._alone[path]
        return alone if alone.is_light == (ink == "light") else read_drawing(path, self._shape, ink)

    def _tones(self, paths: Iterable[Path], ink: str) -> dict[Path, Tones]:
        """In colour if any of the pictures has some, and otherwise in grey."""
        read = {path: read_tones(path, self._shape, ink) for path in paths}
        in_channels = {path: tones for path, tones in read.items() if tones.ndim == 3}
        if any(np.ptp(tones, axis=2).max() > COLOURED for tones in in_channels.values()):
            return read
        return read | {path: tones.mean(axis=2) for path, tones in in_channels.items()}

    def _are_alike(self, pixels: Mapping[Path, Tones], pair: Pair) -> bool:
        one, other = (np.atleast_3d(pixels[path]) for path in pair)
        span = max(self._alone[path].span for path in pair)
        return one.shape[:2] == other.shape[:2] and bool(np.abs(one - other).max() <= ALIKE * span)

    def _merged(self, pixels: Mapping[Path, Tones]) -> list[Pair]:
        """Find different pictures that are one input. Copies of a picture are no such pair."""
        same: dict[Hashable, list[Path]] = defaultdict(list)
        for path, tones in pixels.items():
            same[tones.shape, hash(tones.tobytes())].append(path)
        pairs = [(first, other) for first, *others in same.values() for other in others]
        if len(same) <= MOST_COMPARED and any(tones.dtype != bool for tones in pixels.values()):
            distinct = combinations((first for first, *_ in same.values()), 2)
            pairs += [pair for pair in distinct if self._are_alike(pixels, pair)]
        return [pair for pair in pairs if len({self._alone[path].digest for path in pair}) > 1]

    def _too_coarse(self, pair: Pair, others: int = 0) -> str:
        rows, cols = self._alone[pair[0]].pixels.shape
        more = f" (as do {others:,} more pairs)" if others else ""
        without_ink = ", or leave out --ink" if self._ink else ""
        return (
            f"{pair[0]} and {pair[1]} differ, but become the same input at {rows}x{cols} pixels"
            f"{more}. Use a larger retina (--set size={2 * max(rows, cols)}), or crop the images"
            f"{without_ink}."
        )

    def _check_inked(self, path: Path, drawing: Drawing) -> None:
        if not drawing.pixels.any():
            cause = (
                "its marks are too small for the retina. Crop it, or draw larger"
                if drawing.is_marked
                else f"no {self._ink + ' ' if self._ink else ''}ink stands out from the paper. "
                "Check the file"
            )
            raise StimulusError(
                f"{path}: comes out blank, as {cause}, or ask for a blank stimulus."
            )


def _differ(pair: Pair, categories: Categories) -> bool:
    one, other = (set(categories.get(path, ())) for path in pair)
    return bool(one and other and one != other)


def _differ_in_tone(drawings: Collection[Drawing]) -> bool:
    """Whether black and white would lose something: shades, or a difference of ink or paper."""
    if not all(drawing.is_drawing for drawing in drawings):
        return True
    inks = [drawing.colours for drawing in drawings if drawing.colours and drawing.is_marked]
    papers = [drawing.colours[:3] for drawing in drawings if drawing.colours]
    return any(colours and np.ptp(colours, axis=0).max() > OTHER_TONE for colours in (inks, papers))


def read_images(
    paths: Iterable[FilePath], size: Size | None = None, ink: str | None = None
) -> tuple[Stimulus, ...]:
    """Read image files as one set of stimuli, each named after its file.

    A set is read alike: all as drawings, all in grey or all in colour. There is a warning if
    different pictures become the same input on the retina.

    Parameters
    ----------
    paths : iterable of str or Path
        The files, in any format that Pillow opens.
    size : int or (int, int), optional
        The retina's side, or its rows and columns, in pixels. An image is scaled without
        stretching, and centred. By default it keeps its own size.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which this tone is the ink. By default, drawings are
        recognised as such, and other pictures keep their grey levels or colours.
    """
    files = [Path(path) for path in paths]
    pictures = ImageSet(size, ink).read(files)
    if pictures.merged:
        warnings.warn(pictures.merged, stacklevel=2)
    return tuple(pictures.stimuli[file] for file in files)


def read_image(
    path: FilePath, size: Size | None = None, ink: str | None = None, allow_blank: bool = False
) -> Stimulus:
    """Read an image file as a stimulus, which is named after the file.

    Parameters
    ----------
    path : str or Path
        The file, in any format that Pillow opens.
    size : int or (int, int), optional
        The retina's side, or its rows and columns, in pixels. An image is scaled without
        stretching, and centred. By default it keeps its own size.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which this tone is the ink. By default, drawings are
        recognised as such, and other pictures keep their grey levels or colours.
    allow_blank : bool
        Whether a drawing may come out without any ink. Otherwise that is an error.

    Examples
    --------
    >>> from perceptlab.stimuli import paper_set
    >>> read_image(paper_set("infant") / "circle.pbm", size=30)
    <Stimulus 'circle', 30x30, ... ink pixels>
    """
    return ImageSet(size, ink).read([Path(path)], blanks=allow_blank).stimuli[Path(path)]
