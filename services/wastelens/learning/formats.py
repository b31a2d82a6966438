"""Labelled photos in memory, whatever format they were read from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wastelens.vision.arrays import Floats

SPLITS = ("train", "valid", "test")


class DatasetError(ValueError):
    """A data set cannot be read, changed or written."""


@dataclass(frozen=True, slots=True)
class Annotation:
    """One labelled item. Coordinates are shares of the upright image's width and height."""

    name: str
    xyxy: Floats | None  # None where the set has class labels only
    outline_xy: Floats | None = None


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    path: Path
    annotations: tuple[Annotation, ...] = ()
    split: str = ""  # one of SPLITS, or empty where the set does not say
    name: str = ""  # its path within the set, with "/"
    # Piles boxed as a whole. Finding an item in one is neither right nor wrong.
    crowds: tuple[Annotation, ...] = ()
    coco_id: int | None = None


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int  # 0 for the file as a whole
    message: str
    # An error spoils its photo. Anything else is mended or passed over.
    is_error: bool = False
    photo: str = ""

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return self.message if where == "." else f"{where}: {self.message}"


@dataclass(frozen=True)
class Dataset:
    format: str
    classes: tuple[str, ...]
    photos: list[LabelledPhoto]
    problems: list[Problem] = field(default_factory=list)
    # A COCO source's own numbers, by which other tools' results name the classes.
    category_ids: Mapping[int, str] = field(default_factory=dict)

    @property
    def has_class_labels(self) -> bool:
        """Whether each photo is labelled as a whole, and not with boxes."""
        return any(label.xyxy is None for photo in self.photos for label in photo.annotations)

    @property
    def box_count(self) -> int:
        return sum(label.xyxy is not None for photo in self.photos for label in photo.annotations)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.is_error]

    def photos_in(self, split: str) -> list[LabelledPhoto]:
        return [photo for photo in self.photos if photo.split == split]

    def label_counts(self, split: str) -> Counter[str]:
        return Counter(label.name for photo in self.photos_in(split) for label in photo.annotations)
