"""How well detections agree with labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from hotcoco import COCO, COCOeval

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Indices
from wastelens.vision.detections import Detections

MATCHING_IOU = 0.5


@dataclass(frozen=True)
class Boxes:
    """One picture's labelled or found items. Labels have confidence 1."""

    xyxy: Floats
    categories: Sequence[str]
    confidence: Floats

    @classmethod
    def of(cls, found: Detections) -> Self:
        return cls(found.xyxy, [found.labels[i] for i in found.label_indices], found.confidence)

    def as_one_category(self) -> Self:
        return replace(self, categories=["item"] * len(self.xyxy))


def mean_ap50(truth: Sequence[Boxes], found: Sequence[Boxes]) -> float:
    """COCO's mAP at an IoU of 0.5, in percent, over the categories that have labels."""
    names = sorted({name for picture in truth for name in picture.categories})
    return 100 * float(coco_precision(truth, found, names)[0, :, :, 0].mean()) if names else 0.0


def coco_precision(
    truth: Sequence[Boxes],
    found: Sequence[Boxes],
    names: Sequence[str],
    crowds: Sequence[Boxes] = (),
) -> Floats:  # (10 IoUs, 101 recalls, names, 4 sizes of which the first is all)
    """NaN where a category has no label of a size."""
    items, piles, results = (_coco_rows(pictures, names) for pictures in (truth, crowds, found))
    rows = np.concatenate([items, piles])
    labels = COCO.from_arrays(
        [{"id": index, "width": 0, "height": 0} for index in range(len(truth))],
        [{"id": index, "name": name} for index, name in enumerate(names)],
        image_ids=rows[:, 0].astype(int),
        category_ids=rows[:, 6].astype(int),
        boxes=rows[:, 1:5],
        iscrowd=np.arange(len(rows)) >= len(items),
    )
    evaluation = COCOeval(labels, labels.load_res(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precision = (evaluation.eval or {})["precision"][..., -1]
    return np.where(precision < 0, np.nan, precision)


def _coco_rows(pictures: Sequence[Boxes], names: Sequence[str]) -> Floats:
    """Image, left, top, width, height, score and category."""
    numbers = {name: number for number, name in enumerate(names)}
    rows = np.empty((sum(len(picture.xyxy) for picture in pictures), 7))
    if len(rows):
        rows[:, 0] = np.repeat(range(len(pictures)), [len(picture.xyxy) for picture in pictures])
        rows[:, 1:5] = np.concatenate([picture.xyxy.reshape(-1, 4) for picture in pictures])
        rows[:, 3:5] -= rows[:, 1:3]
        rows[:, 5] = np.concatenate([picture.confidence for picture in pictures])
        rows[:, 6] = [numbers.get(name, -1) for picture in pictures for name in picture.categories]
    return np.asarray(rows[rows[:, 6] >= 0])


def claim(found_rows: Indices, truth_rows: Indices, found_count: int) -> Indices:
    """For each found item the label that it gets, or -1, from pairs in order of precedence."""
    claimed, taken = [-1] * found_count, set()
    for row, label in zip(found_rows.tolist(), truth_rows.tolist(), strict=True):
        if claimed[row] < 0 and label not in taken:
            claimed[row] = label
            taken.add(label)
    return np.array(claimed, int)


def match(truth: Boxes, found: Boxes, by_category: bool) -> Indices:
    """For each found item the label that it claims, or -1. The most confident choose first."""
    overlap = boxes.iou(found.xyxy, truth.xyxy)
    if by_category:
        overlap *= np.array(found.categories, str)[:, None] == np.array(truth.categories, str)
    rows, labels = np.nonzero(overlap >= MATCHING_IOU)
    order = np.lexsort((-overlap[rows, labels], rows, -found.confidence[rows]))
    return claim(rows[order], labels[order], len(overlap))


def recall(truth: Sequence[Boxes], found: Sequence[Boxes]) -> float:
    """The share of labelled items found with the right box and category, in percent."""
    hits = sum(int((match(*pair, True) >= 0).sum()) for pair in zip(truth, found, strict=True))
    return 100 * hits / max(1, sum(len(picture.xyxy) for picture in truth))
