import numpy as np
import pytest

from wastelens.learning import public_sets, scores
from wastelens.learning.scores import Boxes


@pytest.mark.parametrize("source", public_sets.ALL, ids=lambda source: source.name)
def test_training_and_tuning_keep_apart_and_off_the_test_splits(data, source):
    training, tuning = source.training_photos(data), source.tuning_photos(data)
    assert {photo.path.relative_to(data).parts[1] for photo in training} == {"train"}
    allowed = "train" if source in (public_sets.LITTER, public_sets.NO_WASTE) else "valid"
    assert {photo.path.relative_to(data).parts[1] for photo in tuning} == {allowed}
    assert not {photo.path for photo in training} & {photo.path for photo in tuning}
    class_names = {annotation.name for photo in training for annotation in photo.annotations}
    assert all(source.possible_categories(name).any() for name in class_names)


def boxes_of(*rows):
    xyxy = np.array([[left, 0, left + 10, 10] for left, _, _ in rows], float).reshape(-1, 4)
    return Boxes(xyxy, [row[1] for row in rows], np.array([row[2] for row in rows]))


TRUTH = [boxes_of((0, "metal", 1), (50, "glass", 1)), boxes_of()]


@pytest.mark.parametrize(
    ("found", "ap", "recall"),
    [
        (TRUTH, 100, 100),
        ([boxes_of(), boxes_of()], 0, 0),
        ([boxes_of((0, "metal", 0.9), (50, "metal", 0.8)), boxes_of()], 50, 50),
        ([boxes_of((0, "metal", 0.5), (50, "glass", 0.5)), boxes_of((0, "metal", 0.9))], 75, 100),
        ([boxes_of((0, "metal", 0.9), (1, "metal", 0.8)), boxes_of()], 50, 50),
    ],
    ids=["perfect", "nothing", "wrong category", "false alarm", "boxed twice"],
)
def test_scores(found, ap, recall):
    assert scores.mean_ap50(TRUTH, found) == pytest.approx(ap)
    assert scores.recall(TRUTH, found) == recall
