"""Stimuli that unfold in time: frames, each with its duration."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from perceptlab.stimuli.display import as_html, as_png
from perceptlab.stimuli.folders import images_in
from perceptlab.stimuli.images import frames_in, tones_of
from perceptlab.stimuli.patterns import grating
from perceptlab.stimuli.resizing import fit, fit_tones
from perceptlab.stimuli.stimulus import (
    Features,
    FilePath,
    Size,
    Stimulus,
    StimulusError,
    Tones,
    pixels_of,
    rows_and_cols,
)

Time = float  # in ms, or a Brian2 time
MOST_VALUES = 200_000_000  # in all frames together
MOST_SHOWN = 8  # frames, in a notebook


class Movie(Stimulus):
    """A stimulus of several frames. It goes wherever a `Stimulus` does, and cannot be changed.

    It needs a circuit that runs in time. Its `pixels` are the first frame with ink, which stands
    for it where a figure has room for one picture.

    Parameters
    ----------
    name : str
        What tables and figures call it.
    frames : sequence of Stimulus, or array of (frame, row, col)
        The pictures in order, all of one size. `movie.frames` has them as one array.
    durations : float or sequence of float
        How long each frame is shown, in ms or as Brian2 times. One value serves all frames.

    Examples
    --------
    >>> from perceptlab.stimuli import blank, text
    >>> Movie("twice", [text("马"), blank(16), text("马")], [50, 200, 50])
    <Movie 'twice', 16x16, 3 frames in 300 ms>
    """

    frames: Tones
    durations: tuple[float, ...]

    def __init__(
        self, name: str, frames: Iterable[Stimulus | ArrayLike], durations: Time | Iterable[Time]
    ) -> None:
        given = list(frames) if isinstance(frames, Iterable) else []
        stills = [f.still() if isinstance(f, Stimulus) else Stimulus(name, f) for f in given]
        if len({still.shape for still in stills}) != 1:
            raise StimulusError(f"The movie {name!r} needs a list of frames, all of one size.")
        times = list(durations) if np.iterable(durations) else [durations]
        lengths = tuple(map(_milliseconds, times))
        if len(times) not in (1, len(stills)):
            raise StimulusError(
                f"The movie {name!r} has {len(stills)} frames and {len(times)} durations. "
                "Give one for each frame, or one for all."
            )
        pictures = pixels_of(stills)
        pictures.flags.writeable = False
        first = next((at for at, picture in enumerate(pictures) if picture.any()), 0)
        super().__init__(name, pictures[first])
        lengths *= len(stills) // len(times)
        vars(self).update(pixels=pictures[first], frames=pictures, durations=lengths)

    @property
    def duration(self) -> float:
        """That of all frames together, in ms."""
        return math.fsum(self.durations)

    def still(self) -> Stimulus:
        raise StimulusError(
            f"{self.name!r} is a movie, and this takes one picture. Use each of its `frames`, and "
            "make a new Movie of them."
        )

    def named(self, name: str) -> Movie:
        """Give the same frames under another `name`."""
        return Movie(name, self.frames, self.durations)

    def with_features(self, features: Features) -> Stimulus:
        return self.still()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Movie):
            return False
        is_timed_alike = (self.name, self.durations) == (other.name, other.durations)
        return is_timed_alike and np.array_equal(self.frames, other.frames)

    def __hash__(self) -> int:
        return hash((self._hash, self.durations))

    def __reduce__(self) -> tuple[type[Movie], tuple[str, Tones, tuple[float, ...]]]:  # type: ignore[override]
        return Movie, (self.name, self.frames, self.durations)

    def __repr__(self) -> str:
        (rows, cols), count = self.shape, len(self.frames)
        return f"<Movie {self.name!r}, {rows}x{cols}, {count} frames in {self.duration:g} ms>"

    def _repr_html_(self) -> str:
        starts = np.cumsum([0, *self.durations])
        shown = range(0, len(self.frames), math.ceil(len(self.frames) / MOST_SHOWN))
        film = ((f"from {starts[at]:g} ms", as_png(self.frames[at])) for at in shown)
        return as_html(repr(self)[1:-1], film)


def _milliseconds(time: object, may_be_zero: bool = False) -> float:
    unit = str(getattr(time, "dim", "ms"))  # Brian2 keeps its times in seconds
    value = np.asarray(time)
    if unit not in ("ms", "s") or value.ndim or value.dtype.kind not in "iuf":
        raise StimulusError(f"Give a duration as a number of ms or a Brian2 time, not as {time!r}.")
    length = round(float(value) * (1000 if unit == "s" else 1), 9)
    if not (0 < length < math.inf or (may_be_zero and length == 0)):
        raise StimulusError(f"A duration must be above 0, and cannot be {time!r}.")
    return length


def masked(
    sample: Stimulus,
    duration: Time,
    gap: Time,
    mask: Stimulus,
    mask_duration: Time,
    *,
    paper: float = 0,
) -> Movie:
    """Make a movie of a sample, a blank and a mask, as in backward masking or delayed matching.

    Parameters
    ----------
    sample, mask : Stimulus
        The first picture and the last.
    duration, gap, mask_duration : float
        How long the sample, the blank and the mask last, in ms or as Brian2 times. With a gap of
        0, the mask follows at once.
    paper : float
        The ink of the blank: 0 is white, and 0.5 the grey around a grating.

    Examples
    --------
    >>> from perceptlab.stimuli import text
    >>> masked(text("马"), 20, 60, text("骡"), 100)
    <Movie '马 20 ms, 60 ms blank, 骡 100 ms', 16x16, 3 frames in 180 ms>
    """
    shown, pause, hidden = (_milliseconds(time, True) for time in (duration, gap, mask_duration))
    name = f"{sample.name} {shown:g} ms, {pause:g} ms blank, {mask.name} {hidden:g} ms"
    if not pause:
        return Movie(name, [sample, mask], [shown, hidden])
    return Movie(name, [sample, np.full(sample.shape, paper), mask], [shown, pause, hidden])


def drifting_grating(
    size: Size,
    tilt: float = 0,
    period: float = 4,
    *,
    frequency: float = 2,
    duration: Time = 500,
    frame: Time = 10,
    contrast: float = 1,
) -> Movie:
    """Make a movie of a `grating` whose bars drift sideways.

    Parameters
    ----------
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    tilt : float
        The angle of the bars, in degrees anticlockwise from upright. They drift to the right at 0,
        upwards at 90 and to the left at 180.
    period : float
        The distance from one bar to the next, in pixels.
    frequency : float
        How many bars pass a pixel in a second.
    duration, frame : float
        How long the movie lasts, and each of its frames, in ms or as Brian2 times.
    contrast : float
        From 0 to 1, at which the bars span white to black.

    Examples
    --------
    >>> drifting_grating(16, tilt=90, frequency=4, duration=250)
    <Movie 'grating 90 at 4 Hz', 16x16, 25 frames in 250 ms>
    """
    whole, step, frequency = _milliseconds(duration), _milliseconds(frame), float(frequency)
    count = math.ceil(round(whole / step, 6))
    _check_size("The grating", count * math.prod(rows_and_cols(size)))
    if not abs(frequency) * step < 500:
        raise StimulusError(
            f"At {frequency:g} Hz the bars move half a period or more in a frame of {step:g} ms, "
            "and would not seem to drift. Give a shorter frame."
        )
    starts = step * np.arange(count)
    phases = -360 * frequency * starts / 1000
    frames = [grating(size, tilt, period, contrast=contrast, phase=phase) for phase in phases]
    return Movie(f"grating {tilt:g} at {frequency:g} Hz", frames, np.diff(starts, append=whole))


def _check_size(what: object, values: int) -> None:
    if values > MOST_VALUES:
        raise StimulusError(
            f"{what} has more than {MOST_VALUES // 10**6} million pixels in all its frames. Give a "
            "smaller size, or use fewer frames."
        )


def read_movie(
    path: FilePath,
    size: Size | None = None,
    ink: str | None = None,
    durations: Time | Iterable[Time] | None = None,
) -> Movie:
    """Read an animated GIF, PNG or WebP file, a TIFF stack, or a folder with an image per frame.

    The movie is named after the file or the folder. A folder's images are taken in natural order:
    2.png comes before 10.png.

    Parameters
    ----------
    path : str or Path
        The file or the folder.
    size : int or (int, int), optional
        The retina's side, or its rows and columns, in pixels. Frames are scaled without stretching,
        and centred. By default they keep their own size.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which pixels on this side of mid-grey are the ink. By
        default the frames keep their grey levels or colours, and dark is ink.
    durations : float or sequence of float, optional
        How long each frame is shown, in ms. By default an animated file's own timing holds.
    """
    if ink not in (None, "dark", "light"):
        raise StimulusError(f"The ink {ink!r} is unknown. Use dark or light, or leave it out.")
    path, shape = Path(path), None if size is None else rows_and_cols(size)
    frames: list[Tones] = []
    own_durations, sizes = [], set()
    for file in images_in(path) if path.is_dir() else [path]:
        for number, image in enumerate(frames_in(file)):
            sizes.add(image.size)
            if len(sizes) > 1 or (number and path.is_dir()):
                raise StimulusError(f"{file}: give one picture per frame, and all at one size.")
            tones = tones_of(image, None, ink or "dark")
            if ink:
                drawing = Stimulus(path.name, tones).grey > 0.5
                frames.append(fit(drawing, shape) if shape else drawing)
            else:
                frames.append(fit_tones(tones, shape).clip(0, 1) if shape else tones)
            own_durations.append(image.info.get("duration", 0))
            _check_size(path, len(frames) * frames[-1].size)
    if durations is None and not all(own_durations):
        raise StimulusError(f"{path}: does not say how long each frame lasts. Give durations=.")
    name = normalize("NFC", path.resolve().name if path.is_dir() else path.stem)
    return Movie(name, frames, own_durations if durations is None else durations)
