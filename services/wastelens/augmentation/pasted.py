"""A set's items, cut out and laid on empty scenes."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from wastelens.augmentation.sources import Made, Sources, boxed_labels
from wastelens.learning import cutouts, transforms
from wastelens.learning.cutouts import Cutout
from wastelens.learning.formats import Annotation, DatasetError, LabelledPhoto
from wastelens.learning.pasting import paste
from wastelens.learning.public_sets import category_mask
from wastelens.learning.randomness import log_uniform, pick
from wastelens.learning.scene import Scene
from wastelens.learning.surfaces import draw_surface
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats

_MAX_PHOTOS_OF_A_CLASS, _MAX_CUTOUTS = 120, 1500
_NEARLY_ALL_XYXY = np.array([[0.03, 0.03, 0.97, 0.97]], np.float32)
# The count of items, and their least and largest share of the scene's short side.
_CROWDS = ((1, 0.3, 0.8), (3, 0.2, 0.55), (5, 0.15, 0.45), (8, 0.08, 0.3))
_ONE_ITEM = (1, 0.6, 0.9)


class Pasted:
    """Behind a cut-out's default categories, one more column holds its index in `_owners`."""

    def __init__(
        self, sources: Sources, backgrounds: Sources | None, pool: Executor, seed: int
    ) -> None:
        self._sources, self._grounds = sources, backgrounds or sources
        self._empty = [
            photo
            for photo in self._grounds.photos
            if not photo.annotations and self._grounds.picture_id(photo) not in sources.held_out_ids
        ]
        if backgrounds and not self._empty:
            raise DatasetError("the backgrounds have no training photo without labels")
        self._owners: list[tuple[str, str]] = []
        self._by_class: dict[str, list[Cutout]] = {}
        rng, each = np.random.default_rng(seed), max(8, _MAX_CUTOUTS // len(sources.classes))
        for name, photos in sources.by_class.items():
            chosen = [
                photos[n] for n in rng.permutation(len(photos))[: min(each, _MAX_PHOTOS_OF_A_CLASS)]
            ]
            lifted: Iterator[list[Cutout]] = pool.map(
                list, [self._lift(photo, name) for photo in chosen]
            )
            pairs = (
                (photo, one) for photo, some in zip(chosen, lifted, strict=True) for one in some
            )
            for photo, cutout in itertools.islice(list(pairs), each):
                categories = np.append(category_mask(name.lower()), len(self._owners))
                self._owners.append((name, sources.picture_id(photo)))
                self._by_class.setdefault(name, []).append(replace(cutout, categories=categories))

    def check_can_make(self, name: str) -> None:
        self._sources.of_class(name)
        if name not in self._by_class:
            raise DatasetError(
                f"no item of {name} could be cut out: it takes polygons, or items that stand"
                " alone and apart from their backdrop"
            )

    def make(self, name: str, rng: Generator) -> Made | None:
        ground, used = self._background(rng)
        count, least, most = pick(rng, _CROWDS) if self._sources.has_boxes else _ONE_ITEM
        names = [name, *(pick(rng, list(self._by_class)) for _ in range(count - 1))]
        chosen = [pick(rng, self._by_class[one]) for one in names]
        sizes = [log_uniform(rng, least, most) * min(ground.pixels.shape[:2]) for _ in chosen]
        ground = replace(ground, categories=np.zeros((0, len(chosen[0].categories)), np.float32))
        scene = paste(ground, chosen, sizes, rng)
        owners = [self._owners[int(index)] for index in scene.categories[:, -1]]
        if name not in (one for one, _ in owners):
            return None
        scene = transforms.through_cheap_camera(scene, rng, rng.uniform(0, 0.6))
        labels: tuple[Annotation, ...] = (Annotation(name, None),)
        if self._sources.has_boxes:
            labels = boxed_labels(scene, [one for one, _ in owners])
        return Made(scene.pixels, labels, tuple(sorted({*used, *(id_ for _, id_ in owners)})))

    def _background(self, rng: Generator) -> tuple[Scene, list[str]]:
        if not self._empty:
            return Scene(draw_surface(self._sources.long_side, rng)), []
        photo = pick(rng, self._empty)
        return self._grounds.scene(photo), [self._grounds.picture_id(photo)]

    def _lift(self, photo: LabelledPhoto, name: str) -> Iterator[Cutout]:
        scene = self._sources.scene(photo)
        size = scene.pixels.shape[1::-1]
        outlines = [
            a.outline_xy for a in photo.annotations if a.name == name and a.outline_xy is not None
        ]
        for outline_xy in outlines:
            yield from cutouts.from_outline(scene.pixels, outline_xy * size, category_mask())
        if outlines:
            return
        if not self._sources.has_boxes:
            yield from cutouts.from_whole_photo(
                scene.pixels, boxes.scale(_NEARLY_ALL_XYXY, *size)[0]
            )
            return
        # Other classes' boxes stay, since they decide what stands alone.
        is_wanted: Floats = scene.categories == self._sources.classes.index(name)
        rows = np.hstack([np.tile(category_mask(name.lower()), (len(is_wanted), 1)), is_wanted])
        scene = replace(scene, categories=rows)
        found = list(cutouts.from_plain_backdrop(scene)) or cutouts.from_any_backdrop(scene)
        yield from (cutout for cutout in found if cutout.categories[-1])
