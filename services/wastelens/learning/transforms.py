"""Other views of a scene, and the faults of cheap cameras."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from wastelens.learning.randomness import log_uniform, pick
from wastelens.learning.scene import Scene
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels

_MIN_VISIBLE_SHARE = 0.25
_MIN_BOX_SIDE = 2.5
_MAX_ERASED_SHARE = 0.3
# Photos come in many sizes, and each size of noise is kept.
_NOISE_STEP = 320


def plain_view(scene: Scene, side: int) -> Scene:
    return _warped(scene, np.eye(2, 3) * side / max(scene.pixels.shape[:2]), side, side)


def random_view(
    scene: Scene, side: int, zoom: float, rng: Generator, focus_xy: Floats | None = None
) -> Scene:
    """A square view, flipped and turned at random. At `zoom` 1 the scene just fills it."""
    size = np.array(scene.pixels.shape[1::-1], np.float32)
    stretch = log_uniform(rng, 0.85, 1.18)
    factors = zoom * side / size.max() * np.array([stretch, 1 / stretch])
    slack = side - size * factors
    shift = slack * rng.random(2) + rng.normal(0, 0.02 * side, 2)
    if focus_xy is not None:
        shift = rng.uniform(0.15, 0.85, 2) * side - focus_xy * factors
        shift = np.clip(shift, np.minimum(slack, 0), np.maximum(slack, 0))
    placed = np.array([[factors[0], 0, shift[0]], [0, factors[1], shift[1]], [0, 0, 1]])
    quarter_turns = rng.integers(4) if rng.random() < 0.6 else 0
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), 90.0 * quarter_turns, 1) @ placed
    if rng.random() < 0.5:
        matrix[0] = np.array([0, 0, side]) - matrix[0]
    return _warped(scene, matrix, side, side)


def turned_view(scene: Scene, max_degrees: float, rng: Generator) -> Scene:
    """Of the scene's own size: flipped, rotated, scaled and shifted, and so also cropped."""
    height, width = scene.pixels.shape[:2]
    degrees = rng.uniform(-max_degrees, max_degrees) + 180 * (rng.random() < 0.3)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, log_uniform(rng, 0.75, 1.3))
    matrix[:, 2] = matrix[:, 2] + rng.uniform(-0.1, 0.1, 2) * (width, height)
    if rng.random() < 0.5:
        matrix[0] = np.array([0, 0, width]) - matrix[0]
    return _warped(scene, matrix, width, height)


def _warped(scene: Scene, matrix: Floats, width: int, height: int) -> Scene:
    # Filling with the edge's own colour keeps the photo's outline from looking like an item.
    edge = np.concatenate([scene.pixels[[1, -2], ::8], scene.pixels[::8, [1, -2]]], None)
    fill = np.median(edge.reshape(-1, 3), 0).tolist()
    pixels = cv2.warpAffine(scene.pixels, matrix, (width, height), borderValue=fill)
    corners = scene.xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    moved = boxes.around(corners @ matrix[:, :2].T + matrix[:, 2])
    xyxy = boxes.clip(moved, width, height).astype(np.float32)
    areas = boxes.area(xyxy)
    recognisable = (areas > _MIN_VISIBLE_SHARE * boxes.area(moved)) | (
        areas > 0.15 * width * height
    )
    kept = recognisable & ((xyxy[:, 2:] - xyxy[:, :2]).min(1) >= _MIN_BOX_SIDE)
    return Scene(pixels, xyxy[kept], scene.categories[kept])


def mosaic(scenes: Sequence[Scene], rng: Generator) -> Scene:
    """Four scenes around a point near the middle, in the size of the first."""
    pixels = np.empty_like(scenes[0].pixels)
    height, width = pixels.shape[:2]
    x, y = (rng.uniform(0.4, 0.6, 2) * (width, height)).astype(int).tolist()
    quarters, xyxy = ((0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)), []
    for scene, (left, top, right, bottom) in zip(scenes, quarters, strict=True):
        size = right - left, bottom - top
        pixels[top:bottom, left:right] = cv2.resize(scene.pixels, size)
        across, down = np.divide(size, scene.pixels.shape[1::-1]).tolist()
        xyxy.append(boxes.scale(scene.xyxy, across, down) + np.array([left, top] * 2, np.float32))
    return Scene(pixels, np.concatenate(xyxy), np.concatenate([s.categories for s in scenes]))


