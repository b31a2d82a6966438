"""The `accurate` profile: which candidates the classifier sees, and what its view changes."""

from collections.abc import Sequence

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Indices, Pixels
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections, with_new_labels
from wastelens.vision.merging import PART_PRESENCE
from wastelens.vision.resizing import item_crop

CROP_SIDE = 168
_MAX_CROPS = 24
MIN_CROP_SIDE = 20  # pixels; smaller crops hold too little for the classifier to judge
_DETECTOR_WEIGHT = 0.25
# So that the detector cannot veto a category that it has learnt poorly, such as real batteries.
_DETECTOR_LEAST_CHANCE = 0.04
# A speck that the classifier has not seen must not outrank the items that it has.
_UNJUDGED_PRESENCE = 0.75


def crops_to_judge(found: Detections, picture: Picture) -> tuple[Indices, list[Pixels]]:
    height, width = picture.pixels.shape[:2]
    xyxy = boxes.scale(found.xyxy, width / picture.width, height / picture.height)
    worthwhile = (found.presence > PART_PRESENCE) & (boxes.area(xyxy) >= MIN_CROP_SIDE**2)
    rows = np.flatnonzero(worthwhile)[:_MAX_CROPS]
    return rows, [item_crop(picture.pixels, box, CROP_SIDE) for box in xyxy[rows]]


def fuse(
    found: Detections, rows: Indices, categories: Sequence[str], judged: Floats, taught: bool
) -> Detections:
    """Combine the detector's view with the classifier's, `judged`, of the candidates in `rows`."""
    labels = found.labels + tuple(c for c in categories if c not in (*found.labels, NOT_WASTE))
    waste_columns = [column for column, name in enumerate(categories) if name != NOT_WASTE]
    opinion = np.full((len(rows), len(labels)), 1e-6, np.float32)
    opinion[:, [labels.index(categories[c]) for c in waste_columns]] += judged[:, waste_columns]
    is_waste = np.minimum(opinion.sum(1), 1)

    probabilities = with_new_labels(found.probabilities, labels)
    if not taught:  # the detector knows nothing of what a site has taught
        opinion = (
            opinion ** (1 - _DETECTOR_WEIGHT)
            * (probabilities[rows] + _DETECTOR_LEAST_CHANCE) ** _DETECTOR_WEIGHT
        )
    probabilities[rows] = opinion / opinion.sum(1, keepdims=True)
    presence = found.presence * _UNJUDGED_PRESENCE
    presence[rows] = found.presence[rows] * is_waste
    return Detections(labels, found.xyxy, presence, probabilities)
