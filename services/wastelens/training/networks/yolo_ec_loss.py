"""YOLOv4's loss: CIoU for boxes, and binary cross-entropy for objectness and categories."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wastelens.training.networks.anchors import shape_iou
from wastelens.training.networks.base import STRIDES, Targets
from wastelens.training.networks.geometry import complete_iou, overlap

# Beside its best anchor, an item is learnt by each one that its shape fits this well.
_ANCHOR_IOU = 0.213
# A guess this good is not taught that nothing is there.
_IGNORED_IOU = 0.7
_BOX_WEIGHT = 3.0


class AnchorOutputs(NamedTuple):
    """Guesses run over levels, then rows, columns and anchors."""

    xyxy: Tensor  # (batch, guesses, 4), input pixels
    objectness_logits: Tensor  # (batch, guesses)
    category_logits: Tensor  # (batch, guesses, categories)
    grids: list[tuple[int, int]]  # each level's columns and rows


def assign(
    true_xyxy: Tensor, grids: list[tuple[int, int]], anchors_wh: Tensor
) -> tuple[Tensor, Tensor]:
    """Pairs of a row of `true_xyxy` and a guess: the fitting anchors in its centre's cells."""
    per_cell = anchors_wh.shape[1]
    fit = shape_iou(true_xyxy[:, 2:] - true_xyxy[:, :2], anchors_wh.flatten(0, 1))
    rows, anchors = ((fit > _ANCHOR_IOU) | (fit == fit.amax(1, keepdim=True))).nonzero().T
    levels, sizes = anchors // per_cell, rows.new_tensor(grids)
    centres = (true_xyxy[rows, :2] + true_xyxy[rows, 2:]) / 2
    places = (centres / rows.new_tensor(STRIDES)[levels, None]).long().minimum(sizes[levels] - 1)
    firsts = sizes.prod(1).cumsum(0) - sizes.prod(1)
    cells = firsts[levels] + places[:, 1] * sizes[levels, 0] + places[:, 0]
    return rows, cells * per_cell + anchors % per_cell


def anchor_loss(outputs: AnchorOutputs, targets: Targets, anchors_wh: Tensor) -> dict[str, Tensor]:
    images, items = targets.categories.any(-1).nonzero(as_tuple=True)
    true_xyxy = targets.xyxy[images, items]
    with torch.no_grad():
        rows, guesses = assign(true_xyxy, outputs.grids, anchors_wh)
        good = overlap(outputs.xyxy[images], true_xyxy[:, None])[0] > _IGNORED_IOU
        wanted = torch.zeros_like(outputs.objectness_logits)
        counted = (wanted.index_add(0, images, good.float()) == 0).float()
        images, items = images[rows], items[rows]
        wanted[images, guesses] = counted[images, guesses] = 1
    fit = complete_iou(outputs.xyxy[images, guesses], true_xyxy[rows])
    entropy = functional.binary_cross_entropy_with_logits
    logits, labels = outputs.category_logits[images, guesses], targets.categories[images, items]
    total = max(len(rows), len(wanted))
    return {
        "presence": entropy(outputs.objectness_logits, wanted, counted, reduction="sum") / total,
        "box": _BOX_WEIGHT * (1 - fit).sum() / total,
        "category": entropy(logits, labels, reduction="sum") / total,
    }