def partly_erased(scene: Scene, rng: Generator) -> Scene:
    """A patch of one colour, unless it would hide much of an item."""
    size = np.array(scene.pixels.shape[1::-1])
    patch = rng.uniform(0.08, 0.3, 2) * size
    corner = rng.random(2) * (size - patch)
    xyxy = np.concatenate([corner, corner + patch])
    if boxes.share_inside(scene.xyxy, xyxy[None]).max(initial=0) > _MAX_ERASED_SHARE:
        return scene
    pixels, (left, top, right, bottom) = scene.pixels.copy(), xyxy.astype(int)
    pixels[top:bottom, left:right] = rng.integers(0, 256, 3)
    return replace(scene, pixels=pixels)


def inverted(scene: Scene) -> Scene:
    return replace(scene, pixels=cv2.bitwise_not(scene.pixels))


def with_decoy_patches(scene: Scene, rng: Generator) -> Scene:
    """Lighter, darker or blurred rectangles at random, so that such a patch says nothing."""
    pixels = scene.pixels.copy()
    for _ in range(rng.integers(4)):
        width, height = (int(log_uniform(rng, 10, 110)) for _ in range(2))
        top, left = rng.integers(0, np.array(pixels.shape[:2]) - 10)
        patch = pixels[top : top + height, left : left + width]
        changed = cv2.convertScaleAbs(patch, alpha=log_uniform(rng, 0.6, 1.5))
        patch[:] = cv2.blur(changed, (3, 3)) if rng.random() < 0.4 else changed
    return replace(scene, pixels=pixels)


def through_cheap_camera(scene: Scene, rng: Generator, strength: float = 1.0) -> Scene:
    """Colour cast, bad exposure, uneven light, blur, noise and JPEG loss, each by chance."""
    pixels = _recoloured(scene.pixels, rng, strength)
    side = pixels.shape[1::-1]
    if rng.random() < 0.35 * strength:
        light = cv2.resize(rng.integers(70, 150, (3, 3), np.uint8), side)
        pixels = cv2.multiply(pixels, cv2.merge([light] * 3), scale=1 / 128)
    if rng.random() < 0.25 * strength:
        pixels = cv2.blur(pixels, pick(rng, ((2, 2), (3, 3), (1, 4), (4, 1), (5, 2), (2, 5))))
    elif rng.random() < 0.15:
        pixels = cv2.addWeighted(pixels, 1.8, cv2.blur(pixels, (3, 3)), -0.8, 0)
    if rng.random() < 0.3 * strength:
        top, left = rng.integers(0, 64, 2)
        noise = _noise(-(-max(side) // _NOISE_STEP) * _NOISE_STEP)[top:, left:][
            : side[1], : side[0]
        ]
        level = log_uniform(rng, 2, 11) / 32
        pixels = cv2.addWeighted(pixels, 1, noise, level, -128 * level)
    if rng.random() < 0.3 * strength:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))]
        pixels = np.asarray(cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], 1))
    return replace(scene, pixels=pixels)


def _recoloured(pixels: Pixels, rng: Generator, strength: float) -> Pixels:
    saturation = np.exp(rng.normal(-0.05, 0.28) * strength)
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02 * strength, (3, 3))
    gains = np.exp((rng.normal(-0.06, 0.2) + rng.normal(0, 0.05, 3)) * strength)
    haze = np.full((3, 1), rng.normal(0, 10 * strength))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.22 * strength))
    mixed = cv2.transform(pixels, np.hstack([gains[:, None] * mix, haze]))
    return cv2.LUT(mixed, curve.round().astype(np.uint8))


@cache
def _noise(side: int) -> Pixels:
    """Drawn once: fresh noise would cost more than all other transforms together."""
    rng = np.random.default_rng(0)
    shape = (side + 64, side + 64)
    noise = 128 + rng.normal(0, 26, (*shape, 1)) + rng.normal(0, 18, (*shape, 3))
    return noise.clip(0, 255).astype(np.uint8)
