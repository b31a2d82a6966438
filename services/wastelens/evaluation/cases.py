"""What a model is shown, what it should say, and what it said."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from wastelens.learning.datasets.classes import as_category
from wastelens.learning.formats import Annotation, LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Mask, Pixels
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.decoding import decode, size_and_orientation
from wastelens.vision.fusion import CROP_SIDE
from wastelens.vision.resizing import fitted, item_crop

# No model looks closer than this.
_LONG_SIDE = 1024


@dataclass(frozen=True)
class Case:
    """A photo, or one item cut from it. A label for all of it is a box around all of it."""

    photo: int  # crops of one photo are resampled together
    name: str
    path: Path
    width: int
    height: int
    truth: Boxes  # in pixels
    crowds: Boxes
    crop_xyxy: Floats | None = None  # in shares of the photo

    @classmethod
    def of(cls, number: int, photo: LabelledPhoto) -> Self:
        width, height, _ = size_and_orientation(photo.path)

        def in_pixels(labels: Sequence[Annotation]) -> Boxes:
            shares = [[0, 0, 1, 1] if label.xyxy is None else label.xyxy for label in labels]
            xyxy = boxes.scale(np.array(shares, float).reshape(-1, 4), width, height)
            return Boxes(xyxy, [as_category(label.name) for label in labels], np.ones(len(labels)))

        truth, crowds = in_pixels(photo.annotations), in_pixels(photo.crowds)
        return cls(number, photo.name, photo.path, width, height, truth, crowds)

    @property
    def is_empty(self) -> bool:
        return not {*self.truth.categories, *self.crowds.categories} - {NOT_WASTE}

    def as_whole(self, category: str, confidence: float = 1) -> Boxes:
        xyxy = np.array([[0, 0, self.width, self.height]], float)
        return Boxes(xyxy, [category], np.array([confidence]))

    def single_items(self) -> Iterator[Self]:
        """Each labelled item as the `accurate` profile crops it, or else the empty scene."""
        if self.is_empty:
            yield replace(self, truth=self.as_whole(NOT_WASTE))
            return
        square = replace(self, width=CROP_SIDE, height=CROP_SIDE, crowds=nothing())
        shares = boxes.scale(self.truth.xyxy, 1 / self.width, 1 / self.height)
        for xyxy, category in zip(shares, self.truth.categories, strict=True):
            yield replace(square, truth=square.as_whole(category), crop_xyxy=xyxy)

    def pixels(self) -> Pixels:
        pixels = decode(self.path.read_bytes(), _LONG_SIDE).pixels
        if self.crop_xyxy is not None:
            xyxy = boxes.scale(self.crop_xyxy, pixels.shape[1], len(pixels))
            return item_crop(pixels, xyxy, CROP_SIDE)
        return fitted(pixels, _LONG_SIDE, 1) if max(pixels.shape) > _LONG_SIDE else pixels

    def content(self) -> bytes:
        return self.path.read_bytes() if self.crop_xyxy is None else encoded(self.pixels())


@dataclass(frozen=True)
class Reply:
    found: Boxes  # in the case's pixels, down to the least confidence
    listed: Mask  # those that a caller gets by default
    # Where each item was sent, with its grade; the stream is empty if it was unsure.
    streams: Sequence[str]
    grades: Sequence[str]


def nothing() -> Boxes:
    return Boxes(np.empty((0, 4)), [], np.empty(0))


def encoded(pixels: Pixels, kind: str = "BMP", **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()
