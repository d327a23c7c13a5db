"""Pictures, lines, dots and text at given places. It draws many times faster than Matplotlib."""

import base64
import html
import io
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from perceptlab.circuits import Array
from perceptlab.stimuli import label_font

DPI, WIDTH, LEADING = 130, 975, 1.2  # all lengths are in pixels
Colour = tuple[int, int, int]
BLACK, GRID, BLUE, RED = (24, 24, 24), (143, 180, 207), (0, 114, 178), (178, 24, 43)
DOT = 102, 170, 209
# One byte per pixel is much quicker to compress: two colours, and then the greys.
PALETTE = [GRID, DOT, *((grey, grey, grey) for grey in range(2, 256))]
CHINESE = "\u2e80-\uffef"
UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
ALIGNMENTS = {"start": 0, "middle": 0.5, "end": 1}


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    line: str
    size: int
    align: str


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


@cache
def _font(size: int, is_chinese: bool) -> ImageFont.FreeTypeFont:
    usual = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    path = label_font() if is_chinese else usual
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def _runs(line: str, size: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    parts = enumerate(re.split(f"([{CHINESE}]+)", line))
    return [(part, _font(size, bool(at % 2))) for at, part in parts if part]


def text_width(line: str, size: int) -> float:
    return float(sum(font.getlength(part) for part, font in _runs(printable(line), size)))


def inked(values: Array) -> Image.Image:
    """Ink from 0 to 1 as a picture, in colour if it has three channels. NaN is a grid line.

    Channels of ON and OFF inputs show as their contrast: darker or lighter than a middle grey.
    """
    if values.ndim == 3 and values.shape[2] % 2 == 0:
        on, off = np.split(values, 2, axis=2)
        values = 0.5 + (on - off) / 2 / (np.nanmax(abs(on - off)) or 1)
    if values.shape[2:] == (1,):
        values = values[..., 0]
    light = 1 - np.asarray(values, float).clip(0, 1)
    if light.ndim == 3:
        return Image.fromarray(np.where(np.isnan(light), GRID, 255 * light).astype(np.uint8))
    picture = Image.fromarray(np.nan_to_num((255 * light).clip(2)).astype(np.uint8))
    picture.putpalette(np.array(PALETTE, np.uint8).tobytes())
    return picture


def signed(values: Array) -> Array:
    """From -1 to 1 as coloured ink: blue, then white, then red."""
    hue = np.where(values[..., None] < 0, BLUE, RED)
    return np.asarray(np.abs(values)[..., None] * (1 - hue / 255))


def as_png(picture: Image.Image, **how: Any) -> bytes:
    with io.BytesIO() as file:
        picture.save(file, "png", **how)
        return file.getvalue()


def embedded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


class Sheet:
    """The origin is at the top left. One that is given no size is empty."""

    def __init__(self) -> None:
        self.size = 0, 0
        self._pictures: list[tuple[Image.Image, int, int, int, int]] = []
        self._lines: dict[Colour, list[tuple[int, ...]]] = {}
        self._dots: list[tuple[float, float, int, Colour]] = []
        self._texts: list[Text] = []

    def picture(self, values: Array, x: int, y: int, width: int, height: int) -> None:
        self._pictures.append((inked(values), x, y, width, height))

    def line(self, *ends: float, colour: Colour = BLACK) -> None:
        self._lines.setdefault(colour, []).append(tuple(map(round, ends)))

    def frame(self, x: int, y: int, width: int, height: int, colour: Colour = GRID) -> None:
        for at in (0, 1):
            self.line(x + at * width, y, x + at * width, y + height, colour=colour)
            self.line(x, y + at * height, x + width, y + at * height, colour=colour)

    def dots(self, xs: Iterable[float], ys: Iterable[float], radius: int, colour: Colour) -> None:
        self._dots += [(round(x), round(y), radius, colour) for x, y in zip(xs, ys, strict=True)]

    def text(self, x: float, y: float, text: str, size: int = 14, align: str = "middle") -> None:
        """`y` is the middle of its lines."""
        lines = printable(text).splitlines()
        for at, line in enumerate(lines):
            baseline = y + size * (LEADING * (at - (len(lines) - 1) / 2) + 0.35)
            self._texts.append(Text(round(x), round(baseline), line, size, align))

    def encoded(self, suffix: str) -> bytes:
        """As the content of a .png or .svg file."""
        return self._png() if suffix == ".png" else self._svg()

    def _png(self) -> bytes:
        has_colour = any(picture.mode == "RGB" for picture, *_ in self._pictures)
        page = Image.new("RGB" if has_colour else "L", self.size, "white")
        pen = ImageDraw.Draw(page)

        def ink(colour: Colour) -> Any:
            return colour if has_colour else PALETTE.index(colour)

        for picture, x, y, width, height in self._pictures:
            bare = picture.convert("RGB") if has_colour else Image.fromarray(np.asarray(picture))
            page.paste(bare.resize((width, height), Image.Resampling.NEAREST), (x, y))
        for colour, lines in self._lines.items():
            for ends in lines:
                pen.line(ends, ink(colour))
        for at_x, at_y, radius, colour in self._dots:
            pen.circle((at_x, at_y), radius, ink(colour))
        for left, baseline, line, size, align in self._texts:
            left -= ALIGNMENTS[align] * text_width(line, size)
            for part, font in _runs(line, size):
                pen.text((round(left), baseline), part, ink(BLACK), font, "ls")
                left += font.getlength(part)
        if not has_colour:
            page.putpalette(np.array(PALETTE, np.uint8).tobytes())
        about = PngImagePlugin.PngInfo()
        about.add_text("Software", "perceptlab")
        return as_png(page, pnginfo=about, dpi=(DPI, DPI), compress_level=4)

    def _svg(self) -> bytes:
        wide, tall = self.size
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{wide / DPI:.3f}in" height="{tall / DPI:.3f}in" viewBox="0 0 {wide} {tall}" '
            f'font-family="DejaVu Sans, sans-serif"><desc>perceptlab</desc>'
            f'<rect width="{wide}" height="{tall}" fill="white"/>',
            *(
                f'<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio='
                f'"none" style="image-rendering:optimizeSpeed;image-rendering:pixelated" '
                f'xlink:href="{embedded(as_png(picture))}"/>'
                for picture, x, y, width, height in self._pictures
            ),
            *(
                f'<path stroke="rgb{rgb}" d="{"".join("M{} {}L{} {}".format(*e) for e in own)}"/>'
                for rgb, own in self._lines.items()
            ),
            *(f'<circle cx="{x}" cy="{y}" r="{r}" fill="rgb{c}"/>' for x, y, r, c in self._dots),
            *(
                f'<text x="{x}" y="{y}" font-size="{size}" text-anchor="{align}">'
                f"{html.escape(line)}</text>"
                for x, y, line, size, align in self._texts
            ),
        ]
        return "\n".join([*parts, "</svg>\n"]).encode()
