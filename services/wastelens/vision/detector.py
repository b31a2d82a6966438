"""Finding candidate items with a detector bundle."""

from dataclasses import replace

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.backends import OnnxNetwork
from wastelens.vision.bundles import Bundle, DetectorRecord
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections
from wastelens.vision.merging import discount_parts, merge_overlaps
from wastelens.vision.resizing import fitted

NETWORK_FILE = "detector.onnx"
MAX_ITEMS = 300
_MIN_PRESENCE = 0.02
# As shares of the picture's long side: the closer pass answers for items below the first, and
# has the picture to itself below the second.
_SMALL_ITEM = 0.16
_TINY_ITEM = 0.06


class Detector:
    def __init__(self, bundle: Bundle[DetectorRecord]) -> None:
        self.record = bundle.record
        self._network = OnnxNetwork(bundle.folder / NETWORK_FILE)

    def find(self, picture: Picture) -> Detections:
        """Candidates in pixels of the full image, the most likely first."""
        guesses = self._guess(picture, self.record.long_side)
        return self._merged(guesses, self.record.fast.item)

    def find_closely(self, picture: Picture) -> Detections:
        """As `find`, with a second pass at a larger size for small items."""
        whole = self._guess(picture, self.record.long_side)
        close = self._guess(picture, self.record.closer_long_side)
        whole = whole[_relative_size(whole, picture) >= _TINY_ITEM]
        # Seen from close, the print and folds of a large item look like small items.
        large = whole[(_relative_size(whole, picture) >= _SMALL_ITEM) & (whole.presence > 0.4)]
        on_large = boxes.share_inside(close.xyxy, large.xyxy).max(1, initial=0) > 0.8
        close = close[(_relative_size(close, picture) < _SMALL_ITEM) & ~on_large]
        return self._merged(whole + close, self.record.accurate.item)

    def _guess(self, picture: Picture, long_side: int) -> Detections:
        pixels = fitted(picture.pixels, long_side, self.record.side_multiple)
        height, width = pixels.shape[:2]
        guesses = Detections(self.record.labels, *self._network.run(pixels))
        guesses = guesses[guesses.presence > _MIN_PRESENCE]
        xyxy = boxes.clip(guesses.xyxy, width, height)
        guesses = replace(
            guesses, xyxy=boxes.scale(xyxy, picture.width / width, picture.height / height)
        )
        return guesses[boxes.area(xyxy) > 1]

    def _merged(self, guesses: Detections, min_confidence: float) -> Detections:
        found = merge_overlaps(guesses)[:MAX_ITEMS]
        return discount_parts(found, min_confidence).most_present(MAX_ITEMS)


def _relative_size(found: Detections, picture: Picture) -> Floats:
    return np.sqrt(boxes.area(found.xyxy)) / max(picture.width, picture.height)  # type: ignore[no-any-return]
