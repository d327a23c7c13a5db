"""Images that are shown together are read alike: as drawings, in grey or in colour."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptlab.stimuli.images import Drawing, read_drawing, read_tones
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, rows_and_cols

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
        is_light = 2 * sum(each.is_light and each.is_drawing for each in alone.values()) > len(
            alone
        )
        ink = self._ink or ("light" if is_light else "dark")
        drawn = {
            path: each
            if each.is_light == (ink == "light")
            else read_drawing(path, self._shape, ink)
            for path, each in alone.items()
        }
        pixels = {path: each.pixels for path, each in drawn.items()}
        colours = [each.colours for each in drawn.values() if each.colours and each.is_marked]
        papers = [each.colours[:3] for each in drawn.values() if each.colours]
        has_tones = not self._only_drawings and (
            not all(each.is_drawing for each in drawn.values())
            or any(each and np.ptp(each, axis=0).max() > OTHER_TONE for each in (colours, papers))
        )
        merged = [] if has_tones else list(self._merged(pixels))
        mattering = [pair for pair in merged if not categories or _differ(pair, categories)]
        if has_tones or (mattering and not self._only_drawings):
            tones = self._tones(alone, ink)
            still = list(self._merged(tones))
            if has_tones or not all(
                _are_alike(tones, pair, self._span(pair)) for pair in mattering
            ):
                pixels, merged, has_tones = tones, still, True
        for path in () if has_tones or blanks else pixels:
            self._check_inked(path, drawn[path])
        for pair in (each for each in merged if categories and _differ(each, categories)):
            raise StimulusError(f"{self._too_coarse(pair)} They have different categories.")
        kind = "in colour" if any(each.ndim == 3 for each in pixels.values()) else "in grey"
        how = [kind] * has_tones + ["with light as the ink"] * is_light
        return Pictures(
            {p: Stimulus(unicodedata.normalize("NFC", p.stem), each) for p, each in pixels.items()},
            f"The images were read {', '.join(how)}." if how and not self._ink else "",
            self._too_coarse(merged[0], len(merged) - 1) if merged else "",
        )

    def _tones(self, paths: Iterable[Path], ink: str) -> dict[Path, NDArray[Any]]:
        tones = {path: read_tones(path, self._shape, ink) for path in paths}
        coloured = (np.ptp(each, axis=2).max() for each in tones.values() if each.ndim == 3)
        if max(coloured, default=0) > COLOURED:
            return tones
        return {path: each.mean(axis=2) if each.ndim == 3 else each for path, each in tones.items()}

    def _span(self, pair: Pair) -> float:
        return max(self._alone[path].span for path in pair)

    def _merged(self, pixels: Mapping[Path, NDArray[Any]]) -> Iterator[Pair]:
        """Different pictures that are one input. Copies of a picture are no such pair."""
        same: dict[Any, list[Path]] = defaultdict(list)
        for path, each in pixels.items():
            same[each.shape, hash(each.tobytes())].append(path)
        pairs = [(first, other) for first, *others in same.values() for other in others]
        if len(same) <= MOST_COMPARED and any(each.dtype != bool for each in pixels.values()):
            distinct = combinations((first for first, *_ in same.values()), 2)
            pairs += [pair for pair in distinct if _are_alike(pixels, pair, self._span(pair))]
        return (pair for pair in pairs if len({self._alone[path].digest for path in pair}) > 1)

    def _too_coarse(self, pair: Pair, others: int = 0) -> str:
        rows, cols = self._alone[pair[0]].pixels.shape
        return (
            f"{pair[0]} and {pair[1]} differ, but become the same input at {rows}x{cols} pixels"
            + f" (as do {others:,} more pairs)" * bool(others)
            + f". Use a larger retina (--set size={2 * max(rows, cols)}), or crop the images"
            + ", or leave out --ink" * bool(self._ink)
            + "."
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


def _are_alike(pixels: Mapping[Path, NDArray[Any]], pair: Pair, span: float) -> bool:
    one, other = (np.atleast_3d(pixels[path]) for path in pair)
    return one.shape[:2] == other.shape[:2] and bool(np.abs(one - other).max() <= ALIKE * span)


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
    files = [Path(each) for each in paths]
    pictures = ImageSet(size, ink).read(files)
    if pictures.merged:
        warnings.warn(pictures.merged, stacklevel=2)
    return tuple(pictures.stimuli[each] for each in files)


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
