"""Folders of images, and the papers' sets."""

import re
import unicodedata
from functools import cache
from pathlib import Path, PureWindowsPath

from perceptlab.stimuli.images import read_image
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError

PAPER_SETS = ("infant", "categories")

# Pictures that Pillow may not open. Skipping one would silently drop a stimulus, so they
# count as images and reading them gives the error.
_OTHER_PICTURES = {".svg", ".heic", ".heif", ".avif", ".jxl"}
# Pillow lists these, but in a folder of stimuli they are results, notes or films.
_NOT_PICTURES = {".h5", ".hdf", ".pdf", ".mpg", ".mpeg", ".bufr", ".grib"}


def paper_set(name: str) -> Path:
    """The shipped folder of stimuli for "infant" or "categories"."""
    if name not in PAPER_SETS:
        raise StimulusError(f"There is no stimulus set {name!r}. Use {' or '.join(PAPER_SETS)}.")
    return Path(__file__).parent / "data" / name


def read_folder(
    path: FilePath, size: Size | None = None, ink: str | None = None
) -> tuple[Stimulus, ...]:
    """Read the images directly in a folder, in natural order: 2.png comes before 10.png."""
    by_stem = _images_by_stem(Path(path))
    if not by_stem:
        raise StimulusError(
            f"{path}: the folder has no images. Put PNG or other image files in it."
        )
    stems = sorted(by_stem, key=_natural_order)
    return tuple(read_image(_only(by_stem[stem]), size, ink) for stem in stems)


def find_image(folder: FilePath, stem: str) -> Path:
    """The one image in a folder with this name, whatever its extension and case."""
    found = _images_named(Path(folder), stem)
    if not found:
        raise StimulusError(f"{folder}: has no image named {stem!r}. Add one, such as {stem}.png.")
    return _only(found)


def locate_image(folder: Path, written: str) -> Path:
    """The image at a path from `folder`, as it was written on Windows, macOS or Linux."""
    path = folder / written.replace("\\", "/")
    try:
        found = Path(path.anchor)
        for part in path.parts[bool(path.anchor) :]:
            found = _entry(found, part)
        if found.is_file():
            return found.parent.resolve() / found.name
        # File managers hide extensions, so people leave them out.
        if found.parent.is_dir() and (named := _images_named(found.parent.resolve(), found.name)):
            return _only(named)
    except OSError as error:
        raise StimulusError(
            f"'{written}' cannot be opened ({error.strerror}). Check it."
        ) from error
    place = "is on another computer's drive" if PureWindowsPath(written).drive else "does not exist"
    raise StimulusError(f"the image '{written}' {place}. Give its path from {folder.resolve()}.")


def _entry(folder: Path, name: str) -> Path:
    """A folder's entry of this name or, failing that, the only one that is nearly so named."""
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    alike = sorted(path for path in folder.iterdir() if _fold(path.name) == _fold(name))
    return _only(alike) if alike else folder / name


def _fold(name: str) -> str:
    """A file name without the differences that Windows and macOS ignore."""
    return unicodedata.normalize("NFC", name).casefold()


def _images_named(folder: Path, stem: str) -> list[Path]:
    by_stem = _images_by_stem(folder)
    return by_stem.get(unicodedata.normalize("NFC", stem)) or [
        path for name, paths in by_stem.items() if _fold(name) == _fold(stem) for path in paths
    ]


def _images_by_stem(folder: Path) -> dict[str, list[Path]]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise StimulusError(
            f"{folder}: cannot be read as a folder ({error.strerror}). Check the path."
        ) from error
    by_stem: dict[str, list[Path]] = {}
    for path in entries:
        hidden = path.name.startswith(".")
        if path.suffix.lower() in _image_suffixes() and not hidden and not path.is_dir():
            by_stem.setdefault(unicodedata.normalize("NFC", path.stem), []).append(path)
    return by_stem


@cache
def _image_suffixes() -> set[str]:
    from PIL import Image

    return (set(Image.registered_extensions()) | _OTHER_PICTURES) - _NOT_PICTURES


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        names = " and ".join(path.name for path in paths)
        raise StimulusError(
            f"{paths[0].parent}: {names} would be stimuli of one name. Rename or remove one."
        )
    return paths[0]


def _natural_order(stem: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], stem
