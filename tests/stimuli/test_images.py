import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from perceptlab.stimuli import StimulusError, find_image, paper_set, read_folder, read_image

INPUTS = Path(__file__).parent / "inputs"
PACMAN = read_image(paper_set("infant") / "pacman.pbm").pixels
CLEAR = (0, 0, 0, 0)


@pytest.fixture
def read(tmp_path):
    """Save an image and read its pixels."""

    def save_and_read(image, size=15, suffix="png", ink=None, **options):
        image.save(tmp_path / f"图 1.{suffix}", **options)
        return read_image(tmp_path / f"图 1.{suffix}", size, ink).pixels

    return save_and_read


def enlarged(pixels, factor):
    return pixels.repeat(factor, axis=0).repeat(factor, axis=1)


def painted(ink, paper, pixels=PACMAN, dtype=np.uint8):
    return Image.fromarray(np.array([paper, ink], dtype)[pixels.astype(int)])


def sheet(side=600):
    image = Image.new("L", (side, side), 255)
    return image, ImageDraw.Draw(image)


@pytest.mark.parametrize(
    "name",
    [
        "plain.png",
        "white-on-black.png",
        "transparent.png",
        "palette-transparent.png",
        "grey-16-bit.png",
        "phone-rotated.jpg",
    ],
)
def test_sample_files_show_the_pacman(name):
    assert np.array_equal(read_image(INPUTS / name, 15).pixels, PACMAN)


def test_a_thin_line_survives():
    assert read_image(INPUTS / "thin-line.png", 15).as_text() == "\n".join([".....#........."] * 15)


@pytest.mark.parametrize("factor", [1, 8])
@pytest.mark.parametrize(
    ("ink", "paper"),
    [
        (1, 0),
        (235, 250),
        (40, 90),
        ((255, 255, 0), (255, 255, 255)),
        ((255, 0, 0), (0, 130, 0)),  # equally bright
        ((200, 190, 170), (235, 225, 200)),
        ((255, 255, 255, 255), CLEAR),
        ((255, 255, 255, 255), (255, 255, 255, 0)),
        ((255, 255, 0, 255), CLEAR),
        ((0, 0, 0, 40), CLEAR),
        ((0, 0, 0, 255), (255, 255, 255, 255)),
        ((255, 255, 255, 200), (0, 0, 0, 200)),
        ((255, 255), (0, 0)),
    ],
)
def test_any_ink_on_any_paper(read, ink, paper, factor):
    assert np.array_equal(read(painted(ink, paper, enlarged(PACMAN, factor))), PACMAN)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "gif"), ("1", "tif"), ("RGB", "webp"), ("L", "pgm")],
)
def test_modes_and_formats(read, mode, suffix):
    image = painted(0, 255, enlarged(PACMAN, 6)).convert(mode)
    assert np.array_equal(read(image, suffix=suffix), PACMAN)


