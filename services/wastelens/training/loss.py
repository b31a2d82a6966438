"""Task-aligned assignment of cells to items, and the detector's loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wastelens.training.network import CellOutputs

_CELLS_PER_ITEM = 10
_BOX_WEIGHT = 3.0
_CATEGORY_WEIGHT = 1.0
_SMOOTHING = 0.04
_TINY = 1e-9


class Targets(NamedTuple):
    """Padded to the batch's most crowded scene; a padding row has no category."""

    xyxy: Tensor  # (batch, items, 4)
    # (batch, items, categories): chances that sum to 1, or a 1 for each category that it may be
    categories: Tensor


def _overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and union of boxes that broadcast against each other."""
    (al, at, ar, ab), (bl, bt, br, bb) = first.unbind(-1), second.unbind(-1)
    width = (torch.minimum(ar, br) - torch.maximum(al, bl)).clamp(min=0)
    shared = width * (torch.minimum(ab, bb) - torch.maximum(at, bt)).clamp(min=0)
    union = (ar - al) * (ab - at) + (br - bl) * (bb - bt) - shared + _TINY
    return shared / union, union


def _box_loss(found: Tensor, true: Tensor) -> Tensor:
    """Generalised IoU plus the centres' distance, both relative to the enclosing box."""
    iou, union = _overlap(found, true)
    hull = torch.maximum(found[:, 2:], true[:, 2:]) - torch.minimum(found[:, :2], true[:, :2])
    offset = (found[:, :2] + found[:, 2:] - true[:, :2] - true[:, 2:]) / 2
    return 2 - iou - union / hull.prod(-1) + offset.square().sum(-1) / hull.square().sum(-1)


@torch.no_grad()
def assign(outputs: CellOutputs, targets: Targets) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Image, cell, item and target quality of each positive cell."""
    images, items = targets.categories.any(-1).nonzero(as_tuple=True)
    true = targets.xyxy[images, items][:, None]  # (n, 1, 4)
    iou, _ = _overlap(outputs.xyxy[images], true)  # (n, cells)
    # An item smaller than a cell may hold no cell's centre, so it also gets those next to it.
    reach = ((true[..., 2:] - true[..., :2]) / 2).clamp(min=outputs.cell_strides[0])
    near = ((outputs.cell_xy - (true[..., 2:] + true[..., :2]) / 2).abs() < reach).all(-1)
    alignment = outputs.presence_logits.sigmoid()[images].sqrt() * (iou + 0.02) ** 6 * near
    alignment, cells = alignment.topk(_CELLS_PER_ITEM)  # (n, k)
    iou = iou.gather(1, cells) * (alignment > 0)

    # A cell that several items want goes to the one that it fits best.
    slots = images[:, None] * len(outputs.cell_xy) + cells
    best = iou.new_zeros(outputs.presence_logits.numel())
    best.scatter_reduce_(0, slots.flatten(), iou.flatten(), "amax")
    won = (iou > 0) & (iou >= best[slots])
    alignment, iou = alignment * won, iou * won
    # The square root lifts tiny items, which never reach a high IoU.
    peak = iou.amax(1, keepdim=True).sqrt()
    quality = alignment / alignment.amax(1, keepdim=True).clamp(min=1e-30) * peak
    rows = won.nonzero(as_tuple=True)[0]
    return images[rows], cells[won], items[rows], quality[won]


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
