"""Detections written out by hand."""

import numpy as np

from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.detections import Detections


def candidates(*rows):
    """Each row is a box, a presence, and a category or a dict of categories' chances."""
    chances = [row[2] if isinstance(row[2], dict) else {row[2]: 1} for row in rows]
    return Detections(
        DEFAULT_CATEGORIES,
        np.array([row[0] for row in rows], np.float32).reshape(-1, 4),
        np.array([row[1] for row in rows], np.float32),
        np.array(
            [[one.get(name, 0) for name in DEFAULT_CATEGORIES] for one in chances], np.float32
        ).reshape(-1, len(DEFAULT_CATEGORIES)),
    )


def names(found, min_confidence=0.25):
    return [found.labels[i] for i in found[found.confidence >= min_confidence].label_indices]
