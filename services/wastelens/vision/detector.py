"""Finding candidate items with a detector bundle."""

from collections.abc import Callable, Iterable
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
from wastelens.vision.resizing import fitted, fitted_shape, quickly_fitted

NETWORK_FILE = "detector.onnx"
MAX_ITEMS = 300
_CAMERA_ASPECTS = ((1, 1), (3, 4), (2, 3), (9, 16))
_MIN_PRESENCE = 0.02
_FLAT_COLOUR_RANGE = 8
# A picture with a likely item of this share of its long side is a close-up already.
_LARGE_ITEM = 0.2
_LIKELY = 0.4

LookMapper = Callable[[Callable[[Look], Detections], list[Look]], Iterable[Detections]]


class Detector:
    def __init__(
        self,
        bundle: Bundle[DetectorRecord],
        load: NetworkLoader = OnnxNetwork,
        load_fast: NetworkLoader | None = None,
    ) -> None:
        """`load_fast` needs memory for each shape, so it only gets those that cameras have."""
        self.record = record = bundle.record
        self.networks = [one(bundle.folder / NETWORK_FILE) for one in (load, load_fast) if one]
        self._camera_shapes = {
            fitted_shape(height, width, record.fast_side, record.side_multiple)
            for sides in _CAMERA_ASPECTS
            for height, width in (sides, sides[::-1])
        }

    def find(self, picture: Picture, long_side: int | None = None) -> Detections:
        """Candidates in pixels of the full image, the most likely first."""
        found = self._look(picture, Look(long_side or self.record.fast_side), not long_side)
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

    def _look(self, picture: Picture, look: Look, fast: bool = False) -> Detections:
        fit = quickly_fitted if fast else fitted
        pixels = fit(picture.pixels, look.long_side, self.record.side_multiple)
        height, width = pixels.shape[:2]
        network = self.networks[-1 if fast and (height, width) in self._camera_shapes else 0]
        xyxy, presence, probabilities = network.run(pixels[:, ::-1] if look.mirrored else pixels)
        rows = np.flatnonzero(presence > (_MIN_PRESENCE if _shows_anything(pixels) else 1))
        xyxy = boxes.clip(xyxy[rows], width, height)
        if look.mirrored:
            xyxy[:, [0, 2]] = width - xyxy[:, [2, 0]]
        rows, xyxy = rows[visible := boxes.area(xyxy) > 1], xyxy[visible]
        full_size = boxes.scale(xyxy, picture.width / width, picture.height / height)
        guesses = Detections(self.record.labels, full_size, presence[rows], probabilities[rows])
        return merge_overlaps(guesses)[:MAX_ITEMS]


def _shows_anything(pixels: Pixels) -> bool:
    """A covered or dazzled camera gives one flat colour, which can pass for a sheet of card."""
    samples = (pixels[::step, ::step, channel] for step in (16, 2) for channel in range(3))
    return any(sample.max() - sample.min() > _FLAT_COLOUR_RANGE for sample in samples)


def _whole_items(found: Detections, min_confidence: float) -> Detections:
    return discount_parts(found.most_present(MAX_ITEMS), min_confidence).most_present(MAX_ITEMS)
