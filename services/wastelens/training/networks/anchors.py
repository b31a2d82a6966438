"""Anchor boxes, fitted to a set's boxes by k-means with IoU as the likeness."""

import torch
from torch import Tensor

ANCHOR_COUNT = 9
_ROUNDS = 100


def shape_iou(first_wh: Tensor, second_wh: Tensor) -> Tensor:  # (n, m)
    """Of boxes that share their centre."""
    shared = torch.minimum(first_wh[:, None], second_wh).prod(-1)
    return shared / (first_wh.prod(-1)[:, None] + second_wh.prod(-1) - shared)


def fit_anchors(sizes_wh: Tensor) -> tuple[tuple[float, float], ...]:
    """The smallest first."""
    by_area = sizes_wh[sizes_wh.prod(-1).argsort()]
    anchors = by_area[((torch.arange(ANCHOR_COUNT) + 0.5) / ANCHOR_COUNT * len(by_area)).long()]
    for _ in range(_ROUNDS):
        nearest = shape_iou(sizes_wh, anchors).argmax(1)
        anchors = anchors.scatter_reduce(
            0, nearest[:, None].expand(-1, 2), sizes_wh, "mean", include_self=False
        )
    ordered = anchors[anchors.prod(-1).argsort()].tolist()
    return tuple((round(width, 1), round(height, 1)) for width, height in ordered)
