"""The three studies of feature learning."""

import numpy as np
import pytest
from PIL import Image

from perceptlab.protocols import ProtocolError, run
from perceptlab.protocols.paradigms.strokes import Painter
from perceptlab.stimuli import text

ONE = {"participants": 1, "jobs": 1, "quiet": True}
CONTROLS = {
    "learning-order": {"x-first": "frozen-x-first exemplar-x-first", "rule-a": "shuffled-a"},
    "unitisation": {"all": "frozen-all exemplar-all"},
    "scene-statistics": {"pairs": "frozen-pairs exemplar-pairs"},
}


@pytest.mark.parametrize("name", CONTROLS)
def test_each_effect_shows_under_jitter_and_not_in_its_controls(name, tmp_path, no_figures):
    expected = dict.fromkeys(CONTROLS[name], 1)
    expected |= dict.fromkeys(" ".join(CONTROLS[name].values()).split(), 0)
    claims = run(name, tmp_path, conditions=[*expected], settings={"jitter": 1}, **ONE).claims
    assert dict(zip(claims["condition"], claims["passed"], strict=True)) == expected


def test_own_glyphs_become_the_features(tmp_path):
    folder = tmp_path / "glyphs"
    folder.mkdir()
    for letter in "HOTZ":
        Image.fromarray(~text(letter).pixels).save(folder / f"{letter}.png")
    conditions = ["rule-a", "rule-b"]
    results = run("learning-order", tmp_path / "out", stimuli=folder, conditions=conditions, **ONE)
    one, other = (results[name] for name in conditions)
    assert (one["image"].values[one["shown"][0]] == other["image"].values[other["shown"][0]]).all()
    assert results.claims["passed"].tolist() == [1]
    assert (tmp_path / "out" / "figures" / "features.png").exists()
    with pytest.raises(ProtocolError, match="needs 10 glyphs, and has 4"):
        run("unitisation", tmp_path / "few", stimuli=folder, **ONE)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"size": 40}, "size that 6 divides"), ({"jitter": -1}, "jitter"), ({"blocks": 5}, "from 14")],
)
def test_bad_settings_are_refused(settings, words, tmp_path):
    with pytest.raises(ProtocolError, match=words):
        run("unitisation", tmp_path, settings=settings, **ONE)


def test_jitter_moves_a_whole_stroke_by_up_to_so_many_pixels():
    rng, painter = np.random.default_rng(0), Painter(8, (), 0, jitter=1)
    (stroke,) = painter.strokes(1, rng)
    pictures = {painter.picture("one", [(stroke, 2, 2)], rng) for _ in range(100)}
    assert len(pictures) == 9
    assert {int(picture.pixels[15:25, 15:25].sum()) for picture in pictures} == {10}


def test_a_table_runs_at_the_circuits_own_size(tmp_path, no_figures):
    for name, character in zip("ab", "马牛", strict=True):
        Image.fromarray(~text(character).pixels).save(tmp_path / f"{name}.png")
    (tmp_path / "trials.csv").write_text("stimulus,category\n" + "a.png,horse\nb.png,ox\n" * 5)
    results = run(tmp_path / "trials.csv", tmp_path / "out", circuit="chunks", **ONE)
    assert results.parameters()["size"] == 48
    assert results.trials["correct"][-4:].all()
