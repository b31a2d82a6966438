"""Overlaps of boxes that broadcast against each other, with gradients."""

import math

import torch
from torch import Tensor

_TINY = 1e-9


def overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and union."""
    (al, at, ar, ab), (bl, bt, br, bb) = first.unbind(-1), second.unbind(-1)
    width = (torch.minimum(ar, br) - torch.maximum(al, bl)).clamp(min=0)
    shared = width * (torch.minimum(ab, bb) - torch.maximum(at, bt)).clamp(min=0)
    union = (ar - al) * (ab - at) + (br - bl) * (bb - bt) - shared + _TINY
    return shared / union, union


def hull_and_distance(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """The enclosing box's area, and the centres' squared distance as a share of its diagonal's."""
    hull = torch.maximum(found[:, 2:], true[:, 2:]) - torch.minimum(found[:, :2], true[:, :2])
    offset = (found[:, :2] + found[:, 2:] - true[:, :2] - true[:, 2:]) / 2
    return hull.prod(-1), offset.square().sum(-1) / hull.square().sum(-1)


def complete_iou(found: Tensor, true: Tensor) -> Tensor:
    """IoU, less the centres' distance and the difference in shape."""
    iou, _ = overlap(found, true)
    sizes = (xyxy[:, 2:] - xyxy[:, :2] for xyxy in (found, true))
    found_angle, true_angle = (torch.atan(size[:, 0] / (size[:, 1] + 1e-4)) for size in sizes)
    shape = 4 / math.pi**2 * (found_angle - true_angle).square()
    weight = (shape / (1 - iou + shape + 1e-7)).detach()
    return iou - hull_and_distance(found, true)[1] - weight * shape
