"""Cut-outs dropped on a background, with shadows, overlap and exact boxes."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from wastelens.learning import masks
from wastelens.learning.cutouts import Cutout
from wastelens.learning.public_sets import category_mask, is_any_of
from wastelens.learning.randomness import log_uniform
from wastelens.learning.scene import Scene
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels

_MAX_OVERLAP = 0.35
_MAX_ENLARGEMENT = 2.5
_PLACEMENT_TRIES = 4
_MAY_BE_CLEAR = category_mask("glass", "plastic")


def paste(
    scene: Scene, cutouts: Sequence[Cutout], long_sides: Sequence[float], rng: Generator
) -> Scene:
    """Add each cut-out at about the given size in pixels, leaving out those that find no room."""
    pixels, xyxy, categories = scene.pixels.copy(), scene.xyxy, scene.categories
    # Items share the scene's light: dimmer on a dark ground, shadows all one way.
    light = float(np.clip(pixels[::8, ::8].mean() / 130, 0.55, 1) ** rng.uniform(0, 1.3))
    shadow_xy = rng.normal(0, 0.035, 2)
    for cutout, long_side in zip(cutouts, long_sides, strict=True):
        rgba = _posed(cutout, long_side, light, rng)
        box = _find_room(rgba, pixels, xyxy, rng)
        if box is None:
            continue
        left, top = box[:2].astype(int)
        if rng.random() < 0.75:
            _cast_shadow(pixels, rgba, box[:2] + shadow_xy * long_side, rng.uniform(0.15, 0.65))
        overlay(pixels, rgba, left, top)
        xyxy = np.vstack([xyxy, boxes.clip(box, pixels.shape[1], pixels.shape[0])])
        categories = np.vstack([categories, cutout.categories])
    return Scene(pixels, xyxy, categories)


def overlay(pixels: Pixels, rgba: Pixels, left: int, top: int) -> None:
    """Blend `rgba` into `pixels` in place; it may reach past their edges."""
    height, width = pixels.shape[:2]
    rgba = rgba[max(0, -top) : max(0, height - top), max(0, -left) : max(0, width - left)]
    if not rgba.size:
        return
    window = pixels[max(0, top) :, max(0, left) :][: rgba.shape[0], : rgba.shape[1]]
    alpha = rgba[..., 3].astype(np.float32) / 255
    window[:] = cv2.blendLinear(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), window, alpha, 1 - alpha)


def _posed(cutout: Cutout, long_side: float, light: float, rng: Generator) -> Pixels:
    rgba = cutout.rgba
    if (
        cutout.clear_alpha is not None
        and is_any_of(cutout.categories, _MAY_BE_CLEAR)
        and rng.random() < 0.7
    ):
        body = rng.uniform(0.2, 0.7)
        rgba = rgba.copy()
        rgba[..., 3] = cv2.addWeighted(rgba[..., 3], body, cutout.clear_alpha, 1 - body, 0)
    zoom = min(long_side / max(rgba.shape[:2]), _MAX_ENLARGEMENT)
    stretch = log_uniform(rng, 0.82, 1.22)
    size = max(3, round(rgba.shape[1] * zoom * stretch)), max(3, round(rgba.shape[0] * zoom))
    rgba = cv2.resize(rgba, size, interpolation=cv2.INTER_AREA if zoom < 0.5 else cv2.INTER_LINEAR)
    gains = light * rng.uniform(0.75, 1.15) * rng.uniform(0.94, 1.06, 3)
    rgba = cv2.transform(cv2.flip(rgba, 1) if rng.random() < 0.5 else rgba, np.diag([*gains, 1]))
    side = int(np.hypot(*size)) + 2
    turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(0, 360), 1)
    turn[:, 2] += (side - np.array(size)) / 2
    rgba = cv2.warpAffine(rgba, turn, (side, side))
    left, top, right, bottom = masks.box_of(rgba[..., 3] > 24).astype(int)
    return rgba[top:bottom, left:right]


def _find_room(rgba: Pixels, pixels: Pixels, taken_xyxy: Floats, rng: Generator) -> Floats | None:
    size, canvas = np.array(rgba.shape[1::-1]), np.array(pixels.shape[1::-1])
    if size.min() < 3:
        return None
    overhang = 0.3 * size if rng.random() < 0.25 else 0 * size  # cut by the frame's edge
    for _ in range(_PLACEMENT_TRIES):
        corner = np.round(rng.random(2) * (canvas - size + 2 * overhang) - overhang)
        box = np.concatenate([corner, corner + size]).astype(np.float32)[None]
        hides, hidden = boxes.share_inside(taken_xyxy, box), boxes.share_inside(box, taken_xyxy)
        if max(hides.max(initial=0), hidden.max(initial=0)) < _MAX_OVERLAP:
            return np.asarray(box[0])
    return None


def _cast_shadow(pixels: Pixels, rgba: Pixels, corner_xy: Floats, depth: float) -> None:
    margin = max(1, max(rgba.shape) // 20)
    alpha = cv2.copyMakeBorder(rgba[..., 3], *[margin] * 4, cv2.BORDER_CONSTANT)  # type: ignore[call-overload]
    shadow = np.zeros((*alpha.shape, 4), np.uint8)
    shadow[..., 3] = cv2.convertScaleAbs(cv2.blur(alpha, (2 * margin, 2 * margin)), alpha=depth)
    left, top = (corner_xy - margin).astype(int)
    overlay(pixels, shadow, left, top)
