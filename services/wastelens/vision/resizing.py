"""From decoded pixels to a network's input."""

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


def fitted_shape(height: int, width: int, long_side: int, multiple: int) -> tuple[int, ...]:
    """Keep the shape, but for the slight stretch that makes both sides a multiple."""
    zoom = long_side / max(height, width)
    return tuple(max(1, int(side * zoom / multiple + 0.5)) * multiple for side in (height, width))


def fitted(pixels: Pixels, long_side: int, multiple: int) -> Pixels:
    height, width = fitted_shape(len(pixels), pixels.shape[1], long_side, multiple)
    return resized(pixels, width, height)


def quickly_fitted(pixels: Pixels, long_side: int, multiple: int) -> Pixels:
    """As `fitted` in a tenth of the time, but it smooths too little to shrink by more than half."""
    import cv2  # only the fast profile pays for loading it

    if max(pixels.shape[:2]) > 2 * long_side:
        return fitted(pixels, long_side, multiple)
    height, width = fitted_shape(len(pixels), pixels.shape[1], long_side, multiple)
    return np.asarray(cv2.resize(pixels, (width, height)))


def item_crop(pixels: Pixels, xyxy: Floats, side: int) -> Pixels:
    """An item with a little of what is around it, as a square."""
    centre, size = (xyxy[:2] + xyxy[2:]) / 2, xyxy[2:] - xyxy[:2]
    half = np.maximum(size, size.max() / _MAX_CROP_ASPECT) * (0.5 + _CROP_MARGIN) + 1
    region = np.concatenate([np.floor(centre - half), np.ceil(centre + half)])
    left, top, right, bottom = boxes.clip(region, pixels.shape[1], pixels.shape[0]).astype(int)
    return resized(pixels[top:bottom, left:right], side, side)
