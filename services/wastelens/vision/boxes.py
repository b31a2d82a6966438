"""Geometry of boxes given as (n, 4) arrays of left, top, right, bottom."""

import numpy as np

from wastelens.vision.arrays import Floats

_TINY = 1e-9


def area(xyxy: Floats) -> Floats:
    sides = np.maximum(xyxy[:, 2:] - xyxy[:, :2], 0)
    return np.asarray(sides[:, 0] * sides[:, 1])


def intersection(first_xyxy: Floats, second_xyxy: Floats) -> Floats:  # (n, m)
    first, second = first_xyxy.T[:, :, None], second_xyxy.T[:, None, :]
    sides = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    return np.asarray(sides[0] * sides[1])


def iou(first_xyxy: Floats, second_xyxy: Floats) -> Floats:  # (n, m)
    shared = intersection(first_xyxy, second_xyxy)
    return np.asarray(shared / (area(first_xyxy)[:, None] + area(second_xyxy) - shared + _TINY))


def share_inside(inner_xyxy: Floats, outer_xyxy: Floats) -> Floats:  # (n, m)
    """How much of each inner box lies in each outer box."""
    return np.asarray(intersection(inner_xyxy, outer_xyxy) / (area(inner_xyxy)[:, None] + _TINY))


def clip(xyxy: Floats, width: float, height: float) -> Floats:
    return np.asarray(np.minimum(np.maximum(xyxy, 0), np.array([width, height] * 2, xyxy.dtype)))


def scale(xyxy: Floats, across: float, down: float) -> Floats:
    return np.asarray(xyxy * np.array([across, down] * 2, xyxy.dtype))


def around(points_xy: Floats) -> Floats:
    """The box around each set of points: (..., k, 2) gives (..., 4)."""
    return np.concatenate([points_xy.min(-2), points_xy.max(-2)], -1)
