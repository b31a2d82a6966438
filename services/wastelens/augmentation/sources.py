"""The photos that pictures may be made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.random import Generator

from wastelens.learning.datasets.survey import Survey
from wastelens.learning.formats import Annotation, DatasetError, LabelledPhoto
from wastelens.learning.scene import Scene
from wastelens.vision import boxes
from wastelens.vision.arrays import Pixels
from wastelens.vision.decoding import decode
from wastelens.vision.resizing import fitted

HELD_OUT = ("valid", "test")
_CACHE_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Made:
    pixels: Pixels
    annotations: tuple[Annotation, ...]
    sources: tuple[str, ...] = ()
    gan: str = ""
    labelled_by: str = ""


class Maker(Protocol):
    def check_can_make(self, name: str) -> None:
        """Raises if no picture of this class could come of it."""

    def make(self, name: str, rng: Generator) -> Made | None:
        """A picture that shows the class, or None if this try gave none."""


class Sources:
    """Real training photos, less any that is a copy of a held-out one."""

    def __init__(self, surveyed: Survey, long_side: int) -> None:
        dataset, self._facts, self.long_side = surveyed.dataset, surveyed.facts, long_side
        self.classes, self.has_boxes = dataset.classes, not dataset.has_class_labels
        held_out = {photo.name for photo in dataset.photos if photo.split in HELD_OUT}
        held_out |= {name for group in surveyed.copies if held_out & set(group) for name in group}
        self.held_out_ids = {self._facts[name].sha256.hex() for name in held_out}
        self.photos = [
            photo
            for photo in dataset.photos
            if photo.name not in held_out and not (photo.crowds or self._facts[photo.name].origin)
        ]
        self.by_class: dict[str, list[LabelledPhoto]] = {name: [] for name in self.classes}
        for photo in self.photos:
            for name in {label.name for label in photo.annotations}:
                self.by_class[name].append(photo)
        self._pixels = lru_cache(_CACHE_BYTES // (3 * long_side**2))(self._load)

    def of_class(self, name: str) -> list[LabelledPhoto]:
        if name not in self.by_class:
            raise DatasetError(f"there is no class {name!r}: the set has {', '.join(self.classes)}")
        if not self.by_class[name]:
            raise DatasetError(f"{name} has no real training photo to make more from")
        return self.by_class[name]

    def picture_id(self, photo: LabelledPhoto) -> str:
        return self._facts[photo.name].sha256.hex()

    def scene(self, photo: LabelledPhoto) -> Scene:
        """Each item's one category is the index of its class."""
        pixels = self._pixels(photo.path)
        boxed = [label for label in photo.annotations if label.xyxy is not None]
        xyxy = np.array([label.xyxy for label in boxed], np.float32).reshape(-1, 4)
        indices = np.array([self.classes.index(label.name) for label in boxed], np.float32)
        return Scene(pixels, boxes.scale(xyxy, *pixels.shape[1::-1]), indices[:, None])

    def _load(self, path: Path) -> Pixels:
        pixels = decode(path.read_bytes(), self.long_side).pixels
        return fitted(pixels, min(self.long_side, max(pixels.shape[:2])), 1)


def boxed_labels(scene: Scene, names: Sequence[str]) -> tuple[Annotation, ...]:
    height, width = scene.pixels.shape[:2]
    shares = boxes.scale(scene.xyxy, 1 / width, 1 / height).clip(0, 1)
    return tuple(Annotation(name, xyxy) for name, xyxy in zip(names, shares, strict=True))