@pytest.mark.parametrize(
    ("ink", "paper", "dtype"),
    [(0.1, 0.9, np.float32), (3, 200, np.uint16), (70000, -5, np.int32)],
)
def test_deep_images(read, ink, paper, dtype):
    assert np.array_equal(read(painted(ink, paper, dtype=dtype), suffix="tif"), PACMAN)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_orientation_tags(read, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    wide = PACMAN[:10]
    image = painted(0, 255, enlarged(np.rot90(wide), 8))
    assert np.array_equal(read(image, (10, 15), suffix, exif=exif), wide)


def test_transparency_round_a_filling_or_a_card(read):
    filled = painted((255, 255, 255, 255), CLEAR, ndimage.binary_fill_holes(enlarged(PACMAN, 8)))
    outline = enlarged(PACMAN, 8) & ~ndimage.binary_erosion(
        np.asarray(filled)[..., 3], iterations=3
    )
    filled.alpha_composite(painted((0, 0, 0, 255), CLEAR, outline))
    assert not read(filled)[3:5, 3:5].any()
    assert read(filled).sum() >= 20
    card = ImageOps.expand(painted((255, 255, 255, 255), (0, 0, 0, 255)), 1, CLEAR)
    assert np.array_equal(read(card, 17), np.pad(PACMAN, 1))


def photograph(drawn, contrast, grain=3):
    """Tinted paper, lit from one side and darker in the corners."""
    y, x = np.mgrid[-1 : 1 : drawn.shape[0] * 1j, -1 : 1 : drawn.shape[1] * 1j]
    light = 0.82 + 0.15 * x - 0.1 * (x**2 + y**2) + 0.03 * np.sin(3 * y)
    grey = light * (1 - contrast * ndimage.gaussian_filter(drawn.astype(float), 0.7))
    noise = np.random.default_rng(0).normal(0, grain, (*drawn.shape, 1))
    return Image.fromarray(
        (grey[..., None] * (245, 235, 205) + noise).clip(0, 255).astype(np.uint8)
    )


@pytest.mark.parametrize(("contrast", "grain"), [(0.8, 3), (0.2, 3), (0.2, 8), (0.15, 0)])
def test_photographs_in_uneven_light(read, contrast, grain):
    image = photograph(enlarged(PACMAN, 20), contrast, grain)
    assert np.array_equal(read(image, suffix="jpg"), PACMAN)
    assert np.array_equal(read(ImageOps.invert(image), suffix="jpg"), PACMAN)


def test_a_filled_shape_is_not_taken_for_a_shadow(read):
    square = np.pad(np.ones((9, 9), bool), 3)
    assert np.array_equal(read(photograph(enlarged(square, 20), 0.4)), square)


def test_dust_neither_inks_a_pixel_nor_hides_faint_pencil(read):
    image, pen = sheet()
    pen.line([(220, 0), (220, 599)], fill=215, width=3)
    pen.rectangle([(418, 418), (421, 421)], fill=0)
    assert np.array_equal(read(image), read_image(INPUTS / "thin-line.png", 15).pixels)


@pytest.mark.parametrize("width", [1, 2, 10, 38])
@pytest.mark.parametrize("x", [205, 220, 239, 240])
def test_a_stroke_stays_one_pixel_wide_wherever_it_falls(read, width, x):
    image, pen = sheet()
    pen.line([(x, 0), (x, 599)], fill=0, width=width)
    assert sorted(read(image).sum(axis=0))[-2:] == [0, 15]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("width", [1, 6, 30])
def test_a_ring_stays_closed_and_thin(read, width, suffix):
    image, pen = sheet()
    pen.ellipse([(70, 90), (510, 530)], outline=0, width=width)
    ring = read(image, suffix=suffix)
    assert ndimage.label(~ring)[1] == 2
    assert 28 <= ring.sum() <= 42


@pytest.mark.parametrize("shift", [0, -12, 12])
def test_thin_strokes_meet_without_gaps(read, shift):
    image, pen = sheet()
    pen.line([(300, 100 + shift), (300, 500)], fill=0, width=2)
    for y in (100, 300):
        pen.line([(90, y + shift), (510, y + shift)], fill=0, width=2)
    drawn = read(image)
    assert drawn[2, 2:13].all() and drawn[7, 2:13].all() and drawn[2:12, 7].all()
    assert drawn.sum() <= 31


def test_a_dot_between_pixel_centres_survives(read):
    image, pen = sheet()
    pen.ellipse([(28, 28), (50, 50)], fill=0)
    assert read(image).sum() == 1


@given(arrays(bool, (7, 9), fill=st.nothing()), st.integers(1, 12))
def test_whole_enlargements_come_back_exactly(tmp_path_factory, pixels, factor):
    path = tmp_path_factory.getbasetemp() / "enlarged.pbm"
    Image.fromarray(~enlarged(pixels, factor)).save(path)
    assert np.array_equal(read_image(path, (7, 9), allow_blank=True).pixels, pixels)


def test_pictures_are_centred_and_never_stretched(read):
    wide = painted(0, 255, enlarged(PACMAN[:11], 4))
    assert np.array_equal(read(wide), np.pad(PACMAN[:11], ((2, 2), (0, 0))))
    assert np.array_equal(read(painted(0, 255), (30, 40))[:, 5:35], enlarged(PACMAN, 2))
    assert np.array_equal(read(painted(0, 255), 16)[:15, :15], PACMAN)
    assert read(wide, None).shape == (44, 60)


@pytest.mark.parametrize(
    "dark",
    [
        np.indices((16, 16))[0] < 8,
        np.indices((16, 16)).sum(axis=0) % 2 == 0,
        np.pad(np.zeros((14, 14), bool), 1, constant_values=True),
    ],
    ids=["halves", "checkerboard", "frame"],
)
def test_dark_is_the_ink_unless_told_otherwise(read, dark):
    image = painted(0, 255, dark)
    assert np.array_equal(read(image, 16), dark)
    assert np.array_equal(read(image, 16, ink="dark"), dark)
    assert np.array_equal(read(image, 16, ink="light"), ~dark)
    assert np.array_equal(read(image.convert("1"), 16, "pbm"), dark)


def test_a_large_dark_silhouette_is_ink(read):
    square = np.pad(np.ones((11, 11), bool), 2)
    assert np.array_equal(read(painted(0, 255, square)), square)


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (15, 15), 255),
        Image.new("RGB", (15, 15)),
        Image.new("RGBA", (15, 15)),
        photograph(np.zeros((300, 300)), 0),
    ],
)
def test_a_blank_must_be_asked_for(tmp_path, image):
    image.save(tmp_path / "empty.png")
    with pytest.raises(StimulusError, match=r"empty\.png: comes out blank"):
        read_image(tmp_path / "empty.png", 15)
    assert not read_image(tmp_path / "empty.png", 15, allow_blank=True).pixels.any()


