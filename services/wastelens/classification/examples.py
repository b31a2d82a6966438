"""A taught photo, as the site's model keeps it."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.decoding import decode
from wastelens.vision.ensemble import Ensemble

# Each photo is seen whole, as Classify gets it, and cropped to its item, as Detect sends it.
WHOLE, CROP = 0, 1
_ALIKE_FEATURES = 0.97
_MAX_RESAVING_DIFFERENCE = 6


@dataclass(frozen=True, eq=False)
class Example:
    category: str
    name: str
    # The SHA-256 of the file, by which an admin can erase it.
    picture_id: str
    # Small JPEGs, from which the rest is worked out again when the shipped ensemble changes.
    views: tuple[bytes, ...]
    features: Floats  # (views, features)
    probabilities: Floats  # (views, shipped labels)

    @classmethod
    def of(
        cls, category: str, name: str, picture_id: str, views: tuple[bytes, ...], ensemble: Ensemble
    ) -> Self:
        opinions = [ensemble.judge(decode(view).pixels) for view in views]
        features = np.stack([opinion.features for opinion in opinions])
        probabilities = np.stack([opinion.probabilities for opinion in opinions])
        return cls(category, name, picture_id, views, features, probabilities)

    def is_same_photo(self, other: "Example") -> bool:
        """Also if one was saved again in another size or format."""
        if self.features[WHOLE] @ other.features[WHOLE] < _ALIKE_FEATURES:
            return False
        return bool(np.abs(self._thumbnail - other._thumbnail).max() <= _MAX_RESAVING_DIFFERENCE)

    @cached_property
    def _thumbnail(self) -> Pixels:
        image = Image.open(io.BytesIO(self.views[WHOLE]))
        return np.asarray(image.resize((24, 24), Image.Resampling.BOX), np.int16)
