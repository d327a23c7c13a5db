"""Movies, their helpers, and the files that they are read from."""

import pickle

import numpy as np
import pytest
from brian2 import ms, mV, second
from PIL import Image

from perceptlab.stimuli import (
    Movie,
    Stimulus,
    StimulusError,
    blank,
    drifting_grating,
    masked,
    noisy,
    read_movie,
    with_noise,
)

FRAMES = np.random.default_rng(0).random((11, 6, 6)) < 0.5
ONE, OTHER = Stimulus("one", FRAMES[0]), Stimulus("other", FRAMES[1])


def test_a_movie_is_its_name_frames_and_durations():
    movie = Movie("m", [blank(6), ONE, OTHER], [0.1 * second, 20 * ms, 30])
    assert movie.durations == (100, 20, 30) and (movie.pixels == ONE.pixels).all()
    assert Movie("m", FRAMES[:2], [1, 2] * ms).durations == (1, 2)
    assert {movie} == {pickle.loads(pickle.dumps(movie)), movie.named("n").named("m")}
    others = (
        ONE.named("m"),
        Movie("m", movie.frames, 50),
        Movie("m", [blank(6), ONE, ONE], movie.durations),
    )
    assert all(other != movie and movie != other for other in others)


@pytest.mark.parametrize(
    ("frames", "durations", "message"),
    [
        ([], 10, "list of frames"),
        (ONE, 10, "list of frames"),
        ([ONE, blank(3)], 10, "one size"),
        ([ONE, OTHER], [1, 2, 3], "2 frames and 3 durations"),
        ([ONE], 0, "above 0"),
        ([ONE], np.nan, "above 0"),
        ([ONE], 5 * mV, "number of ms"),
        ([ONE], "long", "number of ms"),
        ([Movie("m", [ONE], 1)], 5, "is a movie"),
    ],
)
def test_bad_movies_are_refused(frames, durations, message):
    with pytest.raises(StimulusError, match=message):
        Movie("bad", frames, durations)


def test_nothing_takes_one_frame_for_the_whole_movie(tmp_path):
    movie, rng = Movie("m", FRAMES, 10), np.random.default_rng(0)
    for use in (
        lambda: noisy(movie, 0.1, rng),
        lambda: with_noise(movie, 0.1, rng),
        lambda: ONE | movie,
        lambda: movie.moved(1),
        lambda: movie.save(tmp_path / "m.gif"),
    ):
        with pytest.raises(StimulusError, match="is a movie"):
            use()


def test_masked_has_a_blank_unless_the_gap_is_zero():
    movie = masked(ONE, 20, 0.05 * second, OTHER, 100, paper=0.5)
    assert movie.durations == (20, 50, 100) and (movie.frames[1] == 0.5).all()
    np.testing.assert_array_equal(masked(ONE, 20, 0, OTHER, 100).frames, FRAMES[:2])


@pytest.mark.parametrize(("tilt", "move"), [(0, (0, 1)), (90, (-1, 0)), (180, (0, -1))])
def test_a_grating_drifts_the_way_that_is_documented(tilt, move):
    movie = drifting_grating(8, tilt, period=8, frequency=12.5, duration=45)
    np.testing.assert_allclose(movie.frames[1], np.roll(movie.frames[0], move, (0, 1)), atol=1e-6)
    assert movie.durations == (10, 10, 10, 10, 5)
    with pytest.raises(StimulusError, match="shorter frame"):
        drifting_grating(8, frequency=50)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tiff", "folder"])
def test_files_and_folders_give_their_frames_in_order(tmp_path, suffix):
    first, *others = images = [Image.fromarray(~frame).convert("L") for frame in FRAMES]
    path, durations = tmp_path / f"clip.{suffix}", list(range(20, 130, 10))
    if suffix == "folder":
        (path := tmp_path / "clip").mkdir()
        for number, image in enumerate(images):
            image.save(path / f"{number}.png")
    else:
        first.save(path, save_all=True, append_images=others, duration=durations, lossless=True)
    is_timed = suffix not in ("tiff", "folder")
    assert read_movie(path, durations=None if is_timed else durations) == Movie(
        "clip", FRAMES, durations
    )
    light = read_movie(path, size=12, ink="light", durations=5)
    np.testing.assert_array_equal(light.frames, ~FRAMES.repeat(2, 1).repeat(2, 2))
    if not is_timed:
        with pytest.raises(StimulusError, match="Give durations="):
            read_movie(path)


def test_a_gif_that_is_cut_off_anywhere_is_refused(tmp_path):
    first, *others = [Image.fromarray(frame).convert("L") for frame in FRAMES[:3]]
    first.save(path := tmp_path / "clip.gif", save_all=True, append_images=others, duration=20)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(StimulusError, match=r"clip\.gif"):
            read_movie(path)
