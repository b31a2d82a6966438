"""The stream of training scenes from a site's own labelled photos."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from wastelens.learning import transforms
from wastelens.learning.batteries import render_battery
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.pasting import paste
from wastelens.learning.randomness import log_uniform
from wastelens.learning.scene import Scene
from wastelens.learning.surfaces import draw_surface
from wastelens.vision import boxes
from wastelens.vision.decoding import decode
from wastelens.vision.resizing import fitted

_CLOSEST_ZOOM = 1.5
_CACHE_BYTES = 400 * 2**20
_EMPTY_SHARE = 0.03
_BATTERY_SHARE = 0.06


class OwnScenes:
    """Annotations are named as in `labels`. Unless `varied`, each photo is shown as it is."""

    def __init__(
        self, photos: Sequence[LabelledPhoto], labels: Sequence[str], side: int, varied: bool = True
    ) -> None:
        self._varied = varied
        self._photos, self._labels, self._side = photos, list(labels), side
        self._one_hot = np.eye(len(labels), dtype=np.float32)
        self._long_side = round(_CLOSEST_ZOOM * side)
        self._scene = lru_cache(_CACHE_BYTES // (3 * self._long_side**2))(self._load)
        # Few sites have photos of batteries, and a detector forgets what it no longer sees.
        self._draws_batteries = "battery" in labels

    def draw(self, rng: Generator) -> Scene:
        if not self._varied:
            return transforms.plain_view(self._any(rng), self._side)
        if rng.random() < _EMPTY_SHARE:
            scene = Scene(draw_surface(self._side, rng), categories=self._one_hot[:0])
        else:
            usual = rng.random() < 0.7
            zoom = log_uniform(rng, *((0.8, 1.25) if usual else (0.5, _CLOSEST_ZOOM)))
            scene = transforms.random_view(self._any(rng), self._side, zoom, rng)
        if self._draws_batteries and rng.random() < _BATTERY_SHARE:
            scene = self._with_battery(scene, rng)
        return transforms.through_cheap_camera(scene, rng, rng.uniform(0, 1))

    def _any(self, rng: Generator) -> Scene:
        return self._scene(int(rng.integers(len(self._photos))))

    def _with_battery(self, scene: Scene, rng: Generator) -> Scene:
        category = self._one_hot[self._labels.index("battery")]
        battery = replace(render_battery(rng), categories=category, clear_alpha=None)
        return paste(scene, [battery], [log_uniform(rng, 0.1, 0.6) * self._side], rng)

    def _load(self, index: int) -> Scene:
        photo = self._photos[index]
        pixels = decode(photo.path.read_bytes(), self._long_side).pixels
        if max(pixels.shape) > self._long_side:
            pixels = fitted(pixels, self._long_side, 1)
        xyxy = np.array([one.xyxy for one in photo.annotations], np.float32).reshape(-1, 4)
        columns = [self._labels.index(one.name) for one in photo.annotations]
        height, width = pixels.shape[:2]
        return Scene(pixels, boxes.scale(xyxy, width, height), self._one_hot[columns])
