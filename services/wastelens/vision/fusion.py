"""The `accurate` profile: which candidates the classifier sees, and what its view changes."""

from collections.abc import Sequence
from typing import NamedTuple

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


class Say(NamedTuple):
    """The detector's, as in its record."""

    weight: float = USUAL_DETECTOR_WEIGHT
    site_labels: tuple[str, ...] = ()


_USUAL_SAY = Say()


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
    say: Say = _USUAL_SAY,
) -> Detections:
    """Combine the detector's view with the classifier's, `judged`, of the candidates in `rows`."""
    labels = found.labels + tuple(c for c in categories if c not in (*found.labels, NOT_WASTE))
    waste_columns = [column for column, name in enumerate(categories) if name != NOT_WASTE]
    opinion = np.full((len(rows), len(labels)), 1e-6, np.float32)
    opinion[:, [labels.index(categories[c]) for c in waste_columns]] += judged[:, waste_columns]
    # Its "not waste" counts for less as the detector's say grows.
    is_waste = np.minimum(opinion.sum(1), 1) ** ((1 - say.weight) / (1 - USUAL_DETECTOR_WEIGHT))

    probabilities = with_new_labels(found.probabilities, labels)
    detector_view = probabilities[rows]
    weighed = opinion ** (1 - say.weight) * (detector_view + _DETECTOR_LEAST_CHANCE) ** say.weight
    if not taught:
        opinion = weighed
    elif say.site_labels:  # a detector knows nothing of what a site has only taught
        both = [labels.index(label) for label in found.labels if label in categories]
        scale = opinion[:, both].sum(1) / np.maximum(weighed[:, both].sum(1), 1e-9)
        opinion[:, both] = weighed[:, both] * scale[:, None]
    # Nor does the classifier know the categories that the site trained only the detector on.
    is_own = np.array([label in say.site_labels and label not in categories for label in labels])
    own, opinion = detector_view * is_own, opinion * ~is_own
    rest = 1 - own.sum(1, keepdims=True)
    probabilities[rows] = own + rest * opinion / opinion.sum(1, keepdims=True)
    presence = found.presence * _UNJUDGED_PRESENCE
    presence[rows] = found.presence[rows] * (1 - rest[:, 0] * (1 - is_waste))
    return Detections(labels, found.xyxy, presence, probabilities)
