"""Labelled crops for training a classifier: real items, pasted ones, and things that are none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from wastelens.learning import cutouts, public_sets
from wastelens.learning.cutouts import Cutout
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.pasting import paste
from wastelens.learning.public_sets import PublicSet
from wastelens.learning.randomness import log_uniform
from wastelens.learning.scene import Scene
from wastelens.learning.stock import load_scene
from wastelens.learning.transforms import through_cheap_camera
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.categories import DEFAULT_CATEGORIES, NOT_WASTE
from wastelens.vision.decoding import Picture
from wastelens.vision.detector import Detector
from wastelens.vision.fusion import CROP_SIDE, MIN_CROP_SIDE
from wastelens.vision.resizing import item_crop

_MAX_CROPS_PER_PHOTO = 4
_WHOLE_PHOTO_SHARE = 0.2


@dataclass(frozen=True)
class Crop:
    pixels: Pixels
    # Those that the item may be.
    categories: tuple[str, ...]
    grade: str = ""
    # For a real item: its photo, and which of the photo's annotations it is.
    photo: str = ""
    annotation: int = -1


def _names(mask: Floats) -> tuple[str, ...]:
    return tuple(DEFAULT_CATEGORIES[index] for index in np.flatnonzero(mask))


def _whole(pixels: Pixels) -> Floats:
    return np.array([0, 0, pixels.shape[1], pixels.shape[0]], np.float32)


def _varied(pixels: Pixels, xyxy: Floats, rng: Generator) -> Pixels:
    """As a detector's imperfect box would crop it, in any pose."""
    size = np.tile(xyxy[2:] - xyxy[:2], 2)
    moved = xyxy + size * rng.normal(0, 0.04, 4).clip(-0.1, 0.1)
    crop = item_crop(pixels, boxes.clip(moved, pixels.shape[1], pixels.shape[0]), CROP_SIDE)
    turned = np.rot90(crop, int(rng.integers(4)) if rng.random() < 0.6 else 0)
    return np.ascontiguousarray(turned[:, :: rng.choice([1, -1])])


def real_crops(source: PublicSet, photo: LabelledPhoto, rng: Generator | None) -> Iterator[Crop]:
    """A photo's items: varied for training, or as they are without `rng`."""
    scene = load_scene(source, photo)
    if not photo.annotations:
        yield Crop(item_crop(scene.pixels, _whole(scene.pixels), CROP_SIDE), (NOT_WASTE,))
    rows = np.flatnonzero(boxes.area(scene.xyxy) >= MIN_CROP_SIDE**2)
    if rng:
        scene = through_cheap_camera(scene, rng, rng.uniform(0, 1))
        rows = rng.permutation(rows)[:_MAX_CROPS_PER_PHOTO]
    for row in rows.tolist():
        box = scene.xyxy[row]
        alone_and_large = (
            len(scene.xyxy) == 1 and boxes.area(box[None]) > 0.03 * scene.pixels[..., 0].size
        )
        if rng and alone_and_large and rng.random() < _WHOLE_PHOTO_SHARE:
            box = _whole(scene.pixels)
        pixels = _varied(scene.pixels, box, rng) if rng else item_crop(scene.pixels, box, CROP_SIDE)
        grade = public_sets.LITTER_GRADES.get(photo.annotations[row].name, "")
        yield Crop(pixels, _names(scene.categories[row]), grade, str(photo.path), row)


def pasted_crops(
    background: Scene, cutout: Cutout, rng: Generator, grade: str = ""
) -> Iterator[Crop]:
    side = len(background.pixels)
    size = log_uniform(rng, 0.2, 0.85) * side
    scene = paste(background, [cutout], [size], rng)
    if len(scene.xyxy) > len(background.xyxy):
        scene = through_cheap_camera(scene, rng, rng.uniform(0.2, 1.2))
        whole = not len(background.xyxy) and size > side / 3 and rng.random() < _WHOLE_PHOTO_SHARE
        box = _whole(scene.pixels) if whole else scene.xyxy[-1]
        yield Crop(_varied(scene.pixels, box, rng), _names(cutout.categories), grade)


def graded_cutouts(photo: LabelledPhoto) -> Iterator[tuple[Cutout, str]]:
    """A litter photo's items, with the grades that only that set has."""
    scene = load_scene(public_sets.LITTER, photo)
    for annotation, categories in zip(photo.annotations, scene.categories, strict=True):
        grade = public_sets.LITTER_GRADES.get(annotation.name)
        if grade and annotation.outline_xy is not None:
            outline_xy = annotation.outline_xy * scene.pixels.shape[1::-1]
            for cutout in cutouts.from_outline(scene.pixels, outline_xy, categories):
                yield cutout, grade


def not_waste_crops(scene: Scene, detector: Detector, rng: Generator) -> Iterator[Crop]:
    """What the detector most nearly mistakes for an item, and a random bare part."""
    scene = through_cheap_camera(scene, rng, rng.uniform(0, 1))
    side = len(scene.pixels)
    size = np.array([log_uniform(rng, 0.15, 1.3), log_uniform(rng, 0.15, 1.3)]).clip(max=1) * side
    corner = rng.random(2) * (side - size)
    anywhere = (
        np.concatenate([corner, corner + size]) if rng.random() < 0.7 else _whole(scene.pixels)
    )
    mistakes = detector.find(Picture(scene.pixels, side, side)).xyxy
    for candidates in (mistakes, anywhere[None]):
        clear = boxes.intersection(candidates, scene.xyxy).sum(1) == 0
        for box in candidates[clear & (boxes.area(candidates) >= MIN_CROP_SIDE**2)][:1]:
            yield Crop(_varied(scene.pixels, box, rng), (NOT_WASTE,))
