import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from perceptlab.stimuli import (
    StimulusError,
    arc,
    circle,
    line,
    pacman,
    paper_set,
    polygon,
    read_image,
)

CENTRES = st.sampled_from([(15, 15), (15.5, 15.5), (15, 15.5), (14.3, 15.2)])
RADII = st.floats(3, 12)
ANGLES = st.integers(-360, 360)
POINTS = st.tuples(st.integers(0, 31), st.integers(0, 31))


def pixels(shape):
    return shape.draw("shape", 32).pixels


def enclosed_regions(drawn):
    return ndimage.label(~drawn)[1] - 1


def test_the_papers_circle_and_pacman_can_be_drawn():
    for name, shape in [("circle", circle((4.5, 4.5), 4)), ("pacman", pacman((4.5, 4.5), 4))]:
        assert shape.draw(name, 15) == read_image(paper_set("infant") / f"{name}.pbm")


@given(CENTRES, RADII, ANGLES, st.integers(30, 200))
def test_a_pacman_is_closed_and_is_its_circle_outside_the_mouth(centre, radius, facing, mouth):
    ring, eater = pixels(circle(centre, radius)), pixels(pacman(centre, radius, facing, mouth))
    rows, cols = np.indices(ring.shape)
    angle = np.degrees(np.arctan2(centre[0] - rows, cols - centre[1]))
    off_mouth = np.abs((angle - facing + 180) % 360 - 180) - mouth / 2
    rim = np.hypot(rows - centre[0], cols - centre[1]) >= radius - 0.5
    assert np.array_equal(eater[rim & (off_mouth > 1e-6)], ring[rim & (off_mouth > 1e-6)])
    assert enclosed_regions(ring) == 1
    assert enclosed_regions(eater) >= 1


@given(CENTRES, RADII, ANGLES, st.integers(30, 330))
def test_two_arcs_make_their_circle(centre, radius, start, sweep):
    arcs = arc(centre, radius, start, start + sweep) | arc(centre, radius, start + sweep, start)
    assert np.array_equal(pixels(arcs), pixels(circle(centre, radius)))


@given(POINTS, POINTS)
def test_a_line_is_one_pixel_wide_in_either_direction(start, end):
    drawn = pixels(line(start, end))
    assert drawn[start] and drawn[end]
    assert drawn.sum() == np.abs(np.subtract(start, end)).max() + 1
    assert ndimage.label(drawn, np.ones((3, 3)))[1] == 1
    assert np.array_equal(drawn, pixels(line(end, start)))


@pytest.mark.parametrize("turns", range(5))
def test_quarter_turns_are_exact_and_anticlockwise(turns):
    figure = (
        pacman((9.5, 9.5), 4) | polygon([(12, 12), (12, 20), (20, 12)]) | arc((9, 20), 5, 0, 90)
    )
    turned = figure.rotated(90 * turns, about=(15.5, 15.5))
    assert np.array_equal(pixels(turned), np.rot90(pixels(figure), turns))


def test_a_shape_turns_in_place_by_default():
    assert np.array_equal(
        pixels(pacman((9, 9), 6).rotated(45)), pixels(pacman((9, 9), 6, facing=0))
    )
    assert np.array_equal(pixels(line((5, 2), (5, 8)).rotated(90)), pixels(line((2, 5), (8, 5))))


@given(ANGLES, st.integers(-9, 9), st.integers(-9, 9))
def test_moving_by_whole_pixels_keeps_the_shape(angle, down, right):
    figure = (pacman((15.5, 15.5), 4) | line((12.5, 13), (18, 16.5))).rotated(angle)
    assert figure.moved(down, right).draw("a", 32) == figure.draw("a", 32).moved(down, right)


def test_the_edge_cuts_a_shape_and_does_not_wrap_it():
    assert line((1, -5), (1, 1)).draw("cut", (2, 4)).as_text() == "....\n##.."


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: circle((50, 50), 4).draw("far", 15), "'far' has no pixel on the 15x15"),
        (lambda: circle((5, 5), -1), "radius"),
        (lambda: circle((5, 5), 1e12), "radius"),
        (lambda: circle(5, 2), r"\(row, col\)"),
        (lambda: line((0, float("nan")), (1, 1)), "column"),
        (lambda: polygon([(0, 0), (1, 1)]), "three or more"),
        (lambda: pacman((5, 5), 4, mouth=360), "mouth"),
        (lambda: arc((5, 5), 4, 90, 90), "different angles"),
    ],
)
def test_bad_shapes_are_explained(make, message):
    with pytest.raises(StimulusError, match=message):
        make()
