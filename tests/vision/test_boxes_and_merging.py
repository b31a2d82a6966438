import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.candidates import candidates, names
from wastelens.vision import boxes
from wastelens.vision.consensus import Look, consensus
from wastelens.vision.merging import discount_parts, merge_overlaps
from wastelens.vision.resizing import fitted, item_crop

corner, side = st.integers(0, 40), st.integers(1, 40)
box = st.tuples(corner, corner, side, side).map(lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3]))
BOTTLE, CAP = (100, 20, 180, 300), (120, 20, 160, 55)


def covered(xyxy):
    return {(x, y) for x in range(xyxy[0], xyxy[2]) for y in range(xyxy[1], xyxy[3])}


@given(box, box)
def test_overlap_agrees_with_counting_pixels(first, second):
    a, b = covered(first), covered(second)
    arrays = np.array([first], float), np.array([second], float)
    assert boxes.iou(*arrays)[0, 0] == pytest.approx(len(a & b) / len(a | b))
    assert boxes.share_inside(*arrays)[0, 0] == pytest.approx(len(a & b) / len(a))


@given(
    st.lists(st.tuples(box, st.floats(0.05, 1), st.sampled_from(["glass", "paper"])), max_size=20)
)
def test_merging_keeps_the_best_guess_and_ignores_repeats(rows):
    merged = merge_overlaps(candidates(*rows))
    assert merged.presence.max(initial=0) == pytest.approx(max((r[1] for r in rows), default=0))
    assert np.allclose(merged.probabilities.sum(1), 1)
    assert len(merge_overlaps(candidates(*rows, *rows))) == len(merged)


@given(box)
def test_any_box_in_a_picture_can_be_cropped(xyxy):
    crop = item_crop(np.zeros((80, 80, 3), np.uint8), np.array(xyxy, float), 16)
    assert crop.shape == (16, 16, 3)


@pytest.mark.parametrize(
    ("shape", "expected"), [((480, 640), (256, 320)), ((1, 5000), (32, 320)), ((9, 9), (320, 320))]
)
def test_input_sides_are_multiples(shape, expected):
    assert fitted(np.zeros((*shape, 3), np.uint8), 320, 32).shape[:2] == expected


def test_one_box_gets_one_category():
    guesses = candidates((BOTTLE, 0.8, "glass"), ((102, 22, 181, 299), 0.6, "plastic"))
    assert names(merge_overlaps(guesses)) == ["glass"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(BOTTLE, 0.6, "glass"), (CAP, 0.99, "metal")], ["glass"]),
        ([(BOTTLE, 0.9, "plastic"), ((100, 150, 180, 300), 0.4, "plastic")], ["plastic"]),
        ([(BOTTLE, 0.9, "plastic"), (CAP, 0.5, "battery")], ["plastic", "battery"]),
        ([(BOTTLE, 0.9, "cardboard"), (CAP, 0.5, "metal")], ["cardboard", "metal"]),
        ([(BOTTLE, 0.9, "glass"), ((200, 20, 240, 55), 0.5, "metal")], ["glass", "metal"]),
        ([(BOTTLE, 0.1, "glass"), (CAP, 0.5, "metal")], ["metal"]),
    ],
    ids=["cap", "half", "battery on it", "can on card", "loose cap", "no real bottle"],
)
def test_parts_are_not_items(rows, expected):
    assert names(discount_parts(candidates(*rows), 0.25)) == expected


def test_each_look_has_its_say_only_on_items_of_its_size():
    large, speck, doubtful = (0, 0, 400, 400), (500, 500, 508, 508), (500, 0, 600, 100)
    seen = {
        Look(320): candidates((large, 0.8, "paper"), (doubtful, 0.8, "glass")),
        Look(896, close=True): candidates((speck, 0.8, "other")),
    }
    agreed = consensus(seen, 640)
    presence = dict(zip(names(agreed, 0), agreed.presence, strict=True))
    assert presence["paper"] == pytest.approx(0.8, abs=0.02)
    assert presence["glass"] == pytest.approx(0.5, abs=0.02)
    assert presence["other"] > 0.4
