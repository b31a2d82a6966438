"""Reading what another tool found, from a COCO results file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import PurePosixPath
from typing import Annotated

import msgspec
import numpy as np

from wastelens.evaluation.cases import Reply
from wastelens.learning.datasets.classes import as_category
from wastelens.learning.datasets.coco import json_text
from wastelens.learning.datasets.numbering import image_ids
from wastelens.learning.formats import DatasetError, LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.vision.rules import RuleSet

_EXPORT = "the ids are those of `wastelens dataset export --format coco`"
_MAX_ITEMS_IN_PHOTO = 5000
_Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Size = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[_Number, _Number, _Size, _Size]
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]
    file_name: str | None = None


def read_results(
    data: bytes,
    photos: Sequence[LabelledPhoto],
    categories: Mapping[int, str],
    rules: RuleSet,
    min_confidence: float,
) -> list[Reply]:
    """A reply for each photo. An empty category name stands for a class that was dropped."""
    try:
        results = msgspec.json.decode(json_text(data), type=list[_Result], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DatasetError(f"not a list of COCO results: {error}") from None
    names = {number: name and as_category(name) for number, name in categories.items()}
    if unknown := {result.category_id for result in results} - names.keys():
        raise DatasetError(f"the data set has no category {min(unknown)}: {_EXPORT}")
    results = [result for result in results if names[result.category_id]]
    row_of = cache(_Finder(photos).row_of)
    rows = np.array([row_of(result.image_id, result.file_name) for result in results], int)
    counts = np.bincount(rows, minlength=len(photos))
    if counts.max() > _MAX_ITEMS_IN_PHOTO:
        raise DatasetError(f"the limit is {_MAX_ITEMS_IN_PHOTO} results for a photo")

    xyxy = np.fromiter(chain.from_iterable(result.bbox for result in results), float).reshape(-1, 4)
    xyxy[:, 2:] += xyxy[:, :2]
    scores = np.array([result.score for result in results])
    said = np.array([names[result.category_id] for result in results], object)
    streams = {name: rules.stream_of(name) for name in names.values()}
    return [
        Reply(
            Boxes(xyxy[own], said[own].tolist(), scores[own]),
            scores[own] >= min_confidence,
            [streams[name] for name in said[own].tolist()],
            [""] * len(own),
        )
        for own in np.split(np.argsort(rows, kind="stable"), counts.cumsum()[:-1])
    ]


class _Finder:
    """Tools that were given no COCO file name a photo by its file."""

    def __init__(self, photos: Sequence[LabelledPhoto]) -> None:
        self._by_id = {str(number): row for row, number in enumerate(image_ids(photos))}
        self._by_name: dict[str, set[int]] = defaultdict(set)
        for row, photo in enumerate(photos):
            path = PurePosixPath(photo.name)
            for name in (photo.name, path.name, path.stem):
                self._by_name[name].add(row)

    def row_of(self, given: int | str, file_name: str | None) -> int:
        rows = self._by_name.get(file_name or "", set())
        if len(rows) != 1:
            rows = self._by_name.get(given, set()) if isinstance(given, str) else set()
        if len(rows) == 1:
            return next(iter(rows))
        if (row := self._by_id.get(str(given))) is None:
            raise DatasetError(f"no one photo of this split is {str(given)[:80]}: {_EXPORT}")
        return row
