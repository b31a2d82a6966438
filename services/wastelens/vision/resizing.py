"""The one way from decoded pixels to a network's input."""

import numpy as np
from PIL import Image

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels

_CROP_MARGIN = 0.08
_MAX_CROP_ASPECT = 2.5


def resized(pixels: Pixels, width: int, height: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def fitted(pixels: Pixels, long_side: int, multiple: int) -> Pixels:
    """Keep the shape, but for the slight stretch that makes both sides a multiple."""
    zoom = long_side / max(pixels.shape[:2])
    height, width = (
        max(1, int(side * zoom / multiple + 0.5)) * multiple for side in pixels.shape[:2]
    )
    return resized(pixels, width, height)


def item_crop(pixels: Pixels, xyxy: Floats, side: int) -> Pixels:
    """An item with a little of what is around it, as a square."""
    centre, size = (xyxy[:2] + xyxy[2:]) / 2, xyxy[2:] - xyxy[:2]
    half = np.maximum(size, size.max() / _MAX_CROP_ASPECT) * (0.5 + _CROP_MARGIN) + 1
    region = np.concatenate([np.floor(centre - half), np.ceil(centre + half)])
    left, top, right, bottom = boxes.clip(region, pixels.shape[1], pixels.shape[0]).astype(int)
    return resized(pixels[top:bottom, left:right], side, side)
