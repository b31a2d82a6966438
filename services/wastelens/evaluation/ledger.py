"""All labels and all found items of a run as flat arrays, and which item meets which label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wastelens.evaluation.cases import Case, Reply
from wastelens.learning.scores import MATCHING_IOU, Boxes, claim
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Items:
    case: Indices
    label: Indices
    confidence: Floats

    def __len__(self) -> int:
        return len(self.case)


def _items(pictures: Sequence[Boxes], numbers: dict[str, int]) -> Items:
    return Items(
        np.repeat(np.arange(len(pictures)), [len(picture.xyxy) for picture in pictures]),
        np.array([numbers[name] for picture in pictures for name in picture.categories], int),
        np.concatenate([picture.confidence for picture in pictures]),
    )


class Ledger:
    def __init__(self, cases: Sequence[Case], replies: Sequence[Reply], has_boxes: bool) -> None:
        """Without `has_boxes`, each case has one label and one found item, both for all of it."""
        self.cases, self.replies, self.has_boxes = cases, replies, has_boxes
        truth, found = [case.truth for case in cases], [reply.found for reply in replies]
        labelled = {name for picture in truth for name in picture.categories}
        others = {name for picture in found for name in picture.categories} - labelled
        # The first `labelled_count` have labels.
        self.classes, self.labelled_count = [*sorted(labelled), *sorted(others)], len(labelled)
        numbers = {name: number for number, name in enumerate(self.classes)}
        self.truth, self.found = _items(truth, numbers), _items(found, numbers)
        self.listed: Mask = np.concatenate([reply.listed for reply in replies]).astype(bool)
        self.truth_starts = np.searchsorted(self.truth.case, np.arange(len(cases) + 1))
        self.found_starts = np.searchsorted(self.found.case, np.arange(len(cases) + 1))
        self._pair_up()

    def _pair_up(self) -> None:
        pairs = []
        # How much of each found item lies in a crowd of its own class.
        self.in_crowd = np.zeros(len(self.found))
        for number, (case, reply) in enumerate(zip(self.cases, self.replies, strict=True)):
            start, found = self.found_starts[number], reply.found
            # Rounded, so that an overlap of exactly a half is not a hair short.
            overlap = boxes.iou(found.xyxy, case.truth.xyxy).round(9)
            rows, labels = np.nonzero(overlap >= MATCHING_IOU)
            pairs.append((rows + start, labels + self.truth_starts[number], overlap[rows, labels]))
            if case.crowds.categories:
                same = np.array(found.categories, str)[:, None] == np.array(case.crowds.categories)
                inside = boxes.share_inside(found.xyxy, case.crowds.xyxy) * same
                self.in_crowd[start : start + len(inside)] = inside.max(1).round(9)
        rows, labels, overlap = map(np.concatenate, zip(*pairs, strict=True))
        order = np.lexsort((-labels, -overlap, rows, -self.found.confidence[rows]))
        self._rows, self._labels, self._overlap = rows[order], labels[order], overlap[order]

    def claims(self, among: Mask, by_class: bool, least_iou: float = MATCHING_IOU) -> Indices:
        """For each found item the label that it gets, or -1. The most confident choose first."""
        kept = among[self._rows] & (self._overlap >= least_iou)
        if by_class:
            kept &= self.found.label[self._rows] == self.truth.label[self._labels]
        return claim(self._rows[kept], self._labels[kept], len(self.found))

    @cached_property
    def right(self) -> Mask:
        """The listed items that have a label's box and class."""
        return self.claims(self.listed, by_class=True) >= 0

    @cached_property
    def judged(self) -> Mask:
        """The listed items that are either right or wrong."""
        return self.right | (self.listed & (self.in_crowd < MATCHING_IOU))

    @cached_property
    def placed(self) -> Indices:
        """The label that each listed item lies on, whatever it is called; or -1."""
        placed = self.claims(self.listed, by_class=True)
        free = ~np.isin(self._labels, placed) & (self.judged & ~self.right)[self._rows]
        return np.maximum(placed, claim(self._rows[free], self._labels[free], len(self.found)))