def png_claiming(side):
    data = (INPUTS / "plain.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an image"),
        (b"<svg/>", "Export it as PNG"),
        ((INPUTS / "thin-line.png").read_bytes()[:300], "cannot be decoded"),
        (b"P1\n3 3\n0 1", "cannot be decoded"),
        (png_claiming(10_000), "64 million pixels"),
        (png_claiming(100_000), "64 million pixels"),
    ],
    ids=["empty", "vector", "cut-png", "cut-pbm", "huge", "enormous"],
)
def test_bad_files_are_named(tmp_path, data, message):
    (tmp_path / "bad.png").write_bytes(data)
    with pytest.raises(StimulusError, match=rf"bad\.png: .*{message}"):
        read_image(tmp_path / "bad.png", 15)


def test_an_animation_is_refused(read):
    with pytest.raises(StimulusError, match="several frames"):
        read(painted(0, 255), suffix="gif", save_all=True, append_images=[painted(255, 0)])


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    for name in ("s10.png", "S2.PNG", "s1.pbm"):
        painted(0, 255).convert("1").save(tmp_path / name)
    for name in (".DS_Store", "._s10.png", "Thumbs.db", "notes.txt", "plan.pdf"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "old.png").mkdir()
    assert [stimulus.name for stimulus in read_folder(tmp_path)] == ["s1", "S2", "s10"]
    assert find_image(tmp_path, "s2").name == "S2.PNG"
    with pytest.raises(StimulusError, match="no image named 's3'"):
        find_image(tmp_path, "s3")
    with pytest.raises(StimulusError, match="has no images"):
        read_folder(tmp_path / "old.png")
    with pytest.raises(StimulusError, match="cannot be read as a folder"):
        read_folder(tmp_path / "absent")

    (tmp_path / "s4.svg").write_text("<svg/>")
    with pytest.raises(StimulusError, match=r"s4\.svg"):
        read_folder(tmp_path)
    painted(0, 255).save(tmp_path / "s1.png")
    with pytest.raises(StimulusError, match=r"s1\.pbm and s1\.png"):
        read_folder(tmp_path)


def test_the_papers_sets_are_shipped():
    assert [s.shape for s in read_folder(paper_set("infant") / "pretraining")] == [(15, 15)] * 10
    assert [s.shape for s in read_folder(paper_set("categories"))] == [(16, 16)] * 8
    with pytest.raises(StimulusError, match="infant or categories"):
        paper_set("horse")
