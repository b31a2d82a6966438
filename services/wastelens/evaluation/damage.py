"""What a real camera does to a picture. Each is fixed, so that scores compare between runs."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from wastelens.evaluation.cases import Case, encoded
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.decoding import decode

_DARKNESS, _BLUR_SHARE, _NOISE_LEVELS, _JPEG_QUALITY = 0.25, 1 / 160, 20, 10


def _dark(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    return (pixels * _DARKNESS).round().astype(np.uint8)


def _blurred(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    blur = ImageFilter.GaussianBlur(_BLUR_SHARE * max(pixels.shape))
    return np.asarray(Image.fromarray(pixels).filter(blur))


def _noisy(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    noise = _NOISE_LEVELS * rng.standard_normal(pixels.shape, np.float32)
    return np.asarray((pixels + noise).round().clip(0, 255), np.uint8)


def _compressed(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    return decode(encoded(pixels, "JPEG", quality=_JPEG_QUALITY)).pixels


def _covered(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    """A grey patch hides a quarter of each item's box."""
    pixels, half = pixels.copy(), (xyxy[:, 2:] - xyxy[:, :2]) / 2
    corners = xyxy[:, :2] + rng.random(half.shape) * half
    for left, top, right, bottom in np.hstack([corners, corners + half]).round().astype(int):
        pixels[top:bottom, left:right] = 114
    return pixels


DAMAGES: dict[str, Callable[[Pixels, Floats, Generator], Pixels]] = {
    "darkness": _dark,
    "blur": _blurred,
    "noise": _noisy,
    "jpeg": _compressed,
    "occlusion": _covered,
}


def damaged(case: Case, damage: str) -> bytes:
    pixels = case.pixels()
    xyxy = boxes.scale(case.truth.xyxy, pixels.shape[1] / case.width, len(pixels) / case.height)
    return encoded(DAMAGES[damage](pixels, xyxy, np.random.default_rng(case.photo)))
