"""What has changed since the last frame that the detector saw."""

import numpy as np
from PIL import Image

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Mask, Pixels

# Averaging down to about this many cells across takes out a sensor's noise.
_CELLS = 160
_MIN_CHANGE = 12
_MIN_MOVING_CELLS = 6
_MAX_STILL_SHARE = 0.01


def thumbnail(pixels: Pixels) -> Pixels:
    return np.asarray(Image.fromarray(pixels).reduce(max(1, max(pixels.shape) // _CELLS)))


def changed_cells(before: Pixels, now: Pixels) -> Mask:
    difference = now.astype(np.int16) - before
    # A lamp's flicker or the camera's exposure shifts all cells alike.
    difference -= np.median(difference[::4, ::4], (0, 1)).astype(np.int16)
    return np.asarray((np.abs(difference) > _MIN_CHANGE).any(2))


def anything_moves(changed: Mask) -> bool:
    return bool(changed.sum() >= _MIN_MOVING_CELLS)


def stand_still(xyxy: Floats, changed: Mask, width: int, height: int) -> Mask:
    cells = boxes.scale(xyxy, changed.shape[1] / width, changed.shape[0] / height).astype(int)
    patches = (changed[top : bottom + 1, left : right + 1] for left, top, right, bottom in cells)
    return np.array([patch.sum() <= _MAX_STILL_SHARE * patch.size for patch in patches], bool)
