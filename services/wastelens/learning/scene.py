"""A picture with its boxes: what transforms take and give."""

from dataclasses import dataclass, field

import numpy as np

from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.categories import DEFAULT_CATEGORIES


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    xyxy: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))  # pixels
    # (n, categories): 1 for each category that the item may be
    categories: Floats = field(
        default_factory=lambda: np.zeros((0, len(DEFAULT_CATEGORIES)), np.float32)
    )
