"""Reading what another tool found, from a COCO results file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from wastelens.evaluation.cases import Reply
from wastelens.learning.datasets.classes import as_category
from wastelens.learning.datasets.coco import id_text, parse_json
from wastelens.learning.datasets.labels import numbers
from wastelens.learning.datasets.numbering import image_ids
from wastelens.learning.formats import DatasetError, LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.vision.rules import RuleSet

_EXPORT = "the ids are those of `wastelens dataset export --format coco`"
_MAX_ITEMS_IN_PHOTO = 5000


def read_results(
    data: bytes,
    photos: Sequence[LabelledPhoto],
    categories: Mapping[int, str],
    rules: RuleSet,
    min_confidence: float,
) -> list[Reply]:
    """A reply for each photo. An empty category name stands for a class that was dropped."""
    names = {str(number): name and as_category(name) for number, name in categories.items()}
    finder, rows = _Finder(photos), defaultdict[int, list[tuple[str, list[float]]]](list)
    count = 0

    def take(entry: dict[str, Any]) -> None:
        """As each is parsed: a million dicts would take a gigabyte."""
        nonlocal count
        if "counts" in entry:  # an entry's mask
            return
        try:
            category, box = id_text(entry["category_id"]), entry["bbox"]
            if category not in names:
                raise DatasetError(f"the data set has no category {category[:40]}: {_EXPORT}")
            if not isinstance(box, list) or len(box) != 4:
                raise DatasetError("expected a bbox of 4 numbers: left, top, width, height")
            values = numbers([*box, entry["score"]])
            if not 0 <= values[4] <= 1 or min(values[2:4]) < 0:
                raise DatasetError("expected a score from 0 to 1, and no negative size")
            found = rows[finder.row_of(entry)]
            if len(found) >= _MAX_ITEMS_IN_PHOTO:
                raise DatasetError(f"the limit is {_MAX_ITEMS_IN_PHOTO} items in a photo")
        except (KeyError, DatasetError) as error:
            why = f"it has no {error}" if isinstance(error, KeyError) else error
            raise DatasetError(f"result {count + 1}: {why}") from None
        count += 1
        if names[category]:
            found.append((names[category], values))

    entries = parse_json(data, object_hook=take)
    if not isinstance(entries, list) or len(entries) != count:
        raise DatasetError("expected a list of results with image_id, category_id, bbox and score")
    return [_reply(rows.pop(row, []), rules, min_confidence) for row in range(len(photos))]


def _reply(rows: list[tuple[str, list[float]]], rules: RuleSet, min_confidence: float) -> Reply:
    values = np.array([row[1] for row in rows]).reshape(-1, 5)
    values[:, 2:4] += values[:, :2]
    found = Boxes(values[:, :4], [row[0] for row in rows], values[:, 4])
    streams = {name: rules.stream_of(name) for name in set(found.categories)}
    listed = found.confidence >= min_confidence
    return Reply(found, listed, [streams[name] for name in found.categories], [""] * len(rows))


class _Finder:
    """Tools that were given no COCO file name a photo by its file."""

    def __init__(self, photos: Sequence[LabelledPhoto]) -> None:
        self._by_id = {str(number): row for row, number in enumerate(image_ids(photos))}
        self._by_name: dict[str, set[int]] = defaultdict(set)
        for row, photo in enumerate(photos):
            path = PurePosixPath(photo.name)
            for name in (photo.name, path.name, path.stem):
                self._by_name[name].add(row)

    def row_of(self, entry: dict[str, Any]) -> int:
        given = entry["image_id"]
        rows = self._by_name.get(str(entry.get("file_name")), set())
        if len(rows) != 1:
            rows = self._by_name.get(given, set()) if isinstance(given, str) else set()
        if len(rows) == 1:
            return next(iter(rows))
        if (row := self._by_id.get(id_text(given))) is None:
            raise DatasetError(f"no one photo of this split is {id_text(given)[:80]}: {_EXPORT}")
        return row
