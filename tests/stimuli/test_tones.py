"""Grey and colour: what sets of files keep, and the generators."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from perceptlab import stimuli
from perceptlab.stimuli import Stimulus, StimulusError, read_image, read_images, read_trials

INPUTS = Path(__file__).parent / "inputs"


def sample(name, ink=None):
    return read_image(INPUTS / f"{name}.png", 16, ink).pixels


def darkness(name):
    grey = Image.open(INPUTS / f"{name}.png").convert("L").resize((16, 16), Image.Resampling.BOX)
    return 1 - np.asarray(grey) / 255


@pytest.fixture
def saved(tmp_path):
    def save(*images):
        for number, image in enumerate(images):
            image.save(tmp_path / f"{number}.png")
        return [tmp_path / f"{number}.png" for number in range(len(images))]

    return save


def drawn(ink, paper="white", shape="ellipse", box=(24, 24, 103, 103)):
    image = Image.new("RGB", (128, 128), paper)
    getattr(ImageDraw.Draw(image), shape)(box, ink)
    return image


@pytest.mark.parametrize("name", ["grating", "gabor-a", "gabor-b"])
def test_gratings_keep_their_grey_levels(name):
    np.testing.assert_allclose(sample(name), darkness(name), atol=0.01)


@pytest.mark.parametrize("name", ["grating", "bow-tie", "thick-plus"])
def test_the_ink_that_is_asked_for_is_given(name):
    dark, light = darkness(name) > 0.7, darkness(name) < 0.3
    assert sample(name, "dark")[dark].all() and not sample(name, "dark")[light].any()
    assert sample(name, "light")[light].all() and sample(name, "light")[dark].mean() < 0.03


def test_silhouettes_and_pale_fillings():
    assert np.array_equal(sample("thick-plus"), sample("thick-plus", "dark"))
    disc = sample("disc-white-rim")
    assert disc[4:12, 4:12].all() and not disc[0].any()
    pastel = sample("pastel-with-dot")
    assert pastel[2:14, 2:14].max(axis=2).min() > 0.2 and pastel[7, 7].min() > 0.5
    assert sample("pastel-with-dot", "dark")[2:14, 2:14].all()


def test_a_photograph_keeps_its_colours(saved):
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).random((128, 128, 3)), (8, 8, 0))
    light = (smooth - smooth.min()) / np.ptp(smooth)
    (path,) = saved(Image.fromarray(np.uint8(255 * light)))
    expected = 1 - light.reshape(16, 8, 16, 8, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(read_image(path, 16).pixels, expected, atol=0.01)


@pytest.mark.parametrize(
    ("images", "axes"),
    [
        ([drawn("red"), drawn("blue", shape="rectangle")], 3),
        ([drawn("black"), drawn("grey", shape="rectangle")], 2),
        ([drawn("black", "grey"), drawn("white", "grey")], 2),
        ([drawn((90,) * 3), drawn((105,) * 3)], 2),
        ([drawn("red", "red"), drawn("green", "green")], 3),
    ],
)
def test_a_set_keeps_the_tones_that_it_differs_in(saved, images, axes):
    one, other = (each.pixels for each in read_images(saved(*images), 16))
    assert one.ndim == axes and np.abs(one[8, 8] * 1.0 - other[8, 8]).max() > 0.05


def test_drawings_in_one_colour_stay_drawings(saved):
    disc, square = read_images(saved(drawn("red"), drawn("red", shape="rectangle")), 16)
    assert disc.pixels.dtype == bool and square.pixels.sum() == 100


def test_figure_and_ground_are_decided_for_the_whole_set(saved):
    holed = drawn("white", "black", box=(48, 48, 79, 79))
    paths = saved(drawn("black"), drawn("black", shape="rectangle"), holed)
    assert read_image(paths[2], 16).pixels[8, 8]
    in_the_set = read_images(paths, 16)[2].pixels
    assert in_the_set[0, 0] and not in_the_set[8, 8]


def test_a_retina_that_is_too_coarse_says_so(saved, tmp_path):
    bars = np.uint8(np.indices((128, 128))[0] // 2 % 2 * 255)
    paths = saved(Image.fromarray(bars), Image.fromarray(bars.T))
    (table := tmp_path / "t.csv").write_text("stimulus,category\n0.png,level\n1.png,upright\n")
    with pytest.raises(StimulusError, match=r"0\.png and .*1\.png .*size=32"):
        read_trials(table, 16)
    assert len({row.stimulus.pixels.tobytes() for row in read_trials(table, 64).rows}) == 2
    with pytest.warns(UserWarning, match="same input"):
        read_images(paths, 16)
    table.write_text("stimulus,category\n0.png,bars\n1.png,bars\n")
    assert "same input" in read_trials(table, 16).notes[-1]


def test_ink_never_hides_a_difference_of_colour():
    with pytest.raises(StimulusError, match="leave out --ink"):
        read_trials(INPUTS / "colours.csv", 16, "dark")


def test_copies_of_a_picture_may_have_different_categories(saved, tmp_path):
    saved(drawn("black"), drawn("black"))
    (tmp_path / "t.csv").write_text("stimulus,category\n0.png,a\n1.png,b\n")
    (note,) = read_trials(tmp_path / "t.csv", 16).notes
    assert note == "Read 2 trials, 2 that teach. The categories are 'a', 'b'."


def test_a_stimulus_in_grey_or_colour_is_a_value(tmp_path):
    grey = stimuli.gabor(16, 30, 8, 4)
    assert Stimulus(grey.name, np.dstack([grey.pixels] * 3)) == grey
    assert Stimulus("x", [[0.0, 1.0]]).pixels.dtype == bool
    assert np.array_equal(grey.moved(1, 2).pixels[1:, 2:], grey.pixels[:-1, :-2])
    grey.save(tmp_path / "g.png")
    np.testing.assert_allclose(read_image(tmp_path / "g.png").pixels, grey.pixels, atol=0.003)


def test_gratings_have_their_tilt_period_and_contrast():
    upright = stimuli.grating(9, period=4, contrast=0.5).pixels
    np.testing.assert_allclose(upright[:, 4:], [[0.25, 0.5, 0.75, 0.5, 0.25]] * 9, atol=1e-6)
    # Turned anticlockwise, the light bar runs from the top left to the bottom right.
    np.testing.assert_allclose(np.diag(stimuli.grating(9, 45).pixels), 0, atol=1e-6)
    assert stimuli.gabor(9, sigma=2).pixels[2, 4] == pytest.approx(0.5 - 0.5 * np.exp(-0.5))


@pytest.mark.parametrize("offset", [-2, 0, 0.3])
def test_a_vernier_has_its_offset(offset):
    ink = stimuli.vernier(16, offset).pixels
    upper, lower = (ndimage.center_of_mass(half)[1] for half in (ink[:8], ink[8:]))
    assert lower - upper == pytest.approx(offset, abs=1e-6)


def test_noise_has_its_deviation():
    pixels = stimuli.noise(100, 0.1, np.random.default_rng(0)).pixels
    assert (pixels.mean(), pixels.std()) == pytest.approx((0.5, 0.1), abs=0.005)


@pytest.mark.parametrize(("level", "still", "far"), [("low", 0.36, 0.05), ("high", 0, 0.3)])
def test_dots_move_as_far_as_their_distortion_says(level, still, far):
    rng = np.random.default_rng(0)
    prototype = stimuli.dot_pattern(rng)
    assert prototype.draw("p").pixels[10:40, 10:40].sum() == 9
    moved = np.array([prototype.distorted(level, rng).points for _ in range(400)])
    reach = np.abs(moved - prototype.points).max(axis=2)
    assert ((reach == 0).mean(), (reach > 5).mean()) == pytest.approx((still, far), abs=0.025)


@pytest.mark.parametrize(
    "make",
    [
        lambda: stimuli.gabor(16, contrast=50),
        lambda: stimuli.grating(16, period=0.25),
        lambda: stimuli.vernier(8, 1),
        lambda: stimuli.dot_pattern(np.random.default_rng(0)).distorted("some", None),
    ],
)
def test_impossible_patterns_are_refused(make):
    with pytest.raises(StimulusError, match="Give"):
        make()
