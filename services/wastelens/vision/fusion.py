"""The `accurate` profile: which candidates the classifier sees, and what its view changes."""

from collections.abc import Sequence

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Indices, Pixels
from wastelens.vision.bundles import USUAL_DETECTOR_WEIGHT
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections, with_new_labels
from wastelens.vision.merging import PART_PRESENCE
from wastelens.vision.resizing import item_crop

CROP_SIDE = 168
_MAX_CROPS = 24
MIN_CROP_SIDE = 20  # pixels; smaller crops hold too little for the classifier to judge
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
    found: Detections,
    rows: Indices,
    categories: Sequence[str],
    judged: Floats,
    taught: bool,
    detector_weight: float = USUAL_DETECTOR_WEIGHT,
) -> Detections:
    """Combine the detector's view with the classifier's, `judged`, of the candidates in `rows`."""
    labels = found.labels + tuple(c for c in categories if c not in (*found.labels, NOT_WASTE))
    waste_columns = [column for column, name in enumerate(categories) if name != NOT_WASTE]
    opinion = np.full((len(rows), len(labels)), 1e-6, np.float32)
    opinion[:, [labels.index(categories[c]) for c in waste_columns]] += judged[:, waste_columns]
    is_waste = np.minimum(opinion.sum(1), 1)

    probabilities = with_new_labels(found.probabilities, labels)
    # The classifier has no say on a category that only the detector was trained on.
    unknown = np.array([label not in categories for label in labels])
    own = probabilities[rows] * unknown
    rest = 1 - own.sum(1, keepdims=True)
    if not taught:  # the detector knows nothing of what a site has taught
        opinion = (
            opinion ** (1 - detector_weight)
            * (probabilities[rows] + _DETECTOR_LEAST_CHANCE) ** detector_weight
        )
    opinion *= ~unknown
    probabilities[rows] = own + rest * opinion / opinion.sum(1, keepdims=True)
    presence = found.presence * _UNJUDGED_PRESENCE
    presence[rows] = found.presence[rows] * (1 - rest[:, 0] * (1 - is_waste))
    return Detections(labels, found.xyxy, presence, probabilities)
