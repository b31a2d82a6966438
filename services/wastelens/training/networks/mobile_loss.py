"""The default detector's loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wastelens.training.networks.assignment import best_aligned
from wastelens.training.networks.base import Targets
from wastelens.training.networks.geometry import hull_and_distance, overlap

_BOX_WEIGHT = 3.0
_CATEGORY_WEIGHT = 1.0
_SMOOTHING = 0.04


class CellOutputs(NamedTuple):
    xyxy: Tensor  # (batch, cells, 4), input pixels
    presence_logits: Tensor  # (batch, cells)
    category_logits: Tensor  # (batch, cells, categories)
    cell_xy: Tensor  # (cells, 2)
    cell_strides: Tensor  # (cells,)


def _box_loss(found: Tensor, true: Tensor) -> Tensor:
    """Generalised IoU plus the centres' distance, both relative to the enclosing box."""
    iou, union = overlap(found, true)
    hull, distance = hull_and_distance(found, true)
    return 2 - iou - union / hull + distance


@torch.no_grad()
def assign(outputs: CellOutputs, targets: Targets) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Image, cell, item and target quality of each positive cell."""
    images, items = targets.categories.any(-1).nonzero(as_tuple=True)
    true = targets.xyxy[images, items][:, None]  # (n, 1, 4)
    iou, _ = overlap(outputs.xyxy[images], true)  # (n, cells)
    # An item smaller than a cell may hold no cell's centre, so it also gets those next to it.
    reach = ((true[..., 2:] - true[..., :2]) / 2).clamp(min=outputs.cell_strides[0])
    near = ((outputs.cell_xy - (true[..., 2:] + true[..., :2]) / 2).abs() < reach).all(-1)
    alignment = outputs.presence_logits.sigmoid()[images].sqrt() * (iou + 0.02) ** 6 * near
    found = best_aligned(images, items, alignment, iou)
    # The square root lifts tiny items, which never reach a high IoU.
    return found.images, found.cells, found.items, found.standing * found.item_best_iou.sqrt()


def detection_loss(outputs: CellOutputs, targets: Targets) -> dict[str, Tensor]:
    images, cells, items, quality = assign(outputs, targets)
    wanted = torch.zeros_like(outputs.presence_logits)
    wanted[images, cells] = quality
    total = quality.sum().clamp(min=len(wanted))
    presence = functional.binary_cross_entropy_with_logits(
        outputs.presence_logits, wanted, reduction="sum"
    )
    box = _box_loss(outputs.xyxy[images, cells], targets.xyxy[images, items])
    log_shares = outputs.category_logits[images, cells].log_softmax(-1)
    labels = targets.categories[images, items]
    any_of_set = log_shares.masked_fill(labels == 0, -torch.inf).logsumexp(-1)
    label_fit = torch.where(labels.sum(-1) > 1.5, any_of_set, (labels * log_shares).sum(-1))
    category = -(1 - _SMOOTHING) * label_fit - _SMOOTHING * log_shares.mean(-1)
    return {
        "presence": presence / total,
        "box": _BOX_WEIGHT * (box * quality).sum() / total,
        "category": _CATEGORY_WEIGHT * (category * quality).sum() / total,
    }
