"""A public set's training photos as scenes and cut-outs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from wastelens.learning import cutouts, masks, public_sets
from wastelens.learning.cutouts import Cutout
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.public_sets import PublicSet
from wastelens.learning.scene import Scene
from wastelens.learning.scores import Boxes
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.decoding import decode

# A box that stands in for "the item is somewhere in the middle".
_MIDDLE_XYXY = np.array([0.03, 0.03, 0.97, 0.97], np.float32)
_HOUSEHOLD_CUTOUTS = public_sets.category_mask("medical", "e_waste", "glass")


@dataclass(frozen=True)
class Stock:
    source: PublicSet
    photos: list[LabelledPhoto]
    cutouts: list[Cutout]
    # By photo: each item's chance of each category, where a classifier has had its say.
    soft_labels: Mapping[Path, Floats] = field(default_factory=dict)


def load_scene(source: PublicSet, photo: LabelledPhoto) -> Scene:
    picture = decode(photo.path.read_bytes())
    if not photo.annotations:
        return Scene(picture.pixels)
    xyxy = np.stack([_MIDDLE_XYXY if a.xyxy is None else a.xyxy for a in photo.annotations])
    categories = np.stack([source.possible_categories(a.name) for a in photo.annotations])
    return Scene(picture.pixels, boxes.scale(xyxy, picture.width, picture.height), categories)


def load_stock(source: PublicSet, data: Path) -> Stock:
    photos = source.training_photos(data)
    if source is public_sets.TRASHNET:
        # `materials` holds its other classes, with boxes.
        photos = [photo for photo in photos if photo.annotations[0].name == "trash"]
    if source in (public_sets.TRASHNET, public_sets.TEXTILES):
        photos = [boxed for photo in photos for boxed in _with_found_box(source, photo)]
    return stock_of(source, photos)


def stock_of(source: PublicSet, photos: list[LabelledPhoto]) -> Stock:
    return Stock(source, photos, [c for photo in photos for c in _cutouts(source, photo)])


def _with_found_box(source: PublicSet, photo: LabelledPhoto) -> Iterator[LabelledPhoto]:
    """A one-item photo with a model-labelled box, if the item stands out from its backdrop."""
    scene = load_scene(source, photo)
    mask = masks.grab_cut(scene.pixels, scene.xyxy[0])
    least_share = 0.2 if source is public_sets.TEXTILES else 0.03
    if mask.mean() > least_share and masks.solidity(mask) > 0.7:
        xyxy = boxes.scale(masks.box_of(mask), 1 / mask.shape[1], 1 / mask.shape[0])
        yield replace(photo, annotations=(replace(photo.annotations[0], xyxy=xyxy),))


def _cutouts(source: PublicSet, photo: LabelledPhoto) -> Iterator[Cutout]:
    scene = load_scene(source, photo)
    if source is public_sets.LITTER:
        for annotation, categories in zip(photo.annotations, scene.categories, strict=True):
            if annotation.outline_xy is not None:
                outline_xy = annotation.outline_xy * scene.pixels.shape[1::-1]
                yield from cutouts.from_outline(scene.pixels, outline_xy, categories)
    elif source is public_sets.MATERIALS:
        yield from cutouts.from_plain_backdrop(scene)
    elif source is public_sets.HOUSEHOLD:
        # Its other classes are the same few objects again and again.
        if (scene.categories @ _HOUSEHOLD_CUTOUTS).any():
            found = cutouts.from_any_backdrop(scene)
            yield from (cutout for cutout in found if cutout.categories @ _HOUSEHOLD_CUTOUTS)
    else:
        yield from cutouts.from_any_backdrop(scene)


def with_categories(source: PublicSet, photo: LabelledPhoto) -> LabelledPhoto:
    """Its items named as categories. A class that leaves the material open gives no name."""
    named = (replace(one, name=source.categories[one.name]) for one in photo.annotations)
    items = (one if one.name in DEFAULT_CATEGORIES else replace(one, name="") for one in named)
    return replace(photo, annotations=tuple(items))


def labelled_boxes(source: PublicSet, photo: LabelledPhoto, width: int, height: int) -> Boxes:
    """A photo's labels in pixels."""
    items = with_categories(source, photo).annotations
    xyxy = np.array([one.xyxy for one in items], np.float32).reshape(-1, 4)
    return Boxes(boxes.scale(xyxy, width, height), [one.name for one in items], np.ones(len(xyxy)))
