"""From many overlapping guesses to one answer for each physical item."""

from dataclasses import replace

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Mask
from wastelens.vision.detections import Detections

# Below every listing threshold: a part shows only to those who ask for every candidate.
PART_PRESENCE = 0.19
SAME_ITEM_IOU = 0.55
_MAX_GUESSES = 1000
_PART_INSIDE = 0.7
_MAX_PART_AREA = 0.3
_PIECE_INSIDE = 0.9


def leaders(same: Mask) -> list[int]:
    """Of boxes in order of strength, those that no earlier leader is the same as."""
    kept, beaten = [], np.zeros(len(same), bool)
    for index in range(len(same)):
        if not beaten[index]:
            kept.append(index)
            beaten |= same[index]
    return kept


def merge_overlaps(guesses: Detections) -> Detections:
    """Suppress across categories; the guesses that lose still vote on box and category."""
    guesses = guesses.most_present(_MAX_GUESSES)
    overlap = boxes.iou(guesses.xyxy, guesses.xyxy)
    same = overlap > SAME_ITEM_IOU
    kept = leaders(same)
    votes = (same[kept] * overlap[kept] ** 2) * guesses.presence
    votes /= votes.sum(1, keepdims=True)
    return Detections(
        guesses.labels, votes @ guesses.xyxy, guesses.presence[kept], votes @ guesses.probabilities
    )


def discount_parts(found: Detections, min_confidence: float) -> Detections:
    """Doubt a cap, lid or tab on its container, and a piece of an item boxed a second time."""
    if len(found) < 2:
        return found
    areas, confidence = boxes.area(found.xyxy), found.confidence
    inside = boxes.share_inside(found.xyxy, found.xyxy)  # (part, whole)
    closure = (
        (inside > _PART_INSIDE)
        & (areas[:, None] < _MAX_PART_AREA * areas)
        & found.is_any_of("plastic", "metal")[:, None]
        & found.is_any_of("plastic", "metal", "glass")
    )
    piece = (
        (inside > _PIECE_INSIDE)
        & (found.label_indices[:, None] == found.label_indices)
        & (confidence[:, None] < 0.7 * confidence)
    )
    is_part = ((closure | piece) & (confidence >= min_confidence)).any(1)
    return replace(found, presence=np.where(is_part, PART_PRESENCE, 1) * found.presence)
