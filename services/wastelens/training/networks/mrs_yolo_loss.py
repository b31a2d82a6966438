"""MRS-YOLO's loss: CIoU, distribution focal loss, and SlideLoss_IOU on the categories."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.training.networks.assignment import Positives, best_aligned
from wastelens.training.networks.base import Targets
from wastelens.training.networks.geometry import complete_iou, overlap

DISTANCE_BINS = 16
_BOX_WEIGHT, _CATEGORY_WEIGHT, _DISTANCE_WEIGHT = 7.5, 0.5, 1.5
# The paper names these two and gives no values.
_DECAY, _TIME_CONSTANT_STEPS = 0.999, 2000


class DistanceOutputs(NamedTuple):
    xyxy: Tensor  # (batch, cells, 4), input pixels
    distance_logits: Tensor  # (batch, cells, 4, bins): from the cell to each side, in strides
    category_logits: Tensor  # (batch, cells, categories)
    cell_xy: Tensor  # (cells, 2)
    cell_strides: Tensor  # (cells, 1)


class Slide(nn.Module):
    """Equations 2 to 5: the most weight for the samples whose IoU is near the running mean."""

    mean_iou: Tensor
    updates: Tensor

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer("mean_iou", torch.tensor(0.5))
        self.register_buffer("updates", torch.tensor(0.0))

    @torch.no_grad()
    def forward(self, iou: Tensor) -> Tensor:
        if self.kind == "none":
            return torch.ones_like(iou)
        if self.kind == "iou" and self.training and len(iou):
            self.updates += 1
            kept = _DECAY * (1 - (-self.updates / _TIME_CONSTANT_STEPS).exp())
            self.mean_iou.lerp_(iou.mean(), 1 - kept)
        return torch.where(iou <= self.mean_iou - 0.1, 1, (1 - iou.maximum(self.mean_iou)).exp())


@torch.no_grad()
def _assign(outputs: DistanceOutputs, targets: Targets) -> Positives:
    images, items = targets.categories.any(-1).nonzero(as_tuple=True)
    true = targets.xyxy[images, items][:, None]  # (n, 1, 4)
    iou, _ = overlap(outputs.xyxy[images], true)  # (n, cells)
    inside = ((outputs.cell_xy > true[..., :2]) & (outputs.cell_xy < true[..., 2:])).all(-1)
    scores = outputs.category_logits[images, :, targets.categories[images, items].argmax(-1)]
    return best_aligned(images, items, scores.sigmoid().sqrt() * iou**6 * inside, iou)


def _distance_entropy(logits: Tensor, distances: Tensor) -> Tensor:
    """A distance is taught as a mix of the two bins around it."""
    bins = torch.arange(DISTANCE_BINS, device=logits.device)
    wanted = (1 - (distances.clamp(0, DISTANCE_BINS - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(wanted * logits.log_softmax(-1)).sum(-1).mean(-1)


def distance_loss(outputs: DistanceOutputs, targets: Targets, slide: Slide) -> dict[str, Tensor]:
    found = _assign(outputs, targets)
    at, quality = (found.images, found.cells), found.standing * found.item_best_iou
    true, labels = (part[found.images, found.items] for part in targets)
    wanted, weights = (
        torch.zeros_like(outputs.category_logits),
        torch.ones_like(outputs.category_logits),
    )
    wanted[at] = labels * quality[:, None]
    weights[at] = torch.where(labels > 0, slide(found.iou)[:, None], 1)
    category = functional.binary_cross_entropy_with_logits(
        outputs.category_logits, wanted, weights, reduction="sum"
    )
    cell_xy, strides = outputs.cell_xy[found.cells], outputs.cell_strides[found.cells]
    distances = torch.cat([cell_xy - true[:, :2], true[:, 2:] - cell_xy], -1) / strides
    distance = _distance_entropy(outputs.distance_logits[at], distances)
    total = quality.sum().clamp(min=1)
    return {
        "box": _BOX_WEIGHT * ((1 - complete_iou(outputs.xyxy[at], true)) * quality).sum() / total,
        "distance": _DISTANCE_WEIGHT * (distance * quality).sum() / total,
        "category": _CATEGORY_WEIGHT * category / total,
    }
