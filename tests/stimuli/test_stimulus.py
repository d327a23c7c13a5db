import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlab.stimuli import Stimulus, StimulusError, blank, noisy, partial, read_image, text

CORNER = Stimulus("corner", [[1, 1, 0], [1, 0, 0]])


def test_a_stimulus_is_an_immutable_value():
    source = CORNER.pixels.copy()
    twin = Stimulus("corner", source)
    source[:] = False
    assert len({twin, CORNER, CORNER.named("other"), Stimulus("corner", CORNER.pixels.T)}) == 3
    for stimulus in (twin, pickle.loads(pickle.dumps(twin))):
        assert stimulus == CORNER
        with pytest.raises(ValueError, match="read-only"):
            stimulus.pixels[0, 0] = False


def test_moving_and_combining():
    moved = CORNER.moved(1, 1)
    assert moved.as_text() == "...\n.##"
    assert (CORNER | moved).as_text() == "##.\n###"
    assert (CORNER & CORNER.moved(0, -1)).as_text() == "#..\n..."


@pytest.mark.parametrize("suffix", ["png", "pbm", "bmp", "tif", "gif"])
def test_a_saved_stimulus_reads_back(tmp_path, suffix):
    text("马").save(tmp_path / f"马.{suffix}")
    assert read_image(tmp_path / f"马.{suffix}") == text("马")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Stimulus("x", [1, 0]), "rows and columns"),
        (lambda: Stimulus("x", [[1, 0], [1]]), "equally long"),
        (lambda: Stimulus("x", [[0, 255]]), "0 or 1"),
        (lambda: blank(0), "size 0"),
        (lambda: blank(1.5), "whole number"),
        (lambda: blank((1, 2, 3)), "a pair"),
        (lambda: blank(10**6), "4096"),
        (lambda: CORNER | blank(4), "same size"),
        (lambda: CORNER.moved(5, 0), "off the retina"),
        (lambda: CORNER.moved(0.5, 0), "whole pixels"),
        (lambda: CORNER.save("corner.unknown"), "cannot be saved"),
        (lambda: noisy(CORNER, 80, np.random.default_rng(0)), "0.8"),
        (lambda: partial(CORNER, float("nan"), np.random.default_rng(0)), "between 0 and 1"),
    ],
)
def test_bad_values_are_explained(make, message):
    with pytest.raises(StimulusError, match=message):
        make()


@given(st.floats(0, 1), st.integers(0, 1000))
def test_cues_change_an_exact_number_of_pixels(share, seed):
    sample, horse = text("白马"), text(" 马")
    cue = partial(sample, share, np.random.default_rng(seed), within=horse)
    assert (cue & horse).pixels.sum() == round(share * 49)
    assert np.array_equal(cue.pixels & ~horse.pixels, text("白 ").pixels)
    assert cue == partial(sample, share, np.random.default_rng(seed), within=horse.pixels)
    assert partial(horse, share, np.random.default_rng(seed)).pixels.sum() == round(share * 49)
    flipped = noisy(sample, share, np.random.default_rng(seed)).pixels ^ sample.pixels
    assert flipped.sum() == round(share * 512)


def test_importing_loads_no_heavy_library():
    code = "import sys, perceptlab.stimuli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openpyxl", "scipy", "pandas", "brian2", "matplotlib"} & set(loaded)
