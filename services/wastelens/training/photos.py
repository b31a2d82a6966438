"""A site's labelled photos, as a detector's training wants them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from wastelens.learning.formats import LabelledPhoto
from wastelens.training.errors import TrainingError
from wastelens.vision.categories import NOT_WASTE, category_name


@dataclass(frozen=True)
class Photos:
    """Classes are named as categories: "PET Bottle" as `pet_bottle`, which rule sets use."""

    name: str
    # Those that `train` has items of.
    classes: tuple[str, ...]
    train: Sequence[LabelledPhoto]
    valid: Sequence[LabelledPhoto]

    @classmethod
    def of(cls, name: str, train: Sequence[LabelledPhoto], valid: Sequence[LabelledPhoto]) -> Self:
        train, valid = as_categories(train), as_categories(valid)
        for split, photos in (("train", train), ("valid", valid)):
            if not any(photo.annotations for photo in photos):
                raise TrainingError(f"{name} has no labelled item in its {split} split")
        classes = sorted({one.name for photo in train for one in photo.annotations})
        if NOT_WASTE in classes:
            raise TrainingError(f"a detector has no class {NOT_WASTE}: leave such things unboxed")
        return cls(name, tuple(classes), train, valid)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for photo in (*self.train, *self.valid):
            boxes = [(one.name, *map(float, one.xyxy)) for one in photo.annotations]  # type: ignore[arg-type]
            digest.update(repr((photo.path.name, boxes)).encode())
        return digest.hexdigest()[:16]


def as_categories(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    if any(one.xyxy is None for photo in photos for one in photo.annotations):
        raise TrainingError("a detector needs boxes, and these photos have only a class each")
    try:
        return [
            replace(
                p, annotations=tuple(replace(a, name=category_name(a.name)) for a in p.annotations)
            )
            for p in photos
        ]
    except ValueError as error:
        raise TrainingError(f"rename a class: {error}") from None
