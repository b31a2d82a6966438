"""The numbers that a set's photos and classes have in COCO files, exported or scored."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from wastelens.learning.formats import Dataset, LabelledPhoto


def image_ids(photos: Sequence[LabelledPhoto]) -> list[int]:
    """For one split: the source's own ids, or else the files' numbers, or else a count from 1."""
    stems = (PurePosixPath(photo.name).stem for photo in photos)
    own = [photo.coco_id for photo in photos if photo.coco_id is not None]
    numbered = [int(stem) for stem in stems if re.fullmatch(r"[0-9]{1,15}", stem)]
    for ids in (own, numbered):
        if len(set(ids)) == len(photos):
            return ids
    return list(range(1, len(photos) + 1))


def category_ids(dataset: Dataset) -> dict[int, str]:
    """Merged classes have several numbers, and dropped ones an empty name."""
    return dict(dataset.category_ids) or dict(enumerate(dataset.classes, 1))
