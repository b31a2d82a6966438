"""Finding small items in a large picture, by also looking at overlapping tiles of it."""

import itertools
import math
from dataclasses import replace

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.decoding import Picture
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.merging import merge_overlaps

_OVERLAP = 0.25
_EDGE = 0.01


def part_of(picture: Picture, xyxy: Floats) -> Picture:
    """`xyxy` is in pixels of the full image."""
    height, width = picture.pixels.shape[:2]
    corners = boxes.scale(xyxy, width / picture.width, height / picture.height)
    left, top, right, bottom = np.concatenate([np.floor(corners[:2]), np.ceil(corners[2:])]).astype(
        int
    )
    size = np.maximum(1, (xyxy[2:] - xyxy[:2]).round()).astype(int).tolist()
    return Picture(picture.pixels[top:bottom, left:right], *size)


def tiles(width: int, height: int, count: int) -> Floats:
    """Squares that cover the picture, `count` of them along its long side."""
    side = max(width, height) / (count - (count - 1) * _OVERLAP)

    def spans(length: int) -> list[tuple[float, float]]:
        steps = max(0, math.ceil((length - side) / (side * (1 - _OVERLAP)) - 1e-6))
        starts = np.linspace(0, max(0, length - side), steps + 1).tolist()
        return [(start, min(length, start + side)) for start in starts]

    pairs = itertools.product(spans(width), spans(height))
    return np.array([[x[0], y[0], x[1], y[1]] for x, y in pairs], np.float32)


def find_in_tiles(detector: Detector, picture: Picture, long_side: int, count: int) -> Detections:
    found = detector.find(picture, long_side)
    if count < 2:
        return found
    frame = np.array([0, 0, picture.width, picture.height])
    for tile in tiles(picture.width, picture.height, count):
        part = detector.find(part_of(picture, tile), long_side)
        xyxy = part.xyxy + np.tile(tile[:2], 2)
        # An item that a tile cuts is whole in another tile, or large enough for the first look.
        at_edge = np.abs(xyxy - tile) < _EDGE * (tile[2] - tile[0])
        found += replace(part, xyxy=xyxy)[~(at_edge & (np.abs(tile - frame) > 1)).any(1)]
    return merge_overlaps(found)
