"""From a label file's numbers to boxes on the upright photo."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wastelens.learning.datasets.tree import File
from wastelens.learning.formats import Annotation, DatasetError
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.decoding import SIDEWAYS_ORIENTATIONS, size_and_orientation

MAX_CLASSES = 2000
_MAX_NAME_LENGTH = 128
# How far, as a share of the photo, a box may stick out: unremarked, and at all.
_ROUNDING, _FAR_OUTSIDE = 0.01, 0.5
_SAME_SHAPE = 0.05


def class_name(text: object) -> str:
    name = unicodedata.normalize("NFC", " ".join(text.split())) if isinstance(text, str) else ""
    if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.isprintable():
        shown = repr(text[:80]) if isinstance(text, str) else type(text).__name__
        raise DatasetError(
            f"expected a class name of 1 to {_MAX_NAME_LENGTH} printable characters, got {shown}"
        )
    return name


def numbers(fields: Sequence[object]) -> list[float]:
    found = []
    for field in fields:
        try:
            found.append(float(field.replace(",", ".") if isinstance(field, str) else field))  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            found.append(math.nan)
        if not abs(found[-1]) < 1e9:
            raise DatasetError(f"expected a number, got {repr(field)[:40]}")
    return found


def annotation(name: str, points_xy: Floats) -> tuple[Annotation, str]:
    """From two corners or an outline, as shares; with a remark if there is one."""
    xyxy = boxes.around(points_xy)
    edges = xyxy.tolist()
    outside = max(-min(edges), max(edges) - 1)
    if outside > _FAR_OUTSIDE:
        raise DatasetError(f"the box lies far outside the photo: it spans {_span(edges)}")
    label = Annotation(name, xyxy.clip(0, 1), points_xy.clip(0, 1) if len(points_xy) > 2 else None)
    if not has_area(label):
        return label, "the box has no area, and is not imported"
    return label, f"clipped to the photo: the box spans {_span(edges)}" * (outside > _ROUNDING)


def _span(edges: list[float]) -> str:
    left, top, right, bottom = edges
    return f"{left:.0%} to {right:.0%} across and {top:.0%} to {bottom:.0%} down"


def has_area(label: Annotation) -> bool:
    if label.xyxy is None:
        return True
    left, top, right, bottom = label.xyxy.tolist()
    return bool(right > left and bottom > top)


@dataclass(frozen=True)
class Frame:
    """The picture as the labelling tool showed it."""

    width: float
    height: float
    orientation: int = 1  # the EXIF turn that the tool ignored

    @classmethod
    def of(cls, picture: File, stated_width: float, stated_height: float) -> Self:
        """A tool that ignores EXIF gives itself away by the size that it states."""
        width, height, orientation = size_and_orientation(picture.path)
        if min(stated_width, stated_height) <= 0:
            return cls(width, height)
        stated, upright = math.log(stated_width / stated_height), math.log(width / height)
        if abs(stated + upright) < min(_SAME_SHAPE, abs(stated - upright)):
            if orientation in SIDEWAYS_ORIENTATIONS:
                return cls(stated_width, stated_height, orientation)
            raise DatasetError(
                f"labelled as {stated_width:g}x{stated_height:g}, but {picture.name} is"
                f" {width}x{height}: it was turned after labelling"
            )
        return cls(stated_width, stated_height)

    def shares(self, pixels_xy: Floats) -> Floats:
        points = pixels_xy * np.array([1 / self.width, 1 / self.height], np.float32)
        if self.orientation not in SIDEWAYS_ORIENTATIONS:
            return np.asarray(points)
        mirrored = [self.orientation in (6, 7), self.orientation in (7, 8)]
        return np.where(mirrored, 1 - points[:, ::-1], points[:, ::-1])
