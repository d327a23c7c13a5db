import io
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from perceptlab.stimuli import StimulusError, label_font, text

DEJAVU = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"


@pytest.mark.parametrize(
    ("character", "bitmap"),  # lines of unifont.hex
    [
        ("马", "00007FE0002000201020102010201FFC000400040004FFE40004000400280010"),
        ("A", "0000000018242442427E424242420000"),
        ("g", "0000000000023A44444438203C42423C"),
    ],
)
def test_glyphs_are_unifonts_bitmaps_centred(character, bitmap):
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(bitmap), np.uint8)).reshape(16, -1)
    margin = (16 - bits.shape[1]) // 2
    assert np.array_equal(text(character).pixels, np.pad(bits, ((0, 0), (margin, margin))))


def test_each_character_has_its_own_cell():
    sentence = text("2马 +。，")
    assert (sentence.name, sentence.shape) == ("2马 +。，", (16, 96))
    assert sentence.pixels[:, 16:32].sum() == 49
    assert not sentence.pixels[:, 32:48].any()
    assert text("e\u0301") == text("é")


@pytest.mark.parametrize(
    ("string", "font", "message"),
    [
        ("白😀", None, r"'😀' \(U\+1F600"),
        ("a\nb", None, r"U\+000A"),
        ("A马", DEJAVU, "DejaVuSans.ttf has no glyph for '马'"),
        ("", None, "1 to 256 characters"),
        ("马" * 257, None, "has 257"),
        ("A", "absent.ttf", "absent.ttf: cannot be read as a font"),
        ("A", __file__, "cannot be read as a font"),
    ],
)
def test_what_cannot_be_drawn_is_named(string, font, message):
    with pytest.raises(StimulusError, match=message):
        text(string, font)


def test_another_font_keeps_its_baseline_and_fits_wide_glyphs():
    x, g, wide = np.hsplit(text("xg‱", DEJAVU).pixels, 3)
    assert np.flatnonzero(x.any(axis=1))[0] == np.flatnonzero(g.any(axis=1))[0]
    assert g[-1].any()
    assert wide.any(axis=0).sum() >= 12


@pytest.mark.parametrize("kind", ["png", "svg"])
def test_matplotlib_finds_chinese_glyphs_in_the_label_font(kind):
    figure = Figure(figsize=(1, 1))
    figure.text(0, 0, "白马 → θ", font=label_font())
    figure.savefig(io.BytesIO(), format=kind)  # A missing glyph warns, which fails the test.


def test_the_font_is_small_and_carries_its_licence():
    folder = label_font().parent
    assert sum(file.stat().st_size for file in folder.iterdir()) < 2_000_000
    assert "SIL OPEN FONT LICENSE" in (folder / "LICENSE.txt").read_text(encoding="utf-8")
