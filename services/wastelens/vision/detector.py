"""Finding candidate items with a detector bundle."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Pixels
from wastelens.vision.backends import NetworkLoader, OnnxNetwork
from wastelens.vision.bundles import Bundle, DetectorRecord
from wastelens.vision.consensus import Look, consensus
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections
from wastelens.vision.merging import discount_parts, merge_overlaps
from wastelens.vision.resizing import fitted

NETWORK_FILE = "detector.onnx"
MAX_ITEMS = 300
_MIN_PRESENCE = 0.02
_FLAT_COLOUR_RANGE = 8
# A picture with a likely item of this share of its long side is a close-up already.
_LARGE_ITEM = 0.2
_LIKELY = 0.4

LookMapper = Callable[[Callable[[Look], Detections], list[Look]], Iterable[Detections]]


class Detector:
    def __init__(self, bundle: Bundle[DetectorRecord], load: NetworkLoader = OnnxNetwork) -> None:
        self.record = bundle.record
        self.networks = [load(bundle.folder / NETWORK_FILE)]

    def find(self, picture: Picture, long_side: int | None = None) -> Detections:
        """Candidates in pixels of the full image, the most likely first."""
        found = self._look(picture, Look(long_side or self.record.long_side))
        return _whole_items(found, self.record.fast.item)

    def find_closely(self, picture: Picture, map_looks: LookMapper = map) -> Detections:
        """As `find`, from several looks, which `map_looks` may take side by side."""
        record, look = self.record, partial(self._look, picture)
        usual = Look(record.long_side)
        looks = [
            Look(record.closer_long_side, close=True),
            usual,
            Look(record.mirrored_long_side, mirrored=True),
        ]
        seen = dict(zip(looks, map_looks(look, looks), strict=True))
        long_side = max(picture.width, picture.height)
        large = boxes.area(seen[usual].xyxy) > (_LARGE_ITEM * long_side) ** 2
        if not (large & (seen[usual].presence > _LIKELY)).any():
            closest = Look(record.closest_long_side, mirrored=True, close=True)
            (seen[closest],) = map_looks(look, [closest])
        return _whole_items(consensus(seen, long_side), record.accurate.item)

    def _look(self, picture: Picture, look: Look) -> Detections:
        pixels = fitted(picture.pixels, look.long_side, self.record.side_multiple)
        height, width = pixels.shape[:2]
        outputs = self.networks[0].run(pixels[:, ::-1] if look.mirrored else pixels)
        guesses = Detections(self.record.labels, *outputs)
        guesses = guesses[(guesses.presence > _MIN_PRESENCE) & _shows_anything(pixels)]
        xyxy = boxes.clip(guesses.xyxy, width, height)
        if look.mirrored:
            xyxy[:, [0, 2]] = width - xyxy[:, [2, 0]]
        full_size = boxes.scale(xyxy, picture.width / width, picture.height / height)
        return merge_overlaps(replace(guesses, xyxy=full_size)[boxes.area(xyxy) > 1])[:MAX_ITEMS]


def _shows_anything(pixels: Pixels) -> bool:
    """A covered or dazzled camera gives one flat colour, which can pass for a sheet of card."""
    return any(np.ptp(pixels[::2, ::2, channel]) > _FLAT_COLOUR_RANGE for channel in range(3))


def _whole_items(found: Detections, min_confidence: float) -> Detections:
    return discount_parts(found.most_present(MAX_ITEMS), min_confidence).most_present(MAX_ITEMS)
