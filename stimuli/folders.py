"""Folders of images, and the papers' sets."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, reduce
from itertools import chain
from pathlib import Path, PureWindowsPath

from PIL import Image

from perceptlab.stimuli.image_sets import read_images
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError

PAPER_SETS = ("infant", "categories")

# Pictures that Pillow may not open. Skipping one would silently drop a stimulus, so they
# count as images and reading them gives the error.
_OTHER_PICTURES = {".svg", ".heic", ".heif", ".avif", ".jxl"}
# Pillow lists these, but in a folder of stimuli they are results, notes or films.
_NOT_PICTURES = {".h5", ".hdf", ".pdf", ".mpg", ".mpeg", ".bufr", ".grib"}


def paper_set(name: str) -> Path:
    """Give the path of a folder of stimuli that comes with perceptlab.

    Parameters
    ----------
    name : {"infant", "categories"}
        The experiment of Gerganov et al. whose stimuli the folder holds.
    """
    if name not in PAPER_SETS:
        raise StimulusError(f"There is no stimulus set {name!r}. Use {' or '.join(PAPER_SETS)}.")
    return Path(__file__).parent / "data" / name


def read_folder(
    path: FilePath, size: Size | None = None, ink: str | None = None
) -> tuple[Stimulus, ...]:
    """Read the images in a folder as one set, in natural order: 2.png comes before 10.png.

    Parameters
    ----------
    path : str or Path
        The folder. Its subfolders are not read.
    size : int or (int, int), optional
        The retina's side, or its rows and columns, in pixels. An image is scaled without
        stretching, and centred. By default it keeps its own size.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which this tone is the ink. By default, drawings are
        recognised as such, and other pictures keep their grey levels or colours.

    Examples
    --------
    >>> from perceptlab.stimuli import paper_set
    >>> [stimulus.name for stimulus in read_folder(paper_set("infant"))]
    ['ambiguous', 'circle', 'pacman']
    """
    return read_images(images_in(path), size, ink)


def images_in(path: FilePath) -> list[Path]:
    """List a folder's image files in natural order: 2.png comes before 10.png."""
    by_stem = _images_by_stem(Path(path))
    if not by_stem:
        raise StimulusError(
            f"{path}: the folder has no images. Put PNG or other image files in it."
        )
    return [_only(by_stem[stem]) for stem in sorted(by_stem, key=natural_order)]


def find_image(folder: FilePath, stem: str) -> Path:
    """Give the path of the one image with a certain name, whatever its extension and case.

    Parameters
    ----------
    folder : str or Path
        Where to look.
    stem : str
        The file's name without its extension, such as "circle".
    """
    found = Locator().images_named(Path(folder), stem)
    if not found:
        raise StimulusError(f"{folder}: has no image named {stem!r}. Add one, such as {stem}.png.")
    return _only(found)


def names_an_image(text: str) -> bool:
    _, dot, suffix = text.rpartition(".")
    return bool(dot) and f".{suffix.lower()}" in _image_suffixes()


class Locator:
    """Finds images by paths written on Windows, macOS or Linux. It lists each folder once."""

    def __init__(self) -> None:
        self._resolved: Callable[[Path], Path] = cache(Path.resolve)
        self._entries = cache(lambda folder: _by(lambda p: _fold(p.name), sorted(folder.iterdir())))
        self._stems = cache(
            lambda folder: _by(lambda p: _fold(p.stem), chain(*_images_by_stem(folder).values()))
        )

    def find(self, folder: Path, written: str) -> Path:
        if not written:
            raise StimulusError(
                "stimulus is empty. Give an image's path or (blank), or delete the row."
            )
        path = folder / written.replace("\\", "/")
        try:
            found = path if path.is_file() else reduce(self._entry, path.parts, Path())
            if found.is_file():  # as it is spelt on the disk, even where `a.PNG` opens `A.png`
                found = self._resolved(found.parent) / found.name
                alike = self._entries(found.parent).get(_fold(found.name), [found])
                return alike[0] if len(alike) == 1 else found
            # File managers hide extensions, so people leave them out.
            parent = self._resolved(found.parent)
            named = self.images_named(parent, found.name) if parent.is_dir() else []
            if named:
                return _only(named)
        except OSError as error:
            raise StimulusError(
                f"'{written}' cannot be opened ({error.strerror}). Check it."
            ) from error
        place = (
            "is on another computer's drive" if PureWindowsPath(written).drive else "does not exist"
        )
        raise StimulusError(
            f"the image '{written}' {place}. Give its path from {folder.resolve()}."
        )

    def has(self, folder: Path, written: str) -> bool:
        with suppress(StimulusError):
            return bool(self.find(folder, written))
        return False

    def _entry(self, folder: Path, name: str) -> Path:
        """A folder's entry of this name or, failing that, the only one that is nearly so named."""
        if (folder / name).exists() or not folder.is_dir():
            return folder / name
        return _only(self._entries(folder).get(_fold(name)) or [folder / name])

    def images_named(self, folder: Path, stem: str) -> list[Path]:
        alike = self._stems(folder).get(_fold(stem), [])
        exact = unicodedata.normalize("NFC", stem)
        return [p for p in alike if unicodedata.normalize("NFC", p.stem) == exact] or alike


def _by(key: Callable[[Path], str], paths: Iterable[Path]) -> dict[str, list[Path]]:
    grouped: dict[str, list[Path]] = {}
    for path in paths:
        grouped.setdefault(key(path), []).append(path)
    return grouped


def _fold(name: str) -> str:
    """A file name without the differences that Windows and macOS ignore."""
    return unicodedata.normalize("NFC", name).casefold()


def _images_by_stem(folder: Path) -> dict[str, list[Path]]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise StimulusError(
            f"{folder}: cannot be read as a folder ({error.strerror}). Check the path."
        ) from error
    images = (p for p in entries if names_an_image(p.name) and p.name[0] != "." and not p.is_dir())
    return _by(lambda path: unicodedata.normalize("NFC", path.stem), images)


@cache
def _image_suffixes() -> set[str]:
    return (set(Image.registered_extensions()) | _OTHER_PICTURES) - _NOT_PICTURES


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        names = " and ".join(path.name for path in paths)
        raise StimulusError(
            f"{paths[0].parent}: {names} would be stimuli of one name. Rename or remove one."
        )
    return paths[0]


def natural_order(stem: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], stem
