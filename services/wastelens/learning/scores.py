"""How well detections agree with labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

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
    results = _coco_rows(found, names)
    if not results:
        return 0.0
    labels = COCO(
        {
            "images": [{"id": index} for index in range(len(truth))],
            "categories": [{"id": index, "name": name} for index, name in enumerate(names)],
            "annotations": _coco_rows(truth, names),
        }
    )
    evaluation = COCOeval_faster(labels, labels.loadRes(results), "bbox")
    evaluation.params.iouThrs = np.array([MATCHING_IOU])
    evaluation.evaluate()
    evaluation.accumulate()
    return 100 * float(evaluation.eval["precision"][0, :, :, 0, -1].mean())


def _coco_rows(pictures: Sequence[Boxes], names: list[str]) -> list[dict[str, object]]:
    rows = (
        {
            "image_id": image_id,
            "category_id": names.index(name),
            "bbox": [left, top, right - left, bottom - top],
            "area": (right - left) * (bottom - top),
            "score": float(score),
            "iscrowd": 0,
        }
        for image_id, picture in enumerate(pictures)
        for (left, top, right, bottom), name, score in zip(
            picture.xyxy.tolist(), picture.categories, picture.confidence, strict=True
        )
        if name in names
    )
    return [row | {"id": number} for number, row in enumerate(rows, 1)]


def match(truth: Boxes, found: Boxes, by_category: bool) -> Indices:
    """For each found item the label that it claims, or -1. The most confident choose first."""
    overlap = boxes.iou(found.xyxy, truth.xyxy)
    if by_category:
        overlap *= np.array(found.categories, str)[:, None] == np.array(truth.categories, str)
    claimed = np.full(len(overlap), -1)
    for row in np.argsort(-found.confidence, kind="stable"):
        if overlap[row].max(initial=0) >= MATCHING_IOU:
            claimed[row] = overlap[row].argmax()
            overlap[:, claimed[row]] = 0
    return claimed


def recall(truth: Sequence[Boxes], found: Sequence[Boxes]) -> float:
    """The share of labelled items found with the right box and category, in percent."""
    hits = sum(int((match(*pair, True) >= 0).sum()) for pair in zip(truth, found, strict=True))
    return 100 * hits / max(1, sum(len(picture.xyxy) for picture in truth))
