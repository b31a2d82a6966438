"""The tracker and the line, on made-up detections."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wastelens.detection.belt.counting import Counter, Line
from wastelens.detection.belt.tracking import Tracker
from wastelens.vision import boxes
from wastelens.vision.detections import Detections
from wastelens.vision.tiling import tiles

SIZE = 1000


def count(frames, line=None):
    """`frames` holds each frame's boxes, or None where it was lost."""
    tracker = Tracker(SIZE, SIZE, itertools.count())
    counter, crossed, before = Counter(tracker, SIZE, SIZE, line), [], np.zeros((0, 4))
    for number, xyxy in enumerate(frames):
        if xyxy is not None:
            xyxy = boxes.clip(np.array(xyxy, np.float32).reshape(-1, 4), SIZE, SIZE)
            xyxy = xyxy[boxes.area(xyxy) > 900]
            found = Detections(("can",), xyxy, np.full(len(xyxy), 0.8), np.ones((len(xyxy), 1)))
            tracker.update(found, boxes.iou(xyxy, before).max(1, initial=0) > 0.999, number / 15)
            crossed += [track.velocity_xy for track in counter.crossings()]
            before = xyxy
    return crossed


def can(x, y=100):
    return [x - 50, y - 40, x + 50, y + 40]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 4)), min_size=1, max_size=12, unique=True),
    st.lists(st.integers(-4, 45), min_size=1, max_size=4),
    st.sampled_from([(0, 1, 1), (0, 1, -1), (1, 0, 1), (1, 0, -1)]),
    st.integers(0, 99),
)
def test_each_item_counts_once_on_any_belt(places, speeds, direction, seed):
    """It speeds up, stops and runs back; boxes jitter, items are missed and frames are lost."""
    rng, frames, travel = np.random.default_rng(seed), [], 0.0
    cans = np.array(
        [can(-60 - 170 * row - rng.uniform(0, 40), 100 + 190 * lane) for row, lane in places]
    )
    for speed in itertools.cycle([30, *speeds]):
        for _ in range(8):
            travel += speed
            xyxy = cans + np.array([travel, 0] * 2) + rng.normal(0, 2, cans.shape)
            xyxy = xyxy[rng.random(len(cans)) > 0.15]
            if direction[2] < 0:
                xyxy[:, [0, 2]] = SIZE - xyxy[:, [2, 0]]
            frames.append(
                xyxy[:, [*direction[:2], *np.add(direction[:2], 2)]] if rng.random() > 0.1 else None
            )
        if travel > 2700:
            break
    crossed = count(frames)
    assert len(crossed) == len(places)


def test_an_item_that_rocks_on_the_line_counts_once():
    path = [*range(0, 500, 20), *[470, 500, 530, 500] * 30, *range(500, 1100, 20)]
    assert len(count([[can(x)] for x in path])) == 1


def test_what_was_past_the_line_at_the_start_and_what_never_moves_do_not_count():
    frames = [[can(540 + x), can(200 + x, 300), can(530, 900)] for x in range(0, 900, 20)]
    (velocity,) = count(frames)
    assert velocity == pytest.approx([300, 0], abs=5)


def test_an_item_that_is_first_seen_just_past_the_line_counts():
    frames = [[can(x + 300, 300), *([can(x)] if x > 540 else [])] for x in range(-300, 1100, 20)]
    assert len(count(frames)) == 2


def test_a_neck_that_sticks_out_of_its_bottle_is_no_item():
    frames = [[[x - 150, 60, x, 160], [x - 20, 95, x + 15, 125]] for x in range(0, 1200, 20)]
    assert len(count(frames)) == 1


def test_items_at_speeds_of_their_own():
    frames = [[can(n * speed - 50, 100 + 15 * speed) for speed in (12, 24, 40)] for n in range(99)]
    assert len(count(frames)) == 3


def test_a_given_line_counts_only_along_its_length():
    frames = [[can(x), can(x, 800)] for x in range(0, 1100, 20)]
    assert len(count(frames, Line(np.array([300, 0]), np.array([400, 500])))) == 1


@given(st.integers(50, 4000), st.integers(50, 4000), st.integers(2, 6))
def test_tiles_cover_the_picture(width, height, across):
    xyxy = tiles(width, height, across)
    assert boxes.around(xyxy.reshape(-1, 2)) == pytest.approx([0, 0, width, height], abs=0.1)
    assert len(np.unique(xyxy[:, int(height > width)])) == across
    assert boxes.area(xyxy).sum() >= width * height
