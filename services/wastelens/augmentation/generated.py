"""Pictures from a GAN, screened for collapse and for copies of its training photos."""

from pathlib import Path

import numpy as np
from numpy.random import Generator as Rng

from wastelens.augmentation.sources import Made, Sources, boxed_labels
from wastelens.learning import duplicates
from wastelens.learning.formats import Annotation, DatasetError
from wastelens.learning.scene import Scene
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.bundles import DetectorRecord, load_bundle
from wastelens.vision.categories import category_name
from wastelens.vision.decoding import Picture, decode
from wastelens.vision.detector import Detector
from wastelens.vision.generator import Generator

_PROBES = 64
_MAX_ALIKE_SHARE = 0.5
# A scene with an item between these would teach that the item is background.
_DOUBTFUL, _CONFIDENT = 0.25, 0.5
# In grey levels. About 95% of the photos in `materials` and `trashnet` have more.
_BLANK_CONTRAST = 25
_WHOLE_SCENE_SHARE = 0.8


def _is_boxed_backdrop(pixels: Pixels, xyxy: Floats) -> bool:
    """A detector takes a blank scene for a sheet of paper that fills it."""
    fills = boxes.area(xyxy).max() > _WHOLE_SCENE_SHARE * pixels[..., 0].size
    return bool(fills and pixels.std((0, 1)).max() < _BLANK_CONTRAST)


class Generated:
    def __init__(
        self, sources: Sources, gan: Path, detector: Path, any_scene: bool = False
    ) -> None:
        """With `any_scene`, a scene need not show the class whose turn it is."""
        self._any_scene = any_scene
        self._sources, self._gan = sources, Generator(gan)
        record = self._gan.record
        if leaked := sources.held_out_ids & set(record.picture_ids):
            raise DatasetError(
                f"the GAN learnt from {len(leaked)} photos that this set holds out:"
                " train one on this version"
            )
        if sources.has_boxes == bool(record.labels):
            raise DatasetError(
                "a set with boxes needs a GAN of scenes, and class folders one of classes"
            )
        self._detector = (
            Detector(load_bundle(detector, DetectorRecord)) if sources.has_boxes else None
        )
        self._names = {category_name(name): name for name in sources.classes}
        photos = (decode(p.path.read_bytes(), duplicates.DECODED_SIDE) for p in sources.photos)
        self._originals = duplicates.Originals([duplicates.thumbnail(p.pixels) for p in photos])

    def check_can_make(self, name: str) -> None:
        known = self._detector.record.labels if self._detector else self._gan.record.labels
        if (category_name(name) if self._detector else name) not in known:
            whose = "the detector that labels its scenes" if self._detector else "the GAN"
            raise DatasetError(f"{whose} does not know {name}, only {', '.join(known)}")
        rng = np.random.default_rng(0)
        probes = [duplicates.thumbnail(self._draw(name, rng)) for _ in range(_PROBES)]
        earlier, later = duplicates.Originals(probes[::2]), np.stack(probes[1::2])
        if (share := earlier.are_copied_by(later).mean()) > _MAX_ALIKE_SHARE:
            raise DatasetError(
                f"the GAN has collapsed: {share:.0%} of its {name} samples are alike"
            )

    def make(self, name: str, rng: Rng) -> Made | None:
        pixels, version = self._draw(name, rng), self._gan.record.version
        if self._originals.are_copied_by(duplicates.thumbnail(pixels)[None])[0]:
            return None
        if self._detector is None:
            return Made(pixels, (Annotation(name, None),), gan=version)
        found = self._detector.find(Picture(pixels, *pixels.shape[1::-1]))
        found = found[found.confidence >= _DOUBTFUL]
        names = [self._names.get(found.labels[index], "") for index in found.label_indices]
        is_wanted = bool(names) if self._any_scene else name in names
        if not is_wanted or "" in names or found.confidence.min() < _CONFIDENT:
            return None
        if _is_boxed_backdrop(pixels, found.xyxy):
            return None
        labels = boxed_labels(Scene(pixels, found.xyxy), names)
        return Made(pixels, labels, gan=version, labelled_by=self._detector.record.version)

    def _draw(self, name: str, rng: Rng) -> Pixels:
        return self._gan.draw(rng.standard_normal(self._gan.record.latent_size), name)
