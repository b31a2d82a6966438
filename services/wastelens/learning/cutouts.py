"""Items lifted off their photos, ready to be pasted into new scenes."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from wastelens.learning import masks
from wastelens.learning.public_sets import category_mask, is_any_of
from wastelens.learning.scene import Scene
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Mask, Pixels

_MIN_SIDE = 28  # pixels, geometric mean; smaller items hold too little to enlarge
_MAX_SIDE = 256
_MIN_CONTRAST = 12
_MIN_SHARE_OF_PHOTO = 0.05
# Clear or white parts of these match the backdrop, and leave bites in the mask.
_OFTEN_PALE = category_mask("glass", "plastic", "paper", "metal")


@dataclass(frozen=True)
class Cutout:
    rgba: Pixels
    categories: Floats
    # Alpha for showing the item as see-through: low where it looked like its backdrop.
    clear_alpha: Pixels | None = None


def from_outline(pixels: Pixels, outline_xy: Floats, categories: Floats) -> Iterator[Cutout]:
    mask = np.zeros(pixels.shape[:2], np.uint8)
    cv2.fillPoly(mask, [outline_xy.round().astype(np.int32)], (1,))
    if np.sqrt(mask.sum()) >= _MIN_SIDE and pixels[mask > 0].mean() > 25:
        yield _lift(pixels, mask, categories)


def from_plain_backdrop(scene: Scene) -> Iterator[Cutout]:
    contrast = masks.backdrop_contrast(scene.pixels, scene.xyxy)
    if contrast is None:
        return
    for index in _standing_alone(scene):
        left, top, right, bottom = scene.xyxy[index].round().astype(int)
        inside = np.zeros(contrast.shape, bool)
        inside[top:bottom, left:right] = True
        mask = masks.largest_region(inside & (contrast > _MIN_CONTRAST))
        if 0.5 < masks.solidity(mask) < 0.85 and is_any_of(scene.categories[index], _OFTEN_PALE):
            mask = masks.largest_region(mask, convex=True)
        if _fits(mask, scene.xyxy[index]):
            yield _lift(scene.pixels, mask, scene.categories[index], contrast)


def from_any_backdrop(scene: Scene) -> Iterator[Cutout]:
    """Slower and rougher than `from_plain_backdrop`, for items on floors and tables."""
    for index in _standing_alone(scene):
        mask = masks.grab_cut(scene.pixels, scene.xyxy[index])
        if _fits(mask, scene.xyxy[index]):
            yield _lift(scene.pixels, mask, scene.categories[index])


def from_whole_photo(pixels: Pixels, within_xyxy: Floats) -> Iterator[Cutout]:
    """The one item of a photo that has no box."""
    mask = masks.grab_cut(pixels, within_xyxy)
    if mask.mean() > _MIN_SHARE_OF_PHOTO and masks.solidity(mask) > 0.72:
        yield _lift(pixels, mask, category_mask())


def _standing_alone(scene: Scene) -> list[int]:
    """Items that are large enough, mostly in view, and touched only by their own small parts."""
    height, width = scene.pixels.shape[:2]
    areas = boxes.area(scene.xyxy)
    inside = boxes.share_inside(scene.xyxy, scene.xyxy)
    np.fill_diagonal(inside, 0)
    is_part = (inside.T > 0.7) & (areas[None] < 0.25 * areas[:, None])
    crowded = ((inside > 0.08) & ~is_part).any(1)
    edges_touched = (np.abs(scene.xyxy - [0, 0, width, height]) < 2).sum(1)
    return list(np.flatnonzero(~crowded & (edges_touched < 3) & (areas > (1.5 * _MIN_SIDE) ** 2)))


def _fits(mask: Mask, xyxy: Floats) -> bool:
    overlap = boxes.iou(masks.box_of(mask)[None], xyxy[None])[0, 0]
    return bool(overlap > 0.7 and masks.solidity(mask) > 0.72)


def _lift(pixels: Pixels, mask: Mask, categories: Floats, contrast: Floats | None = None) -> Cutout:
    left, top, right, bottom = masks.box_of(mask).astype(int)
    # Shrinking the mask by a pixel keeps the old backdrop from showing as a halo.
    alpha = cv2.blur(cv2.erode(mask * np.uint8(255), np.ones((3, 3), np.uint8)), (2, 2))
    layers = [pixels, alpha]
    if contrast is not None:
        layers.append((alpha * np.minimum(contrast / 70, 1)).astype(np.uint8))
    stack = np.dstack(layers)[top:bottom, left:right]
    shrink = min(1.0, _MAX_SIDE / max(stack.shape[:2]))
    rgba, clear_alpha = (
        cv2.resize(part, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        for part in (stack[..., :4], stack[..., -1])
    )
    return Cutout(rgba, categories, None if contrast is None else clear_alpha)
