"""Other views of a set's own photos."""

from numpy.random import Generator

from wastelens.augmentation.sources import Made, Sources, boxed_labels
from wastelens.learning import transforms
from wastelens.learning.formats import Annotation
from wastelens.learning.randomness import pick

_MOSAIC_SHARE, _ERASED_SHARE = 0.2, 0.25
# Rare, since colour tells materials apart.
_INVERTED_SHARE = 0.02
# A box around a turned box is too large, so a photo with boxes turns only a little.
_MAX_DEGREES_WITH_BOXES = 6


class Classical:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def check_can_make(self, name: str) -> None:
        self._sources.of_class(name)

    def make(self, name: str, rng: Generator) -> Made | None:
        sources = self._sources
        count = 4 if sources.has_boxes and rng.random() < _MOSAIC_SHARE else 1
        photos = [pick(rng, sources.of_class(name)) for _ in range(count)]
        degrees = _MAX_DEGREES_WITH_BOXES if sources.has_boxes else 45
        views = [transforms.turned_view(sources.scene(photo), degrees, rng) for photo in photos]
        scene = transforms.mosaic(views, rng) if count > 1 else views[0]
        if rng.random() < _ERASED_SHARE:
            scene = transforms.partly_erased(scene, rng)
        if rng.random() < _INVERTED_SHARE:
            scene = transforms.inverted(scene)
        scene = transforms.through_cheap_camera(scene, rng, rng.uniform(0.3, 1))
        labels: tuple[Annotation, ...] = (Annotation(name, None),)
        if sources.has_boxes:
            labels = boxed_labels(scene, [sources.classes[int(i)] for i in scene.categories[:, 0]])
        if name not in {label.name for label in labels}:
            return None
        return Made(scene.pixels, labels, tuple(sorted(set(map(sources.picture_id, photos)))))
